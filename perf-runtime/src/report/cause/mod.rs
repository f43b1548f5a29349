//! Says what accounts for a change.

mod change;
mod comparison;
mod counters;
mod phases;

use itertools::Itertools;

use self::change::Change;
pub use self::comparison::{Comparison, events, moved_events, usage};
use self::phases::Phase;
use crate::outcome::QueryOutcome;
use crate::plan::Sides;

/// A phase with a smaller share of the change is left out of the headline.
const LEAST_NAMED_SHARE: f64 = 0.2;
const MOST_PLAN_CHANGES: usize = 3;

/// What `chperf bisect` found, as lines for under the query's verdict.
pub fn bisection(query: &QueryOutcome) -> Vec<String> {
    let bisection = query.cause.iter().flat_map(|cause| &cause.bisection);
    let found = bisection.flat_map(|it| [&it.finding].into_iter().chain(&it.notes));
    found.map(|line| format!("bisect: {line}")).collect()
}

/// Such as `first seen in 26.7; fixed in 26.9`, with no server's address or binary's path.
pub fn releases(query: &QueryOutcome) -> Option<String> {
    let cause = query.cause.as_ref()?;
    let is_public = |name: &&str| !name.contains('/');
    let first =
        Some(cause.first_release.as_deref()?).filter(is_public).unwrap_or("the tested build");
    let fix = cause.fixed_in.as_deref().map(|name| Some(name).filter(is_public));
    let fix = fix.map(|name| format!("; fixed in {}", name.unwrap_or("a later build")));
    Some(format!("first seen in {first}{}", fix.unwrap_or_default()))
}

/// Each phase's share of the change, as `("planning", "96%")`, the largest first.
pub fn shares(query: &QueryOutcome) -> Vec<(String, String)> {
    let phases = Change::of(query).map(|change| phases::split(&change)).unwrap_or_default();
    phases.into_iter().map(|(phase, share)| (phase.to_string(), whole_percent(share))).collect()
}

/// For a changed query, in one line: `reading (98% of the change); rows read 8,192 → 2,000,000`.
/// Without a verdict on its time, there is only what changed in its plan.
pub fn headline(query: &QueryOutcome) -> Option<String> {
    let Some(change) = Change::of(query) else { return plan_changes(query) };
    let phases = phases::split(&change);
    let largest = phases.first().map(|(phase, _)| *phase);
    let is_in_preparation =
        largest.is_some_and(|it| ![Phase::Reading, Phase::Execution].contains(&it));
    let counters = counters::explaining(&change, is_in_preparation).into_iter().map(|counter| {
        let Sides { reference, tested } = counter.shown();
        format!("{} {reference} → {tested}", counter.name)
    });
    let mut parts = counters.chain(plan_changes(query)).collect_vec();

    // Every query executes, so that phase alone explains nothing.
    if parts.is_empty() && largest.is_none_or(|phase| phase == Phase::Execution) {
        // There is nothing to say if nothing was looked at, as for a shell query.
        query.sides.tested.usage.as_ref()?;
        parts.push(if phases.is_empty() { "not found" } else { "the reason was not found" }.into());
    }
    Some(largest_phases(&phases).into_iter().chain(parts).join("; "))
}

fn largest_phases(phases: &[(Phase, f64)]) -> Option<String> {
    let ((phase, share), rest) = phases.split_first()?;
    let rest = rest.iter().filter(|(_, share)| *share >= LEAST_NAMED_SHARE);
    let rest = rest.map(|(phase, share)| format!(", {phase} ({})", whole_percent(*share))).join("");
    Some(format!("{phase} ({} of the change){rest}", whole_percent(*share)))
}

