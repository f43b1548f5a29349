//! Ends the sides' background work between setup and the first timing.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::state::{SideState, TestRun};
use crate::measure::{self, Purge, Sessions};
use crate::plan::{Plan, Sides};
use crate::runner::abort::{Abort, error};
use crate::runner::{Safety, host};
use crate::services::Store;
use crate::side::QueryError;
use crate::sql;

const MERGE_WAIT: Duration = Duration::from_secs(300);

/// `--stop-merges` begins by starting merges, in case an earlier run left them stopped.
pub async fn start_merges(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    warnings: &mut Vec<String>,
) {
    if switches_merges(test, sides) {
        for side in sides {
            // A server that refuses this refuses the stop too, and that is reported.
            _ = side.host.execute("SYSTEM START MERGES").await;
        }
    } else if test.config.stop_merges {
        let warning = "merges keep running: stopping them on a server that is not ours needs \
                       --allow-server-wide";
        warnings.push(warning.to_owned());
    }
}

/// Stops merges if asked, purges the allocator, and flushes the disk.
pub async fn run(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    sessions: &mut Sessions,
    warnings: &mut Vec<String>,
) -> Result<(), Abort> {
    let TestRun { plan, config, .. } = *test;
    if switches_merges(test, sides) && !needs_merges(plan) {
        let stops = sides.iter_mut().map(async |side| (side.host.role(), stop_merges(side).await));
        for (role, stopped) in join_all(stops).await {
            let failed = |why| error(role, format!("cannot stop merges: {why}"));
            if !stopped.map_err(|why| Abort::SetupFailed(vec![failed(why)]))? {
                warnings.push(format!("{role}: merges still ran {MERGE_WAIT:?} after their stop"));
            }
        }
    }
    measure::purge(&config.rules, sessions, Purge::AfterFill).await;
    let wrote =
        plan.setup.iter().flat_map(|step| step.sql.iter()).any(|(_, text)| sql::writes(text));
    if wrote && !config.use_existing_tables {
        match config.safety {
            Safety::Checked => {
                join_all(sides.iter().map(|side| side.host.flush_disk())).await;
                join_all(test.store.iter().flat_map(Store::folder).map(host::flush)).await;
            }
            // perf.py's servers are on this machine, wherever they keep their data.
            Safety::Unchecked => _ = tokio::task::spawn_blocking(rustix::fs::sync).await,
        }
    }
    Ok(())
}

/// Merges are switched on both sides or on neither, or the sides would not compare.
fn switches_merges(test: &TestRun<'_>, sides: &[SideState<'_>]) -> bool {
    let allowed = test.config.permissions.server_wide;
    let may =
        |side: &SideState<'_>| !side.host.config.read_only && (allowed || side.host.is_ours());
    test.config.stop_merges && sides.iter().all(may)
}

/// A timed write may wait for a merge, and a shell query may be one.
fn needs_merges(plan: &Plan) -> bool {
    plan.attributes.keep_merges_running
        || plan.queries.iter().any(|query| {
            let resets =
                query.reset.iter().flat_map(Sides::iter).any(|(_, text)| sql::writes(text));
            !query.disabled && (query.writes() || resets)
        })
}

/// Returns whether the merges that were running have ended in time.
async fn stop_merges(side: &mut SideState<'_>) -> Result<bool, QueryError> {
    side.merges_stopped = true;
    let stopped = side.host.execute("SYSTEM STOP MERGES").await;
    side.merges_stopped = !matches!(stopped, Err(QueryError::Server { .. }));
    stopped?;
    let started = Instant::now();
    while started.elapsed() < MERGE_WAIT {
        if side.host.rows("SELECT 1 FROM system.merges LIMIT 1").await?.is_empty() {
            return Ok(true);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(false)
}
