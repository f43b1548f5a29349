//! Checks a query's figures against what its test expects, and against `--fail-on`.

use super::PlannedQuery;
use crate::outcome::{
    Failure, FailureKind, MeasureKind, MeasureVerdict, QueryOutcome, SampleKind, Usage, Verdict,
};
use crate::plan::{Body, Expectation, Limit, Role};
use crate::stats;

/// An expectation that was not met, and whether the figures show that beyond their noise.
struct Miss {
    message: String,
    is_shown: bool,
}

/// Whether something that can make the query red needs the figures of an untimed run.
pub fn need_usage(planned: PlannedQuery<'_>) -> bool {
    let is_on_usage =
        |one: &_| matches!(one, Expectation::MaxRowsRead(_) | Expectation::MaxPeakMemory(_));
    !planned.rules.fail_on.is_empty() || planned.query().expectations.iter().any(is_on_usage)
}

/// The change that the expected speed-up stands for.
pub fn target_change(expected: &[Expectation]) -> Option<f64> {
    expected.iter().find_map(|one| match one {
        Expectation::Speedup(factor) => Some(1.0 / factor - 1.0),
        _ => None,
    })
}

/// Whether [`check_figures`] made this failure, which must then be confirmed.
pub fn is_about_figures(failure: &Failure) -> bool {
    failure.kind <= FailureKind::Expectation && failure.side.is_some()
}

/// Adds a failure for each expectation that is shown to be missed, or has no figure to go by, and
/// for each measure of `--fail-on` that grew. In a confirmation, the `earlier` measurement must
/// have shown it too.
pub fn check_figures(
    planned: PlannedQuery<'_>,
    outcome: &mut QueryOutcome,
    earlier: Option<&QueryOutcome>,
) {
    for &expectation in &planned.query().expectations {
        check_expectation(expectation, outcome, earlier);
    }
    for &kind in &planned.rules.fail_on {
        check_measure(kind, matches!(planned.query().body, Body::Sql(_)), outcome);
    }
}

fn check_expectation(
    expectation: Expectation,
    outcome: &mut QueryOutcome,
    earlier: Option<&QueryOutcome>,
) {
    if outcome.verdict == Verdict::Partial && needs_reference(expectation) {
        let warning = "an expectation was not checked, because it needs the reference";
        return outcome.warnings.push(warning.into());
    }
    let Some(Miss { message, is_shown }) = miss(expectation, outcome) else { return };
    let was_shown = |earlier| miss(expectation, earlier).is_some_and(|miss| miss.is_shown);
    if is_shown && earlier.is_none_or(was_shown) {
        outcome.failures.push(failure(FailureKind::Expectation, message));
    } else {
        let message = format!(
            "{message}, but the runs were too few or too noisy to be sure of that; raise --runs or --max-runs"
        );
        outcome.undecided.push(failure(FailureKind::Expectation, message));
    }
}

fn check_measure(kind: MeasureKind, is_sql: bool, outcome: &mut QueryOutcome) {
    let flag = format!("--fail-on {}", kind.option_name());
    let unchecked =
        |why: &str| failure(FailureKind::Expectation, format!("{flag} cannot be checked: {why}"));
    match outcome.measures.get(&kind).map(|measure| measure.verdict) {
        Some(MeasureVerdict::More) => {
            let message =
                format!("more {kind} than on the reference, which {flag} does not accept");
            outcome.failures.push(failure(FailureKind::Regression, message));
        }
        Some(MeasureVerdict::Unsure)
            if outcome.measures[&kind].tested
                > outcome.measures[&kind].reference * (1.0 + outcome.threshold) =>
        {
            outcome
                .undecided
                .push(unchecked("it seems to have grown, but varies too much from run to run"));
        }
        Some(_) => {}
        None if outcome.verdict == Verdict::Partial || outcome.is_censored() => {}
        None if is_sql && outcome.runs == 0 && kind == MeasureKind::Cpu => {
            outcome.failures.push(unchecked("there was no timed run; raise --max-runs"))
        }
        None if is_sql => outcome.failures.push(unchecked(&format!(
            "a side does not report {kind}; a server needs system.query_log"
        ))),
        None => outcome
            .warnings
            .push(format!("{flag} was not checked, because it is only for SQL queries")),
    }
}

fn failure(kind: FailureKind, message: String) -> Failure {
    Failure::new(kind, Some(Role::Tested), message)
}

fn needs_reference(expectation: Expectation) -> bool {
    match expectation {
        Expectation::SameResult | Expectation::Speedup(_) => true,
        Expectation::MaxTime(_) => false,
        Expectation::MaxRowsRead(limit) | Expectation::MaxPeakMemory(limit) => {
            matches!(limit, Limit::TimesReference(_))
        }
    }
}

