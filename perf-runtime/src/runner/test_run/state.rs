//! The values that a test's stages work on.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use crate::measure::{PlannedQuery, Sessions};
use crate::outcome::{Failure, QueryOutcome, Verdict};
use crate::plan::{Plan, Sides};
use crate::runner::abort::error;
use crate::runner::host::{Host, mutations};
use crate::runner::safety::Preflight;
use crate::runner::{Event, Observer, RunConfig, Safety};
use crate::services::Store;
use crate::side::{QueryError, Session};

/// What one test is to do. No stage changes it.
pub struct TestRun<'a> {
    pub plan: &'a Plan,
    /// The indexes of the queries to run, in rising order.
    pub selected: &'a [usize],
    pub config: &'a RunConfig,
    /// The S3 prefixes that the test may write to.
    pub store: Option<Store>,
    pub observer: Observer<'a>,
}

/// How far the test has come on one side. A step is noted here before it is sent, because the
/// server may act on a statement whose answer we never see.
pub struct SideState<'a> {
    pub host: &'a mut Host,
    /// This is empty until the preflight stage has run.
    pub preflight: Preflight,
    pub setup: Progress,
    /// The statements that disable the failpoints which we have switched.
    pub failpoints_off: Vec<String>,
    pub merges_stopped: bool,
    /// The engine is gone or unfit, so the next test gets a new one.
    pub crashed: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    NotBegun,
    Begun,
    Done,
}

/// The sessions that carry the test's settings, `USE` and `SET`, from setup to teardown.
pub struct TestSessions {
    pub measured: Sessions,
    /// Why the reference is not measured, if it failed in setup and was allowed to.
    pub dropout: Option<String>,
    /// The session of a reference that has dropped out, which its teardown still needs.
    pub unmeasured: Option<Session>,
}

impl TestRun<'_> {
    pub fn begin(&self, stage: &str) {
        self.observer.tell(Event::Stage(stage));
    }

    pub fn planned_query(&self, index: usize) -> PlannedQuery<'_> {
        PlannedQuery { plan: self.plan, index, rules: &self.config.rules }
    }

    /// Runs one of the test's own untimed statements.
    pub async fn execute(&self, session: &mut Session, sql: &str) -> Result<(), QueryError> {
        let (role, started) = (session.side().role(), Instant::now());
        session.execute(sql).await?;
        self.observer.tell(Event::Executed { role, sql, elapsed: started.elapsed() });
        Ok(())
    }

    /// Waits for any mutation that the statement has started in `session`.
    pub async fn finish_mutations(
        &self,
        side: &mut SideState<'_>,
        session: &Session,
        sql: &str,
    ) -> Result<(), QueryError> {
        if self.config.safety == Safety::Unchecked {
            return Ok(());
        }
        let limit = self.plan.attributes.max_query_time.unwrap_or(self.config.rules.prewarm_limit);
        let work = &side.preflight.work;
        Box::pin(mutations::wait(side.host, work, sql, session.database(), limit)).await
    }

    /// The time limit of one drop query, which may have much to remove.
    pub fn drop_timeout(&self) -> Duration {
        self.config.grace().saturating_mul(10)
    }
}

impl SideState<'_> {
    pub fn new(host: &mut Host) -> SideState<'_> {
        let (preflight, setup, failpoints_off, merges_stopped, crashed) = Default::default();
        SideState { host, preflight, setup, failpoints_off, merges_stopped, crashed }
    }
}

impl TestSessions {
    /// Each side's session, whether or not the side is measured.
    pub fn by_role(&mut self) -> Sides<Option<&mut Session>> {
        let reference = self.measured.reference.as_mut().or(self.unmeasured.as_mut());
        Sides { reference, tested: Some(&mut self.measured.tested) }
    }

    /// Gives the reference's failure in setup as the reason why a query was measured without it.
    pub fn explain_partial(&self, query: &mut QueryOutcome) {
        if query.verdict == Verdict::Partial && self.dropout.is_some() {
            query.partial_reason.clone_from(&self.dropout);
        }
    }
}

/// Marks each engine that has died since the last call, and returns a failure with its log.
pub async fn new_crashes(sides: &mut [SideState<'_>]) -> Vec<Failure> {
    let living = sides.iter_mut().filter(|side| !side.crashed);
    let logs = join_all(living.map(async |side| Some((side.host.side.crash().await?, side)))).await;
    let crashes = logs.into_iter().flatten().map(|(log, side)| {
        side.crashed = true;
        error(side.host.role(), log)
    });
    crashes.collect()
}
