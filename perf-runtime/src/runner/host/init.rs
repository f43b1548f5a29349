//! Runs `--init`, the statements that prepare each side once.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use sha2::{Digest, Sha256};

use super::journal::InitRecord;
use super::{Host, HostError, checks, mutations, rerun};
use crate::plan::{NO_STATEMENT, Step};
use crate::runner::RunConfig;
use crate::runner::abort::{Abort, error, refused};
use crate::runner::inventory::Inventory;
use crate::runner::safety::{Preflight, Work};
use crate::side::SessionConfig;
use crate::sql::{self, Object, StatementKind};

/// Without `--init`, this only refuses a `--data` folder that an earlier one left half loaded.
pub async fn run(
    hosts: &mut [&mut Host],
    config: &RunConfig,
    warnings: &mut Vec<String>,
) -> Result<(), Abort> {
    let mut due = Vec::new();
    for host in hosts.iter_mut().map(|host| &mut **host) {
        let (role, earlier) = (host.role(), host.journal.init.clone());
        if config.init.is_empty() && earlier.as_ref().is_none_or(|init| init.digest.is_some()) {
            continue;
        }
        let work = Work::of_init(config, role, &host.database);
        let touched = earlier.iter().flat_map(|init| init.made.union(&init.filled));
        let preflight = checks::preflight(host, work, touched, config).await;
        let mut preflight = preflight.map_err(|why| error(role, why))?;
        // An edited file may drop what it is about to load anew.
        let was_made = |object: &&Object| earlier.iter().any(|init| init.made.contains(object));
        preflight.expendable.extend(preflight.work.created().filter(was_made).cloned());
        host.init_is_volatile = preflight.work.leaves_server_state();
        host.init_stops_work = preflight.work.resumptions().next().is_some();
        let record = record(host, &config.init, &preflight);
        if is_loaded(host, &record, &preflight.before) {
            warnings.push(format!("{role}: --init has already run on this --data"));
            continue;
        }
        if let Some(journal) = host.journal.file() {
            rerun::check(earlier.as_ref(), &record, &preflight, journal)
                .map_err(|why| refused(role, why))?;
        }
        if config.init.is_empty() {
            // Nothing that it touched is left.
            host.journal.init = None;
            host.journal.save().map_err(|why| error(role, why))?;
            continue;
        }
        if earlier.is_some() && preflight.work.leaves_files() {
            warnings.push(format!("{role}: --init runs again, and may add to files that it wrote"));
        }
        due.push((host, preflight, record));
    }
    let checked = due.iter_mut().map(|(host, preflight, _)| (&mut **host, &*preflight));
    checks::enforce(&mut Vec::from_iter(checked), config).await?;
    let loads = due.into_iter().map(async |(host, preflight, record)| {
        let loaded = load(host, config, &preflight, record).await;
        loaded.map_err(|why| error(host.role(), format!("--init: {why}")))
    });
    Abort::unless_all(join_all(loads).await)
}

/// Whether an earlier run on this `--data` ran the same statements, and all they did still stands.
fn is_loaded(host: &Host, record: &InitRecord, now: &Inventory) -> bool {
    let Some(init) = &host.journal.init else { return false };
    init.digest == record.digest
        && init.made.iter().all(|object| now.has(object))
        && !host.init_is_volatile
        && now.volatile().is_none()
}

/// Says what the statements will have done, as far as their text tells.
fn record(host: &Host, steps: &[Step], preflight: &Preflight) -> InitRecord {
    let Preflight { work, before, expendable, .. } = preflight;
    let statements =
        || steps.iter().map(|step| &step.sql[host.role()]).filter(|sql| *sql != NO_STATEMENT);
    let add = |hash: Sha256, sql| hash.chain_update(sql).chain_update([0]);
    let is_own = |object: &&_| !before.has(object) || expendable.contains(object);
    let inserts = statements().any(|sql| sql::kind(sql) == StatementKind::Insert);
    InitRecord {
        digest: Some(statements().fold(Sha256::new(), add).finalize().to_vec()),
        made: work.created().filter(is_own).cloned().collect(),
        filled: if inserts { rerun::tables_with_rows(preflight) } else { BTreeSet::new() },
    }
}

async fn load(
    host: &mut Host,
    config: &RunConfig,
    preflight: &Preflight,
    mut record: InitRecord,
) -> Result<(), HostError> {
    let Preflight { work, scope, before, .. } = preflight;
    let changed: BTreeSet<_> = work.changed().collect();
    let touched = before.objects.keys().filter(|it| work.drops(it) || changed.contains(it));
    let touched = Vec::from_iter(touched.cloned());
    // Once something older is changed, dropped or moved, a new table may hold the only copy of its rows.
    if touched.is_empty() && work.moves().next().is_none() && !work.has_unknown_effects() {
        let new = work.created().filter(|object| !before.may_have(object));
        host.journal.unfinished = new.cloned().collect();
    }
    let filled = record.filled.iter().cloned().chain(touched).collect();
    host.journal.init = Some(InitRecord { digest: None, filled, ..record.clone() });
    host.journal.save()?;
    host.loading = Some(host.session(SessionConfig::default()).await?);
    for step in &config.init {
        let sql = &step.sql[host.role()];
        let ran = async {
            let session = host.loading.as_mut().expect("it was just opened");
            session.execute(sql).await?;
            let database = session.database().to_owned();
            mutations::wait(host, work, sql, &database, config.rules.prewarm_limit).await
        };
        if let Err(why) = ran.await {
            let reason = host.side.crash().await.unwrap_or(why.to_string());
            return Err(HostError::statement(sql, step.origin.as_deref(), reason));
        }
    }
    host.loading = None;
    let after = host.inventory(scope).await?;
    record.made.retain(|object| after.has(object));
    record.made.extend(after.since(before).into_keys().filter(|object| !object.is_internal()));
    // The rows must be on the disk before the journal says that they are.
    host.flush_disk().await;
    host.journal.kept.retain(|object| !record.made.contains(object));
    host.journal.unfinished.clear();
    host.journal.init = Some(record);
    host.journal.save()
}
