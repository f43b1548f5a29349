//! Holds a query's figures against what its test expects.

use crate::outcome::{Failure, FailureKind, QueryOutcome, Usage, Verdict};
use crate::plan::{Expectation, Limit, Role};

pub fn need_usage(expected: &[Expectation]) -> bool {
    expected
        .iter()
        .any(|one| matches!(one, Expectation::MaxRowsRead(_) | Expectation::MaxPeakMemory(_)))
}

/// The change that the expected speed-up stands for.
pub fn target_change(expected: &[Expectation]) -> Option<f64> {
    expected.iter().find_map(|one| match one {
        Expectation::Speedup(factor) => Some(1.0 / factor - 1.0),
        _ => None,
    })
}

/// Whether [`check_figures`] made this failure. A difference in results belongs to neither side.
pub fn is_about_figures(failure: &Failure) -> bool {
    failure.kind == FailureKind::Expectation && failure.side.is_some()
}

/// Adds a failure for each expectation that is missed, or that has no figure to go by.
pub fn check_figures(expected: &[Expectation], outcome: &mut QueryOutcome) {
    for &expectation in expected {
        if outcome.verdict == Verdict::Partial && needs_reference(expectation) {
            let warning = "an expectation was not checked, because it needs the reference";
            outcome.warnings.push(warning.into());
        } else if let Some(message) = miss(expectation, outcome) {
            outcome.failures.push(Failure::new(
                FailureKind::Expectation,
                Some(Role::Tested),
                message,
            ));
        }
    }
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

fn miss(expectation: Expectation, outcome: &QueryOutcome) -> Option<String> {
    const NO_RUNS: &str = "but there was no timed run; raise --max-runs";
    match expectation {
        Expectation::SameResult => None,
        Expectation::Speedup(factor) => match outcome.change.map(|change| 1.0 / (1.0 + change)) {
            Some(speedup) if speedup >= factor => None,
            Some(speedup) => {
                Some(format!("expected a speed-up of {factor}×, measured {speedup:.2}×"))
            }
            None => Some(format!("expected a speed-up of {factor}×, {NO_RUNS}")),
        },
        Expectation::MaxTime(limit) => match outcome.sides.tested.time {
            Some(time) if time <= limit => None,
            Some(time) => Some(format!("expected at most {limit:?}, took {time:.1?}")),
            None => Some(format!("expected at most {limit:?}, {NO_RUNS}")),
        },
        Expectation::MaxRowsRead(limit) => over(limit, outcome, "rows read", |used| used.rows_read),
        Expectation::MaxPeakMemory(limit) => {
            over(limit, outcome, "bytes of peak memory", |used| used.peak_memory)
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

    /// Twice as fast, with three times the memory and no count of rows.
    fn failures(expectation: Expectation) -> Vec<String> {
        let mut outcome =
            QueryOutcome { verdict: Verdict::Faster, change: Some(-0.5), ..Default::default() };
        for (role, memory) in [(Role::Reference, 100), (Role::Tested, 300)] {
            outcome.sides[role].usage =
                Some(Usage { peak_memory: Some(memory), ..Usage::default() });
        }
        outcome.sides.tested.time = Some(Duration::from_millis(50));
        check_figures(&[expectation], &mut outcome);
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
