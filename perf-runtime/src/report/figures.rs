//! One query in words, the same in every output.

use std::time::Duration;

use itertools::Itertools;

use super::{cause, text, units};
use crate::outcome::{
    Confirmation, Evidence, Failure, FailureKind, Measure, MeasureKind, MeasureVerdict, Measured,
    Metric, QueryOutcome, Verdict,
};
use crate::plan::Sides;

/// The cells of a table's row, for a query or for one of a workload's metrics. None holds a
/// hidden character; a figure that is absent is empty.
#[derive(Default)]
pub struct Figures {
    pub values: Sides<String>,
    pub change: String,
    pub interval: String,
    /// With how far a change was confirmed.
    pub verdict: String,
    /// With the clock that decided.
    pub method: String,
    /// Why wall time decided, or its interval where CPU time did.
    pub aside: String,
}

impl Figures {
    pub const HEADINGS: [&str; 6] =
        ["reference", "tested", "change", "interval", "verdict", "method"];

    pub fn of_query(query: &QueryOutcome) -> Figures {
        let decides = |it: &&Metric| {
            (it.verdict, it.change, it.interval) == (query.verdict, query.change, query.interval)
        };
        if let Some(metric) = query.metrics.iter().find(decides) {
            // A workload's row repeats the metric that gave its verdict, and names it.
            // Only throughput may have been judged by CPU time.
            let has_clock = Some(metric) == query.metrics.first() && query.evidence.is_some();
            return Figures {
                verdict: verdict(query),
                method: if has_clock { method(query) } else { query.method.to_string() },
                aside: metric_name(metric),
                ..Figures::of_metric(metric)
            };
        }
        Figures {
            values: query.sides.each_ref().map(side_time),
            change: query.change.map(units::change).unwrap_or_default(),
            interval: query.interval.map(units::interval).unwrap_or_default(),
            verdict: verdict(query),
            method: method(query),
            aside: aside(query),
        }
    }

    fn of_measure(kind: MeasureKind, measure: &Measure) -> Figures {
        let Measure { reference, tested, verdict } = *measure;
        let values = Sides { reference, tested }.map(|value| match kind {
            MeasureKind::Cpu => units::time(Duration::try_from_secs_f64(value).unwrap_or_default()),
            MeasureKind::RowsRead => units::count(value as u64),
            MeasureKind::BytesRead | MeasureKind::PeakMemory => units::bytes(value as u64),
        });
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
            "us" => units::time(Duration::try_from_secs_f64(value / 1e6).unwrap_or_default()),
            _ => format!("{} {unit}", units::number(value)),
        };
        // The stored change is in time per operation, but the row's must agree with its values.
        let (mut change, mut interval) = (metric.change, metric.interval);
        if unit == "ops/s" {
            let inverse = |change: f64| (1.0 + change).recip() - 1.0;
            change = change.map(inverse);
            interval = interval.map(|[low, high]| [inverse(high), inverse(low)]);
        }
        Figures {
            values: metric.values.map(|value| value.map(with_unit).unwrap_or_default()),
            change: change.map(units::change).unwrap_or_default(),
            interval: interval.map(units::interval).unwrap_or_default(),
            verdict: metric.verdict.to_string(),
            ..Figures::default()
        }
    }

    /// In the order of [`Figures::HEADINGS`].
    pub fn cells(self) -> [String; 6] {
        let Figures { values, change, interval, verdict, mut method, aside } = self;
        if !aside.is_empty() {
            method += &format!("; {aside}");
        }
        [values.reference, values.tested, change, interval, verdict, method]
    }

    /// `verdict slower; change +9.4%; …`, for where there is no table.
    pub fn sentence(self) -> String {
        let cells = Figures::HEADINGS.into_iter().zip(self.cells());
        let present = cells.filter(|(_, cell)| !cell.is_empty());
        present.map(|(heading, cell)| format!("{heading} {cell}")).join("; ")
    }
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
        name: metric_name(metric),
        figures: Figures::of_metric(metric),
        verdict: metric.verdict,
    });
    let changed = query.measures.iter().filter(|(_, measure)| measure.verdict.is_change());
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
        name: "merges, CPU time a run".to_owned(),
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

