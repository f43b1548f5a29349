//! Turns a test's outcome into rows of `INSERT … VALUES`, with the columns of `tables`.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::tables::{FORMAT, Table};
use crate::outcome::{
    Measured, QueryOutcome, Run, Sample, SampleKind, TestOutcome, Usage, display_name,
};
use crate::plan::{Role, Sides};
use crate::report::text::pairs;
use crate::sql;

pub const CLIENT_TIME: &str = "client_time";
const SERVER_TIME: &str = "server_time";

trait Value {
    fn sql(&self) -> String;
}

impl Value for str {
    fn sql(&self) -> String {
        sql::literal(self).replace('\n', "\\n").replace('\0', "\\0")
    }
}

impl<T: Value> Value for Option<T> {
    fn sql(&self) -> String {
        self.as_ref().map_or_else(|| "NULL".into(), T::sql)
    }
}

impl Value for Duration {
    fn sql(&self) -> String {
        self.as_secs_f64().sql()
    }
}

impl Value for f64 {
    /// It is never spelt as an integer, which an old server cannot put in one column with floats.
    fn sql(&self) -> String {
        format!("{self:?}")
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Value for $number {
            fn sql(&self) -> String {
                self.to_string()
            }
        }
    )*};
}
numbers!(u8, u16, u32, u64, usize, i32, i64);

macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($value.sql()),*].join(",") };
}

/// Returns the rows that a test gives a table, grouped by [`Table::unit`]. No group is empty.
pub fn units<'a>(
    table: Table,
    run: &'a Run,
    test: &'a TestOutcome,
) -> impl Iterator<Item = (usize, String)> + 'a {
    let common = common(run, test);
    let of_queries = |rows: fn(&QueryOutcome) -> Vec<String>| {
        test.queries.iter().map(move |query| (query.index, rows(query)))
    };
    let units: Box<dyn Iterator<Item = (usize, Vec<String>)> + Send> = match table {
        Table::TestTimes => Box::new(std::iter::once((0, vec![test_times(run, test)]))),
        Table::RawRuns => Box::new(of_queries(raw_runs)),
        Table::QueryMetrics => Box::new(of_queries(query_metrics)),
    };
    units.filter(|(_, rows)| !rows.is_empty()).map(move |(unit, rows)| {
        (unit, rows.iter().map(|row| format!("({common},{row})")).join(","))
    })
}

fn common(run: &Run, test: &TestOutcome) -> String {
    let commits = run.sides.each_ref().map(|side| side.as_ref()?.commit.as_deref());
    values![
        FORMAT,
        run.started.strftime("%F").to_string(),
        run.started.as_second(),
        run.id,
        run.labels.pr_number.unwrap_or(0),
        commits.reference.unwrap_or(""),
        commits.tested.unwrap_or(""),
        run.machine.arch,
        run.labels.workflow_name,
        run.labels.report_url,
        run.machine.instance_type,
        run.machine.instance_id,
        test.name,
    ]
}

fn test_times(run: &Run, test: &TestOutcome) -> String {
    let spent: Vec<Duration> = test.queries.iter().map(|query| query.elapsed).collect();
    let total: Duration = spent.iter().sum();
    let sides = run.sides.clone().map(Option::unwrap_or_default);
    let message = test.all_failures().next().map(|failure| &failure.message);
    values![
        test.elapsed,
        total,
        spent.len(),
        spent.iter().max().copied(),
        total.checked_div(spent.len() as u32),
        spent.iter().min().copied(),
        test.queries.iter().map(|query| query.runs).sum::<usize>(),
        word(test.status),
        test.all_failures().find_map(|failure| failure.exit_status),
        message.map_or("", String::as_str),
        run.job.as_deref().unwrap_or(""),
        sides.reference.version,
        sides.tested.version,
        pairs(&sides.reference.settings),
        pairs(&sides.tested.settings),
        run.machine.kernel,
        run.machine.os,
        run.machine.cpu,
        run.machine.cores,
        run.machine.memory_bytes,
        run.machine.image,
    ]
}

