//! Removes what a test made and did not drop, so that the next test finds a clean side.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{Host, HostError};
use crate::runner::safety::{Ownership, Preflight};
use crate::sql::Object;

/// Objects, each with its engine.
type Objects = BTreeMap<Object, String>;

/// Drops the kept objects that the test creates again, and journals what it will create.
pub async fn before_setup(host: &mut Host, preflight: &mut Preflight) -> Result<(), HostError> {
    let mut in_the_way = Objects::new();
    for object in preflight.work.created().filter(|object| host.journal.kept.contains(object)) {
        in_the_way.extend(preflight.before.objects.remove_entry(object));
    }
    host.journal.kept.retain(|object| preflight.before.has(object));
    let targets = preflight.move_targets();
    let new = preflight.work.created().filter(|object| !preflight.before.may_have(object));
    host.journal.unfinished = new.filter(|object| !overlaps(object, &targets)).cloned().collect();
    host.journal.save()?;
    remove(host, in_the_way).await
}

/// Removes what the drop queries have left, and returns a warning if none of them names it. An
/// engine that is thrown away after the run needs no drop queries.
pub async fn after_drops(
    host: &mut Host,
    preflight: &Preflight,
) -> Result<Option<String>, HostError> {
    let (moved, left) = new_objects(host, preflight).await?;
    let undropped = left.keys().filter(|object| !preflight.work.drops(object)).join(", ");
    remove(host, left).await?;
    host.journal.unfinished.clear();
    host.journal.kept.retain(|object| !preflight.work.drops(object));
    host.journal.save()?;
    if !moved.is_empty() {
        return Err(HostError::MovedData(moved.into_keys().collect()));
    }
    let matters = !undropped.is_empty() && !host.is_disposable();
    Ok(matters.then(|| format!("no drop query removes {undropped}, so chperf did")))
}

/// Journals the test's objects as kept, and returns a warning if they are hard to find again.
pub async fn keep(host: &mut Host, preflight: &Preflight) -> Result<Option<String>, HostError> {
    let (_, made) = new_objects(host, preflight).await?;
    let warning = match host.ownership() {
        _ if made.is_empty() => None,
        Ownership::OurDatabase => Some(format!(
            "the tables are kept in the database {}; name it in the side's URL to use them",
            host.database
        )),
        Ownership::OurServer if host.is_disposable() => {
            Some("the tables are kept only until the run ends; --data DIR keeps them".to_owned())
        }
        _ => None,
    };
    host.journal.unfinished.clear();
    host.journal.kept.extend(made.into_keys());
    host.journal.save()?;
    Ok(warning)
}

/// Removes what a killed run left in `--data`.
pub async fn after_killed_run(
    host: &mut Host,
    warnings: &mut Vec<String>,
) -> Result<(), HostError> {
    if host.journal.unfinished.is_empty() {
        return Ok(());
    }
    let mut scope = host.scope();
    host.journal.unfinished.iter().for_each(|object| scope.cover(object));
    let objects = host.inventory(&scope).await?.objects.into_iter();
    let (mut left, others): (Objects, Objects) =
        objects.partition(|(object, _)| host.journal.unfinished.contains(object));
    let was_loading = host.journal.init.as_ref().is_some_and(|init| init.digest.is_none());
    if was_loading {
        // The user may since have put tables of their own into a database that `--init` made.
        left.retain(|object, _| {
            !others
                .keys()
                .any(|it| it.database().is_some() && !it.is_internal() && it.overlaps(object))
        });
    }
    if !left.is_empty() {
        let names = left.keys().join(", ");
        let maker = if was_loading { "an unfinished --init" } else { "a killed run" };
        warnings.push(format!("{}: removed {names}, which {maker} left", host.role()));
    }
    remove(host, left).await?;
    host.journal.unfinished.clear();
    host.journal.save()
}

/// Finds what the test has certainly made: first the objects that may hold moved rows of the
/// user's, then the rest. Where others work too, only what the test creates by name counts.
async fn new_objects(
    host: &mut Host,
    preflight: &Preflight,
) -> Result<(Objects, Objects), HostError> {
    if !preflight.work.writes() {
        return Ok(Default::default());
    }
    let mut new = host.inventory(&preflight.scope).await?.since(&preflight.before);
    new.retain(|object, _| {
        let is_ours = match host.ownership() {
            Ownership::OurServer => true,
            Ownership::OurDatabase => object.database() == Some(&host.database),
            Ownership::TheirDatabase | Ownership::ReadOnly => false,
        };
        !object.is_internal() && (is_ours || preflight.work.creates(object))
    });
    let targets = preflight.move_targets();
    Ok(new.into_iter().partition(|(object, _)| overlaps(object, &targets)))
}

fn overlaps(object: &Object, targets: &BTreeSet<&Object>) -> bool {
    targets.iter().any(|target| target.overlaps(object))
}

/// One object may depend on another, so this goes on while any drop succeeds.
async fn remove(host: &mut Host, mut objects: Objects) -> Result<(), HostError> {
    while !objects.is_empty() {
        let (count, mut failed) = (objects.len(), Vec::new());
        for (object, engine) in std::mem::take(&mut objects) {
            let mut dropped = host.execute(&object.drop_statement(&engine)).await;
            // A table that merely reads a dictionary has the same engine.
            if dropped.is_err() && engine == "Dictionary" {
                dropped = host.execute(&object.drop_statement("")).await.or(dropped);
            }
            if let Err(why) = dropped {
                failed.push((object.clone(), why));
                objects.insert(object, engine);
            }
        }
        if failed.len() == count {
            return Err(HostError::NotRemoved(failed));
        }
    }
    Ok(())
}
