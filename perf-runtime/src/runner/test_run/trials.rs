//! Measures a query with some of the tested side's settings put back, on new tables if they need it.

use std::collections::BTreeMap;
use std::time::Instant;

use itertools::Itertools;

use super::setup::{self, Tables};
use super::state::{Progress, SideState, TestRun, TestSessions, new_crashes};
use super::teardown::{self, Keep};
use crate::measure::PlannedQuery;
use crate::outcome::{Failure, FailureKind, QueryOutcome, Setting, SettingLevel, TestOutcome};
use crate::plan::{Plan, Role, Sides};
use crate::runner::abort::{Abort, error};
use crate::runner::diagnose::search::{Stop, Trial, Trials};
use crate::runner::diagnose::symptoms::Gauge;
use crate::runner::host::within;
use crate::runner::{Event, Observer, Overrides, measure_query};
use crate::side::SessionConfig;
use crate::sql;

/// A test's live sides, between its confirmation and its teardown.
pub struct Engines<'a, 't, 's> {
    pub test: &'a TestRun<'t>,
    pub sides: &'a mut [SideState<'s>],
    pub sessions: &'a mut TestSessions,
    pub outcome: &'a mut TestOutcome,
    /// The settings with which the tested side's tables were built. It is `None` after a failed build.
    built_with: Option<Vec<Setting>>,
    /// No trial starts after this.
    deadline: Instant,
    /// An engine has crashed, or a teardown has failed.
    is_unfit: bool,
}

/// One search's use of the engines.
pub struct Experiment<'e, 'a, 't, 's> {
    pub engines: &'e mut Engines<'a, 't, 's>,
    pub gauge: &'e Gauge,
    pub candidates: &'e [Setting],
    pub deadline: Instant,
}

impl Trials for Experiment<'_, '_, '_, '_> {
    async fn round(&mut self, set: &[usize]) -> Result<Sides<f64>, Stop> {
        let outcome = self.measure(self.gauge.for_round(), set).await?;
        self.gauge.figures(&outcome).ok_or_else(no_figure)
    }

    async fn verdict(&mut self, set: &[usize]) -> Result<Trial, Stop> {
        let outcome = self.measure(self.gauge.for_verdict(), set).await?;
        self.gauge.trial(&outcome).ok_or_else(no_figure)
    }
}

fn no_figure() -> Stop {
    Stop::GaveUp("a further measurement gave no figure".to_owned())
}

impl Experiment<'_, '_, '_, '_> {
    async fn measure(
        &mut self,
        planned: PlannedQuery<'_>,
        set: &[usize],
    ) -> Result<QueryOutcome, Stop> {
        if Instant::now() > self.deadline.min(self.engines.deadline) {
            return Err(Stop::GaveUp("the search ran out of time".to_owned()));
        }
        let settings = set.iter().map(|&at| &self.candidates[at]).collect_vec();
        let measured = Box::pin(self.engines.measure(planned, &settings)).await;
        let failure = match measured {
            Ok(outcome) => return Ok(outcome),
            Err(failure) => failure,
        };
        self.engines.note_crashes().await;
        if !self.engines.are_fit() || failure.side != Some(Role::Tested) {
            return Err(Stop::GaveUp(failure.message));
        }
        let words = failure.message.split(|c: char| !c.is_alphanumeric() && c != '_').collect_vec();
        let named = set.iter().filter(|&&at| words.contains(&&*self.candidates[at].name));
        // A message that quotes a whole statement names every setting in it.
        let culprit = named.copied().unique_by(|&at| &self.candidates[at].name).exactly_one().ok();
        Err(Stop::Refused { culprit, message: failure.message })
    }
}