fn raw_runs(query: &QueryOutcome) -> Vec<String> {
    let name = values![query.index, display_name(&query.text, query.index)];
    let mut rows = Vec::new();
    for (role, measured) in query.sides.iter() {
        let mut add = |sample: String, (metric, value): (&str, f64)| {
            rows.push(format!("{name},{},{sample},{}", word(role).sql(), values![metric, value]));
        };
        for (position, sample) in measured.samples.iter().enumerate() {
            let about = values![position, word(sample.kind), u8::from(sample.censored), sample.id];
            sample_metrics(sample).for_each(|metric| add(about.clone(), metric));
        }
        for metric in measured.usage.iter().flat_map(usage_metrics) {
            add(values![measured.samples.len(), "inspection", 0_u8, ""], metric);
        }
    }
    rows
}

fn query_metrics(query: &QueryOutcome) -> Vec<String> {
    let hash = Sha256::digest(&query.text)[..8].iter().map(|byte| format!("{byte:02x}")).join("");
    let about = values![
        query.index,
        display_name(&query.text, query.index),
        query.name.as_deref().unwrap_or(""),
        pairs(&query.values),
        hash,
        word(query.verdict),
        word(query.method),
        u8::from(query.sides.tested.is_censored()),
    ];
    let mut metrics = BTreeMap::from([(CLIENT_TIME, Sides::<Option<f64>>::default())]);
    for role in Role::BOTH {
        for (metric, value) in summary(&query.sides[role]) {
            metrics.entry(metric).or_default()[role] = Some(value);
        }
    }
    metrics.extend(query.metrics.iter().map(|metric| (metric.name.as_str(), metric.values)));
    let row = |(metric, Sides { reference, tested }): (&str, Sides<Option<f64>>)| {
        let (diff, noise) = match metric {
            CLIENT_TIME => (query.change, query.noise),
            _ => (tested.zip(reference).map(|(new, old)| new / old - 1.0), None),
        };
        let diff = diff.filter(|diff| diff.is_finite());
        format!("{about},{}", values![metric, reference, tested, diff, noise])
    };
    metrics.into_iter().map(row).collect()
}

/// Gives one value for each metric; a later one replaces an earlier one of the same name.
fn summary(measured: &Measured) -> impl Iterator<Item = (&str, f64)> {
    let times = [(CLIENT_TIME, measured.time), (SERVER_TIME, measured.server_time())];
    measured.usage.iter().flat_map(usage_metrics).chain(seconds(times))
}

fn sample_metrics(sample: &Sample) -> impl Iterator<Item = (&str, f64)> {
    let ran_alone = sample.kind != SampleKind::Duet;
    seconds([
        (CLIENT_TIME, Some(sample.wall).filter(|_| ran_alone)),
        (SERVER_TIME, sample.server_time.filter(|_| ran_alone)),
        ("cpu_time", sample.cpu),
    ])
}

fn usage_metrics(usage: &Usage) -> impl Iterator<Item = (&str, f64)> {
    let counts = [
        ("memory_usage", usage.peak_memory),
        ("read_rows", usage.rows_read),
        ("read_bytes", usage.bytes_read),
    ];
    let counts = counts.into_iter().filter_map(|(name, count)| Some((name, count?)));
    let events = usage.events.iter().map(|(name, count)| (name.as_str(), *count));
    let counts = counts.chain(events).map(|(name, count)| (name, count as f64));
    counts.chain(seconds([(SERVER_TIME, usage.server_time)]))
}

fn seconds<const N: usize>(
    times: [(&str, Option<Duration>); N],
) -> impl Iterator<Item = (&str, f64)> {
    times.into_iter().filter_map(|(name, time)| Some((name, time?.as_secs_f64())))
}

/// Spells an enum's variant as `report.json` does.
fn word(variant: impl Serialize) -> String {
    let word = serde_json::to_value(variant).unwrap_or_default();
    word.as_str().unwrap_or_default().into()
}
