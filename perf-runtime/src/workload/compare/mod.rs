//! A workload or a load inside a test: the same operations on both sides, in slices.

mod concurrency;
mod load;
mod percentiles;
mod slices;
mod ycsb;

use std::fmt::Display;
use std::time::Instant;

use itertools::Itertools;

pub use self::ycsb::{check, statements, writes_the_tests_tables};
use crate::measure::{
    PlannedQuery, Rules, Sessions, expectations, reconcile_measures, settle, unsure,
};
use crate::outcome::{Failure, FailureKind, MeasureKind, Method, QueryOutcome, Verdict};
use crate::plan::{Body, Role};
use crate::stats::metrics::Required;

/// Measures and judges a workload or a load.
pub async fn measure(planned: PlannedQuery<'_>, sessions: &mut Sessions) -> QueryOutcome {
    let mut outcome = run_once(planned, sessions, None).await;
    conclude(planned, &mut outcome, None);
    outcome
}

/// Measures it again, and returns what all measurements show.
pub async fn confirm(
    planned: PlannedQuery<'_>,
    sessions: &mut Sessions,
    first: &QueryOutcome,
    restarted: bool,
) -> QueryOutcome {
    let mut second = run_once(planned, sessions, Some(first)).await;
    if second.verdict == Verdict::Partial && first.verdict != Verdict::Partial {
        let reason = second.partial_reason.take().unwrap_or_default();
        second.failures.push(failure(Role::Reference, "measuring the change again", reason));
        second.verdict = Verdict::Error;
    }
    reconcile_measures(first, &mut second);
    // A result that differed once stands, whatever the second measurement saw.
    second.results = second.results.max(first.results);
    let lasting = first.failures.iter().filter(|it| !expectations::is_about_figures(it));
    let failures = lasting.cloned().chain(second.failures.drain(..));
    second.failures = failures.unique_by(|it| (it.side, it.message.clone())).collect();
    conclude(planned, &mut second, Some(first));
    if second.verdict != Verdict::Error {
        settle(first, &mut second, restarted);
    }
    second.elapsed += first.elapsed;
    second
}

/// `first` is the measurement that this one is to confirm. Its samples are kept.
async fn run_once(
    planned: PlannedQuery<'_>,
    sessions: &mut Sessions,
    first: Option<&QueryOutcome>,
) -> QueryOutcome {
    let start = Instant::now();
    let mut outcome = QueryOutcome::of(planned.index, planned.query());
    outcome.threshold = planned.threshold();
    outcome.sides = first.map(|first| first.sides.clone()).unwrap_or_default();
    let ran = match &planned.query().body {
        Body::Load(load) => {
            outcome.members = load::foreground(load).map(|(index, _)| *index).collect();
            Box::pin(load::run(planned, load, sessions, first, &mut outcome)).await
        }
        _ => Box::pin(ycsb::run(planned, sessions, first, &mut outcome)).await,
    };
    if let Err(failures) = ran {
        outcome.failures.extend(failures);
        outcome.verdict = Verdict::Error;
    }
    (outcome.method, outcome.elapsed) = (Method::Workload, start.elapsed());
    outcome
}

/// Gives the outcome the verdict of its worst metric, and checks the test's expectations.
fn conclude(planned: PlannedQuery<'_>, outcome: &mut QueryOutcome, earlier: Option<&QueryOutcome>) {
    if outcome.verdict == Verdict::Error {
        (outcome.change, outcome.interval, outcome.evidence) = (None, None, None);
        outcome.metrics.clear();
        outcome.measures.clear();
        return;
    }
    let mut rules = Rules::clone(planned.rules);
    let mut required = Required::All;
    if let Body::Load(load) = &planned.query().body {
        required = load::required(load);
        // Its queries have answered for the other measures.
        rules
            .fail_on
            .retain(|kind| *kind == MeasureKind::Cpu && outcome.measures.contains_key(kind));
    }
    let planned = PlannedQuery { rules: &rules, ..planned };
    let worst = required.worst(&outcome.metrics, outcome.threshold).clone();
    (outcome.verdict, outcome.change, outcome.interval) =
        (worst.verdict, worst.change, worst.interval);
    expectations::check_figures(planned, outcome, earlier);
    unsure::explain(planned, outcome);
    let is_capped = rules.max_runs.is_some_and(|most| outcome.runs >= most);
    if outcome.verdict == Verdict::Unsure && !outcome.members.is_empty() && !is_capped {
        outcome.unsure_reason = Some(format!(
            "{} slices were too few for a verdict on {}; raise --runs and --query-budget, or use a quieter machine",
            outcome.runs, worst.name
        ));
    }
}

fn failure(role: Role, what: &str, why: impl Display) -> Failure {
    Failure::new(FailureKind::Error, Some(role), format!("{what} failed: {why}"))
}
