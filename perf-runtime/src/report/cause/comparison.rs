//! What each side used, side by side.

use std::time::Duration;

use itertools::Itertools;

use crate::outcome::{Measured, QueryOutcome, Usage};
use crate::plan::Sides;
use crate::report::units;

/// A figure has moved once the smaller side is this fraction below the larger.
const MOVED: f64 = 0.1;
/// A clock among the events counts only if it moved by this fraction of the query's time.
const NOTICEABLE_TIME: f64 = 0.02;
const MOST_MOVED_EVENTS: usize = 10;

/// One quantity on both sides.
pub struct Comparison<'a> {
    pub name: &'a str,
    pub(super) values: Sides<Option<u64>>,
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

    pub(super) fn gap(&self) -> f64 {
        let both = self.values.reference.zip(self.values.tested);
        both.map_or(0.0, |(reference, tested)| reference.abs_diff(tested) as f64)
    }

    pub(super) fn relative_gap(&self) -> f64 {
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

pub(super) fn resources(query: &QueryOutcome) -> [Comparison<'static>; 3] {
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
    let is_one_sided = |name| query.cause.iter().any(|cause| cause.one_sided_events.contains(name));
    // A side lists only the events that happened.
    let values = |name| {
        events.map(|events| events?.get(name).copied().or((!is_one_sided(name)).then_some(0)))
    };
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

pub(super) fn ticks_per_second(event: &str) -> Option<f64> {
    let clocks = [("Nanoseconds", 1e9), ("Microseconds", 1e6), ("Milliseconds", 1e3)];
    clocks.into_iter().find(|(unit, _)| event.contains(unit)).map(|(_, ticks)| ticks)
}
