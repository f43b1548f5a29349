//! Gathers what may explain a change, once the query's timing is over. Nothing here makes a test
//! red: what cannot be had becomes a note that says why.

mod events;
mod outline;
mod plan_changes;
mod plans;
mod preparation;
mod profile;

use std::time::Duration;

use itertools::Itertools;

use super::RunConfig;
use crate::measure::{PlannedQuery, Sessions};
use crate::outcome::{Cause, FailureKind, Method, QueryOutcome, SampleKind, Verdict};
use crate::plan::{Body, Role, Sides};
use crate::side::QueryError;
use crate::stats;

/// The least change, and the greatest Welch's p, at which a query is profiled.
const PROFILED_CHANGE: f64 = 0.05;
const PROFILED_P: f64 = 0.05;
/// An `unsure` query is explained if its times differ by this factor.
const SUSPECT_RATIO: f64 = 1.25;
/// The time limit of one statement of ours.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Why a side has no plan or no flame graph.
#[derive(Debug, thiserror::Error)]
enum Unavailable {
    #[error("{0}")]
    Because(&'static str),
    #[error("EXPLAIN failed: {0}")]
    Explain(QueryError),
    #[error("profiling failed: {0}")]
    Profile(#[from] QueryError),
}

pub(super) async fn gather(
    planned: PlannedQuery<'_>,
    config: &RunConfig,
    sessions: &mut Sessions,
    outcome: &mut QueryOutcome,
) {
    let is_unmet = outcome.failures.iter().any(|failure| failure.kind == FailureKind::Expectation);
    let is_changed = outcome.verdict.is_change() || is_unmet || is_suspect(outcome);
    let profiles_all = config.profile_all_queries || planned.plan.attributes.profile_all_queries;
    let profile_time = config.profile_time.filter(|_| profiles_all || deserves_profile(outcome));
    if outcome.verdict == Verdict::Error || !is_changed && profile_time.is_none() {
        return;
    }
    let Body::Sql(statements) = &planned.query().body else {
        let why = match planned.query().body {
            Body::Load(_) => "a load has none; --concurrency 0 measures each query on its own",
            _ => "only SQL queries have them",
        };
        let notes = vec![format!("no plan and no flame graph: {why}")];
        outcome.cause = Some(Cause { notes, ..Cause::default() });
        return;
    };

    let mut cause = Cause::default();
    // A reference that is past its time limit may spend all of that time on planning.
    if is_changed && planned.rules.inspect && !outcome.is_censored() {
        cause.preparation = Box::pin(preparation::time(planned, statements, sessions)).await;
    }
    let format = sessions.default_format(planned.rules);
    let reference = sessions.reference.as_mut().filter(|_| outcome.verdict != Verdict::Partial);
    let sessions = reference.into_iter().chain([&mut sessions.tested]).collect_vec();
    let share = profile_time.map(|time| time / sessions.len() as u32);
    let mut plans = Sides::<Option<_>>::default();
    let mut missing = Vec::new();
    for session in sessions {
        let role = session.side().role();
        if is_changed && planned.rules.inspect {
            match plans::explain(planned, statements, session).await {
                Ok(plan) => plans[role] = Some(plan),
                Err(why) => missing.push((("no plan", why.to_string()), role)),
            }
            cause.one_sided_events.extend(events::lacking(session, outcome).await);
        }
        let samples = &mut outcome.sides[role].samples;
        let allocation_limit = profile_time.filter(|_| config.profile_allocations);
        let job = profile::Job { planned, statements, format, time: share, allocation_limit };
        match job.run(session, samples).await {
            Ok(stacks) => cause.stacks[role] = stacks,
            Err(why) => missing.push((("no flame graph", why.to_string()), role)),
        }
    }
    if let Sides { reference: Some(reference), tested: Some(tested) } = &plans {
        cause.plan_changes = plan_changes::between(Sides { reference, tested });
    }
    cause.plans = plans.map(|plan| plan.as_ref().map(ToString::to_string));
    cause.notes = notes(&missing);
    outcome.cause = Some(cause);
}

/// A slow query may run out of budget far from its old time, and then its plans say why.
fn is_suspect(outcome: &QueryOutcome) -> bool {
    let is_far = outcome.change.is_some_and(|change| change.ln_1p().abs() >= SUSPECT_RATIO.ln());
    outcome.verdict == Verdict::Unsure && is_far || outcome.has_a_changed_measure()
}

/// A query is profiled if it changed by the classic rule, or by a finer method.
fn deserves_profile(outcome: &QueryOutcome) -> bool {
    let walls = outcome.sides.each_ref().map(|side| {
        let alone = side.samples.iter().filter(|sample| sample.kind == SampleKind::Alone);
        alone.map(|sample| sample.wall).collect_vec()
    });
    let medians = stats::median(&walls.reference).zip(stats::median(&walls.tested));
    let is_large = medians.is_some_and(|(reference, tested)| {
        (tested.div_duration_f64(reference) - 1.0).abs() >= PROFILED_CHANGE
    });
    let is_clear = stats::welch_p(&walls.reference, &walls.tested).is_some_and(|p| p <= PROFILED_P);
    is_large && is_clear || outcome.verdict.is_change() && outcome.method != Method::Classic
}

/// A reason that holds on both sides is given once.
fn notes(missing: &[((&str, String), Role)]) -> Vec<String> {
    let note = |(gap, role): &((&str, String), Role)| {
        let (what, why) = gap;
        match missing.iter().filter(|(other, _)| other == gap).count() {
            1 => format!("{what} for the {role} side: {why}"),
            _ => format!("{what}: {why}"),
        }
    };
    missing.iter().map(note).unique().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::{Measured, Sample};
    use crate::plan::Sides;

    fn timed(reference: [u64; 5], tested: [u64; 5], method: Method, verdict: Verdict) -> bool {
        let sample = |ms| Sample { wall: Duration::from_millis(ms), ..Sample::default() };
        let side =
            |all: [u64; 5]| Measured { samples: all.map(sample).into(), ..Measured::default() };
        let sides = Sides { reference, tested }.map(side);
        deserves_profile(&QueryOutcome { sides, method, verdict, ..QueryOutcome::default() })
    }

    #[test]
    fn a_profile_needs_a_change_that_is_both_large_and_clear() {
        let (steady, noisy) = ([100, 101, 100, 99, 100], [60, 180, 110, 70, 150]);
        assert!(timed(steady, [107, 108, 107, 106, 107], Method::Classic, Verdict::Same));
        assert!(timed(steady, [93, 94, 93, 92, 93], Method::Classic, Verdict::Same));
        assert!(!timed(steady, [103, 104, 103, 102, 103], Method::Classic, Verdict::Same));
        assert!(!timed(steady, noisy, Method::Classic, Verdict::Slower));
        assert!(timed(steady, noisy, Method::Duet, Verdict::Slower));
    }
}
