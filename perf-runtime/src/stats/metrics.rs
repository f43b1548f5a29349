//! The verdicts on a workload's latency percentiles, and what its metrics add up to.

use std::collections::BTreeSet;

use super::{Estimate, Sequential, is_large};
use crate::outcome::{Metric, Verdict};

pub const THROUGHPUT: &str = "throughput";
pub const MEDIAN: f64 = 50.0;

/// The metrics that must have a verdict before the workload has one.
pub enum Required {
    All,
    Only(BTreeSet<String>),
}

pub fn percentile_name(tag: &str, percentile: f64) -> String {
    format!("{tag} p{percentile}")
}

/// Judges a percentile from its values on each pair of processes, as one of `tests` percentiles.
pub fn judge(metric: &mut Metric, threshold: f64, tests: usize) {
    let rounds = metric.slices.reference.iter().zip(&metric.slices.tested);
    let mut ratios = rounds.map(|(reference, tested)| (tested / reference).ln());
    let pairs = (metric.slices_by_pair.iter())
        .filter_map(|&count| Estimate::of_rounds(&Vec::from_iter(ratios.by_ref().take(count))));
    let mut judged = Sequential::new(threshold).one_of(tests).judge(&Vec::from_iter(pairs));
    if metric.slices_by_pair.last() == Some(&0) {
        // What earlier pairs showed is still to be seen on this one.
        (judged.verdict, judged.is_limited_by_processes) = (Verdict::Unsure, false);
    }
    let is_one_sided = metric.values.reference.is_some() != metric.values.tested.is_some();
    metric.verdict = if is_one_sided { Verdict::Partial } else { judged.verdict };
    (metric.change, metric.interval) = (judged.change, judged.interval);
    // Some tail is nearly always unsure, so only one that looks changed is worth a restart.
    metric.wants_restart = judged.looks_changed(threshold)
        && judged.is_limited_by_processes
        && judged.wants_restart(threshold, metric.slices_by_pair.len());
}

impl Required {
    /// Whether more slices alone would help. Once a load is slower, its medians are still pursued,
    /// to show which query is, but its tails are not.
    pub fn wants_slices(&self, metrics: &[Metric], threshold: f64) -> bool {
        let is_slower = metrics.iter().any(|metric| metric.verdict == Verdict::Slower);
        let pursues_tails = !is_slower || matches!(self, Required::All);
        let median = percentile_name("", MEDIAN);
        let mut percentiles =
            metrics.iter().filter(|metric| metric.name != THROUGHPUT && !metric.wants_restart);
        percentiles
            .any(|it| self.is_open(it, threshold) && (pursues_tails || it.name.ends_with(&median)))
    }

    /// Whether this metric keeps the workload from a verdict: it has none, and it is required or
    /// looks slower.
    fn is_open(&self, metric: &Metric, threshold: f64) -> bool {
        let is_required = match self {
            Required::All => true,
            Required::Only(names) => names.contains(&metric.name),
        };
        let is_above_zero = metric.interval.is_some_and(|[low, _]| low > 0.0);
        let looks_slower = (metric.change)
            .is_some_and(|change| change > threshold && (is_above_zero || is_large(change)));
        metric.verdict == Verdict::Unsure && (is_required || looks_slower)
    }

    /// Returns the first metric with the worst verdict, which becomes the workload's verdict.
    pub fn worst<'m>(&self, metrics: &'m [Metric], threshold: f64) -> &'m Metric {
        let worst = metrics.iter().min_by_key(|metric| match metric.verdict {
            Verdict::Error | Verdict::Slower => 0,
            Verdict::Unsure if !self.is_open(metric, threshold) => 6,
            // A gain elsewhere must not hide what may be a loss.
            Verdict::Unsure if metric.change.is_some_and(|change| change > threshold) => 1,
            Verdict::Faster => 2,
            Verdict::Unsure => 3,
            Verdict::Same => 4,
            Verdict::Partial => 5,
        });
        worst.expect("throughput is always a metric")
    }
}

/// Whether a second measurement has neither repeated the worst change of the first, nor ruled it
/// out.
pub fn is_undecided(first: &[Metric], second: &[Metric]) -> bool {
    let slower = first.iter().any(|metric| metric.verdict == Verdict::Slower);
    let change = if slower { Verdict::Slower } else { Verdict::Faster };
    let had_changed = |name| first.iter().any(|seen| seen.name == name && seen.verdict == change);
    second.iter().all(|metric| metric.verdict != change)
        && second.iter().any(|it| {
            it.verdict == Verdict::Unsure && !it.wants_restart && had_changed(it.name.as_str())
        })
}
