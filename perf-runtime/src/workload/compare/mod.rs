//! A workload inside a test: the same operations on both sides, in alternating slices.

mod metrics;
mod side_run;
mod slices;

use std::sync::LazyLock;
use std::time::Instant;

use futures_util::future::join_all;

use self::metrics::{reconcile, worst};
use self::side_run::SideRun;
use super::job::Job;
use super::table::Table;
use super::{PropertySet, Result};
use crate::measure::{PlannedQuery, Sessions, expectations, unsure};
use crate::outcome::{Confirmation, Failure, FailureKind, Method, Metric, QueryOutcome, Verdict};
use crate::plan::{Body, Plan, Role};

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

/// Returns what a workload does to its table, for the runner to check and to clean up.
pub fn statements(plan: &Plan, index: usize, role: Role) -> Vec<String> {
    let Some(Ok(job)) = job(plan, index, role) else { return Vec::new() };
    let table = table(&job, index, role);
    vec![
        table.create_statement(&job),
        format!("INSERT INTO {table} VALUES"),
        table.drop_statement(),
    ]
}

/// Loads, measures and judges a workload, and drops its tables. If the future is dropped, that
/// is left to the runner, which knows them from [`statements`].
pub async fn measure(planned: PlannedQuery<'_>, sessions: &mut Sessions) -> QueryOutcome {
    let mut outcome = run_once(planned, sessions, None).await;
    conclude(planned, &mut outcome, None);
    outcome
}

/// Measures a change again, on newly loaded tables, and returns what both measurements show.
pub async fn confirm(
    planned: PlannedQuery<'_>,
    sessions: &mut Sessions,
    first: &QueryOutcome,
    restarted: bool,
) -> QueryOutcome {
    let mut second = run_once(planned, sessions, Some(&first.metrics)).await;
    if second.failures.is_empty() {
        let is_seen_again = reconcile(&first.metrics, &mut second.metrics, second.threshold);
        second.confirmation = first.verdict.is_change().then_some(match is_seen_again {
            true if restarted => Confirmation::Confirmed,
            true => Confirmation::Unconfirmed,
            false => Confirmation::Cleared,
        });
    }
    conclude(planned, &mut second, Some(first));
    second.elapsed += first.elapsed;
    second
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
/// database.
fn table(job: &Job, index: usize, role: Role) -> Table {
    static PROCESS: LazyLock<u64> = LazyLock::new(rand::random);
    let name = format!("{}_{:016x}_{index}_{role}", job.settings.table, *PROCESS);
    Table { database: None, name }
}

/// `first` is the measurement that this one is to confirm.
async fn run_once(
    planned: PlannedQuery<'_>,
    sessions: &mut Sessions,
    first: Option<&[Metric]>,
) -> QueryOutcome {
    let start = Instant::now();
    let mut outcome = QueryOutcome::of(planned.index, planned.query());
    (outcome.method, outcome.threshold) = (Method::Workload, planned.threshold());
    let sessions = sessions.reference.iter_mut().chain([&mut sessions.tested]);
    let mut sides: Vec<_> = sessions.map(|session| SideRun::new(planned, session)).collect();

    let loads = join_all(sides.iter_mut().map(SideRun::load)).await;
    if loads.iter().all(Option::is_some) {
        slices::alternate(planned, &mut sides, first, &mut outcome).await;
    }
    for side in sides {
        side.close(&mut outcome).await;
    }
    outcome.elapsed = start.elapsed();
    outcome
}

/// Gives the outcome the verdict of its worst metric, and checks the test's expectations.
fn conclude(planned: PlannedQuery<'_>, outcome: &mut QueryOutcome, earlier: Option<&QueryOutcome>) {
    if !outcome.failures.is_empty() {
        outcome.verdict = Verdict::Error;
        outcome.metrics.clear();
        return;
    }
    let figures = |metric: &Metric| (metric.verdict, metric.change, metric.interval);
    let undecided =
        if outcome.partial_reason.is_some() { Verdict::Partial } else { Verdict::Unsure };
    let worst = worst(&outcome.metrics, outcome.threshold).map(figures);
    let (verdict, change, interval) = worst.unwrap_or((undecided, None, None));
    (outcome.verdict, outcome.change, outcome.interval) = (verdict, change, interval);
    expectations::check_figures(planned, outcome, earlier);
    unsure::explain(planned, outcome);
}