impl<'a, 't, 's> Engines<'a, 't, 's> {
    pub fn new(
        test: &'a TestRun<'t>,
        sides: &'a mut [SideState<'s>],
        sessions: &'a mut TestSessions,
        outcome: &'a mut TestOutcome,
        deadline: Instant,
    ) -> Self {
        Engines {
            test,
            sides,
            sessions,
            outcome,
            built_with: Some(Vec::new()),
            deadline,
            is_unfit: false,
        }
    }

    pub fn are_ours(&self) -> bool {
        self.sides.iter().all(|side| side.host.is_ours())
    }

    /// Why the test may not be torn down and set up again.
    pub fn obstacle_to_rebuilding(&self) -> Option<&'static str> {
        let TestRun { plan, config, store, .. } = self.test;
        let creates_tables = plan.setup.iter().any(|step| sql::writes(&step.sql.tested));
        if !self.are_ours() {
            Some("tables are built again only on sides that chperf starts")
        } else if !creates_tables || config.use_existing_tables {
            Some("the test does not create its tables")
        } else if config.keep_created_tables {
            Some("the tables are to be kept")
        } else if store.is_some() || self.sides.iter().any(|it| it.preflight.outlasts_teardown()) {
            Some("a second setup would add to files or datasets")
        } else {
            None
        }
    }

    fn are_fit(&self) -> bool {
        !self.is_unfit && self.sides.iter().all(|side| !side.crashed)
    }

    pub async fn note_crashes(&mut self) {
        let crashes = new_crashes(self.sides).await;
        self.give_up_after(crashes);
    }

    /// What goes wrong under settings of our choosing is no failure of the test.
    fn give_up_after(&mut self, failures: Vec<Failure>) {
        self.is_unfit |= !failures.is_empty();
        let warning = |it: Failure| format!("while other settings were tried: {}", it.message);
        self.outcome.warnings.extend(failures.into_iter().map(warning));
    }

    async fn measure(
        &mut self,
        planned: PlannedQuery<'_>,
        settings: &[&Setting],
    ) -> Result<QueryOutcome, Failure> {
        if !self.are_fit() {
            return Err(error(None, "an engine has crashed, or could not drop the test's tables"));
        }
        let for_tables = settings.iter().filter(|it| it.level != SettingLevel::Query);
        let for_tables = for_tables.sorted_by_key(|it| (it.level, &it.name)).copied().cloned();
        let for_tables = for_tables.collect_vec();
        if self.built_with.as_ref() != Some(&for_tables) {
            self.built_with = None;
            Box::pin(self.rebuild(&for_tables)).await.map_err(|abort| match abort {
                Abort::Failed(mut all) | Abort::SetupFailed(mut all) => all.remove(0),
                Abort::Skipped(why) => error(None, why),
            })?;
            self.built_with = Some(for_tables);
        }

        let tested = values(settings.iter().copied(), SettingLevel::Query);
        let overrides = Overrides { tested, ..Overrides::default() };
        let outcome = measure_query(planned, &mut self.sessions.measured, &overrides).await;
        let broken = outcome.failures.iter().find(|it| it.kind >= FailureKind::Refused).cloned();
        match broken.or(outcome.partial_reason.as_ref().map(|why| error(Role::Reference, why))) {
            Some(failure) => Err(failure),
            None => Ok(outcome),
        }
    }

    /// The reference keeps its tables, unless a query has written to them.
    async fn rebuild(&mut self, settings: &[Setting]) -> Result<(), Abort> {
        let Engines { test, sessions, .. } = self;
        let mut queries = test.selected.iter().map(|&index| &test.plan.queries[index]);
        let has_writes = queries.any(|query| query.writes() || !query.reset.is_empty());
        let sides = &mut self.sides[usize::from(!has_writes)..];
        let plan = with_table_settings(test.plan, settings);
        let (mut ignore, mut warnings) = (|_: Event<'_>| {}, Vec::new());
        let (selected, config, observer) = (test.selected, test.config, Observer::new(&mut ignore));
        let test = &TestRun { plan: &plan, selected, config, store: None, observer };

        let mut torn_down = TestOutcome::default();
        teardown::run(test, sides, Some(sessions), Keep::Nothing, &mut torn_down).await;
        if !torn_down.failures.is_empty() {
            // The test's own teardown tries again.
            sides.iter_mut().for_each(|side| side.setup = Progress::Begun);
            self.give_up_after(torn_down.failures.clone());
            return Err(Abort::Failed(torn_down.failures));
        }
        let begun = setup::begin(test, sides, None, &mut warnings).await?.measured;
        sessions.measured.reference = begun.reference.or(sessions.measured.reference.take());
        sessions.measured.tested = begun.tested;
        override_tested(test, sessions, values(settings, SettingLevel::Setup)).await?;
        setup::complete(test, sides, sessions, Tables::ToCreate, &mut warnings).await?;
        override_tested(test, sessions, BTreeMap::new()).await
    }
}

/// The reference's value of each setting of that level.
fn values<'a>(
    settings: impl IntoIterator<Item = &'a Setting>,
    level: SettingLevel,
) -> BTreeMap<String, String> {
    let of_level = settings.into_iter().filter(|setting| setting.level == level);
    of_level.map(|it| (it.name.clone(), it.values.reference.clone())).collect()
}

fn with_table_settings(plan: &Plan, settings: &[Setting]) -> Plan {
    let values = values(settings, SettingLevel::Table);
    let values = values.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect_vec();
    let mut plan = plan.clone();
    for statement in plan.setup.iter_mut().map(|step| &mut step.sql.tested) {
        if let Some(changed) = sql::with_table_settings(statement, &values) {
            *statement = changed;
        }
    }
    plan
}

/// Replaces the tested side's session by one that differs only in its overrides.
async fn override_tested(
    test: &TestRun<'_>,
    sessions: &mut TestSessions,
    overrides: BTreeMap<String, String>,
) -> Result<(), Abort> {
    let session = &mut sessions.measured.tested;
    let opened = session.side().session(SessionConfig { overrides, ..session.config() });
    let opened = within(test.config.rules.prewarm_limit, opened).await;
    *session = opened.map_err(|why| error(Role::Tested, why))?;
    Ok(())
}