fn miss(expectation: Expectation, outcome: &QueryOutcome) -> Option<Miss> {
    const NO_RUNS: &str = "but there was no timed run; raise --max-runs";
    let shown = |message| Miss { message, is_shown: true };
    match expectation {
        Expectation::SameResult => None,
        Expectation::Speedup(factor) => {
            let most = factor.recip();
            let describe = |ratio: f64| match factor >= 1.0 {
                true => format!("expected a speed-up of {factor}×, measured {:.2}×", ratio.recip()),
                false => format!(
                    "expected at most {most:.2}× the reference's time, measured {ratio:.2}×"
                ),
            };
            // A workload's speed-up is one of throughput, which is its first metric.
            let (change, interval) = match outcome.metrics.first() {
                Some(throughput) => (throughput.change, throughput.interval),
                None => (outcome.change, outcome.interval),
            };
            let Some(change) = change else {
                return Some(shown(format!("expected a speed-up of {factor}×, {NO_RUNS}")));
            };
            let is_shown = interval.is_some_and(|[low, _]| 1.0 + low > most);
            (1.0 + change > most).then(|| Miss { message: describe(1.0 + change), is_shown })
        }
        Expectation::MaxTime(limit) => {
            let tested = &outcome.sides.tested;
            let Some(time) = tested.time else {
                return Some(shown(format!("expected at most {limit:?}, {NO_RUNS}")));
            };
            let alone =
                tested.last_measurement().iter().filter(|sample| sample.kind == SampleKind::Alone);
            let least = stats::median_lower_bound(&Vec::from_iter(alone.map(|sample| sample.wall)));
            let message = format!("expected at most {limit:?}, took {time:.1?}");
            (time > limit).then(|| Miss { message, is_shown: least.unwrap_or(time) > limit })
        }
        Expectation::MaxRowsRead(limit) => {
            over(limit, outcome, "rows read", |used| used.rows_read).map(shown)
        }
        Expectation::MaxPeakMemory(limit) => {
            over(limit, outcome, "bytes of peak memory", |used| used.peak_memory).map(shown)
        }
    }
}

fn over(
    limit: Limit,
    outcome: &QueryOutcome,
    what: &str,
    figure: fn(&Usage) -> Option<u64>,
) -> Option<String> {
    let of = |role| outcome.sides[role].usage.as_ref().and_then(figure);
    let unknown = |role| {
        Some(format!("the limit on {what} cannot be checked: the {role} side does not report it"))
    };
    let Some(used) = of(Role::Tested) else { return unknown(Role::Tested) };
    match (limit, of(Role::Reference)) {
        (Limit::Absolute(most), _) => {
            (used > most).then(|| format!("expected at most {most} {what}, got {used}"))
        }
        (Limit::TimesReference(factor), Some(base)) => {
            (used as f64 > base as f64 * factor).then(|| {
                format!("expected at most {factor}× the reference's {base} {what}, got {used}")
            })
        }
        (Limit::TimesReference(_), None) => unknown(Role::Reference),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn timed(change: f64, interval: [f64; 2]) -> QueryOutcome {
        let (change, interval) = (Some(change), Some(interval));
        QueryOutcome { verdict: Verdict::Unsure, change, interval, ..Default::default() }
    }

    #[test]
    fn a_limit_on_time_is_red_only_when_each_measurement_shows_it_missed() {
        let (shown, noisy) = (timed(0.1, [0.05, 0.15]), timed(0.1, [-0.05, 0.25]));
        let counts = |outcome: &QueryOutcome, earlier| {
            let mut outcome = outcome.clone();
            check_expectation(Expectation::Speedup(1.0 / 1.03), &mut outcome, earlier);
            (outcome.failures.len(), outcome.undecided.len())
        };
        assert_eq!(counts(&shown, None), (1, 0));
        assert_eq!(counts(&shown, Some(&shown)), (1, 0));
        assert_eq!(counts(&noisy, None), (0, 1));
        assert_eq!(counts(&noisy, Some(&shown)), (0, 1));
        assert_eq!(counts(&shown, Some(&noisy)), (0, 1));
    }

    /// Twice as fast, with three times the memory and no count of rows.
    fn failures(expectation: Expectation) -> Vec<String> {
        let mut outcome = timed(-0.5, [-0.51, -0.49]);
        for (role, memory) in [(Role::Reference, 100), (Role::Tested, 300)] {
            outcome.sides[role].usage =
                Some(Usage { peak_memory: Some(memory), ..Usage::default() });
        }
        outcome.sides.tested.time = Some(Duration::from_millis(50));
        check_expectation(expectation, &mut outcome, None);
        outcome.failures.into_iter().map(|failure| failure.message).collect()
    }

    #[test]
    fn each_expectation_passes_at_its_limit_and_fails_past_it() {
        use Expectation::*;
        let ms = Duration::from_millis;
        for (met, missed, message) in [
            (Speedup(2.0), Speedup(2.5), "expected a speed-up of 2.5×, measured 2.00×"),
            (MaxTime(ms(50)), MaxTime(ms(49)), "expected at most 49ms, took 50.0ms"),
            (
                MaxPeakMemory(Limit::Absolute(300)),
                MaxPeakMemory(Limit::Absolute(299)),
                "expected at most 299 bytes of peak memory, got 300",
            ),
            (
                MaxPeakMemory(Limit::TimesReference(3.0)),
                MaxPeakMemory(Limit::TimesReference(1.5)),
                "expected at most 1.5× the reference's 100 bytes of peak memory, got 300",
            ),
        ] {
            assert_eq!(failures(met), [""; 0]);
            assert_eq!(failures(missed), [message]);
        }
    }

    #[test]
    fn a_figure_that_is_not_reported_is_never_a_pass() {
        let messages = failures(Expectation::MaxRowsRead(Limit::Absolute(u64::MAX)));
        assert!(messages[0].contains("cannot be checked"), "{messages:?}");
    }
}
