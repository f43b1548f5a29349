//! The cells of one query's row, the same in every output.

use std::time::Duration;

use itertools::Itertools;

use super::{text, units};
use crate::outcome::{
    Evidence, Measure, MeasureKind, MeasureVerdict, Metric, QueryOutcome, Report, Verdict,
};
use crate::plan::Sides;
use crate::stats::{self, Round, Rounds};

/// The cells of a table's row, for a query or for one of a workload's metrics. None holds a
/// hidden character; a figure that is absent is empty.
#[derive(Default)]
pub struct Figures {
    pub values: Sides<String>,
    pub change: String,
    /// Only the page has a column for this.
    pub interval: String,
    pub verdict: String,
}

impl Figures {
    pub const HEADINGS: [&str; 4] = ["reference", "tested", "change", "verdict"];

    pub fn of_query(query: &QueryOutcome) -> Figures {
        let decides = |it: &&Metric| {
            (it.verdict, it.change, it.interval) == (query.verdict, query.change, query.interval)
        };
        if let Some(metric) = query.metrics.iter().find(decides) {
            // A workload's row repeats the metric that gave its verdict, and names it.
            let verdict = format!("{} ({})", verdict(query), metric_name(metric));
            return Figures { verdict, ..Figures::of_metric(metric) };
        }
        let times = times(query);
        let values = Sides::from_fn(|role| {
            let at_least = if query.sides[role].is_censored() { "≥ " } else { "" };
            times[role].map(|time| format!("{at_least}{}", seconds(time))).unwrap_or_default()
        });
        let change = match times.reference.zip(times.tested) {
            Some((reference, tested)) if query.is_censored() => ratio(reference, tested),
            _ => query.change.map(units::change).unwrap_or_default(),
        };
        let interval = query.interval.map(units::interval).unwrap_or_default();
        Figures { values, change, interval, verdict: verdict(query) }
    }

    fn of_measure(kind: MeasureKind, measure: &Measure) -> Figures {
        let Measure { reference, tested, verdict } = *measure;
        let values = Sides { reference, tested }.map(|value| units::measure(kind, value));
        Figures {
            values,
            change: ratio(reference, tested),
            verdict: verdict.to_string(),
            ..Figures::default()
        }
    }

    fn of_metric(metric: &Metric) -> Figures {
        let unit = text::line(&metric.unit, 12);
        let with_unit = |value: f64| match unit.as_str() {
            "us" => seconds(value / 1e6),
            _ => format!("{} {unit}", units::number(value)),
        };
        // The stored change is in time per operation, but the row's is in the metric's unit.
        let (mut change, mut interval) = (metric.change, metric.interval);
        if is_a_rate(metric) {
            let inverse = |change: f64| (1.0 + change).recip() - 1.0;
            change = change.map(inverse);
            interval = interval.map(|[low, high]| [inverse(high), inverse(low)]);
        }
        Figures {
            values: agreeing(metric.values, change)
                .map(|value| value.map(with_unit).unwrap_or_default()),
            change: change.map(units::change).unwrap_or_default(),
            interval: interval.map(units::interval).unwrap_or_default(),
            verdict: metric.verdict.to_string(),
        }
    }

    /// In the order of [`Figures::HEADINGS`].
    pub fn cells(self) -> [String; 4] {
        [self.values.reference, self.values.tested, self.change, self.verdict]
    }

    /// `change +9.4%; verdict slower`, for where there is no table.
    pub fn sentence(self) -> String {
        let cells = Figures::HEADINGS.into_iter().zip(self.cells());
        let present = cells.filter(|(_, cell)| !cell.is_empty());
        present.map(|(heading, cell)| format!("{heading} {cell}")).join("; ")
    }
}

/// Each side's time for one run, in seconds, as its row shows it. A write's merges are part of it,
/// and waiting for a core that other programs held is not.
pub fn times(query: &QueryOutcome) -> Sides<Option<f64>> {
    agreeing(medians(query), fitted_change(query))
}

/// The change that the row's times are fitted to.
fn fitted_change(query: &QueryOutcome) -> Option<f64> {
    query.change.filter(|_| !query.is_censored())
}

/// Says once that the rows' times are estimates, if any are.
pub fn legend(report: &Report) -> Option<&'static str> {
    let mut queries = report.tests.iter().flat_map(|test| &test.queries);
    let is_needed = queries.any(|query| fitted_change(query).is_some());
    is_needed.then_some("A row's two times are estimates, fitted to its change.")
}

/// Gives the measured times, if the row's are noticeably far from them.
pub fn measured_note(query: &QueryOutcome) -> Option<String> {
    const NOTICEABLE: f64 = 0.15;
    let measured = medians(query);
    let (reference, tested) = measured.reference.zip(measured.tested)?;
    // Fitting moves both times by the same factor.
    let fitted = agreeing(measured, fitted_change(query)).tested?;
    (query.metrics.is_empty() && (fitted / tested - 1.0).abs() > NOTICEABLE)
        .then(|| format!("the measured medians are {} and {}", seconds(reference), seconds(tested)))
}

