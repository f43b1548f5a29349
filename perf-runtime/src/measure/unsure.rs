//! Says why a query is `unsure`, and what would settle it.

use super::PlannedQuery;
use crate::outcome::{Method, QueryOutcome, Verdict};
use crate::stats::{Doubt, is_large};

/// No number of runs tells a change from a threshold that is this close to it.
const RESOLUTION: f64 = 0.015;

pub const MERGES_WENT_ON: &str = "an engine stayed busy after a run, so the figures leave out part \
    of its merges or mutations; raise --prewarm-max-query-seconds";

pub fn explain(planned: PlannedQuery<'_>, outcome: &mut QueryOutcome) {
    if outcome.verdict != Verdict::Unsure {
        outcome.unsure_reason = None;
        return;
    }
    let last = outcome.sides.tested.last_measurement().len().saturating_sub(1);
    let cap = planned.rules.max_runs.filter(|&most| last >= most);
    if let Some((most, change)) = cap.zip(outcome.change.filter(|&change| is_large(change))) {
        outcome.warnings.push(format!(
            "it seems {:.1} times slower, but --max-runs {most} allows too few runs to show that, so it is not red",
            change + 1.0
        ));
    }
    outcome.unsure_reason = Some(reason(outcome, cap));
}

pub fn of_doubt(doubt: Doubt) -> Option<&'static str> {
    match doubt {
        Doubt::Clocks => Some(
            "the time allowed for the query ran out while only its CPU time was known well enough; raise --query-budget",
        ),
        Doubt::Load => Some(
            "one side uses more cores than the other, and other work held them; run it again on a quieter machine",
        ),
        Doubt::LargeChange => None,
    }
}

fn reason(outcome: &QueryOutcome, cap: Option<usize>) -> String {
    let QueryOutcome { runs, threshold, .. } = *outcome;
    if outcome.is_censored() {
        return "the reference hit its time limit, so its true time is not known; raise --max-query-seconds".into();
    }
    if let Some(most) = cap {
        return format!(
            "--max-runs {most} ended the measuring before there was a verdict; raise it, or leave it out"
        );
    }
    if let Some(doubt) = &outcome.unsure_reason {
        return doubt.clone();
    }
    if outcome.method == Method::Workload {
        return format!(
            "{runs} batches of operations were too few for a verdict on every figure; raise `operationcount`, and `maxexecutiontime` or --query-budget"
        );
    }
    let Some((change, [low, high])) = outcome.change.zip(outcome.interval).filter(|_| runs > 1)
    else {
        return "the time allowed for the query ran out after one run; raise --query-budget".into();
    };
    let distance = (change.abs() - threshold).abs();
    if outcome.wants_restart {
        return "a change of this size can come and go with a restart of the engines; run it without --no-confirm or --nightly, so that they are restarted".into();
    }
    if let Some(spread) = outcome.process_sd.filter(|&spread| spread > threshold / 2.0) {
        return format!(
            "its time varies by about {:.0}% from one start of the engines to the next, which hides a change of this size; raise --threshold, or make the query longer",
            spread * 100.0
        );
    }
    if -threshold < low && high < threshold || low > threshold || high < -threshold {
        return format!("{runs} runs were too few to be sure; raise --query-budget, or --runs");
    }
    if distance < RESOLUTION {
        return "the change is too close to the threshold to tell which is larger; lower --threshold if a change of this size matters, and raise it if not".into();
    }
    // The interval narrows with the square root of the runs. Twice that leaves room for bad luck.
    let needed = 2.0 * runs as f64 * ((high - low) / 2.0 / distance).powi(2).max(1.0);
    let needed = (needed as usize).next_multiple_of(10);
    format!(
        "its times vary too much for a verdict from {runs} runs; --runs {needed}, or a quieter machine, should settle it"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::Evidence;

    #[test]
    fn the_reason_names_the_option_that_would_help() {
        let of = |change, interval, evidence, cap| {
            let (change, evidence) = (Some(change), Some(evidence));
            let outcome = QueryOutcome {
                change,
                interval,
                evidence,
                runs: 20,
                threshold: 0.05,
                ..Default::default()
            };
            reason(&outcome, cap)
        };
        for (reason, advice) in [
            (of(0.0, Some([-0.1, 0.1]), Evidence::WallTime, Some(20)), "--max-runs 20"),
            (of(0.0, Some([-0.099, 0.099]), Evidence::WallTime, None), "--runs 160"),
            (of(0.3, None, Evidence::WallTime, None), "--query-budget"),
            (of(0.3, Some([0.2, 0.4]), Evidence::CpuTime, None), "--query-budget"),
            (of(0.045, Some([0.03, 0.06]), Evidence::CpuTime, None), "--threshold"),
        ] {
            assert!(reason.contains(advice), "{reason}");
        }
    }
}
