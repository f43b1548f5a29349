//! `--init`: statements that prepare each side once.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use sha2::{Digest, Sha256};

use super::course::Ending;
use super::host::Host;
use super::inventory::Inventory;
use super::ledger::Loaded;
use super::safety::{self, Survey, Work};
use super::{RunConfig, error, quote, settle};
use crate::outcome::Failure;
use crate::plan::Step;
use crate::side::SessionConfig;

pub(super) async fn run(
    hosts: &mut [&mut Host],
    config: &RunConfig,
    warnings: &mut Vec<String>,
) -> Result<(), Ending> {
    let mut surveys = Vec::new();
    for host in hosts.iter_mut() {
        let work = Work::of_init(config, host.role(), &host.database);
        let earlier = host.ledger.init.as_ref().map(|init| init.made.clone()).unwrap_or_default();
        let mut survey = Survey::take(host, work, &earlier).await?;
        // An edited file may drop what it is about to load anew.
        let reloaded = survey.work.created().filter(|object| earlier.contains(object));
        survey.expendable.extend(reloaded.cloned());
        surveys.push(survey);
    }
    let (mut needed, mut needed_surveys) = (Vec::new(), Vec::new());
    for (host, survey) in hosts.iter_mut().zip(&surveys) {
        host.init_is_volatile = survey.work.leaves_server_state();
        if is_loaded(host, &config.init, &survey.before) {
            warnings.push(format!("{}: --init has already run on this --data", host.role()));
        } else {
            needed.push(&mut **host);
            needed_surveys.push(survey);
        }
    }
    safety::check(&mut needed, &needed_surveys, config).await?;
    let loads = needed.into_iter().zip(needed_surveys);
    Ending::unless_all(join_all(loads.map(|(host, survey)| load(host, &config.init, survey))).await)
}

/// Whether an earlier run on this `--data` ran the same statements, and all they did still stands.
fn is_loaded(host: &Host, steps: &[Step], now: &Inventory) -> bool {
    let Some(loaded) = &host.ledger.init else { return false };
    loaded.digest == Some(digest(host, steps))
        && loaded.made.iter().all(|object| now.has(object))
        && !host.init_is_volatile
        && now.volatile().is_none()
}

async fn load(host: &mut Host, steps: &[Step], survey: &Survey) -> Result<(), Failure> {
    let role = host.role();
    let failed = |why: String| error(role, format!("--init: {why}"));
    let is_own = |object: &&_| !survey.before.has(object) || survey.expendable.contains(object);
    let mut made: BTreeSet<_> = survey.work.created().filter(is_own).cloned().collect();
    host.ledger.init = Some(Loaded { digest: None, made: made.clone() });
    host.ledger.save().map_err(failed)?;
    let mut session =
        host.session(SessionConfig::default()).await.map_err(|why| failed(why.to_string()))?;
    for step in steps {
        if let Err(why) = session.execute(&step.sql[role]).await {
            let why = host.side.crash().await.unwrap_or(why.to_string());
            let statement = quote(&step.sql[role], step.origin.as_deref());
            return Err(failed(format!("{statement} failed: {why}")));
        }
    }
    let after = host.inventory(&survey.scope).await.map_err(failed)?;
    made.retain(|object| after.has(object));
    made.extend(after.since(&survey.before).into_keys().filter(|object| !object.is_internal()));
    host.ledger.kept.retain(|object| !made.contains(object));
    host.ledger.init = Some(Loaded { digest: Some(digest(host, steps)), made });
    host.ledger.save().map_err(failed)?;
    settle::flush_disk(host).await;
    Ok(())
}

fn digest(host: &Host, steps: &[Step]) -> Vec<u8> {
    let add =
        |hash: Sha256, step: &Step| hash.chain_update(&step.sql[host.role()]).chain_update([0]);
    steps.iter().fold(Sha256::new(), add).finalize().to_vec()
}
