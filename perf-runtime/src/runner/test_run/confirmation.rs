//! Measures queries again, on restarted engines where that leaves the test's data the same.

use futures_util::future::join_all;

use super::setup::{self, Tables};
use super::state::{SideState, TestRun, TestSessions, new_crashes};
use super::teardown::{self, Keep};
use crate::measure::PlannedQuery;
use crate::measure::expectations::is_about_figures;
use crate::outcome::{QueryOutcome, TestOutcome, Verdict};
use crate::runner::abort::{Abort, error};
use crate::runner::host::HostError;
use crate::runner::measurement::{Overrides, confirm_query, measure_query};
use crate::runner::{cause, stage};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Restart {
    /// The test is torn down before and set up after, since a restart empties Memory tables.
    WithSetup,
    /// The tables stay, because a second setup would add to files or datasets.
    InPlace,
    Impossible,
}

/// Goes on until no query needs confirming. Whatever goes wrong, the verdicts so far stand.
pub async fn run(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    sessions: &mut TestSessions,
    outcome: &mut TestOutcome,
) -> Result<(), Abort> {
    if test.config.skip_confirmation || test.config.is_lenient() {
        return Ok(());
    }
    for done in 0.. {
        let is_due = |query: &QueryOutcome| needs_confirming(query, done);
        let Some(last_due) = outcome.queries.iter().rposition(is_due) else { break };
        test.begin(stage::CONFIRM);
        let restart = choose_restart(sides, &mut outcome.warnings).await?;
        match restart {
            Restart::WithSetup => {
                teardown::run(test, sides, Some(sessions), Keep::Nothing, outcome).await;
                if !outcome.failures.is_empty() {
                    // The teardown has made the test red, and the sides are unfit for a setup.
                    break;
                }
                restart_engines(sides).await?;
                set_up_again(test, sides, sessions, &mut outcome.warnings).await?;
            }
            Restart::InPlace => {
                restart_engines(sides).await?;
                setup::complete(test, sides, sessions, Tables::Kept, &mut outcome.warnings).await?;
            }
            Restart::Impossible => {}
        }

        test.begin(stage::CONFIRM);
        let has_lost_writes = restart == Restart::WithSetup && !test.config.use_existing_tables;
        for query in &mut outcome.queries[..=last_due] {
            let (planned, restarted) =
                (test.planned_query(query.index), restart != Restart::Impossible);
            if is_due(query) {
                // It works on a copy, so that a stop halfway leaves the earlier measurement whole.
                let later =
                    confirm_query(planned, &mut sessions.measured, query.clone(), restarted);
                *query = later.await;
                sessions.explain_partial(query);
                if query.cause.is_none() {
                    cause::gather(planned, test.config, &mut sessions.measured, query).await;
                }
            } else if has_lost_writes && leaves_writes(planned) {
                repeat_writes(test, sessions, query).await?;
            }
            Abort::if_any(new_crashes(sides).await)?;
        }
    }
    Ok(())
}

/// Whether the query is measured again, after `done` restarts. A missed limit is checked once more.
fn needs_confirming(query: &QueryOutcome, done: usize) -> bool {
    let misses_a_limit = done == 0 && query.failures.iter().any(is_about_figures);
    query.verdict != Verdict::Error && query.wants_restart || misses_a_limit
}

/// Only engines of ours are restarted, and only if the queries will find the same data afterwards.
async fn choose_restart(
    sides: &mut [SideState<'_>],
    warnings: &mut Vec<String>,
) -> Result<Restart, Abort> {
    if !sides.iter().all(|side| side.host.is_ours()) {
        return Ok(Restart::Impossible);
    }
    let in_place = sides.iter().any(|side| side.preflight.outlasts_teardown());
    for side in sides {
        let loss = loss_in_restart(side, in_place).await;
        if let Some(loss) = loss.map_err(|why| error(side.host.role(), why))? {
            let why = format!("the engines were not restarted to confirm changes: that may {loss}");
            warnings.push(why);
            return Ok(Restart::Impossible);
        }
    }
    Ok(if in_place { Restart::InPlace } else { Restart::WithSetup })
}

/// Says what a restart would take from the side that nothing brings back.
async fn loss_in_restart(
    SideState { host, preflight, .. }: &mut SideState<'_>,
    in_place: bool,
) -> Result<Option<String>, HostError> {
    if host.init_is_volatile {
        return Ok(Some("undo part of --init".to_owned()));
    }
    if in_place && preflight.work.leaves_server_state() {
        return Ok(Some("undo part of the setup".to_owned()));
    }
    let kept = if in_place { &host.inventory(&preflight.scope).await? } else { &preflight.before };
    Ok(kept.volatile().map(|table| format!("empty {table}")))
}

async fn restart_engines(sides: &mut [SideState<'_>]) -> Result<(), Abort> {
    let restarts = sides.iter_mut().map(async |side| {
        let role = side.host.role();
        let failed = |why| error(role, format!("cannot restart to confirm a change: {why}"));
        restart_engine(side).await.map_err(failed)
    });
    Abort::unless_all(join_all(restarts).await)
}

async fn restart_engine(side: &mut SideState<'_>) -> Result<(), HostError> {
    // A restart that fails, or is stopped halfway, leaves no engine.
    side.crashed = true;
    side.host.side.restart().await?;
    side.crashed = false;
    let lost = side.preflight.lost_tables(&side.host.inventory(&side.preflight.scope).await?);
    if lost.is_empty() { Ok(()) } else { Err(HostError::LostInRestart(lost)) }
}

/// The second setup must get as far as the first did, so a new skip or dropout is an error.
async fn set_up_again(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    sessions: &mut TestSessions,
    warnings: &mut Vec<String>,
) -> Result<(), Abort> {
    let earlier = sessions.dropout.clone();
    *sessions = setup::begin(test, sides, earlier.clone(), warnings).await?;
    let completed = setup::complete(test, sides, sessions, Tables::ToCreate, warnings).await;
    match (completed, sessions.dropout.clone().filter(|_| earlier.is_none())) {
        (Err(Abort::Skipped(why)), _) | (Ok(()), Some(why)) => {
            Err(error(None, format!("cannot set up again to confirm a change: {why}")).into())
        }
        (completed, _) => completed,
    }
}

/// A later query may depend on what this one wrote over all its runs.
async fn repeat_writes(
    test: &TestRun<'_>,
    sessions: &mut TestSessions,
    first: &QueryOutcome,
) -> Result<(), Abort> {
    let (index, unchanged) = (first.index, Overrides::default());
    let second = measure_query(test.planned_query(index), &mut sessions.measured, &unchanged).await;
    if second.verdict != first.verdict
        && matches!(second.verdict, Verdict::Error | Verdict::Partial)
    {
        let message = format!("cannot confirm a change: query {index} failed when run again");
        return Err(error(None, message).into());
    }
    Ok(())
}

fn leaves_writes(planned: PlannedQuery<'_>) -> bool {
    let query = planned.query();
    #[cfg(feature = "workloads")]
    if let crate::plan::Body::Workload(_) = query.body {
        return crate::workload::internal::writes_the_tests_tables(planned)
            || !query.reset.is_empty();
    }
    query.writes() || !query.reset.is_empty()
}
