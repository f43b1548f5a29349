//! Undoes a test on both sides, however far it came.

use futures_util::future::join_all;

use super::state::{Progress, SideState, TestRun, TestSessions, new_crashes};
use crate::outcome::{Failure, Teardown, TestOutcome};
use crate::plan::Step;
use crate::runner::abort::error;
use crate::runner::host::{Host, HostError, cleanup, within};
use crate::runner::{Safety, quote};
use crate::side::{QueryError, Session, SessionConfig};
use crate::sql;

/// What stays of the objects that the test made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Nothing,
    Everything,
}

/// What one side's teardown has to report.
#[derive(Default)]
struct Notes {
    warnings: Vec<String>,
    /// Any one of these makes the teardown incomplete.
    errors: Vec<HostError>,
}

/// This may be dropped and called again, since a side forgets only what has been undone.
pub async fn run(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    sessions: Option<&mut TestSessions>,
    keep: Keep,
    outcome: &mut TestOutcome,
) {
    outcome.failures.extend(new_crashes(sides).await);
    let mut sessions = sessions.map(TestSessions::by_role).unwrap_or_default();
    let mut pairs: Vec<_> =
        sides.iter_mut().map(|side| (sessions[side.host.role()].take(), side)).collect();
    let ends =
        pairs.iter_mut().map(async |(session, side)| end_statement(side, session.as_mut()?).await);
    outcome.failures.extend(join_all(ends).await.into_iter().flatten());
    let notes =
        join_all(pairs.into_iter().map(|(session, side)| undo(test, side, session, keep))).await;
    outcome.failures.extend(new_crashes(sides).await);

    let mut failures = Vec::new();
    for (side, Notes { warnings, errors }) in sides.iter().zip(notes) {
        let role = side.host.role();
        outcome.warnings.extend(warnings.iter().map(|warning| format!("{role}: {warning}")));
        if !(side.crashed && side.host.is_disposable()) {
            failures.extend(errors.iter().map(|why| error(role, format!("teardown: {why}"))));
        }
    }
    mark_incomplete(outcome, failures);
    if let Some(store) = &test.store {
        let failure = store.empty().await.err().map(|why| error(None, format!("teardown: {why}")));
        mark_incomplete(outcome, failure);
    }
}

fn mark_incomplete(outcome: &mut TestOutcome, failures: impl IntoIterator<Item = Failure>) {
    for failure in failures {
        outcome.teardown = Teardown::Incomplete;
        outcome.failures.push(failure);
    }
}

/// Kills an abandoned statement, which could hold a table or go on filling one. One that does not
/// end would spoil the timings of later tests, so an engine of ours is then given up.
async fn end_statement(side: &mut SideState<'_>, session: &mut Session) -> Option<Failure> {
    const RUNAWAYS: &str = "SELECT 1 FROM system.processes WHERE is_cancelled AND elapsed > 5";
    if side.crashed {
        return None;
    }
    let host = &mut side.host;
    _ = within(host.timeout, session.ready()).await;
    side.crashed = host.is_ours() && host.rows(RUNAWAYS).await.is_ok_and(|rows| !rows.is_empty());
    let message = "a query did not end when it was killed, so its engine is replaced";
    side.crashed.then(|| error(host.role(), message))
}

async fn undo(
    test: &TestRun<'_>,
    side: &mut SideState<'_>,
    session: Option<&mut Session>,
    keep: Keep,
) -> Notes {
    let mut notes = Notes::default();
    if side.crashed && side.host.is_disposable() {
        return notes;
    }
    if side.crashed
        && let Err(why) = side.host.side.restart().await
    {
        notes.errors.push(HostError::Restart(why));
        return notes;
    }
    notes.errors.extend(side.host.drop_copy().await.err());
    if side.merges_stopped {
        notes.errors.extend(execute(side.host, "SYSTEM START MERGES").await.err());
        side.merges_stopped = false;
    }
    if let Some(session) = session {
        match keep {
            _ if side.setup == Progress::NotBegun => {}
            Keep::Everything => notes.add(cleanup::keep(side.host, &side.preflight).await),
            Keep::Nothing => remove_objects(test, side, session, &mut notes).await,
        }
        if side.host.is_ours() || test.config.safety == Safety::Checked {
            start_what_was_stopped(side, &mut notes).await;
        }
    }
    side.host.forget_uncreated().await;
    side.setup = Progress::NotBegun;
    while let Some(disable) = side.failpoints_off.last() {
        notes.errors.extend(execute(side.host, disable).await.err());
        side.failpoints_off.pop();
    }
    notes
}

