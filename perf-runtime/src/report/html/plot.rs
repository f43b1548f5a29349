//! The plot of every change with its interval, the slowest at the top.

use askama::Template;
use itertools::Itertools;

use super::anchor;
use crate::outcome::{Report, Verdict};
use crate::report::sections::{self, Entry};
use crate::report::{figures, text, units};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 30.0;
const LINE_HEIGHT: f64 = 20.0;
/// More marks than this lose their labels and share the height of this many.
const MOST_LABELLED: usize = 30;
const LABEL_WIDTH: usize = 58;
const LABEL_ROOM: f64 = 440.0;
const TICK_ROOM: f64 = 50.0;
/// In order of preference.
const TICKS: [f64; 19] = [
    0.0, 0.1, -0.1, 1.0, -0.5, 9.0, -0.9, 99.0, -0.99, 999.0, -0.999, 0.25, -0.25, 0.5, 3.0, -0.75,
    0.05, -0.05, 29.0,
];

#[derive(Template)]
#[template(path = "plot.html")]
pub struct Plot {
    /// Changes come last, so that nothing is drawn over them.
    marks: Vec<Mark>,
    ticks: Vec<(f64, String)>,
    /// Where the lowest threshold lies on either side of zero.
    band: [f64; 2],
    threshold: String,
    is_labelled: bool,
    height: f64,
}

struct Mark {
    anchor: String,
    verdict: Verdict,
    label: String,
    tip: String,
    y: f64,
    /// The interval, then the estimate's shape.
    path: String,
}

/// A query's change, or that of one of a workload's metrics.
struct Point {
    anchor: String,
    label: String,
    verdict: Verdict,
    change: f64,
    interval: Option<[f64; 2]>,
}

/// Nearly linear for small changes and ever tighter beyond, so that one tenfold change leaves 5%
/// readable.
struct Axis {
    pixels: [f64; 2],
    ends: [f64; 2],
}

impl Plot {
    /// `None` if no query has a change to show.
    pub fn of(report: &Report) -> Option<Plot> {
        let mut points: Vec<_> = sections::entries(report).flat_map(points).collect();
        points.sort_by(|a, b| b.change.total_cmp(&a.change));
        let (most, least) = (points.first()?.change, points.last()?.change);
        let thresholds = sections::entries(report).filter(|entry| entry.query.change.is_some());
        let threshold =
            thresholds.map(|entry| entry.query.threshold).reduce(f64::min).unwrap_or(0.0);

        let is_labelled = points.len() <= MOST_LABELLED;
        let min_extent = Axis::stretch(threshold.max(0.05) * 2.0);
        let axis = Axis {
            pixels: [if is_labelled { LABEL_ROOM } else { MARGIN }, WIDTH - MARGIN],
            ends: [
                (Axis::stretch(least) - 0.4).min(-min_extent),
                (Axis::stretch(most) + 0.4).max(min_extent),
            ],
        };
        let height = points.len().min(MOST_LABELLED) as f64 * LINE_HEIGHT;
        let step = (height - LINE_HEIGHT) / (points.len() - 1).max(1) as f64;
        let marks = (points.into_iter().enumerate())
            .map(|(line, point)| point.mark(&axis, LINE_HEIGHT / 2.0 + line as f64 * step));
        Some(Plot {
            marks: marks.sorted_by_key(|mark| mark.verdict.is_change()).collect(),
            ticks: axis.ticks(),
            band: [axis.x(-threshold), axis.x(threshold)],
            threshold: units::percent(threshold),
            is_labelled,
            height,
        })
    }
}

fn points(entry: Entry<'_>) -> Vec<Point> {
    let point = |name: &str, verdict, change: Option<f64>, interval| {
        let label = text::line(&format!("{} {name}", entry.place()), LABEL_WIDTH);
        Some(Point { anchor: anchor(&entry), label, verdict, change: change?, interval })
    };
    let query = entry.query;
    if query.metrics.is_empty() {
        let room = LABEL_WIDTH.saturating_sub(entry.place().chars().count() + 1);
        let name = figures::label(query, room);
        return Vec::from_iter(point(&name, query.verdict, query.change, query.interval));
    }
    let metrics = query.metrics.iter();
    metrics.filter_map(|it| point(&it.name, it.verdict, it.change, it.interval)).collect()
}

impl Point {
    fn mark(self, axis: &Axis, y: f64) -> Mark {
        let [low, high] = self.interval.unwrap_or([self.change; 2]).map(|end| axis.x(end));
        let x = axis.x(self.change);
        let interval = self.interval.map(units::interval).unwrap_or_default();
        let change = units::change(self.change);
        Mark {
            tip: format!("{}: {}, {change} {interval}", self.label, self.verdict),
            path: format!("M{low} {y:.1}H{high}M{x} {y:.1}{}", shape(self.verdict)),
            anchor: self.anchor,
            verdict: self.verdict,
            label: self.label,
            y,
        }
    }
}

/// Path data around the current point. The shapes tell the verdicts apart without colour.
fn shape(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Slower => "m0-5l5 9h-10z",
        Verdict::Faster => "m0 5l5-9h-10z",
        Verdict::Same => "m-2-2h4v4h-4z",
        Verdict::Unsure | Verdict::Partial | Verdict::Error => "m0-5l5 5-5 5-5-5z",
    }
}

impl Axis {
    fn stretch(change: f64) -> f64 {
        (change.clamp(-0.999_999, 1e6).ln_1p() / 0.1).asinh()
    }

    /// What lies beyond an end is drawn at that end.
    fn x(&self, change: f64) -> f64 {
        let ([left, right], [low, high]) = (self.pixels, self.ends);
        let across = ((Axis::stretch(change) - low) / (high - low)).clamp(0.0, 1.0);
        (left + across * (right - left)).round()
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let mut ticks: Vec<(f64, String)> = Vec::new();
        for change in TICKS {
            let x = self.x(change);
            let has_room = ticks.iter().all(|(other, _)| (x - other).abs() >= TICK_ROOM);
            if has_room && !self.pixels.contains(&x) {
                let label = if change == 0.0 { "0".to_owned() } else { units::change(change) };
                ticks.push((x, label.replace(".00", "").replace(".0", "")));
            }
        }
        ticks
    }
}
