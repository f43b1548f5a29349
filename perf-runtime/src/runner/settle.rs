//! Quiets the sides between setup and the first timing.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::course::{Course, Ending, Test};
use super::host::{self, Host, within};
use super::{Care, error};
use crate::measure::{self, Purge};
use crate::plan::{Plan, Role};
use crate::side::QueryError;
use crate::sql;

const MERGE_WAIT: Duration = Duration::from_secs(300);

impl Course<'_> {
    /// `--stop-merges` begins by starting them, in case an earlier run left them stopped.
    pub async fn start_merges_first(&mut self) {
        if !self.test.config.stop_merges {
            return;
        }
        if !self.may_switch_merges() {
            let warning = "merges keep running: stopping them on a server that is not ours needs \
                           --allow-server-wide";
            return self.warn(warning.to_owned());
        }
        for host in host::present(self.hosts) {
            // A server that refuses this refuses the stop too, and that is reported.
            _ = host.execute("SYSTEM START MERGES").await;
        }
    }

    pub async fn settle(&mut self) -> Result<(), Ending> {
        let Test { plan, config, .. } = self.test;
        if config.stop_merges && !needs_merges(plan) && self.may_switch_merges() {
            self.stop_merges().await?;
        }
        if let Some(sessions) = &mut self.sessions {
            measure::purge(&config.rules, sessions, Purge::AfterFill).await;
        }
        let wrote = plan.setup.iter().any(|step| sql::writes(&step.sql[Role::Tested]));
        if wrote && !config.use_existing_tables {
            match config.care {
                Care::Guarded => {
                    _ = join_all(host::present(self.hosts).map(|host| flush_disk(host))).await
                }
                // perf.py's servers are on this machine, wherever they keep their data.
                Care::AsWritten => _ = tokio::task::spawn_blocking(rustix::fs::sync).await,
            }
        }
        Ok(())
    }

    /// On both sides or on neither, or they would not compare.
    fn may_switch_merges(&mut self) -> bool {
        let allowed = self.test.config.permissions.server_wide;
        host::present(self.hosts).all(|host| !host.config.read_only && (allowed || host.is_ours()))
    }

    async fn stop_merges(&mut self) -> Result<(), Ending> {
        let stops = Course::sides(self.hosts, &mut self.lanes).map(async |(host, lane)| {
            lane.merges_stopped = true;
            let stopped = host.execute("SYSTEM STOP MERGES").await;
            lane.merges_stopped = !matches!(stopped, Err(QueryError::Server { .. }));
            let role = host.role();
            let failed = |why| error(role, format!("cannot stop merges: {why}"));
            stopped.map_err(failed)?;
            Ok((role, merges_end(host).await.map_err(failed)?))
        });
        for stop in join_all(stops).await {
            let (role, ended) = stop.map_err(|failure| Ending::SetupFailed(vec![failure]))?;
            if !ended {
                self.warn(format!("{role}: merges still ran {MERGE_WAIT:?} after their stop"));
            }
        }
        Ok(())
    }
}

/// A timed write may wait for a merge, and a shell query may be one.
fn needs_merges(plan: &Plan) -> bool {
    plan.attributes.keep_merges_running
        || plan.queries.iter().any(|query| {
            let resets = query.reset.iter().any(|reset| sql::writes(&reset[Role::Tested]));
            !query.disabled && (query.writes() || resets)
        })
}

async fn merges_end(host: &mut Host) -> Result<bool, QueryError> {
    let started = Instant::now();
    while started.elapsed() < MERGE_WAIT {
        let running = host.admin.rows("SELECT 1 FROM system.merges LIMIT 1");
        if within(host.patience, running).await?.is_empty() {
            return Ok(true);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(false)
}

/// Writes out the file system that holds our side's data, so that this does not happen in a timing.
pub(super) async fn flush_disk(host: &Host) {
    if host.is_ours() {
        let folder = host.config.data.clone().unwrap_or_else(std::env::temp_dir);
        _ = tokio::task::spawn_blocking(move || flush_file_system(&folder)).await;
    }
}

#[cfg(target_os = "linux")]
fn flush_file_system(folder: &std::path::Path) {
    _ = std::fs::File::open(folder).map(rustix::fs::syncfs);
}

#[cfg(not(target_os = "linux"))]
fn flush_file_system(_: &std::path::Path) {
    rustix::fs::sync();
}
