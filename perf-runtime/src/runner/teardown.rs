//! Undoes a test on both sides, however far it came.

use futures_util::future::join_all;

use super::course::{Course, Lane, Setup, Test};
use super::host::{Host, within};
use super::safety::Survey;
use super::{Care, error, quote, sweep};
use crate::outcome::{Failure, FailureKind, Teardown};
use crate::plan::{Role, Step};
use crate::side::{QueryError, Session, SessionConfig};
use crate::sql;

/// UNKNOWN_TABLE and UNKNOWN_DATABASE.
const ABSENT: [u32; 2] = [60, 81];

/// What stays of the objects that the test made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    Nothing,
    Everything,
}

/// What one side's teardown has to say.
#[derive(Default)]
struct Notes {
    warnings: Vec<String>,
    /// Any one makes the teardown incomplete.
    problems: Vec<String>,
}

impl Course<'_> {
    /// May be dropped and called again: a lane forgets only what has been undone.
    pub async fn tear_down(&mut self, keep: Keep) {
        if let Some(sessions) = self.sessions.take() {
            self.lanes.tested.session = Some(sessions.tested);
            if sessions.reference.is_some() {
                self.lanes.reference.session = sessions.reference;
            }
        }
        self.note_crashes().await;
        self.end_statements().await;
        let test = &self.test;
        let sides = Course::sides(self.hosts, &mut self.lanes).map(async |(host, lane)| {
            let mut notes = Notes::default();
            tear_down_side(test, host, lane, keep, &mut notes).await;
            (host.role(), notes)
        });
        let notes = join_all(sides).await;
        self.note_crashes().await;
        for (role, Notes { warnings, problems }) in notes {
            warnings.into_iter().for_each(|warning| self.warn(format!("{role}: {warning}")));
            if self.lanes[role].crashed && self.hosts[role].as_ref().is_some_and(is_disposable) {
                continue;
            }
            for problem in problems {
                self.outcome.teardown = Teardown::Incomplete;
                self.fail(error(role, format!("teardown: {problem}")));
            }
        }
        if let Some(store) = &self.store
            && let Err(why) = store.empty().await
        {
            self.outcome.teardown = Teardown::Incomplete;
            self.fail(Failure::new(FailureKind::Error, None, format!("teardown: {why}")));
        }
    }

    /// Kills what was abandoned, which could hold a table or go on filling one. If it does not end
    /// it would spoil the timings of later tests, so an engine of ours is given up.
    async fn end_statements(&mut self) {
        let living = Course::sides(self.hosts, &mut self.lanes).filter(|(_, lane)| !lane.crashed);
        let ends = living.map(async |(host, lane)| {
            _ = within(host.patience, lane.session.as_mut()?.ready()).await;
            lane.crashed = host.is_ours() && has_runaway(host).await;
            let message = "a query did not end when it was killed, so its engine is replaced";
            lane.crashed.then(|| error(host.role(), message))
        });
        let failures = join_all(ends).await;
        self.outcome.failures.extend(failures.into_iter().flatten());
    }
}

async fn has_runaway(host: &mut Host) -> bool {
    let killed =
        host.admin.rows("SELECT 1 FROM system.processes WHERE is_cancelled AND elapsed > 5");
    within(host.patience, killed).await.is_ok_and(|rows| !rows.is_empty())
}

/// Whether its data goes with it.
fn is_disposable(host: &Host) -> bool {
    host.is_ours() && host.config.data.is_none()
}

