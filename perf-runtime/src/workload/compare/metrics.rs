//! Throughput and latency percentiles over the slices so far, and the verdict on each.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::outcome::{Metric, Verdict};
use crate::plan::{Role, Sides};
use crate::stats::Sequential;
use crate::workload::core_workload::VERIFY;
use crate::workload::driver::{Summary, rate};
use crate::workload::measurements::Latencies;

const THROUGHPUT: &str = "throughput";
/// A percentile is computed once this many calls lie in its shorter tail.
const MIN_TAIL_CALLS: f64 = 5.0;

/// What the rounds measured. A round is one slice on each side.
pub struct Rounds {
    percentiles: Vec<f64>,
    /// The operations and the time of all slices.
    totals: Sides<(u64, Duration)>,
    throughput: Sides<Vec<f64>>,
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

impl Rounds {
    pub fn new(percentiles: &[f64]) -> Rounds {
        let (totals, throughput, tags) = Default::default();
        Rounds { percentiles: percentiles.to_vec(), totals, throughput, tags }
    }

    pub fn count(&self) -> usize {
        self.throughput.tested.len()
    }

    pub fn add<'a>(&mut self, round: impl IntoIterator<Item = (Role, &'a Summary)>) {
        for (role, slice) in round {
            self.throughput[role].push(slice.throughput());
            self.totals[role].0 += slice.measurements.operations;
            self.totals[role].1 += slice.elapsed;
            for (name, tag) in slice.measurements.tags.iter().filter(|(name, _)| *name != VERIFY) {
                for (series, latencies) in &tag.series {
                    let rounds = self.tags.entry(series.name(name)).or_insert_with(|| TagRounds {
                        total: Sides::default(),
                        pools: vec![Pool::default(); self.percentiles.len()],
                    });
                    rounds.total[role].merge(latencies);
                    rounds.pools.iter_mut().for_each(|pool| pool.pending[role].merge(latencies));
                }
            }
        }
        for tag in self.tags.values_mut() {
            for (pool, &percentile) in tag.pools.iter_mut().zip(&self.percentiles) {
                pool.take_if_full(percentile);
            }
        }
    }

    /// The median latency of everything that was measured on one side.
    pub fn median(&self, role: Role) -> Option<Duration> {
        let mut all = Latencies::default();
        self.tags.values().for_each(|tag| all.merge(&tag.total[role]));
        (all.count() > 0).then(|| Duration::from_micros(all.percentile(50.0)))
    }

    /// Judges throughput, then each percentile. The false alarm rate is split among them.
    pub fn judge(&self, test: Sequential) -> Vec<Metric> {
        let test = test.one_of(1 + self.tags.len() * self.percentiles.len());
        let rates = self.totals.map(|(count, time)| (count > 0).then(|| rate(count, time)));
        // The ratios are inverted, so that a value above zero means slower here too.
        let ratios = log_ratios(&self.throughput).map(|ratio| -ratio).collect();
        let metric = |name, unit: &str, values: Sides<Option<f64>>, slices, ratios: Vec<_>| {
            let judged = test.judge(&ratios);
            let one_sided = values.reference.is_some() != values.tested.is_some();
            let verdict = if one_sided { Verdict::Partial } else { judged.verdict };
            let (change, interval) = (judged.change, judged.interval);
            Metric { name, unit: unit.to_owned(), values, verdict, change, interval, slices }
        };
        let slices = self.throughput.clone();
        let mut metrics = vec![metric(THROUGHPUT.into(), "ops/s", rates, slices, ratios)];
        for (name, tag) in &self.tags {
            for (pool, &percentile) in tag.pools.iter().zip(&self.percentiles) {
                let value =
                    |all: &Latencies| (all.count() > 0).then(|| all.percentile(percentile) as f64);
                let values = tag.total.each_ref().map(value);
                let (slices, ratios) = (pool.values.clone(), log_ratios(&pool.values).collect());
                metrics.push(metric(format!("{name} p{percentile}"), "us", values, slices, ratios));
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

fn log_ratios(values: &Sides<Vec<f64>>) -> impl Iterator<Item = f64> {
    values.reference.iter().zip(&values.tested).map(|(reference, tested)| (tested / reference).ln())
}

/// Returns the first metric with the worst verdict, which becomes the workload's verdict.
pub fn worst(metrics: &[Metric], threshold: f64) -> Option<&Metric> {
    metrics.iter().min_by_key(|metric| match metric.verdict {
        Verdict::Error | Verdict::Slower => 0,
        // A gain elsewhere must not hide what may be a loss.
        Verdict::Unsure if metric.change.is_some_and(|change| change > threshold) => 1,
        Verdict::Faster => 2,
        Verdict::Unsure => 3,
        Verdict::Same => 4,
        Verdict::Partial => 5,
    })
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

/// Compares a second measurement with the first, and returns whether the change stands. A change
/// that only the second saw has not been confirmed, so it is `unsure`.
pub fn reconcile(first: &[Metric], second: &mut [Metric], threshold: f64) -> bool {
    for metric in second.iter_mut().filter(|metric| metric.verdict.is_change()) {
        if !first.iter().any(|seen| seen.verdict == metric.verdict) {
            metric.verdict = Verdict::Unsure;
        }
    }
    worst(second, threshold).is_some_and(|metric| metric.verdict.is_change())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::Stage;
    use crate::workload::measurements::{Measurements, Series};
    use crate::workload::settings::Detail;

    /// 100 reads of 1 ms in a second, but for two that take `tail` microseconds.
    fn slice(tail: u64) -> Summary {
        let mut measurements = Measurements { operations: 100, ..Measurements::default() };
        let series = &mut measurements.tags.entry("READ".into()).or_default().series;
        let latencies = series.entry(Series { failed: false, intended: false }).or_default();
        latencies.add(1000, 98, 0, Detail::None);
        latencies.add(tail, 2, 0, Detail::None);
        Summary { measurements, elapsed: Duration::from_secs(1), ..Summary::default() }
    }

    fn judge(count: usize, reference: &Summary, tested: &Summary) -> Vec<Metric> {
        let mut rounds = Rounds::new(&[50.0, 99.0]);
        (0..count).for_each(|_| rounds.add([(Role::Reference, reference), (Role::Tested, tested)]));
        rounds.judge(Sequential::new(0.05, Stage::First))
    }

    fn verdict(metrics: &[Metric]) -> (&str, Verdict) {
        worst(metrics, 0.05).map(|metric| (metric.name.as_str(), metric.verdict)).unwrap()
    }

    #[test]
    fn a_percentile_without_enough_calls_is_unsure_and_so_is_the_whole() {
        let few = judge(10, &slice(2000), &slice(2000));
        assert_eq!((few[0].verdict, few[1].verdict), (Verdict::Same, Verdict::Same));
        assert_eq!(few[2].slices.tested, [2000.0; 2]);
        assert_eq!(verdict(&few), ("READ p99", Verdict::Unsure));
        assert_eq!(verdict(&judge(20, &slice(2000), &slice(2000))), (THROUGHPUT, Verdict::Same));
    }

    #[test]
    fn a_slower_tail_is_not_hidden_by_a_higher_throughput() {
        let tested = Summary { elapsed: Duration::from_millis(500), ..slice(8000) };
        let metrics = judge(30, &slice(2000), &tested);
        assert_eq!(metrics[0].verdict, Verdict::Faster);
        assert_eq!(metrics[0].values, Sides { reference: Some(100.0), tested: Some(200.0) });
        assert!((metrics[0].change.unwrap() + 0.5).abs() < 1e-9);
        assert_eq!(verdict(&metrics), ("READ p99", Verdict::Slower));
        assert_eq!(verdict(&judge(10, &slice(2000), &tested)), ("READ p99", Verdict::Unsure));
    }

    #[test]
    fn a_change_is_in_doubt_until_it_is_seen_again_or_ruled_out() {
        let slower = judge(30, &slice(2000), &slice(8000));
        assert!(is_undecided(&slower, &judge(10, &slice(2000), &slice(8000))));
        assert!(!is_undecided(&slower, &slower));
        assert!(!is_undecided(&slower, &judge(20, &slice(2000), &slice(2000))));
    }

    #[test]
    fn a_change_stands_only_if_both_measurements_saw_one_that_way() {
        let [slower, faster] = [8000, 1000].map(|tail| judge(30, &slice(2000), &slice(tail)));
        assert!(reconcile(&slower, &mut slower.clone(), 0.05));
        let mut second = slower.clone();
        assert!(!reconcile(&faster, &mut second, 0.05));
        assert_eq!(verdict(&second).1, Verdict::Unsure);
    }

    #[test]
    fn a_gain_beside_a_possible_loss_is_not_confirmed() {
        let tested = Summary { elapsed: Duration::from_millis(500), ..slice(8000) };
        let [first, mut second] = [30, 10].map(|rounds| judge(rounds, &slice(2000), &tested));
        assert!(!reconcile(&first, &mut second, 0.05));
        assert_eq!(second[0].verdict, Verdict::Faster);
    }
}
