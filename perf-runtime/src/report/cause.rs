//! Picks, from what each side used, what may explain a change.

use std::time::Duration;

use itertools::Itertools;

use super::units;
use crate::outcome::{Measured, QueryOutcome, Usage, Verdict};
use crate::plan::Sides;

/// A figure has moved once the smaller side is this fraction below the larger.
const MOVED: f64 = 0.1;
/// A clock among the events counts only if it moved by this fraction of the query's time.
const NOTICEABLE_TIME: f64 = 0.02;
/// Memory and events vary by themselves, so are named as a cause only if they doubled or halved.
const CAUSE_MIN_RATIO: f64 = 0.5;
/// An event must also have moved by this much.
const CAUSE_MIN_COUNT: f64 = 100.0;
const MOST_MOVED_EVENTS: usize = 10;
const EVENTS_IN_A_HEADLINE: usize = 2;

/// One quantity on both sides.
pub struct Comparison<'a> {
    pub name: &'a str,
    values: Sides<Option<u64>>,
    unit: fn(u64) -> String,
}

impl Comparison<'_> {
    /// Empty for a side that did not give it.
    pub fn shown(&self) -> Sides<String> {
        self.values.map(|value| value.map(self.unit).unwrap_or_default())
    }

    pub fn has_moved(&self) -> bool {
        self.relative_gap() >= MOVED
    }

    fn gap(&self) -> f64 {
        let both = self.values.reference.zip(self.values.tested);
        both.map_or(0.0, |(reference, tested)| reference.abs_diff(tested) as f64)
    }

    fn relative_gap(&self) -> f64 {
        let larger = self.values.reference.max(self.values.tested).unwrap_or_default();
        self.gap() / larger.max(1) as f64
    }
}

/// Client time, server time, peak memory, rows and bytes read; those that a side gave.
pub fn usage(query: &QueryOutcome) -> Vec<Comparison<'static>> {
    let time = |name, of: fn(&Measured) -> Option<Duration>| Comparison {
        name,
        values: query.sides.each_ref().map(|side| of(side)?.as_nanos().try_into().ok()),
        unit: |nanos| units::time(Duration::from_nanos(nanos)),
    };
    let times = [time("client time", |side| side.time), time("server time", Measured::server_time)];
    let all = times.into_iter().chain(resources(query));
    all.filter(|figure| figure.values.iter().any(|(_, value)| value.is_some())).collect()
}

fn resources(query: &QueryOutcome) -> [Comparison<'static>; 3] {
    let used = |name, of: fn(&Usage) -> Option<u64>, unit: fn(u64) -> String| Comparison {
        name,
        values: query.sides.each_ref().map(|side| of(side.usage.as_ref()?)),
        unit,
    };
    [
        used("rows read", |usage| usage.rows_read, units::count),
        used("bytes read", |usage| usage.bytes_read, units::bytes),
        used("peak memory", |usage| usage.peak_memory, units::bytes),
    ]
}

/// Every ProfileEvent of either side, by name.
pub fn events(query: &QueryOutcome) -> Vec<Comparison<'_>> {
    let events = query.sides.each_ref().map(|side| {
        side.usage.as_ref().map(|usage| &usage.events).filter(|events| !events.is_empty())
    });
    let names = events.iter().filter_map(|(_, events)| Some((*events)?.keys())).kmerge().dedup();
    // A side lists only the events that happened.
    let values = |name| events.map(|events| Some(events?.get(name).copied().unwrap_or(0)));
    names.map(|name| Comparison { name, values: values(name), unit: units::count }).collect()
}

/// The events that moved most, first those that moved both by much and by a large factor.
pub fn moved_events(query: &QueryOutcome) -> Vec<Comparison<'_>> {
    let time = query.sides.reference.time.max(query.sides.tested.time).unwrap_or_default();
    let is_noise = |event: &Comparison<'_>| {
        ticks_per_second(event.name)
            .is_some_and(|ticks| event.gap() / ticks < NOTICEABLE_TIME * time.as_secs_f64())
    };
    let weight = |event: &Comparison<'_>| {
        let Sides { reference, tested } = event.values.map(|value| value.unwrap_or(0) as f64);
        // A clock only restates that the query took longer; a counter says why.
        let is_counter = ticks_per_second(event.name).is_none();
        let factor = ((tested + 10.0) / (reference + 10.0)).ln().abs();
        factor.min(5.0) * event.gap().ln_1p() * if is_counter { 1.0 } else { 0.25 }
    };
    let moved = events(query).into_iter().filter(|event| event.has_moved() && !is_noise(event));
    moved.k_largest_by(MOST_MOVED_EVENTS, |a, b| weight(a).total_cmp(&weight(b))).collect()
}

