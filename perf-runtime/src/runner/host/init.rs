//! Runs `--init`, the statements that prepare each side once.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use sha2::{Digest, Sha256};

use super::journal::InitRecord;
use super::{Host, HostError, checks, mutations};
use crate::plan::Step;
use crate::runner::RunConfig;
use crate::runner::abort::{Abort, error};
use crate::runner::inventory::Inventory;
use crate::runner::safety::{Preflight, Work};
use crate::side::SessionConfig;

pub async fn run(
    hosts: &mut [&mut Host],
    config: &RunConfig,
    warnings: &mut Vec<String>,
) -> Result<(), Abort> {
    let mut due = Vec::new();
    for host in hosts.iter_mut().map(|host| &mut **host) {
        let role = host.role();
        let work = Work::of_init(config, role, &host.database);
        let earlier = host.journal.init.as_ref().map(|init| init.made.clone()).unwrap_or_default();
        let preflight = checks::preflight(host, work, &earlier, config).await;
        let mut preflight = preflight.map_err(|why| error(role, why))?;
        // An edited file may drop what it is about to load anew.
        let reloaded = preflight.work.created().filter(|object| earlier.contains(object));
        preflight.expendable.extend(reloaded.cloned());
        host.init_is_volatile = preflight.work.leaves_server_state();
        if is_loaded(host, &config.init, &preflight.before) {
            warnings.push(format!("{role}: --init has already run on this --data"));
        } else {
            due.push((host, preflight));
        }
    }
    let mut due =
        Vec::from_iter(due.iter_mut().map(|(host, preflight)| (&mut **host, &*preflight)));
    checks::enforce(&mut due, config).await?;
    let loads = due.into_iter().map(async |(host, preflight)| {
        let loaded = load(host, config, preflight).await;
        loaded.map_err(|why| error(host.role(), format!("--init: {why}")))
    });
    Abort::unless_all(join_all(loads).await)
}

/// Whether an earlier run on this `--data` ran the same statements, and all they did still stands.
fn is_loaded(host: &Host, steps: &[Step], now: &Inventory) -> bool {
    let Some(init) = &host.journal.init else { return false };
    init.digest == Some(digest(host, steps))
        && init.made.iter().all(|object| now.has(object))
        && !host.init_is_volatile
        && now.volatile().is_none()
}

async fn load(host: &mut Host, config: &RunConfig, preflight: &Preflight) -> Result<(), HostError> {
    let (steps, limit) = (&config.init, config.rules.prewarm_limit);
    let Preflight { work, scope, before, expendable, .. } = preflight;
    let is_own = |object: &&_| !before.has(object) || expendable.contains(object);
    let mut made: BTreeSet<_> = work.created().filter(is_own).cloned().collect();
    host.journal.init = Some(InitRecord { digest: None, made: made.clone() });
    host.journal.save()?;
    let mut session = host.session(SessionConfig::default()).await?;
    for step in steps {
        let sql = &step.sql[host.role()];
        let ran = async {
            session.execute(sql).await?;
            mutations::wait(host, work, sql, session.database(), limit).await
        };
        if let Err(why) = ran.await {
            let reason = host.side.crash().await.unwrap_or(why.to_string());
            return Err(HostError::statement(sql, step.origin.as_deref(), reason));
        }
    }
    let after = host.inventory(scope).await?;
    made.retain(|object| after.has(object));
    made.extend(after.since(before).into_keys().filter(|object| !object.is_internal()));
    host.journal.kept.retain(|object| !made.contains(object));
    host.journal.init = Some(InitRecord { digest: Some(digest(host, steps)), made });
    host.journal.save()?;
    host.flush_disk().await;
    Ok(())
}

fn digest(host: &Host, steps: &[Step]) -> Vec<u8> {
    let add =
        |hash: Sha256, step: &Step| hash.chain_update(&step.sql[host.role()]).chain_update([0]);
    steps.iter().fold(Sha256::new(), add).finalize().to_vec()
}
