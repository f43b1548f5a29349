//! A query's raw samples, each series as a strip of dots on a scale that both sides share.

use std::time::Duration;

use itertools::Itertools;

use crate::outcome::{Measured, Metric, QueryOutcome, Sample, SampleKind};
use crate::plan::Sides;
use crate::report::{text, units};

/// The width of a strip, in the units of its `viewBox`.
const WIDTH: f64 = 300.0;
const MOST_LISTED: usize = 100;

pub struct Series {
    pub title: String,
    /// What the ends of the strips stand for.
    pub scale: String,
    pub strips: Sides<Strip>,
}

pub struct Strip {
    /// Path data: a line of no length, so a dot, for each sample.
    pub dots: String,
    /// In the order they were taken.
    pub values: String,
}

#[derive(Clone, Copy)]
struct Value {
    number: f64,
    censored: bool,
}

pub fn of(query: &QueryOutcome) -> Vec<Series> {
    let kinds =
        [(SampleKind::Duet, "CPU time on a shared core"), (SampleKind::Alone, "Wall time alone")];
    let mut all = Vec::new();
    for (confirming, (kind, title)) in [false, true].into_iter().cartesian_product(kinds) {
        let belongs = |sample: &&Sample| sample.kind == kind && sample.confirming == confirming;
        let of = |side: &Measured| {
            side.samples.iter().filter(belongs).filter_map(milliseconds).collect()
        };
        let title = format!("{title}{}", if confirming { ", confirming" } else { "" });
        all.extend(series(&title, "ms", query.sides.each_ref().map(of)));
    }
    all.extend(query.metrics.iter().filter_map(slices));
    all
}

fn milliseconds(sample: &Sample) -> Option<Value> {
    let time: Duration = if sample.kind == SampleKind::Duet { sample.cpu? } else { sample.wall };
    Some(Value { number: time.as_secs_f64() * 1e3, censored: sample.censored })
}

fn slices(metric: &Metric) -> Option<Series> {
    let (unit, scale) = if metric.unit == "us" { ("ms", 1e-3) } else { (&*metric.unit, 1.0) };
    let value = |number: &f64| Value { number: number * scale, censored: false };
    let values = metric.slices.each_ref().map(|slices| slices.iter().map(value).collect());
    series(&text::visible(&metric.name), &text::visible(unit), values)
}

fn series(title: &str, unit: &str, values: Sides<Vec<Value>>) -> Option<Series> {
    let numbers = values.iter().flat_map(|(_, values)| values).map(|value| value.number);
    let (least, most) = numbers.minmax().into_option()?;
    let across = |value: &Value| match most - least {
        0.0 => WIDTH / 2.0,
        range => (value.number - least) / range * WIDTH,
    };
    let shown = |value: &Value| {
        format!("{}{}", if value.censored { "≥" } else { "" }, units::number(value.number))
    };
    let strips = values.map(|values| {
        let dots = values.iter().map(|value| format!("M{:.0} 0h0", across(value))).collect();
        let more = (values.len() > MOST_LISTED).then(|| "…".to_owned());
        Strip { dots, values: values.iter().take(MOST_LISTED).map(shown).chain(more).join(" ") }
    });
    let scale = format!("{} to {} {unit}", units::number(least), units::number(most));
    Some(Series { title: title.to_owned(), scale, strips })
}
