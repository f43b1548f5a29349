//! Renders history as tables for a terminal: all tests, one test's queries, or one query's runs.

use comfy_table::Table;
use comfy_table::presets::NOTHING;
use itertools::Itertools;
use jiff::Timestamp;
use perf_runtime::internal::history::{CLIENT_TIME, History, HistoryError, Result};
use perf_runtime::internal::report::text;

use super::read::{self, Selection};
use super::series::{self, Entry, Scale, Series};

const BAR_WIDTH: f64 = 20.0;
const TREND_RUNS: usize = 24;
const LABEL_WIDTH: usize = 60;

#[derive(Clone, Debug)]
pub struct View {
    pub selection: Selection,
    pub scale: Scale,
    /// A shift is marked only if it is at least this fraction.
    pub threshold: f64,
}

pub async fn show_tests(history: &mut History, view: &View) -> Result<String> {
    let mut table = table(&["test", "runs", "latest (UTC)", "queries", "largest lasting shift"]);
    for test in read::tests(history, &view.selection).await? {
        let runs = read::runs(history, &test, &view.selection).await?;
        let all = series::follow(&runs, view.scale, view.threshold);
        let shifts = all.iter().filter_map(|series| Some((series.last_shift()?, series)));
        let size = |change: f64| change.ln_1p().abs();
        let more = match shifts.clone().count() {
            0 | 1 => String::new(),
            count => format!(", and {} more", count - 1),
        };
        let largest = shifts.max_by(|((_, a), _), ((_, b), _)| size(*a).total_cmp(&size(*b)));
        table.add_row([
            one_line(&test),
            runs.len().to_string(),
            runs.last().map(|run| date(run.started)).unwrap_or_default(),
            all.len().to_string(),
            largest.map_or(String::new(), |(shift, series)| {
                format!("{} in {}{more}", since(shift), label(series))
            }),
        ]);
    }
    if table.is_empty() {
        return Err(HistoryError::Refused("history holds no such run".into()));
    }
    Ok(table.trim_fmt())
}

/// `query` is a name, or the index that a query had when it last ran.
pub async fn show_test(
    history: &mut History,
    test: &str,
    query: Option<&str>,
    view: &View,
) -> Result<String> {
    let runs = read::runs(history, test, &view.selection).await?;
    let all = series::follow(&runs, view.scale, view.threshold);
    let lacks = |what: String| Err(HistoryError::Refused(format!("history holds no {what}")));
    if runs.is_empty() {
        return lacks(format!("run of `{test}`; `chperf history show` lists the tests"));
    }
    if all.is_empty() {
        let metric = &view.selection.metric;
        return lacks(format!("metric `{metric}` for `{test}`; the default is client_time"));
    }
    if view.scale == Scale::Relative && runs.iter().all(|run| run.calibration.is_empty()) {
        let remedy = "--nightly runs it in every job";
        return lacks(format!("run of `{test}` with the calibration test; {remedy}"));
    }
    let Some(query) = query else { return Ok(queries(&all, view)) };
    let mut chosen = all.iter().filter(|it| it.latest().point.name == query).collect_vec();
    if chosen.is_empty() {
        chosen.extend(all.iter().find(|it| query.parse() == Ok(it.latest().point.index)));
    }
    if chosen.is_empty() {
        return lacks(format!("query `{query}` of `{test}`; leave it out to list them"));
    }
    Ok(chosen.iter().map(|series| over_time(series, view)).join("\n\n"))
}

fn queries(all: &[Series<'_>], view: &View) -> String {
    let mut table = table(&["index", "query", "runs", "latest", "trend", "last lasting shift"]);
    for series in all {
        table.add_row([
            series.latest().point.index.to_string(),
            label(series),
            series.0.len().to_string(),
            value(series.latest(), view),
            trend(series),
            series.last_shift().map(since).unwrap_or_default(),
        ]);
    }
    table.trim_fmt()
}

fn over_time(series: &Series<'_>, view: &View) -> String {
    let metric = view.selection.metric.as_str();
    let mut table = table(&["run (UTC)", "tested", "index", metric, "", "against reference", ""]);
    let largest = series.0.iter().filter_map(|entry| entry.value).fold(0.0, f64::max);
    for entry in &series.0 {
        let Entry { run, point, .. } = entry;
        let commit: String = run.commit.chars().take(10).collect();
        let bar = entry.value.map_or(0.0, |value| (value / largest * BAR_WIDTH).round());
        let mut against = point.change.map(percent).unwrap_or_default();
        if metric == CLIENT_TIME {
            against = format!("{against} {}", point.verdict);
        }
        let notes = (run.pr_number.map(|number| format!("pull request {number}")).into_iter())
            .chain(entry.shift.map(|change| format!("<- lasting shift of {}", percent(change))))
            .chain(entry.breaks.iter().map(|what| format!("! {what}")));
        table.add_row([
            date(run.started),
            one_line(&format!("{} {commit}", run.version)),
            point.index.to_string(),
            value(entry, view),
            "█".repeat(bar as usize),
            one_line(&against),
            notes.collect_vec().join("\n"),
        ]);
    }
    format!("{}\n{}", label(series), table.trim_fmt())
}

fn table(header: &[&str]) -> Table {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header);
    table
}

fn label(series: &Series<'_>) -> String {
    let point = series.latest().point;
    one_line(&match (point.name.as_str(), point.values.as_str()) {
        ("", _) => point.text.clone(),
        (name, "") => name.into(),
        (name, values) => format!("{name} ({values})"),
    })
}

fn value(entry: &Entry<'_>, view: &View) -> String {
    let Some(value) = entry.value else { return "-".into() };
    let is_time = view.selection.metric.ends_with("_time");
    let at_least = if entry.point.censored && is_time { ">" } else { "" };
    match view.scale {
        Scale::Relative => format!("{at_least}{value:.3}x"),
        Scale::Absolute if is_time && value < 1.0 => format!("{at_least}{:.1} ms", value * 1e3),
        Scale::Absolute if is_time => format!("{at_least}{value:.2} s"),
        Scale::Absolute => format!("{value:.0}"),
    }
}

/// Heights start from zero, so that noise looks as small as it is.
fn trend(series: &Series<'_>) -> String {
    const HEIGHTS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let values = series.0.iter().tail(TREND_RUNS).map(|entry| entry.value).collect_vec();
    let largest = values.iter().flatten().copied().fold(0.0, f64::max);
    let height = |value: f64| HEIGHTS[(value / largest * 7.0).round() as usize];
    values.into_iter().map(|value| value.map_or(' ', height)).collect()
}

fn since((when, change): (Timestamp, f64)) -> String {
    format!("{} since {}", percent(change), date(when))
}

fn percent(change: f64) -> String {
    format!("{:+.1}%", change * 100.0)
}

fn date(when: Timestamp) -> String {
    when.strftime("%F %R").to_string()
}

fn one_line(text: &str) -> String {
    text::line(text, LABEL_WIDTH)
}
