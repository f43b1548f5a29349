//! A workload that properties describe: its table and its workers on each side.

use std::sync::LazyLock;
use std::time::Duration;

use futures_util::future::join_all;

use super::slices::{self, Design, FEW_SLICES, SEED, SideRun, run_phase, statement_limit};
use super::{concurrency, failure};
use crate::measure::{PlannedQuery, Sessions};
use crate::outcome::{Failure, FailureKind, QueryOutcome, SampleKind};
use crate::plan::{Body, Plan, Role, Sides};
use crate::side::{QueryError, Session, within};
use crate::stats::metrics::Required;
use crate::workload::connection::connect;
use crate::workload::driver::{Driver, Summary};
use crate::workload::job::Job;
use crate::workload::table::Table;
use crate::workload::worker::{OnFailure, Phase};
use crate::workload::{PropertySet, Result};

struct Workers<'a> {
    planned: PlannedQuery<'a>,
    driver: Driver,
    slice_size: u64,
    time_limit: Duration,
}

/// Refuses a query's bad properties, with no engine, and warns of those that nothing reads.
pub fn check(
    plan: &Plan,
    index: usize,
    warnings: &mut Vec<String>,
) -> std::result::Result<(), Failure> {
    for job in Role::BOTH.into_iter().filter_map(|role| job(plan, index, role)) {
        let refusal = |error| Failure::new(FailureKind::Refused, None, format!("{error}"));
        warnings.extend(job.map_err(refusal)?.warnings);
    }
    Ok(())
}

/// Returns what a workload does to tables, for the runner to check and to clean up.
pub fn statements(plan: &Plan, index: usize, role: Role) -> Vec<String> {
    let Some(Ok(job)) = job(plan, index, role) else { return Vec::new() };
    let insert = |table: String| format!("INSERT INTO {table} VALUES");
    let own = table(&job, index, role).map(|table| {
        [table.create_statement(&job), insert(table.to_string()), table.drop_statement()]
    });
    own.into_iter().flatten().chain(job.workload.written_tables().into_iter().map(insert)).collect()
}

/// Whether it writes to a table other than its own, which it drops.
pub fn writes_the_tests_tables(planned: PlannedQuery<'_>) -> bool {
    let mut jobs = Role::BOTH.into_iter().filter_map(|role| planned_job(planned, role).ok());
    jobs.any(|job| !job.workload.written_tables().is_empty())
}

/// Loads the tables, measures, and drops them. If the future is dropped, that is left to the
/// runner, which knows them from [`statements`].
pub async fn run(
    planned: PlannedQuery<'_>,
    sessions: &mut Sessions,
    first: Option<&QueryOutcome>,
    outcome: &mut QueryOutcome,
) -> std::result::Result<(), Vec<Failure>> {
    let job = |role| planned_job(planned, role).map_err(|why| vec![failure(role, "the load", why)]);
    let jobs = Sides { reference: job(Role::Reference)?, tested: job(Role::Tested)? };
    // The tested side's properties set the limits for both sides.
    let design = design(planned, &jobs.tested);
    let workers = jobs.reference.workers().max(jobs.tested.workers());
    let mut alone = concurrency::without_reference(sessions, workers, None, outcome).await?;
    let sessions = alone.as_mut().unwrap_or(sessions);
    if design.max_slices < FEW_SLICES && sessions.reference.is_some() {
        outcome.warnings.push(format!(
            "`operationcount` allows only {} slices of {} operations, and a verdict may need \
             {FEW_SLICES}; raise it, or lower `sliceoperations`",
            design.max_slices, design.slice_size
        ));
    }

    let (mut sides, mut failures) = (Sides::<Option<Workers>>::default(), Vec::new());
    let loads = each(sessions).map(async |session| {
        let mut warnings = Vec::new();
        (session.side().role(), load(planned, session, &mut warnings).await, warnings)
    });
    for (role, loaded, warnings) in join_all(loads).await {
        outcome.warnings.extend(warnings.iter().map(|warning| format!("{role}: {warning}")));
        match loaded {
            Ok(driver) => {
                let (slice_size, time_limit) = (design.slice_size, design.budget);
                sides[role] = Some(Workers { planned, driver, slice_size, time_limit });
            }
            Err(why) => failures.push(failure(role, "the load", why)),
        }
    }
    if failures.is_empty() {
        let compared = slices::compare(planned, sessions, &mut sides, design, first, outcome).await;
        failures = compared.err().unwrap_or_default();
    }
    for session in each(sessions) {
        let role = session.side().role();
        if let Some(workers) = sides[role].take() {
            let cleaned = workers.driver.cleanup().await;
            failures.extend(cleaned.err().map(|why| failure(role, "the workload", why)));
        }
        if let Some(table) = table(&jobs[role], planned.index, role) {
            let dropped = execute(planned, session, &table.drop_statement()).await;
            failures.extend(dropped.err().map(|why| failure(role, "dropping the table", why)));
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(failures) }
}

impl SideRun for Workers<'_> {
    async fn slice(&mut self, kind: SampleKind) -> std::result::Result<Summary, QueryError> {
        let phase = Phase {
            operations: Some(self.slice_size),
            // CPU times compare only if both sides do the whole slice.
            time_limit: (kind != SampleKind::Duet).then_some(self.time_limit),
            on_failure: OnFailure::Stop,
            statement_limit: statement_limit(self.planned, kind),
            ..self.driver.transactions()
        };
        run_phase(&mut self.driver, phase).await
    }
}