fn ticks_per_second(event: &str) -> Option<f64> {
    let clocks = [("Nanoseconds", 1e9), ("Microseconds", 1e6), ("Milliseconds", 1e3)];
    clocks.into_iter().find(|(unit, _)| event.contains(unit)).map(|(_, ticks)| ticks)
}

/// Both sides' plans, if there are two and they differ.
pub fn differing_plans(query: &QueryOutcome) -> Option<Sides<&str>> {
    let plans = &query.cause.as_ref()?.plans;
    let (reference, tested) = (plans.reference.as_deref()?, plans.tested.as_deref()?);
    (reference != tested).then_some(Sides { reference, tested })
}

/// For a changed query, in one line: `rows read 8,192 → 2,000,000; the plans differ`.
pub fn headline(query: &QueryOutcome) -> Option<String> {
    if !query.verdict.is_change() {
        return None;
    }
    let explains = |figure: &Comparison<'_>| {
        let grew = figure.values.tested > figure.values.reference;
        figure.has_moved() && grew == (query.verdict == Verdict::Slower)
    };
    let is_large_counter = |event: &Comparison<'_>| {
        let is_counter = ticks_per_second(event.name).is_none();
        is_counter && event.gap() >= CAUSE_MIN_COUNT && event.relative_gap() >= CAUSE_MIN_RATIO
    };
    let [rows, bytes, memory] = resources(query);
    let memory = Some(memory).filter(|memory| memory.relative_gap() >= CAUSE_MIN_RATIO);
    let mut moved: Vec<_> = [rows, bytes].into_iter().chain(memory).filter(explains).collect();
    if moved.is_empty() {
        let events = moved_events(query).into_iter();
        moved =
            events.filter(is_large_counter).filter(explains).take(EVENTS_IN_A_HEADLINE).collect();
    }
    let moved = moved.iter().map(|figure| {
        let Sides { reference, tested } = figure.shown();
        format!("{} {reference} → {tested}", figure.name)
    });
    let plans = differing_plans(query).map(|_| "the plans differ".to_owned());
    Some(moved.chain(plans).join("; ")).filter(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headline_of(verdict: Verdict, memory: [u64; 2], events: &[(&str, [u64; 2])]) -> String {
        let sides = Sides { reference: 0, tested: 1 }.map(|side| {
            let events = events.iter().map(|(name, counts)| (name.to_string(), counts[side]));
            let peak_memory = Some(memory[side]);
            let usage = Usage { peak_memory, events: events.collect(), ..Usage::default() };
            Measured { usage: Some(usage), ..Measured::default() }
        });
        headline(&QueryOutcome { verdict, sides, ..QueryOutcome::default() }).unwrap_or_default()
    }

    #[test]
    fn a_resource_is_a_cause_only_if_it_moved_with_the_time() {
        assert_eq!(headline_of(Verdict::Slower, [100, 300], &[]), "peak memory 100 B → 300 B");
        assert_eq!(headline_of(Verdict::Faster, [300, 100], &[]), "peak memory 300 B → 100 B");
        assert_eq!(headline_of(Verdict::Slower, [300, 100], &[]), "");
        assert_eq!(headline_of(Verdict::Faster, [900, 800], &[]), "");
        assert_eq!(headline_of(Verdict::Same, [100, 300], &[]), "");
    }

    #[test]
    fn no_clock_small_count_or_count_against_the_time_is_a_cause() {
        let events = [
            ("QueryTimeMicroseconds", [0, 6_884]),
            ("FilterTransformPassedBytes", [52, 0]),
            ("SoftPageFaults", [416, 597]),
            ("FileOpen", [3, 300]),
        ];
        assert_eq!(headline_of(Verdict::Slower, [1, 1], &events), "FileOpen 3 → 300");
        assert_eq!(headline_of(Verdict::Faster, [1, 1], &events), "");
    }
}
