//! Latency percentiles over the slices so far, and what a workload's metrics add up to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use itertools::Itertools;

use crate::outcome::{Metric, Verdict};
use crate::plan::{Role, Sides};
use crate::stats::{Sequential, is_large};
use crate::workload::core_workload::VERIFY;
use crate::workload::measurements::{Latencies, Measurements};

pub const THROUGHPUT: &str = "throughput";
pub const MEDIAN: f64 = 50.0;
/// A percentile is computed once this many calls lie in its shorter tail.
const MIN_TAIL_CALLS: f64 = 5.0;
/// This many values of a percentile can show a change of a moderate size.
const ENOUGH_VALUES: usize = 8;
/// The shares of the time budget that slices alone may take to give a median, or any other
/// percentile, enough values. A tail often needs more calls than the whole budget allows.
const MEDIAN_BUDGET_SHARE: f64 = 1.0 / 3.0;
const TAIL_BUDGET_SHARE: f64 = 0.1;

/// The latencies of the slices alone, by tag.
pub struct Percentiles {
    percentiles: Vec<f64>,
    /// The position of each tag that has one in the report.
    order: BTreeMap<String, usize>,
    slices: Sides<usize>,
    tags: BTreeMap<String, TagRounds>,
}

struct TagRounds {
    total: Sides<Latencies>,
    /// There is one pool for each percentile.
    pools: Vec<Pool>,
}

/// Gathers successive rounds until they hold enough calls for one value of a percentile.
#[derive(Clone, Default)]
struct Pool {
    pending: Sides<Latencies>,
    values: Sides<Vec<f64>>,
}

/// The metrics that must have a verdict before the workload has one.
pub enum Required {
    All,
    Only(BTreeSet<String>),
}

pub fn percentile_name(tag: &str, percentile: f64) -> String {
    format!("{tag} p{percentile}")
}

impl Percentiles {
    pub fn new(percentiles: &[f64], order: &[String]) -> Percentiles {
        let (slices, tags) = Default::default();
        let order = order.iter().cloned().zip(0..).collect();
        Percentiles { percentiles: percentiles.to_vec(), order, slices, tags }
    }

    pub fn add(&mut self, role: Role, slice: &Measurements) {
        let is_timed = |name: &String| name != VERIFY || self.order.contains_key(name);
        for (name, tag) in slice.tags.iter().filter(|(name, _)| is_timed(name)) {
            for (series, latencies) in &tag.series {
                let rounds = self.tags.entry(series.name(name)).or_insert_with(|| TagRounds {
                    total: Sides::default(),
                    pools: vec![Pool::default(); self.percentiles.len()],
                });
                rounds.total[role].merge(latencies);
                rounds.pools.iter_mut().for_each(|pool| pool.pending[role].merge(latencies));
            }
        }
        self.slices[role] += 1;
        if self.slices.reference == self.slices.tested {
            for tag in self.tags.values_mut() {
                for (pool, &percentile) in tag.pools.iter_mut().zip(&self.percentiles) {
                    pool.take_if_full(percentile);
                }
            }
        }
    }

    /// The median latency of everything that was measured on one side.
    pub fn median(&self, role: Role) -> Option<Duration> {
        let mut all = Latencies::default();
        self.tags.values().for_each(|tag| all.merge(&tag.total[role]));
        (all.count() > 0).then(|| Duration::from_micros(all.percentile(MEDIAN)))
    }

    /// Whether a percentile has too few values, and may have more now that the slices alone have
    /// taken this share of the budget.
    pub fn wants_values(&self, spent: f64) -> bool {
        let is_missing = self.order.keys().any(|tag| !self.tags.contains_key(tag));
        let mut pools = self.tags.values().flat_map(|tag| tag.pools.iter().zip(&self.percentiles));
        let is_short = pools.any(|(pool, &percentile)| {
            let share = if percentile == MEDIAN { MEDIAN_BUDGET_SHARE } else { TAIL_BUDGET_SHARE };
            pool.values.tested.len() < ENOUGH_VALUES && spent < share
        });
        is_short || is_missing && spent < MEDIAN_BUDGET_SHARE
    }

    /// Judges each percentile. The false alarm rate is split among them.
    pub fn judge(&self, test: Sequential) -> Vec<Metric> {
        let test = test.one_of(self.tags.len() * self.percentiles.len());
        let mut metrics = Vec::new();
        for (name, tag) in self.tags.iter().sorted_by_key(|(name, _)| self.order.get(*name)) {
            for (pool, &percentile) in tag.pools.iter().zip(&self.percentiles) {
                let value =
                    |all: &Latencies| (all.count() > 0).then(|| all.percentile(percentile) as f64);
                let (values, slices) = (tag.total.each_ref().map(value), pool.values.clone());
                let pairs = slices.reference.iter().zip(&slices.tested);
                let ratios = pairs.map(|(reference, tested)| (tested / reference).ln());
                let judged = test.judge(&ratios.collect_vec());
                let one_sided = values.reference.is_some() != values.tested.is_some();
                metrics.push(Metric {
                    name: percentile_name(name, percentile),
                    unit: "us".to_owned(),
                    values,
                    verdict: if one_sided { Verdict::Partial } else { judged.verdict },
                    change: judged.change,
                    interval: judged.interval,
                    slices,
                });
            }
        }
        metrics
    }
}

impl Pool {
    fn take_if_full(&mut self, percentile: f64) {
        let needed = MIN_TAIL_CALLS * 100.0 / percentile.min(100.0 - percentile);
        if self.pending.iter().all(|(_, pending)| pending.count() as f64 >= needed) {
            for role in Role::BOTH {
                let value = std::mem::take(&mut self.pending[role]).percentile(percentile);
                self.values[role].push(value.max(1) as f64);
            }
        }
    }
}