fn whole_percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn plan_changes(query: &QueryOutcome) -> Option<String> {
    let changes = Some(&query.cause.as_ref()?.plan_changes).filter(|all| !all.is_empty())?;
    let more = if changes.len() > MOST_PLAN_CHANGES { ", …" } else { "" };
    Some(format!("the plans differ: {}{more}", changes.iter().take(MOST_PLAN_CHANGES).join(", ")))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::outcome::{Cause, Measured, Preparation, Usage, Verdict};

    /// It went from 10 to 110 ms, of which planning took these milliseconds.
    fn slower(planning: [u64; 2], rows: [u64; 2], events: &[(&str, [u64; 2])]) -> QueryOutcome {
        let ms = Duration::from_millis;
        let each = Sides { reference: 0, tested: 1 };
        let sides = each.map(|side| {
            let events = events.iter().map(|(name, counts)| (name.to_string(), counts[side]));
            let events =
                events.filter(|(_, count)| *count > 0).chain([("Query".into(), 1)]).collect();
            let (rows_read, peak_memory) = (Some(rows[side]), Some(1 << (20 + 5 * side)));
            let usage = Some(Usage { rows_read, peak_memory, events, ..Usage::default() });
            Measured { time: Some(ms([10, 110][side])), usage, ..Measured::default() }
        });
        let preparation =
            each.map(|side| Preparation { planning: ms(planning[side]), ..Default::default() });
        let cause = Some(Cause { preparation: Some(preparation), ..Cause::default() });
        let (verdict, change) = (Verdict::Slower, Some(10.0));
        QueryOutcome { verdict, change, sides, cause, ..QueryOutcome::default() }
    }

    const UNEXPLAINED: &str = "execution (100% of the change); the reason was not found";

    #[test]
    fn the_largest_phase_leads() {
        let said = |query| headline(&query).unwrap();
        assert_eq!(said(slower([5, 95], [1, 1], &[])), "planning (90% of the change)");
        assert_eq!(
            said(slower([5, 65], [1, 1], &[])),
            "planning (60% of the change), execution (40%)"
        );
        assert_eq!(
            said(slower([1, 1], [8_192, 2_000_000], &[])),
            "reading (100% of the change); rows read 8,192 → 2,000,000"
        );
        let subquery = said(slower([1, 101], [8_192, 20_000_000], &[]));
        assert!(subquery.starts_with("reading (100% of the change); rows read"), "{subquery}");
        let index = [("FilteringMarksWithPrimaryKeyMicroseconds", [0, 400_000])];
        assert!(said(slower([1, 101], [1, 1], &index)).starts_with("index analysis (100% of"));
    }

    #[test]
    fn a_speed_up_is_explained_by_what_fell() {
        let mut query = slower([5, 95], [1, 1], &[]);
        (query.verdict, query.change) = (Verdict::Faster, Some(10.0 / 110.0 - 1.0));
        std::mem::swap(&mut query.sides.reference, &mut query.sides.tested);
        let preparation = query.cause.as_mut().unwrap().preparation.as_mut().unwrap();
        std::mem::swap(&mut preparation.reference, &mut preparation.tested);
        assert_eq!(headline(&query).unwrap(), "planning (90% of the change)");
    }

    #[test]
    fn a_counter_is_named_only_if_it_is_large_enough() {
        let said = |rows, events: &[_]| headline(&slower([1, 1], rows, events)).unwrap();
        for event in [
            ("SoftPageFaults", [400, 9_000]),
            ("FileOpen", [3, 300]),
            ("FileOpen", [90_000, 100_000]),
            ("FileOpen", [100_000, 3]),
            ("QueryTimeMicroseconds", [10_000, 110_000]),
            ("SleepFunctionMicroseconds", [0, 5_000]),
        ] {
            assert_eq!(said([1, 1], &[event]), UNEXPLAINED, "{event:?}");
        }
        assert_eq!(said([1, 100], &[]), UNEXPLAINED);
        assert!(!said([10_000_000, 11_000_000], &[]).contains("rows read"));
        assert!(said([1, 1], &[("FileOpen", [3, 3_000])]).ends_with("; FileOpen 3 → 3,000"));
    }

    #[test]
    fn an_event_that_a_side_lacks_is_never_named() {
        let mut query = slower([1, 1], [1, 1], &[("NewMicroseconds", [0, 90_000])]);
        assert!(headline(&query).unwrap().ends_with("NewMicroseconds 0 → 90,000"));
        query.cause.as_mut().unwrap().one_sided_events.insert("NewMicroseconds".into());
        assert_eq!(headline(&query).unwrap(), UNEXPLAINED);
        assert!(moved_events(&query).is_empty());
    }

    #[test]
    fn noisy_phases_give_no_split() {
        let mut query = slower([5, 95], [1, 1], &[]);
        let preparation = query.cause.as_mut().unwrap().preparation.as_mut().unwrap();
        preparation.tested.noise = Duration::from_millis(50);
        assert_eq!(headline(&query).unwrap(), "not found");
    }
}