impl Notes {
    fn add(&mut self, cleaned: Result<Option<String>, HostError>) {
        match cleaned {
            Ok(warning) => self.warnings.extend(warning),
            Err(why) => self.errors.push(why),
        }
    }
}

async fn execute(host: &mut Host, sql: &str) -> Result<(), HostError> {
    host.execute(sql).await.map_err(|why| HostError::statement(sql, None, why))
}

/// Without this a test's SYSTEM STOP would still hold for the tables that outlast the test.
async fn start_what_was_stopped(side: &SideState<'_>, notes: &mut Notes) {
    let SideState { host, preflight, .. } = side;
    for resumption in preflight.work.resumptions() {
        if resumption.table.as_ref().is_some_and(|table| !preflight.before.may_have(table)) {
            continue;
        }
        // It runs in the tests' database, so that an unqualified name means the same table.
        let start =
            async { host.session(SessionConfig::default()).await?.execute(&resumption.sql).await };
        if let Err(why) = within(host.timeout, start).await {
            notes.warnings.push(HostError::statement(&resumption.sql, None, why).to_string());
        }
    }
}

/// Runs the drop queries, and then removes whatever else the test made.
async fn remove_objects(
    test: &TestRun<'_>,
    side: &mut SideState<'_>,
    session: &mut Session,
    notes: &mut Notes,
) {
    let role = side.host.role();
    let mut failed = Vec::new();
    for step in &test.plan.teardown {
        match within(test.drop_timeout(), test.execute(session, &step.sql[role])).await {
            Err(why) if !is_absent(&why) => failed.push((step, why)),
            Err(_) if side.setup == Progress::Done => notes.warnings.push(format!(
                "{} found nothing to remove; is the name mistyped?",
                quote(&step.sql[role], step.origin.as_deref())
            )),
            _ => {}
        }
    }
    retry(test, session, &mut failed).await;
    if test.config.safety == Safety::Checked {
        let cleaned = cleanup::after_drops(side.host, &side.preflight).await;
        // A captured workload has no drop queries, so that it can never drop its original.
        notes.add(
            cleaned.map(|warning| warning.filter(|_| test.plan.attributes.captured.is_none())),
        );
        // One of the leftovers may have been in the way.
        retry(test, session, &mut failed).await;
    }
    for (step, why) in failed {
        notes.errors.push(HostError::statement(&step.sql[role], step.origin.as_deref(), why));
    }
}

/// A drop can fail because of an object that is dropped later, so this goes on while any succeeds.
async fn retry(test: &TestRun<'_>, session: &mut Session, failed: &mut Vec<(&Step, QueryError)>) {
    let role = session.side().role();
    loop {
        let count = failed.len();
        for (step, why) in std::mem::take(failed) {
            let sql = &step.sql[role];
            let ended = match why {
                QueryError::Timeout(_) => Err(why),
                // The INSERT may have run, and must not run twice.
                QueryError::Connection(_) if sql::kind(sql) == sql::StatementKind::Insert => {
                    Err(why)
                }
                _ => within(test.drop_timeout(), test.execute(session, sql)).await,
            };
            failed.extend(ended.err().filter(|why| !is_absent(why)).map(|why| (step, why)));
        }
        if failed.len() == count {
            return;
        }
    }
}

fn is_absent(error: &QueryError) -> bool {
    // The codes are UNKNOWN_TABLE and UNKNOWN_DATABASE.
    matches!(error, QueryError::Server { code: Some(60 | 81), .. })
}
