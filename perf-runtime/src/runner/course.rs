//! One test's course. Its stages are in the files beside this one.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::host::{self, Host, within};
use super::orders::Orders;
use super::safety::{self, Survey, Territory, Work};
use super::stop::{Budget, Signals};
use super::teardown::Keep;
use super::{Event, RunConfig, error, stage};
use crate::measure::Sessions;
use crate::outcome::{Failure, FailureKind, Teardown, TestOutcome};
use crate::plan::{Plan, Requirement, Role, Sides};
use crate::services::Store;
use crate::side::{QueryError, Session};
use crate::sql::Object;

/// Why a test did not get to its end.
#[derive(Debug)]
pub(crate) enum Ending {
    Skipped(String),
    SetupFailed(Vec<Failure>),
    Failed(Vec<Failure>),
}

/// Whatever teardown and the report need is kept here, since any stage may be dropped halfway.
pub(super) struct Course<'a> {
    pub test: Test<'a>,
    pub selected: &'a [usize],
    pub hosts: &'a mut Sides<Option<Host>>,
    pub lanes: Sides<Lane>,
    /// The lanes' sessions, while queries are measured.
    pub sessions: Option<Sessions>,
    /// Why the reference takes no further part.
    pub dropped_out: Option<String>,
    /// The S3 prefixes that the test may write to.
    pub store: Option<Store>,
    pub outcome: &'a mut TestOutcome,
}

/// What both sides' stages share.
pub(super) struct Test<'a> {
    pub plan: &'a Plan,
    pub config: &'a RunConfig,
    observe: Cell<Option<Observer<'a>>>,
}

