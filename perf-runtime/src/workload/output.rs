//! YCSB's lines of output.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use itertools::Itertools;
use jiff::Timestamp;

use super::driver::{Status, Summary, rate};
use super::measurements::{Latencies, Series};
use super::settings::{Detail, Settings};

/// Writes `[NAME], label, value` lines.
pub fn write_summary(
    out: &mut dyn Write,
    summary: &Summary,
    settings: &Settings,
) -> io::Result<()> {
    let mut overall = Lines { out, name: "OVERALL" };
    overall.write("RunTime(ms)", summary.elapsed.as_millis())?;
    overall.write("Throughput(ops/sec)", decimal(summary.throughput()))?;
    if let Some(target) = summary.missed_target {
        overall.write("TargetMissed(ops/sec)", decimal(target))?;
    }
    for (name, tag) in &summary.measurements.tags {
        let mut lines = Lines { out, name };
        let plain = Series { failed: false, intended: false };
        match tag.series.get(&plain) {
            Some(latencies) => lines.latencies(latencies, summary.started, settings)?,
            None => lines.write("Operations", 0)?,
        }
        for (status, count) in [("OK", tag.ok), ("NOT_FOUND", tag.not_found), ("ERROR", tag.errors)]
        {
            if count > 0 {
                lines.write(format!("Return={status}"), count)?;
            }
        }
        for (series, latencies) in tag.series.iter().filter(|(series, _)| **series != plain) {
            Lines { out, name: &series.name(name) }.latencies(
                latencies,
                summary.started,
                settings,
            )?;
        }
    }
    out.flush()
}

pub fn status_line(status: &Status<'_>, now: Timestamp, percentiles: &[f64]) -> String {
    let mut line = format!(
        "{} {} sec: {} operations; {} current ops/sec;",
        now.strftime("%Y-%m-%d %H:%M:%S:%3f"),
        status.elapsed.as_secs(),
        status.operations,
        decimal(rate(status.recent.operations, status.window)),
    );
    for (name, tag) in &status.recent.tags {
        for (series, latencies) in &tag.series {
            let percentiles =
                percentiles.iter().map(|&p| format!("{p}={}", latencies.percentile(p)));
            line += &format!(
                " [{}: Count={}, Max={}, Min={}, Avg={}, {}]",
                series.name(name),
                latencies.count(),
                latencies.max,
                latencies.min,
                decimal(latencies.mean()),
                percentiles.format(", "),
            );
        }
    }
    line
}

struct Lines<'a> {
    out: &'a mut dyn Write,
    name: &'a str,
}

impl Lines<'_> {
    fn write(&mut self, label: impl Display, value: impl Display) -> io::Result<()> {
        writeln!(self.out, "[{}], {label}, {value}", self.name)
    }

    fn latencies(
        &mut self,
        of: &Latencies,
        started: Timestamp,
        settings: &Settings,
    ) -> io::Result<()> {
        self.write("Operations", of.count())?;
        self.write("AverageLatency(us)", decimal(of.mean()))?;
        self.write("MinLatency(us)", of.min)?;
        self.write("MaxLatency(us)", of.max)?;
        for &percentile in &settings.percentiles {
            let label = format!("{}PercentileLatency(us)", ordinal(percentile));
            self.write(label, of.percentile(percentile))?;
        }
        match settings.detail {
            Detail::None => Ok(()),
            Detail::Histogram(buckets) => self.histogram(of, buckets),
            Detail::TimeSeries(_) => of.windows.iter().try_for_each(|(start, &(count, sum))| {
                self.write(start, decimal(sum / count as f64))
            }),
            Detail::Raw => of.raw.iter().sorted().try_for_each(|&(at, latency)| {
                self.write(started.as_millisecond() + at as i64, latency)
            }),
        }
    }

    fn histogram(&mut self, of: &Latencies, buckets: u64) -> io::Result<()> {
        let mut counts = BTreeMap::<u64, u64>::new();
        for step in of.histogram.iter_recorded() {
            let bucket = (step.value_iterated_to().min(of.max) / 1000).min(buckets);
            *counts.entry(bucket).or_default() += step.count_at_value();
        }
        let count = |bucket| counts.get(&bucket).unwrap_or(&0);
        (0..buckets).try_for_each(|bucket| self.write(bucket, count(bucket)))?;
        self.write(format!(">{buckets}"), count(buckets))
    }
}

fn decimal(number: f64) -> String {
    format!("{number:.3}")
}

/// Returns `95th` or `1st`, but `99.9` for a fraction.
fn ordinal(percentile: f64) -> String {
    let whole = percentile as u64;
    let suffix = match (whole % 100, whole % 10) {
        _ if percentile.fract() != 0.0 => "",
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{percentile}{suffix}")
}