impl Required {
    /// Whether more slices alone would help. Once a load is slower, its medians are still pursued,
    /// to show which query is, but its tails are not.
    pub fn wants_slices(&self, metrics: &[Metric], threshold: f64) -> bool {
        let is_slower = metrics.iter().any(|metric| metric.verdict == Verdict::Slower);
        let pursues_tails = !is_slower || matches!(self, Required::All);
        let median = percentile_name("", MEDIAN);
        let mut percentiles = metrics.iter().filter(|metric| metric.name != THROUGHPUT);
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
        let looks_slower = metric.change.zip(metric.interval).is_some_and(|(change, [low, _])| {
            change > threshold && (low > 0.0 || is_large(change))
        });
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
        && second
            .iter()
            .any(|metric| metric.verdict == Verdict::Unsure && had_changed(metric.name.as_str()))
}

/// A change that only the second measurement saw has not been confirmed, so it is `unsure`.
pub fn reconcile(first: &[Metric], second: &mut [Metric]) {
    for metric in second.iter_mut().filter(|metric| metric.verdict.is_change()) {
        if !first.iter().any(|seen| seen.verdict == metric.verdict) {
            metric.verdict = Verdict::Unsure;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::Stage;
    use crate::workload::measurements::Series;
    use crate::workload::settings::Detail;

    /// 100 reads of 1 ms, but for two that take `tail` microseconds.
    fn slice(tail: u64) -> Measurements {
        let mut measurements = Measurements::default();
        let series = &mut measurements.tags.entry("READ".into()).or_default().series;
        let latencies = series.entry(Series { failed: false, intended: false }).or_default();
        latencies.add(1000, 98, 0, Detail::None);
        latencies.add(tail, 2, 0, Detail::None);
        measurements
    }

    /// The reference's tail is 2 ms.
    fn rounds(count: usize, tail: u64) -> Percentiles {
        let mut percentiles = Percentiles::new(&[50.0, 99.0], &[]);
        for _ in 0..count {
            percentiles.add(Role::Reference, &slice(2000));
            percentiles.add(Role::Tested, &slice(tail));
        }
        percentiles
    }

    fn judge(count: usize, tail: u64, throughput: Verdict) -> Vec<Metric> {
        let mut metrics = rounds(count, tail).judge(Sequential::new(0.05, Stage::First));
        let name = THROUGHPUT.to_owned();
        metrics.insert(0, Metric { name, verdict: throughput, ..metrics[0].clone() });
        metrics
    }

    fn verdict<'m>(required: &Required, metrics: &'m [Metric]) -> (&'m str, Verdict) {
        let worst = required.worst(metrics, 0.05);
        (&worst.name, worst.verdict)
    }

    fn only_throughput() -> Required {
        Required::Only([THROUGHPUT.to_owned()].into())
    }

    #[test]
    fn a_percentile_without_enough_calls_leaves_the_whole_unsure_if_it_is_required() {
        let few = judge(10, 2000, Verdict::Same);
        assert_eq!(few[1].verdict, Verdict::Same);
        assert_eq!(few[2].slices.tested, [2000.0; 2]);
        assert_eq!(verdict(&Required::All, &few), ("READ p99", Verdict::Unsure));
        assert_eq!(verdict(&only_throughput(), &few), (THROUGHPUT, Verdict::Same));
        let enough = judge(20, 2000, Verdict::Same);
        assert_eq!(verdict(&Required::All, &enough), (THROUGHPUT, Verdict::Same));
    }

    #[test]
    fn a_slower_tail_is_not_hidden_by_a_higher_throughput() {
        for required in [Required::All, only_throughput()] {
            let [few, enough] = [10, 30].map(|count| judge(count, 8000, Verdict::Faster));
            assert_eq!(verdict(&required, &enough), ("READ p99", Verdict::Slower));
            assert_eq!(verdict(&required, &few), ("READ p99", Verdict::Unsure));
        }
    }

    #[test]
    fn a_tail_that_looks_slower_is_pursued_until_something_is_slower() {
        let wants =
            |tail, throughput| only_throughput().wants_slices(&judge(10, tail, throughput), 0.05);
        assert!(wants(8000, Verdict::Same));
        assert!(!wants(8000, Verdict::Slower) && !wants(2000, Verdict::Same));
    }

    #[test]
    fn a_median_gets_more_time_for_its_values_than_a_tail() {
        let wants = |count, spent| rounds(count, 2000).wants_values(spent);
        assert!(wants(7, 0.3) && !wants(7, 0.4));
        assert!(wants(8, 0.05) && !wants(8, 0.3));
        assert!(!wants(40, 0.05));
    }

    #[test]
    fn a_change_is_in_doubt_until_it_is_seen_again_or_ruled_out() {
        let slower = judge(30, 8000, Verdict::Same);
        assert!(is_undecided(&slower, &judge(10, 8000, Verdict::Same)));
        assert!(!is_undecided(&slower, &slower));
        assert!(!is_undecided(&slower, &judge(20, 2000, Verdict::Same)));
    }

    #[test]
    fn a_change_stands_only_if_both_measurements_saw_one_that_way() {
        let [slower, faster] = [8000, 1000].map(|tail| judge(30, tail, Verdict::Same));
        for (first, expected) in [(&slower, Verdict::Slower), (&faster, Verdict::Unsure)] {
            let mut second = slower.clone();
            reconcile(first, &mut second);
            assert_eq!(verdict(&only_throughput(), &second).1, expected);
        }
    }
}