/// Why the query was measured one side after the other, although its method allowed a duet.
pub fn why_paired(query: &QueryOutcome) -> Option<String> {
    query.paired_reason.as_ref().map(|reason| format!("did not share a core, because {reason}"))
}

fn side_time(side: &Measured) -> String {
    let at_least = if side.is_censored() { "≥ " } else { "" };
    side.time.map(|time| format!("{at_least}{}", units::time(time))).unwrap_or_default()
}

fn verdict(query: &QueryOutcome) -> String {
    let confirmation = match query.confirmation {
        Some(Confirmation::Confirmed) if query.verdict.is_change() => ", confirmed",
        Some(Confirmation::Cleared) => ", cleared",
        _ if query.verdict.is_change() => ", unconfirmed",
        _ => "",
    };
    let censored = if query.is_censored() { ", censored" } else { "" };
    format!("{}{confirmation}{censored}", query.verdict)
}

fn method(query: &QueryOutcome) -> String {
    let clock = match query.evidence {
        // Nothing was compared.
        _ if matches!(query.verdict, Verdict::Partial | Verdict::Error) => return String::new(),
        None => "",
        Some(Evidence::CpuTime) => ", CPU",
        Some(_) => ", wall",
    };
    format!("{}{clock}", query.method)
}

fn aside(query: &QueryOutcome) -> String {
    match (query.evidence, query.wall_interval) {
        (Some(Evidence::CpuTime), Some(interval)) => format!("wall {}", units::interval(interval)),
        (Some(Evidence::Waiting), _) => "it waits".to_owned(),
        (Some(Evidence::Parallelism), _) => "parallelism differs".to_owned(),
        (Some(Evidence::Disagreement), _) => "CPU disagrees".to_owned(),
        _ => String::new(),
    }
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

/// What qualifies the verdict, if anything does.
pub fn caveat(query: &QueryOutcome) -> Option<String> {
    if query.verdict == Verdict::Partial {
        let reason = query.partial_reason.as_ref().map(|reason| format!(": {reason}"));
        return Some(format!("measured on the tested side alone{}", reason.unwrap_or_default()));
    }
    if let Some(reason) = &query.unsure_reason {
        return Some(format!("unsure: {reason}"));
    }
    let caveat = match query.confirmation? {
        Confirmation::Confirmed => return None,
        Confirmation::Cleared => "cleared: a change in the first measurement did not come back",
        Confirmation::Unconfirmed => "unconfirmed: seen twice, but with no restart in between",
        Confirmation::Skipped => "unconfirmed: it was not measured a second time",
    };
    Some(caveat.to_owned())
}

pub fn failure_kind(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::Regression => "regression",
        FailureKind::Expectation => "failed expectation",
        FailureKind::Strict => "red under --strict",
        FailureKind::Refused => "refused",
        FailureKind::Timeout => "timeout",
        FailureKind::Error => "error",
    }
}

/// `timeout on the tested side: …`, and once what both sides said alike. Like any message, these
/// may hold hidden characters.
pub fn failures<'a>(failures: impl IntoIterator<Item = &'a Failure>) -> Vec<String> {
    let all = failures.into_iter().collect_vec();
    let said_on = |failure: &Failure, side| {
        all.iter().any(|other| other.side == Some(side) && other.message == failure.message)
    };
    let describe = |failure: &&Failure| {
        let side = match failure.side.filter(|_| failure.kind != FailureKind::Regression) {
            Some(role) if said_on(failure, role.other()) => " on both sides".to_owned(),
            Some(role) => format!(" on the {role} side"),
            None => String::new(),
        };
        let status = failure.exit_status.map(|status| format!(" (status {status})"));
        let kind = failure_kind(failure.kind);
        format!("{kind}{side}{}: {}", status.unwrap_or_default(), failure.message)
    };
    all.iter().map(describe).unique().collect()
}

/// What a query's row does not say by its figures.
pub fn notes(query: &QueryOutcome) -> Vec<String> {
    let is_news = |failure: &&Failure| {
        failure.kind != FailureKind::Regression || query.verdict != Verdict::Slower
    };
    let mut notes = failures(query.failures.iter().filter(is_news));
    notes.extend(caveat(query));
    notes.extend(cause::headline(query).map(|cause| format!("cause: {cause}")));
    notes.extend(why_paired(query).filter(|_| query.verdict == Verdict::Unsure));
    notes
}
