//! Removes what a test made and its teardown did not, so that the next test finds a clean side.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::host::Host;
use super::safety::{Survey, Territory};
use super::{Care, RunConfig};
use crate::sql::Object;

/// Objects, each with its engine.
type Objects = BTreeMap<Object, String>;

#[derive(Default)]
struct Made {
    own: Objects,
    /// New in name, but they may hold rows that were there before.
    inherited: Objects,
}

/// Before setup: drops kept objects that the test creates again, and notes what it will create.
pub(super) async fn make_room(
    host: &mut Host,
    survey: &mut Survey,
    config: &RunConfig,
) -> Result<(), String> {
    if config.care == Care::AsWritten {
        return Ok(());
    }
    let mut in_the_way = Objects::new();
    for object in survey.work.created().filter(|object| host.ledger.kept.contains(object)) {
        in_the_way.extend(survey.before.objects.remove_entry(object));
    }
    host.ledger.kept.retain(|object| survey.before.has(object));
    let heirs = survey.heirs();
    let new = survey.work.created().filter(|object| !survey.before.may_have(object));
    host.ledger.unfinished = new.filter(|object| !inherits(object, &heirs)).cloned().collect();
    host.ledger.save()?;
    remove(host, in_the_way).await
}

/// After the drop queries. Gives a warning if they missed anything.
pub(super) async fn leftovers(host: &mut Host, survey: &Survey) -> Result<Option<String>, String> {
    let Made { own: left, inherited } = made(host, survey).await?;
    let undropped = left.keys().filter(|object| !survey.work.drops(object)).join(", ");
    remove(host, left).await?;
    host.ledger.unfinished.clear();
    host.ledger.kept.retain(|object| !survey.work.drops(object));
    host.ledger.save()?;
    if !inherited.is_empty() {
        let names = inherited.keys().join(", ");
        return Err(format!(
            "the test moved data that was there before it, which may now be in {names}; chperf \
             has left that alone, for you to move back"
        ));
    }
    Ok((!undropped.is_empty()).then(|| format!("no drop query removes {undropped}, so chperf did")))
}

/// In place of the drop queries. Gives a warning if the user would not know where to look.
pub(super) async fn keep(host: &mut Host, survey: &Survey) -> Result<Option<String>, String> {
    let made = made(host, survey).await?.own;
    let warning = match host.territory() {
        _ if made.is_empty() => None,
        Territory::OurDatabase => Some(format!(
            "the tables are kept in the database {}; name it in the side's URL to use them",
            host.database
        )),
        Territory::OurServer if host.config.data.is_none() => {
            Some("the tables are kept only until the run ends; --data DIR keeps them".to_owned())
        }
        _ => None,
    };
    host.ledger.unfinished.clear();
    host.ledger.kept.extend(made.into_keys());
    host.ledger.save()?;
    Ok(warning)
}

/// At the start of a run: what a killed one left in `--data`.
pub(super) async fn unfinished(host: &mut Host, warnings: &mut Vec<String>) -> Result<(), String> {
    if host.ledger.unfinished.is_empty() {
        return Ok(());
    }
    let mut scope = host.scope();
    host.ledger.unfinished.iter().for_each(|object| scope.cover(object));
    let mut left = host.inventory(&scope).await?.objects;
    left.retain(|object, _| host.ledger.unfinished.contains(object));
    if !left.is_empty() {
        let names = left.keys().join(", ");
        warnings.push(format!("{}: removed {names}, which a killed run left", host.role()));
    }
    remove(host, left).await?;
    host.ledger.unfinished.clear();
    host.ledger.save()
}

/// What is new since the survey and certainly the test's: where others work too, only what its
/// statements create by name.
async fn made(host: &mut Host, survey: &Survey) -> Result<Made, String> {
    if !survey.work.writes() {
        return Ok(Made::default());
    }
    let mut new = host.inventory(&survey.scope).await?.since(&survey.before);
    new.retain(|object, _| {
        let is_ours = match host.territory() {
            Territory::OurServer => true,
            Territory::OurDatabase => object.database() == Some(&host.database),
            Territory::TheirDatabase | Territory::ReadOnly => false,
        };
        !object.is_internal() && (is_ours || survey.work.created().contains(object))
    });
    let heirs = survey.heirs();
    let (inherited, own) = new.into_iter().partition(|(object, _)| inherits(object, &heirs));
    Ok(Made { own, inherited })
}

fn inherits(object: &Object, heirs: &BTreeSet<&Object>) -> bool {
    heirs.iter().any(|heir| heir.overlaps(object))
}

/// One may depend on another, so this goes on while any drop succeeds.
async fn remove(host: &mut Host, mut objects: Objects) -> Result<(), String> {
    loop {
        let count = objects.len();
        let mut problems = Vec::new();
        for (object, engine) in std::mem::take(&mut objects) {
            let mut dropped = host.execute(&object.drop_statement(&engine)).await;
            // A table that merely reads a dictionary has the same engine.
            if dropped.is_err() && engine == "Dictionary" {
                dropped = host.execute(&object.drop_statement("")).await.or(dropped);
            }
            if let Err(why) = dropped {
                problems.push(format!("cannot remove {object}: {why}"));
                objects.insert(object, engine);
            }
        }
        if objects.is_empty() {
            return Ok(());
        }
        if objects.len() == count {
            return Err(problems.join("\n"));
        }
    }
}