type Observer<'a> = &'a mut dyn FnMut(Event<'_>);

/// How far the test has come on one side.
#[derive(Default)]
pub(super) struct Lane {
    /// Present once the test has been admitted.
    pub survey: Option<Survey>,
    pub session: Option<Session>,
    pub setup: Setup,
    /// Statements that undo what we did to the server, should we have got that far.
    pub failpoints_off: Vec<String>,
    pub merges_stopped: bool,
    /// The engine is gone or unfit, and the next test gets a new one.
    pub crashed: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Setup {
    #[default]
    NotBegun,
    Begun,
    Done,
}

impl Ending {
    pub fn error(side: Option<Role>, message: impl Into<String>) -> Ending {
        Ending::Failed(vec![Failure::new(FailureKind::Error, side, message)])
    }

    pub fn unless_all(results: Vec<Result<(), Failure>>) -> Result<(), Ending> {
        let failures: Vec<_> = results.into_iter().filter_map(Result::err).collect();
        if failures.is_empty() { Ok(()) } else { Err(Ending::Failed(failures)) }
    }
}

impl Test<'_> {
    /// An observer that has panicked is told no more, or it would end the teardown too.
    pub fn tell(&self, event: Event<'_>) {
        if let Some(observe) = self.observe.take() {
            observe(event);
            self.observe.set(Some(observe));
        }
    }

    /// Runs one of the test's own untimed statements.
    pub async fn execute(&self, session: &mut Session, sql: &str) -> Result<(), QueryError> {
        let started = Instant::now();
        session.execute(sql).await?;
        self.tell(Event::Executed { role: session.side().role(), sql, elapsed: started.elapsed() });
        Ok(())
    }

    /// For one statement of teardown, which may have much to remove.
    pub fn drop_limit(&self) -> Duration {
        self.config.grace().saturating_mul(10)
    }
}

impl<'a> Course<'a> {
    pub fn new(
        plan: &'a Plan,
        selected: &'a [usize],
        config: &'a RunConfig,
        hosts: &'a mut Sides<Option<Host>>,
        outcome: &'a mut TestOutcome,
        observe: &'a mut dyn FnMut(Event<'_>),
    ) -> Course<'a> {
        Course {
            test: Test { plan, config, observe: Cell::new(Some(observe)) },
            selected,
            hosts,
            lanes: Sides::default(),
            sessions: None,
            dropped_out: None,
            store: None,
            outcome,
        }
    }

    pub async fn run(mut self, signals: &Signals, orders: Option<Orders>) -> Result<(), Ending> {
        let config = self.test.config;
        let budget = Budget::starting_now(config.budget());
        let ending = signals.supervise(self.stages(orders), Some(budget)).await;
        let was_stopped = budget.is_spent();
        match signals.clean_up(self.finish(), budget, config.grace()).await {
            Ok(()) if budget.is_spent() && !was_stopped => self.fail(budget.failure()),
            Ok(()) => {}
            Err(killed) => {
                self.outcome.teardown = Teardown::Incomplete;
                self.fail(killed);
            }
        }
        // The next test gets a new engine, and with it `--init` again.
        for (role, host) in self.hosts.iter_mut() {
            if let Some(host) = host.take_if(|_| self.lanes[role].crashed) {
                host.side.stop().await;
            }
        }
        ending
    }

    async fn stages(&mut self, orders: Option<Orders>) -> Result<(), Ending> {
        self.admit().await?;
        self.clear_the_way().await?;
        self.set_up().await?;
        if let Some(orders) = orders {
            return self.serve(orders).await;
        }
        self.measure_all().await?;
        self.confirm_changes().await
    }

    async fn finish(&mut self) {
        self.test.tell(Event::Stage(stage::TEARDOWN));
        let keeps = self.test.config.keep_created_tables;
        self.tear_down(if keeps { Keep::Everything } else { Keep::Nothing }).await;
    }

    /// Skips or refuses the test, before anything is changed.
    async fn admit(&mut self) -> Result<(), Ending> {
        let Test { plan, config, .. } = self.test;
        let mut hosts: Vec<_> = host::present(self.hosts).collect();
        let mut surveys = Vec::new();
        for host in &mut hosts {
            let role = host.role();
            if let Some(scratch) = &mut host.scratch {
                let renewed =
                    within(host.patience, scratch.renew(&mut host.admin, config.budget()));
                renewed.await.map_err(|why| Ending::error(Some(role), why.to_string()))?;
            }
            let datasets = datasets(plan, &host.database);
            let work = Work::of_test(plan, self.selected, config, role, &host.database);
            let survey = Survey::take(host, work, datasets.iter().map(|(_, table)| table)).await?;
            if let Some((name, _)) =
                datasets.iter().find(|(_, table)| !survey.before.may_have(table))
            {
                return Err(Ending::Skipped(missing_dataset(name, host)));
            }
            surveys.push(survey);
        }
        safety::check(&mut hosts, &Vec::from_iter(&surveys), config).await?;
        for (host, survey) in hosts.iter().zip(surveys) {
            self.lanes[host.role()].survey = Some(survey);
        }
        Ok(())
    }

    /// Each side that takes part, with its lane.
    pub fn sides<'s>(
        hosts: &'s mut Sides<Option<Host>>,
        lanes: &'s mut Sides<Lane>,
    ) -> impl Iterator<Item = (&'s mut Host, &'s mut Lane)> {
        let pairs = hosts.iter_mut().zip(lanes.iter_mut());
        pairs.filter_map(|((_, host), (_, lane))| Some((host.as_mut()?, lane)))
    }

    /// Makes the test red for each engine that has died, and says whether any has.
    pub async fn note_crashes(&mut self) -> bool {
        for (host, lane) in Course::sides(self.hosts, &mut self.lanes) {
            if !lane.crashed
                && let Some(log) = host.side.crash().await
            {
                lane.crashed = true;
                self.outcome.failures.push(error(host.role(), log));
            }
        }
        self.lanes.iter().any(|(_, lane)| lane.crashed)
    }

    pub fn fail(&mut self, failure: Failure) {
        self.outcome.failures.push(failure);
    }

    /// Once, though confirmation goes through the course again.
    pub fn warn(&mut self, warning: String) {
        if !self.outcome.warnings.contains(&warning) {
            self.outcome.warnings.push(warning);
        }
    }
}

/// The tables that the test requires. A table function there is left to the queries that use it.
fn datasets<'p>(plan: &'p Plan, database: &str) -> Vec<(&'p str, Object)> {
    let tables = plan.requires.iter().filter_map(|requirement| match requirement {
        Requirement::Table(name) => Some((name.as_str(), crate::sql::table_named(name, database)?)),
        _ => None,
    });
    tables.collect()
}

fn missing_dataset(name: &str, host: &Host) -> String {
    let other_way = match host.territory() {
        Territory::OurServer => "keep it in --data DIR",
        _ => "name the database that holds it in the side's URL (…/DATABASE)",
    };
    format!(
        "the {} side has no table {name}; load it with --init FILE.sql, or {other_way}",
        host.role()
    )
}