fn each(sessions: &mut Sessions) -> impl Iterator<Item = &mut Session> {
    sessions.reference.iter_mut().chain([&mut sessions.tested])
}

fn design(planned: PlannedQuery<'_>, job: &Job) -> Design {
    let settings = &job.settings;
    let slice_size = settings.slice_operations.min(settings.operations.unwrap_or(u64::MAX));
    Design {
        slice_size,
        max_slices: settings.operations.map_or(usize::MAX, |count| (count / slice_size) as usize),
        budget: settings.time_limit.unwrap_or(planned.budget()),
        is_paced: settings.target.is_some(),
        percentiles: settings.percentiles.clone(),
        tags: Vec::new(),
        required: Required::All,
    }
}

/// Creates and fills the side's table, and returns the workers that did it.
async fn load(
    planned: PlannedQuery<'_>,
    session: &mut Session,
    warnings: &mut Vec<String>,
) -> Result<Driver> {
    let role = session.side().role();
    let job = planned_job(planned, role)?;
    let table = table(&job, planned.index, role);
    if let Some(table) = &table {
        let same_name = Table { database: None, name: job.settings.table.clone() };
        if same_name.creator(session, &job).await?.is_some() {
            warnings.push(format!(
                "a workload makes its own table and does not use {same_name}; \
                 `clickhouse.engine` and `db` choose its schema"
            ));
        }
        execute(planned, session, &table.create_statement(&job)).await?;
    }
    let name = table.as_ref().map(Table::to_string).unwrap_or_default();
    let connections = connect(session, name, job.workers()).await?;
    let mut driver = Driver::new(job, connections, SEED)?;
    let statement_limit = planned.prewarm_limit();
    let load = Phase { time_limit: None, target: None, statement_limit, ..driver.load() };
    run_phase(&mut driver, load).await?;
    if let Some(table) = table {
        table.optimize(session).await?;
    }
    Ok(driver)
}

async fn execute(planned: PlannedQuery<'_>, session: &mut Session, sql: &str) -> Result {
    Ok(within(planned.prewarm_limit(), session.execute(sql)).await?)
}

fn planned_job(planned: PlannedQuery<'_>, role: Role) -> Result<Job> {
    job(planned.plan, planned.index, role).expect("the runner sends only workloads here")
}

/// Returns `None` for a query that is not a workload.
fn job(plan: &Plan, index: usize, role: Role) -> Option<Result<Job>> {
    let query = &plan.queries[index];
    let Body::Workload(sides) = &query.body else { return None };
    let place = query.origin.clone().unwrap_or_else(|| format!("query {index}"));
    let pairs = sides[role].iter().map(|(name, value)| (name.as_str(), value.as_str()));
    Some(Job::new(&PropertySet::of(pairs, &place)))
}

/// Picks a name that differs from the user's tables, and from the other side's in the same
/// database. A workload that keeps no records has no table.
fn table(job: &Job, index: usize, role: Role) -> Option<Table> {
    static PROCESS: LazyLock<u64> = LazyLock::new(rand::random);
    let name = format!("{}_{:016x}_{index}_{role}", job.settings.table, *PROCESS);
    job.has_table.then_some(Table { database: None, name })
}
