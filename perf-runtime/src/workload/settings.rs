//! The properties that the driver reads, whatever the workload.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use super::{PropertySet, Result};
use crate::plan::MAX_CLIENTS;

/// Sums of a few counts of this size stay exact as `f64`.
pub const MAX_COUNT: u64 = 1_000_000_000_000_000;
const MAX_SECONDS: f64 = 1e9;

#[derive(Debug)]
pub struct Settings {
    pub table: String,
    pub records: Records,
    pub operations: Option<u64>,
    pub workers: usize,
    /// The target is in operations per second, over all workers.
    pub target: Option<f64>,
    pub time_limit: Option<Duration>,
    /// The time limit of one statement.
    pub statement_limit: Option<Duration>,
    pub seed: Option<u64>,
    pub slice_operations: u64,
    pub batch_records: usize,
    pub retries: u32,
    pub retry_interval: Duration,
    pub status_interval: Duration,
    pub export_file: Option<PathBuf>,
    pub percentiles: Vec<f64>,
    pub clocks: Clocks,
    pub detail: Detail,
}

/// The numbers of the records.
#[derive(Clone, Debug)]
pub struct Records {
    /// The size of the whole data set.
    pub count: u64,
    /// The part of the data set that this client works on.
    pub own: Range<u64>,
}

/// Whether latency counts from a call's real start, from its scheduled start, or from both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clocks {
    Real,
    Scheduled,
    Both,
}

/// What is printed after each tag's summary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    None,
    /// Counts in this many buckets of a millisecond.
    Histogram(u64),
    /// The mean of each window of this many milliseconds.
    TimeSeries(u64),
    Raw,
}

impl Records {
    pub fn read(properties: &PropertySet) -> Result<Records> {
        let count = properties.number("recordcount", 0, 0..=MAX_COUNT)?;
        let most = if count == 0 { MAX_COUNT } else { count };
        let start = properties.number("insertstart", 0, 0..=most)?;
        let own =
            properties.number("insertcount", count.saturating_sub(start), 0..=most - start)?;
        Ok(Records { count: count.max(start + own), own: start..start + own })
    }
}

impl Settings {
    pub fn read(properties: &PropertySet) -> Result<Settings> {
        let seconds = |name, default, least| {
            properties.number(name, default, least..=MAX_SECONDS).map(Duration::from_secs_f64)
        };
        let limit = |name| seconds(name, 0.0, 0.0).map(|time| (!time.is_zero()).then_some(time));
        let table = properties.get("table").unwrap_or("usertable");
        if table.is_empty() {
            return Err(properties.invalid("table", "a name"));
        }
        let workers = properties.number("threadcount", 1, 1..=MAX_CLIENTS)?;
        let operations = properties.number("operationcount", 0, 0..=MAX_COUNT)?;
        let target = properties.number("target", 0.0, 0.0..=1e9)?;
        if target > 0.0 && target < 0.001 {
            return Err(properties.invalid("target", "0 for none, or at least 0.001"));
        }
        let seed = properties.number("seed", 0, 0..=u64::MAX)?;
        let slice = default_slice(workers as u64, operations);
        let clocks =
            [("op", Clocks::Real), ("intended", Clocks::Scheduled), ("both", Clocks::Both)];
        let export_file = properties.get("exportfile").filter(|path| !path.is_empty());
        Ok(Settings {
            table: table.to_owned(),
            records: Records::read(properties)?,
            operations: (operations > 0).then_some(operations),
            workers,
            target: (target > 0.0).then_some(target),
            time_limit: limit("maxexecutiontime")?,
            statement_limit: limit("statementtimeout")?,
            seed: properties.get("seed").map(|_| seed),
            slice_operations: properties.number(
                "sliceoperations",
                slice,
                workers as u64..=MAX_COUNT,
            )?,
            batch_records: properties.number("batchsize", 100_000, 1..=10_000_000)?,
            retries: properties.number("core_workload_insertion_retry_limit", 0, 0..=1_000_000)?,
            retry_interval: seconds("core_workload_insertion_retry_interval", 3.0, 0.0)?,
            status_interval: seconds("status.interval", 10.0, 0.01)?,
            export_file: export_file.map(PathBuf::from),
            percentiles: percentiles(properties)?,
            clocks: properties.choice("measurement.interval", Clocks::Real, &clocks)?,
            detail: detail(properties)?,
        })
    }
}

/// A slice is long enough to keep every worker busy, but short enough for ten to fit in the run.
fn default_slice(workers: u64, operations: u64) -> u64 {
    let longest = if operations == 0 { u64::MAX } else { operations / 10 };
    (25 * workers).max(100).min(longest).max(workers)
}

fn percentiles(properties: &PropertySet) -> Result<Vec<f64>> {
    let name = "hdrhistogram.percentiles";
    let percentile = |text: &str| text.trim().parse().ok().filter(|&p| p > 0.0 && p <= 100.0);
    let list = properties.get(name).unwrap_or("50,95,99").split(',').map(percentile);
    let allowed = "numbers above 0 and up to 100, separated by commas";
    list.collect::<Option<_>>().ok_or_else(|| properties.invalid(name, allowed))
}

fn detail(properties: &PropertySet) -> Result<Detail> {
    let buckets = properties.number("histogram.buckets", 1000, 1..=1_000_000)?;
    let window = properties.number("timeseries.granularity", 1000, 1..=MAX_COUNT)?;
    let choices = [
        ("hdrhistogram", Detail::None),
        ("histogram", Detail::Histogram(buckets)),
        ("timeseries", Detail::TimeSeries(window)),
        ("raw", Detail::Raw),
    ];
    properties.choice("measurementtype", Detail::None, &choices)
}