async fn tear_down_side(
    test: &Test<'_>,
    host: &mut Host,
    lane: &mut Lane,
    keep: Keep,
    notes: &mut Notes,
) {
    if lane.crashed {
        if is_disposable(host) {
            return;
        }
        if let Err(why) = host.side.restart().await {
            return notes.problems.push(format!("cannot start the engine again: {why}"));
        }
    }
    if lane.merges_stopped {
        undo(host, "SYSTEM START MERGES", notes).await;
        lane.merges_stopped = false;
    }
    if let (Some(survey), Some(session)) = (&lane.survey, &mut lane.session) {
        if keep == Keep::Everything && lane.setup != Setup::NotBegun {
            let kept = sweep::keep(host, survey).await;
            kept.map_or_else(|why| notes.problems.push(why), |said| notes.warnings.extend(said));
        } else if lane.setup != Setup::NotBegun {
            remove_objects(test, host, session, survey, lane.setup, notes).await;
        }
        if host.is_ours() || test.config.care == Care::Guarded {
            start_what_was_stopped(host, survey, notes).await;
        }
    }
    (lane.setup, lane.session) = (Setup::NotBegun, None);
    while let Some(disable) = lane.failpoints_off.last() {
        undo(host, disable, notes).await;
        lane.failpoints_off.pop();
    }
}

/// Else a test's SYSTEM STOP would hold for the tables that outlast it.
async fn start_what_was_stopped(host: &Host, survey: &Survey, notes: &mut Notes) {
    for resumption in survey.work.resumptions() {
        if resumption.table.as_ref().is_some_and(|table| !survey.before.may_have(table)) {
            continue;
        }
        // In the tests' database, where an unqualified name must not be taken for another table.
        let start =
            async { host.session(SessionConfig::default()).await?.execute(&resumption.sql).await };
        if let Err(why) = within(host.patience, start).await {
            notes.warnings.push(format!("{} failed: {why}", quote(&resumption.sql, None)));
        }
    }
}

async fn undo(host: &mut Host, sql: &str, notes: &mut Notes) {
    if let Err(why) = host.execute(sql).await {
        notes.problems.push(format!("{} failed: {why}", quote(sql, None)));
    }
}

async fn remove_objects(
    test: &Test<'_>,
    host: &mut Host,
    session: &mut Session,
    survey: &Survey,
    setup: Setup,
    notes: &mut Notes,
) {
    let role = host.role();
    let mut failed = Vec::new();
    for step in &test.plan.teardown {
        match within(test.drop_limit(), test.execute(session, &step.sql[role])).await {
            Ok(()) => {}
            Err(why) if !is_absent(&why) => failed.push((step, why)),
            Err(_) if setup == Setup::Done => notes.warnings.push(format!(
                "{} found nothing to remove; is the name mistyped?",
                describe(step, role)
            )),
            Err(_) => {}
        }
    }
    retry(test, session, &mut failed).await;
    if test.config.care == Care::Guarded {
        match sweep::leftovers(host, survey).await {
            Ok(warning) => notes.warnings.extend(warning),
            Err(why) => notes.problems.push(why),
        }
        // One of the leftovers may have been in the way.
        retry(test, session, &mut failed).await;
    }
    for (step, why) in failed {
        notes.problems.push(format!("{} failed: {why}", describe(step, role)));
    }
}

/// A drop can fail because of an object that is dropped later, so this goes on while any succeeds.
async fn retry(test: &Test<'_>, session: &mut Session, failed: &mut Vec<(&Step, QueryError)>) {
    let role = session.side().role();
    loop {
        let count = failed.len();
        for (step, why) in std::mem::take(failed) {
            let sql = &step.sql[role];
            let may_repeat = match why {
                QueryError::Timeout(_) => false,
                // It may have run.
                QueryError::Connection(_) => sql::keyword(sql) != "INSERT",
                _ => true,
            };
            let ended = match may_repeat {
                true => within(test.drop_limit(), test.execute(session, sql)).await,
                false => Err(why),
            };
            failed.extend(ended.err().filter(|why| !is_absent(why)).map(|why| (step, why)));
        }
        if failed.len() == count {
            return;
        }
    }
}

fn is_absent(error: &QueryError) -> bool {
    matches!(error, QueryError::Server { code: Some(code), .. } if ABSENT.contains(code))
}

fn describe(step: &Step, role: Role) -> String {
    quote(&step.sql[role], step.origin.as_deref())
}