fn medians(query: &QueryOutcome) -> Sides<Option<f64>> {
    let pairs = Rounds::of_each_pair(&query.sides);
    let alone = pairs.iter().map(|pair| stats::clamp_runqueue_delay(&pair.alone)).concat();
    Sides::from_fn(|role| {
        let side = &query.sides[role];
        let answer = |round: &Round| round[role].unqueued_wall().saturating_sub(round[role].merges);
        // A workload's samples are not those of one operation.
        let unqueued = stats::median(&alone.iter().map(answer).collect_vec());
        let time = side.time.and(unqueued.filter(|_| query.metrics.is_empty())).or(side.time)?;
        Some(time.saturating_add(side.merges.unwrap_or_default()).as_secs_f64())
    })
}

/// Returns the two values that have this change, and the geometric mean of the given ones. A change
/// is estimated round by round, so it is far less noisy than the ratio of two medians.
pub fn agreeing(values: Sides<Option<f64>>, change: Option<f64>) -> Sides<Option<f64>> {
    match (values.reference, values.tested, change) {
        (Some(reference), Some(tested), Some(change)) if change > -1.0 => {
            let (mean, factor) = ((reference * tested).sqrt(), (1.0 + change).sqrt());
            Sides { reference: Some(mean / factor), tested: Some(mean * factor) }
        }
        _ => values,
    }
}

pub fn seconds(value: f64) -> String {
    units::time(Duration::try_from_secs_f64(value).unwrap_or_default())
}

/// Whether more of this metric is better.
pub fn is_a_rate(metric: &Metric) -> bool {
    metric.unit == "ops/s"
}

/// A further line of a query's row.
pub struct Line {
    pub name: String,
    pub figures: Figures,
    /// The verdict on time that has the same colour.
    pub verdict: Verdict,
}

/// A workload's metrics, a write's merges, and the measures that changed.
pub fn lines(query: &QueryOutcome) -> Vec<Line> {
    let metrics = query.metrics.iter().map(|metric| Line {
        name: metric_name(metric) + if is_a_rate(metric) { " (higher is better)" } else { "" },
        figures: Figures::of_metric(metric),
        verdict: metric.verdict,
    });
    let repeats_the_row = |kind| {
        kind == MeasureKind::Cpu
            && query.evidence == Some(Evidence::CpuTime)
            && query.verdict.is_change()
            && query.metrics.is_empty()
    };
    let changed = query
        .measures
        .iter()
        .filter(|(kind, measure)| measure.verdict.is_change() && !repeats_the_row(**kind));
    let measures = changed.map(|(&kind, measure)| Line {
        name: kind.to_string(),
        figures: Figures::of_measure(kind, measure),
        verdict: match measure.verdict {
            MeasureVerdict::More => Verdict::Slower,
            _ => Verdict::Faster,
        },
    });
    let merges = query.sides.reference.merges.zip(query.sides.tested.merges);
    let merges = merges.map(|(reference, tested)| Line {
        name: "of which merges".to_owned(),
        figures: Figures {
            values: Sides { reference, tested }.map(units::time),
            change: ratio(reference.as_secs_f64(), tested.as_secs_f64()),
            ..Figures::default()
        },
        verdict: Verdict::Same,
    });
    metrics.chain(merges).chain(measures).collect()
}

/// A long name is cut before its last word, which is the percentile.
fn metric_name(metric: &Metric) -> String {
    const TAG_WIDTH: usize = 28;
    match metric.name.rsplit_once(' ') {
        Some((tag, last)) => format!("{} {}", text::line(tag, TAG_WIDTH), text::line(last, 7)),
        None => text::line(&metric.name, TAG_WIDTH),
    }
}

fn ratio(reference: f64, tested: f64) -> String {
    let change = Some(tested / reference - 1.0).filter(|change| change.is_finite());
    change.map(units::change).unwrap_or_default()
}

fn verdict(query: &QueryOutcome) -> String {
    match query.verdict {
        Verdict::Slower if query.has_changed_its_result() => "slower, result changed".to_owned(),
        _ if query.has_changed_its_result() => "result changed".to_owned(),
        _ if query.is_only_new() => "new".to_owned(),
        verdict => verdict.to_string(),
    }
}

/// The verdict whose colour and shape a row gets. A query that is red never looks harmless.
pub fn appearance(query: &QueryOutcome) -> Verdict {
    let looks_right = query.failures.is_empty() || query.verdict == Verdict::Slower;
    if looks_right { query.verdict } else { Verdict::Error }
}

/// The query's name or the start of its text, then its substitutions, in about `width` characters.
pub fn label(query: &QueryOutcome, width: usize) -> String {
    let start = query.name.as_deref().unwrap_or(&query.text);
    if query.values.is_empty() {
        return text::line(start, width);
    }
    // The values are what tells one expansion from the next, so they get most of the room.
    let values = text::line(&text::pairs(&query.values), width * 3 / 5);
    let room = width.saturating_sub(values.chars().count() + 3);
    format!("{} ({values})", text::line(start, room))
}

/// The query's text as the tested side ran it, after the reference's if that differs.
pub fn texts(query: &QueryOutcome) -> Vec<(&'static str, &str)> {
    match &query.reference_text {
        Some(reference) => {
            vec![("On the reference", reference), ("On the tested side", &query.text)]
        }
        None => vec![("Query", &query.text)],
    }
}
