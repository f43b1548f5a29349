//! The plot of every change with its interval, the slowest at the top.

use askama::Template;

use super::anchor;
use crate::outcome::{Metric, Report, Verdict};
use crate::report::sections::{self, Entry};
use crate::report::{figures, text, units};

/// More marks than this lose their labels and share the height of this many.
const MOST_LABELLED: usize = 30;
const LABEL_WIDTH: usize = 58;
/// Ticks are this many percent of the axis apart, which leaves room for their labels on a phone.
const TICK_ROOM: f64 = 12.0;
/// In order of preference.
const TICKS: [f64; 19] = [
    0.0, 0.1, -0.1, 1.0, -0.5, 9.0, -0.9, 99.0, -0.99, 999.0, -0.999, 0.25, -0.25, 0.5, 3.0, -0.75,
    0.05, -0.05, 29.0,
];

#[derive(Template)]
#[template(path = "plot.html")]
pub struct Plot {
    marks: Vec<Mark>,
    /// Like every place on the axis, a tick's is in percent of its length.
    ticks: Vec<(f64, String)>,
}

struct Mark {
    anchor: String,
    verdict: Verdict,
    label: String,
    tip: String,
    /// The CSS variables that place the band, the interval and the estimate.
    style: String,
}

/// A query's change, or that of one of a workload's metrics.
struct Point<'a> {
    entry: Entry<'a>,
    name: String,
    verdict: Verdict,
    change: f64,
    interval: Option<[f64; 2]>,
}

/// Nearly linear for small changes and ever tighter beyond, so that one tenfold change leaves 5%
/// readable.
struct Axis {
    ends: [f64; 2],
}

impl Plot {
    /// `None` if no query has a change to show.
    pub fn of(report: &Report) -> Option<Plot> {
        let mut points: Vec<_> = sections::entries(report).flat_map(points).collect();
        points.sort_by(|a, b| b.change.total_cmp(&a.change));
        let (most, least) = (points.first()?.change, points.last()?.change);
        let threshold = points.iter().map(|point| point.entry.query.threshold).fold(0.05, f64::max);
        let min_extent = Axis::stretch(threshold * 2.0);
        let axis = Axis {
            ends: [
                (Axis::stretch(least) - 0.4).min(-min_extent),
                (Axis::stretch(most) + 0.4).max(min_extent),
            ],
        };
        let marks = points.into_iter().map(|point| point.mark(&axis)).collect();
        Some(Plot { marks, ticks: axis.ticks() })
    }
}

fn points(entry: Entry<'_>) -> Vec<Point<'_>> {
    let point = |name, verdict, change: Option<f64>, interval| {
        Some(Point { entry, name, verdict, change: change?, interval })
    };
    let query = entry.query;
    if query.metrics.is_empty() {
        let (name, verdict) = (figures::label(query, LABEL_WIDTH), figures::appearance(query));
        return Vec::from_iter(point(name, verdict, query.change, query.interval));
    }
    let of_metric = |metric: &Metric| {
        // Its inverse is drawn, so that slower is to the right for a rate too.
        let name = if figures::is_a_rate(metric) { "time per operation" } else { &metric.name };
        point(text::line(name, LABEL_WIDTH), metric.verdict, metric.change, metric.interval)
    };
    query.metrics.iter().filter_map(of_metric).collect()
}

impl Point<'_> {
    fn mark(self, axis: &Axis) -> Mark {
        let threshold = self.entry.query.threshold;
        let [low, high] = self.interval.unwrap_or([self.change; 2]);
        let places = [
            ("from", -threshold),
            ("to", threshold),
            ("low", low),
            ("high", high),
            ("at", self.change),
        ];
        let label = format!("{} {}", text::visible(&self.entry.place()), self.name);
        let interval = self.interval.map(units::interval).unwrap_or_default();
        let (change, threshold) = (units::change(self.change), units::percent(threshold));
        Mark {
            tip: format!("{label}: {change} {interval}, threshold {threshold}"),
            style: places.map(|(name, change)| format!("--{name}:{}%", axis.x(change))).join(";"),
            anchor: anchor(&self.entry),
            verdict: self.verdict,
            label,
        }
    }
}

impl Axis {
    fn stretch(change: f64) -> f64 {
        (change.clamp(-0.999_999, 1e6).ln_1p() / 0.1).asinh()
    }

    /// What lies beyond an end is drawn at that end.
    fn x(&self, change: f64) -> f64 {
        let [low, high] = self.ends;
        let across = ((Axis::stretch(change) - low) / (high - low)).clamp(0.0, 1.0);
        (across * 1000.0).round() / 10.0
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let mut ticks: Vec<(f64, String)> = Vec::new();
        for change in TICKS {
            let x = self.x(change);
            let has_room = ticks.iter().all(|(other, _)| (x - other).abs() >= TICK_ROOM);
            if has_room && (x - 50.0).abs() <= 50.0 - TICK_ROOM / 3.0 {
                let label = if change == 0.0 { "0".to_owned() } else { units::change(change) };
                ticks.push((x, label.replace(".00", "").replace(".0", "")));
            }
        }
        ticks
    }
}
