//! Latency percentiles over the slices so far.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;

use crate::outcome::Metric;
use crate::plan::{Role, Sides};
use crate::stats::metrics::{self, MEDIAN, percentile_name};
use crate::workload::core_workload::VERIFY;
use crate::workload::measurements::{Latencies, Measurements};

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

    /// Judges each percentile, together with its values in the `earlier` measurements.
    pub fn judge(&self, threshold: f64, earlier: &[Metric]) -> Vec<Metric> {
        let mut metrics = Vec::new();
        for (name, tag) in self.tags.iter().sorted_by_key(|(name, _)| self.order.get(*name)) {
            for (pool, &percentile) in tag.pools.iter().zip(&self.percentiles) {
                let value =
                    |all: &Latencies| (all.count() > 0).then(|| all.percentile(percentile) as f64);
                let mut metric = Metric {
                    name: percentile_name(name, percentile),
                    unit: "us".to_owned(),
                    values: tag.total.each_ref().map(value),
                    ..Metric::default()
                };
                metric.set_slices(earlier, pool.values.clone());
                metrics::judge(&mut metric, threshold, self.tags.len() * self.percentiles.len());
                metrics.push(metric);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::Verdict;
    use crate::stats::metrics::{Required, THROUGHPUT, is_undecided};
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
        let mut metrics = rounds(count, tail).judge(0.05, &[]);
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
        assert!(only_throughput().wants_slices(&judge(5, 8000, Verdict::Same), 0.05));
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
    fn a_change_stands_only_if_the_pairs_of_processes_show_it_together() {
        let [slower, faster] = [8000, 1000].map(|tail| judge(30, tail, Verdict::Same));
        assert!(slower[2].wants_restart);
        assert_eq!(rounds(1, 8000).judge(0.05, &slower)[1].verdict, Verdict::Unsure);
        for (first, expected) in [(&slower, Verdict::Slower), (&faster, Verdict::Unsure)] {
            let tail = rounds(30, 8000).judge(0.05, first).remove(1);
            assert_eq!((tail.verdict, tail.slices_by_pair), (expected, vec![6, 6]));
        }
    }
}
