//! Decides how many restarts a change must outlast, and what its measurements add up to.

use crate::measure::expectations::is_about_figures;
use crate::outcome::{
    Confirmation, Evidence, Measure, Measured, Method, QueryOutcome, SampleKind, Verdict,
};
use crate::plan::Role;
use crate::stats::{Run, is_large};

/// A change that may come from the engine processes, and not from the build, must outlast this many
/// restarts, because one restart can repeat it by chance.
const RESTARTS_IN_DOUBT: usize = 3;
/// Two processes of one build can differ for their whole life, with a standard deviation of up to
/// 6.5% in a query that churns memory. A change below three times that may be theirs.
const PROCESS_DIFFERENCE: f64 = 0.2;

/// Whether the query is measured again, after `done` confirmations.
pub fn needs_confirming(query: &QueryOutcome, done: usize) -> bool {
    let is_in_doubt = is_confirmed(query) && (may_be_contention(query) || is_small(query));
    let wanted = if is_in_doubt { RESTARTS_IN_DOUBT } else { 1 };
    done < wanted && (query.verdict.is_change() || query.failures.iter().any(is_about_figures))
}

/// The later measurement decides, unless it only failed to prove again what is already confirmed.
/// Otherwise each further restart would be one more chance for noise to hide a regression.
pub fn merge_confirmation(earlier: &mut QueryOutcome, later: QueryOutcome) {
    let direction = if earlier.verdict == Verdict::Faster { -1.0 } else { 1.0 };
    let agrees = later.change.is_some_and(|change| change * direction > later.threshold);
    if is_confirmed(earlier) && later.verdict == Verdict::Unsure && agrees {
        earlier.elapsed = later.elapsed;
        for role in Role::BOTH {
            earlier.sides[role].samples.clone_from(&later.sides[role].samples);
        }
    } else {
        *earlier = later;
    }
}

fn is_confirmed(query: &QueryOutcome) -> bool {
    query.confirmation == Some(Confirmation::Confirmed)
}

fn is_small(query: &QueryOutcome) -> bool {
    let has_doubled = |measure: &Measure| {
        measure.verdict.is_change() && is_large(measure.tested / measure.reference - 1.0)
    };
    matches!(query.method, Method::Duet | Method::Paired)
        && (query.verdict.is_change() || !query.measures.values().any(has_doubled))
        && query.change.is_some_and(|change| change.abs() < PROCESS_DIFFERENCE)
}

/// Threads can contend for a cache line in one process and not in the next.
fn may_be_contention(query: &QueryOutcome) -> bool {
    match (query.method, query.evidence) {
        (_, Some(Evidence::Disagreement)) => true,
        (Method::Paired, Some(Evidence::WallTime)) => {
            query.sides.iter().any(|(_, side)| uses_several_cores(side))
        }
        _ => false,
    }
}

/// A quarter of the runs is enough, because other work can hold the cores during the rest.
fn uses_several_cores(side: &Measured) -> bool {
    let alone = side.samples.iter().filter(|sample| sample.kind == SampleKind::Alone);
    let runs: Vec<_> = alone
        .filter_map(|sample| Some(Run { wall: sample.wall, cpu: sample.cpu?, ..Run::default() }))
        .collect();
    4 * runs.iter().filter(|run| run.is_parallel()).count() > runs.len()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::outcome::Sample;

    /// Confirmed as 30% slower, in runs of 28 ms that took these CPU times.
    fn slower(evidence: Evidence, cpu_millis: &[u64]) -> QueryOutcome {
        let mut query = QueryOutcome {
            verdict: Verdict::Slower,
            change: Some(0.3),
            threshold: 0.05,
            evidence: Some(evidence),
            confirmation: Some(Confirmation::Confirmed),
            ..QueryOutcome::default()
        };
        query.sides.tested.samples.extend(cpu_millis.iter().map(|&cpu| Sample {
            wall: Duration::from_millis(28),
            cpu: Some(Duration::from_millis(cpu)),
            ..Sample::default()
        }));
        query
    }

    fn restarts(query: QueryOutcome) -> usize {
        (0..10).filter(|&done| needs_confirming(&query, done)).count()
    }

    #[test]
    fn a_change_that_contention_could_explain_is_confirmed_three_times() {
        let threaded = || slower(Evidence::WallTime, &[48, 20, 25]);
        assert_eq!(restarts(threaded()), 3);
        assert_eq!(restarts(slower(Evidence::Disagreement, &[])), 3);
        assert_eq!(restarts(slower(Evidence::WallTime, &[27, 28, 48, 26, 27])), 1);
        assert_eq!(restarts(slower(Evidence::CpuTime, &[48, 48])), 1);
        assert_eq!(restarts(QueryOutcome { method: Method::Classic, ..threaded() }), 1);
        let confirmation = Some(Confirmation::Unconfirmed);
        assert_eq!(restarts(QueryOutcome { confirmation, ..threaded() }), 1);
        assert_eq!(restarts(QueryOutcome { verdict: Verdict::Same, ..threaded() }), 0);
    }

    #[test]
    fn a_change_that_two_processes_of_one_build_can_show_is_confirmed_three_times() {
        let of = |change, threshold, method| {
            let change = Some(change);
            restarts(QueryOutcome { change, threshold, method, ..slower(Evidence::CpuTime, &[]) })
        };
        assert_eq!(of(0.055, 0.05, Method::Duet), 3);
        assert_eq!(of(-0.055, 0.05, Method::Paired), 3);
        assert_eq!(of(0.10, 0.03, Method::Duet), 3);
        assert_eq!(of(-0.25, 0.05, Method::Duet), 1);
        assert_eq!(of(0.055, 0.05, Method::Classic), 1);
    }

    #[test]
    fn noise_alone_does_not_clear_a_confirmed_change() {
        let after = |mut earlier: QueryOutcome, verdict, change| {
            let confirmation = Some(Confirmation::Cleared);
            let longer = slower(Evidence::WallTime, &[48, 48]);
            merge_confirmation(
                &mut earlier,
                QueryOutcome { verdict, change, confirmation, ..longer },
            );
            assert_eq!(earlier.sides.tested.samples.len(), 2);
            earlier.verdict
        };
        let confirmed = || slower(Evidence::WallTime, &[48]);
        assert_eq!(after(confirmed(), Verdict::Unsure, Some(0.08)), Verdict::Slower);
        assert_eq!(after(confirmed(), Verdict::Unsure, Some(0.02)), Verdict::Unsure);
        assert_eq!(after(confirmed(), Verdict::Unsure, Some(-0.08)), Verdict::Unsure);
        assert_eq!(after(confirmed(), Verdict::Error, None), Verdict::Error);
        let faster = QueryOutcome { verdict: Verdict::Faster, ..confirmed() };
        assert_eq!(after(faster, Verdict::Unsure, Some(-0.08)), Verdict::Faster);
        let seen_once = QueryOutcome { confirmation: None, ..confirmed() };
        assert_eq!(after(seen_once, Verdict::Unsure, Some(0.08)), Verdict::Unsure);
    }
}
