//! One side of a comparison: its table, its workers and its failures.

use std::sync::Arc;
use std::time::Duration;

use crate::measure::PlannedQuery;
use crate::outcome::{Failure, FailureKind, QueryOutcome};
use crate::plan::Role;
use crate::side::{Session, within};
use crate::workload::connection::connect;
use crate::workload::driver::{Driver, Summary};
use crate::workload::settings::Settings;
use crate::workload::table::Table;
use crate::workload::worker::{OnFailure, Phase};
use crate::workload::{Error, Result};

/// Both sides draw the same operations, and so does every run of the test.
const SEED: u64 = 0;

pub struct SideRun<'a> {
    pub role: Role,
    planned: PlannedQuery<'a>,
    session: &'a mut Session,
    table: Option<Table>,
    driver: Option<Driver>,
    failures: Vec<String>,
    warnings: Vec<String>,
    /// The warning of the last slice that missed its target.
    shortfall: Option<String>,
}

impl<'a> SideRun<'a> {
    pub fn new(planned: PlannedQuery<'a>, session: &'a mut Session) -> SideRun<'a> {
        let role = session.side().role();
        let (table, driver, failures, warnings, shortfall) = Default::default();
        SideRun { role, planned, session, table, driver, failures, warnings, shortfall }
    }

    pub fn settings(&self) -> Option<Arc<Settings>> {
        Some(self.driver.as_ref()?.job.settings.clone())
    }

    /// Creates and fills the table. Like `slice`, it returns `None` after recording a failure.
    pub async fn load(&mut self) -> Option<()> {
        let loaded = self.try_load().await;
        self.record_failure("the load", loaded)
    }

    /// Runs the test's reset statements, untimed, and then the next operations.
    pub async fn slice(&mut self, operations: u64, limit: Duration) -> Option<Summary> {
        for statement in &self.planned.query().reset {
            let reset = self.execute(&statement[self.role]).await;
            self.record_failure("the reset step", reset)?;
        }
        let driver = self.driver.as_mut()?;
        let phase = Phase {
            operations: Some(operations),
            time_limit: Some(limit),
            on_failure: OnFailure::Stop,
            statement_limit: self.planned.run_limit(),
            ..driver.transactions()
        };
        let ran = run(driver, phase).await;
        let summary = self.record_failure("the workload", ran)?;
        self.shortfall = summary.shortfall().or(self.shortfall.take());
        Some(summary)
    }

    /// Cleans up, and adds this side's failures and warnings to the outcome.
    pub async fn close(mut self, outcome: &mut QueryOutcome) {
        if let Some(driver) = self.driver.take() {
            let cleaned = driver.cleanup().await;
            self.record_failure("the workload", cleaned);
        }
        if let Some(table) = self.table.take() {
            let dropped = self.execute(&table.drop_statement()).await;
            self.record_failure("dropping the table", dropped);
        }
        let failure = |message| Failure::new(FailureKind::Error, Some(self.role), message);
        outcome.failures.extend(self.failures.into_iter().map(failure));
        let warnings = self.warnings.into_iter().chain(self.shortfall);
        outcome.warnings.extend(warnings.map(|warning| format!("{}: {warning}", self.role)));
    }

    async fn try_load(&mut self) -> Result {
        let PlannedQuery { plan, index, .. } = self.planned;
        let job =
            super::job(plan, index, self.role).expect("the runner sends only workloads here")?;
        let same_name = Table { database: None, name: job.settings.table.clone() };
        if same_name.creator(self.session, &job).await?.is_some() {
            self.warnings.push(format!(
                "a workload makes its own table and does not use {same_name}; \
                 `clickhouse.engine` and `db` choose its schema"
            ));
        }
        let table = super::table(&job, index, self.role);
        self.table = Some(table.clone());
        self.execute(&table.create_statement(&job)).await?;
        let connections = connect(self.session, &table, job.workers()).await?;
        let mut driver = Driver::new(job, connections, SEED)?;
        let statement_limit = self.planned.prewarm_limit();
        let load = Phase { time_limit: None, target: None, statement_limit, ..driver.load() };
        run(&mut driver, load).await?;
        self.driver = Some(driver);
        table.optimize(self.session).await
    }

    async fn execute(&mut self, sql: &str) -> Result {
        Ok(within(self.planned.prewarm_limit(), self.session.execute(sql)).await?)
    }

    fn record_failure<T>(&mut self, what: &str, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.failures.push(format!("{what} failed: {error}"))).ok()
    }
}

/// Runs a phase, in which any failed call is an error.
async fn run(driver: &mut Driver, phase: Phase) -> Result<Summary> {
    let summary = driver.run(phase).await?;
    let failures = summary.measurements.failures();
    if failures.is_empty() { Ok(summary) } else { Err(Error::Failed(failures.join("\n"))) }
}
