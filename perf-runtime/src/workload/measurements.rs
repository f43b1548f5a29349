//! Counts and latencies by tag.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hdrhistogram::Histogram;
use tokio::time::Instant;

use super::Error;
use super::settings::{Clocks, Detail, Settings};

#[derive(Clone, Debug, Default)]
pub struct Measurements {
    /// An operation is one step of the workload, which may make any number of calls.
    pub operations: u64,
    pub tags: BTreeMap<String, Tag>,
}

#[derive(Clone, Debug, Default)]
pub struct Tag {
    pub ok: u64,
    pub not_found: u64,
    pub errors: u64,
    pub first_error: Option<String>,
    pub series: BTreeMap<Series, Latencies>,
}

/// Selects a tag's successful or failed calls, and the clock that timed them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    pub failed: bool,
    /// This is the second clock of `measurement.interval=both`.
    pub intended: bool,
}

/// Latencies are in microseconds, and points in time in milliseconds since the start of the run.
#[derive(Clone, Debug)]
pub struct Latencies {
    pub histogram: Histogram<u64>,
    pub min: u64,
    pub max: u64,
    sum: f64,
    /// The count and the sum of each window, by its start.
    pub windows: BTreeMap<u64, (u64, f64)>,
    /// When each call ended, and its latency.
    pub raw: Vec<(u64, u64)>,
}

/// One finished call.
pub struct Call<'a> {
    pub tag: &'a str,
    pub started: Instant,
    /// How far behind its schedule the operation began.
    pub lateness: Duration,
    pub error: Option<&'a Error>,
    /// This is above one for a batch, in which every record has the latency of the whole.
    pub count: u64,
}

/// One worker's measurements. The lock is only ever contended by a status line.
#[derive(Clone)]
pub struct Recorder {
    origin: Instant,
    clocks: Clocks,
    detail: Detail,
    measurements: Arc<Mutex<Measurements>>,
}

impl Recorder {
    pub fn new(settings: &Settings, origin: Instant) -> Recorder {
        let (clocks, detail) = (settings.clocks, settings.detail);
        Recorder { origin, clocks, detail, measurements: Arc::default() }
    }

    pub fn count_operation(&self) {
        self.lock().operations += 1;
    }

    pub fn record(&self, call: &Call<'_>) {
        let now = Instant::now();
        let mut measurements = self.lock();
        match measurements.tags.get_mut(call.tag) {
            Some(tag) => self.add(tag, call, now),
            None => self.add(measurements.tags.entry(call.tag.to_owned()).or_default(), call, now),
        }
    }

    /// Removes and returns what was recorded since the last call.
    pub fn take(&self) -> Measurements {
        std::mem::take(&mut self.lock())
    }

    fn add(&self, tag: &mut Tag, call: &Call<'_>, now: Instant) {
        match call.error {
            None => tag.ok += call.count,
            Some(Error::NotFound) => tag.not_found += call.count,
            Some(Error::Failed(message)) => {
                tag.errors += call.count;
                tag.first_error.get_or_insert_with(|| message.clone());
            }
        }
        let mut add = |intended, latency: Duration| {
            let series = Series { failed: call.error.is_some(), intended };
            let at = (now - self.origin).as_millis() as u64;
            let latencies = tag.series.entry(series).or_default();
            latencies.add(latency.as_micros() as u64, call.count, at, self.detail);
        };
        let real = now - call.started;
        match self.clocks {
            Clocks::Real => add(false, real),
            Clocks::Scheduled => add(false, real + call.lateness),
            Clocks::Both => {
                add(false, real);
                add(true, real + call.lateness);
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Measurements> {
        self.measurements.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Measurements {
    pub fn merge(&mut self, other: Measurements) {
        self.operations += other.operations;
        for (name, from) in other.tags {
            let tag = self.tags.entry(name).or_default();
            tag.ok += from.ok;
            tag.not_found += from.not_found;
            tag.errors += from.errors;
            tag.first_error = tag.first_error.take().or(from.first_error);
            for (series, latencies) in from.series {
                tag.series.entry(series).or_default().merge(&latencies);
            }
        }
    }

    /// Returns a message for each way in which calls failed.
    pub fn failures(&self) -> Vec<String> {
        let mut failures = Vec::new();
        for (name, tag) in &self.tags {
            let calls = tag.ok + tag.not_found + tag.errors;
            if tag.not_found > 0 {
                failures.push(format!("{name}: {} of {calls} returned NOT_FOUND", tag.not_found));
            }
            if let Some(error) = &tag.first_error {
                failures
                    .push(format!("{name}: {} of {calls} failed; the first: {error}", tag.errors));
            }
        }
        failures
    }
}

impl Series {
    /// Returns a name such as `READ`, `READ-FAILED` or `Intended-READ`.
    pub fn name(self, tag: &str) -> String {
        let prefix = if self.intended { "Intended-" } else { "" };
        format!("{prefix}{tag}{}", if self.failed { "-FAILED" } else { "" })
    }
}

impl Default for Latencies {
    fn default() -> Latencies {
        Latencies {
            histogram: Histogram::new(3).expect("three digits are within HdrHistogram's range"),
            min: u64::MAX,
            max: 0,
            sum: 0.0,
            windows: BTreeMap::new(),
            raw: Vec::new(),
        }
    }
}

impl Latencies {
    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.count() as f64
    }

    pub fn percentile(&self, percentile: f64) -> u64 {
        self.histogram.value_at_percentile(percentile).min(self.max)
    }

    pub fn add(&mut self, latency: u64, count: u64, at: u64, detail: Detail) {
        self.histogram.record_n(latency, count).expect("the histogram grows as needed");
        self.min = self.min.min(latency);
        self.max = self.max.max(latency);
        let sum = latency as f64 * count as f64;
        self.sum += sum;
        match detail {
            Detail::None | Detail::Histogram(_) => {}
            Detail::TimeSeries(window) => self.add_to_window(at - at % window, (count, sum)),
            Detail::Raw => self.raw.extend((0..count).map(|_| (at, latency))),
        }
    }

    pub fn merge(&mut self, other: &Latencies) {
        self.histogram.add(&other.histogram).expect("the histogram grows as needed");
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.sum += other.sum;
        for (&start, &window) in &other.windows {
            self.add_to_window(start, window);
        }
        self.raw.extend(&other.raw);
    }

    fn add_to_window(&mut self, start: u64, (count, sum): (u64, f64)) {
        let window = self.windows.entry(start).or_default();
        *window = (window.0 + count, window.1 + sum);
    }
}
