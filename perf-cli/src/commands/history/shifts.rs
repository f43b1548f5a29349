//! Finds where a series moved to a new level and stayed there.
//!
//! The series is split where its two parts differ most, and each part again, for as long as the
//! difference is beyond what its run-to-run noise explains.

use std::ops::Range;

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// A level lasts when this many runs hold it.
const MIN_RUNS: usize = 3;
/// The significance level: noise alone gives a series a shift with this probability.
const ALPHA: f64 = 0.002;
/// A value this many standard deviations from its neighbours is an outlier.
const OUTLIER: f64 = 4.0;
/// Outliers are rare: beyond the first few, at most one in this many runs.
const RUNS_PER_OUTLIER: usize = 20;
/// Counters, such as rows read, have no noise at all.
const MIN_NOISE: f64 = 1e-3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    /// The position of the first value at the new level.
    pub at: usize,
    /// The relative change from the old level to the new one.
    pub change: f64,
}

/// Finds the shifts of at least `threshold`, a fraction, in order. Values must be above zero.
pub fn find(values: &[f64], threshold: f64) -> Vec<Shift> {
    if values.len() < 2 * MIN_RUNS {
        return Vec::new();
    }
    let logs = without_outliers(&values.iter().map(|value| value.ln()).collect_vec());
    let mut bounds = vec![0, logs.len()];
    let mut open = vec![(0, logs.len())];
    while let Some((start, end)) = open.pop() {
        if let Some(at) = split(&logs[start..end]).map(|at| start + at) {
            bounds.push(at);
            open.extend([(start, at), (at, end)]);
        }
    }
    bounds.sort_unstable();
    let level = |part: Range<usize>| median(logs[part].iter().copied());
    let shifts = bounds
        .into_iter()
        .tuple_windows()
        .map(|(start, at, end)| Shift { at, change: (level(at..end) - level(start..at)).exp_m1() });
    shifts.filter(|shift| shift.change.abs() >= threshold).collect()
}

/// Puts the median of its neighbourhood in place of each value that too few neighbours share.
fn without_outliers(logs: &[f64]) -> Vec<f64> {
    // For normal noise, the median step between neighbours is this many standard deviations.
    const MEDIAN_STEP: f64 = 0.954;
    let noise = median(steps(logs).map(f64::abs)) / MEDIAN_STEP;
    let width = 2 * MIN_RUNS - 1;
    let cleaned = logs.iter().enumerate().map(|(at, &value)| {
        let start = at.saturating_sub(width / 2).min(logs.len() - width);
        let usual = median(logs[start..start + width].iter().copied());
        if (value - usual).abs() > OUTLIER * noise { usual } else { value }
    });
    let cleaned = cleaned.collect_vec();
    // Where they are common they are the noise, and smoothing them would make levels of them.
    let outliers = cleaned.iter().zip(logs).filter(|(new, old)| new != old).count();
    if outliers < MIN_RUNS + logs.len() / RUNS_PER_OUTLIER { cleaned } else { logs.to_vec() }
}

/// Finds where the means before and after differ most, if that is significant.
fn split(logs: &[f64]) -> Option<usize> {
    let count = logs.len() as f64;
    let total: f64 = logs.iter().sum();
    let sums = logs.iter().scan(0.0, |sum, value| {
        *sum += value;
        Some(*sum)
    });
    let candidates =
        (1..).zip(sums).filter(|(at, _)| *at >= MIN_RUNS && at + MIN_RUNS <= logs.len());
    let gaps = candidates.map(|(at, sum)| {
        let (before, after) = (at as f64, count - at as f64);
        (at, (sum / before - (total - sum) / after).abs() * (before * after / count).sqrt())
    });
    let (at, gap) = gaps.max_by(|a, b| a.1.total_cmp(&b.1))?;

    // Steps between neighbours measure the noise even where the parts hold further shifts. They
    // overlap, which leaves them two thirds of the degrees of freedom.
    let squares: f64 = steps(&logs[..at]).chain(steps(&logs[at..])).map(|step| step * step).sum();
    let noise = (squares / (2.0 * (count - 2.0))).sqrt().max(MIN_NOISE);
    let p = 2.0 * StudentsT::new(0.0, 1.0, (count - 2.0) * 2.0 / 3.0).ok()?.sf(gap / noise);
    // The Bonferroni correction counts every place that was tried.
    let tried = (logs.len() + 1 - 2 * MIN_RUNS) as f64;
    (p * tried < ALPHA).then_some(at)
}

fn steps(values: &[f64]) -> impl Iterator<Item = f64> {
    values.windows(2).map(|pair| pair[1] - pair[0])
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let sorted = values.sorted_by(f64::total_cmp).collect_vec();
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use statrs::distribution::Normal;

    use super::*;

    /// Makes segments of `(runs, level)`, with log-normal noise.
    fn series(seed: u64, noise: f64, segments: &[(usize, f64)]) -> Vec<f64> {
        let mut random = StdRng::seed_from_u64(seed);
        let levels = segments.iter().flat_map(|&(runs, level)| std::iter::repeat_n(level, runs));
        let mut draw = || Normal::standard().inverse_cdf(random.random_range(1e-9..1.0));
        levels.map(|level| level * (noise * draw()).exp()).collect()
    }

    fn places(values: &[f64]) -> Vec<usize> {
        find(values, 0.05).iter().map(|shift| shift.at).collect()
    }

    fn out_of_200(holds: impl Fn(u64) -> bool) -> usize {
        (0..200).filter(|seed| holds(*seed)).count()
    }

    #[test]
    fn noise_alone_is_seldom_a_shift() {
        for runs in [6, 10, 30, 100] {
            let alarms = out_of_200(|seed| !places(&series(seed, 0.14, &[(runs, 1.0)])).is_empty());
            assert!(alarms <= 3, "{alarms} false alarms in series of {runs}");
        }
    }

    #[test]
    fn a_bimodal_series_is_seldom_a_shift() {
        for (runs, share) in [30, 60, 100].into_iter().cartesian_product([0.1, 0.25, 0.5]) {
            let alarms = out_of_200(|seed| {
                let mut coin = StdRng::seed_from_u64(!seed);
                let modes = (0..runs).map(|_| (1, if coin.random_bool(share) { 1.4 } else { 1.0 }));
                !places(&series(seed, 0.02, &modes.collect_vec())).is_empty()
            });
            assert!(alarms <= 10, "{alarms} false alarms in {runs} runs, {share} of them slow");
        }
    }

    #[test]
    fn a_step_is_found_with_its_place_and_size() {
        let found = out_of_200(|seed| {
            let shifts = find(&series(seed, 0.05, &[(20, 1.0), (10, 1.2)]), 0.05);
            matches!(shifts[..], [Shift { at: 19..=21, change }] if (change - 0.2).abs() < 0.08)
        });
        assert!(found >= 190, "{found}");
    }

    #[test]
    fn a_regression_and_its_repair_are_two_shifts() {
        let segments = [(15, 1.0), (8, 1.5), (15, 1.0)];
        let found = out_of_200(|seed| places(&series(seed, 0.03, &segments)) == [15, 23]);
        assert!(found >= 190, "{found}");
    }

    #[test]
    fn a_level_must_last_three_runs() {
        for runs in 1..=2 {
            assert_eq!(places(&series(1, 0.02, &[(12, 1.0), (runs, 3.0)])), [0; 0]);
            assert_eq!(places(&series(1, 0.02, &[(12, 1.0), (runs, 3.0), (4, 1.0)])), [0; 0]);
        }
        assert_eq!(places(&series(1, 0.02, &[(12, 1.0), (3, 3.0)])), [12]);
    }

    #[test]
    fn an_outlier_does_not_hide_a_shift() {
        assert_eq!(places(&series(1, 0.02, &[(5, 1.0), (1, 9.0), (5, 1.0), (6, 1.3)])), [11]);
    }

    #[test]
    fn an_exact_counter_shifts_only_beyond_the_threshold() {
        assert_eq!(places(&series(0, 0.0, &[(4, 100.0), (4, 103.0), (4, 50.0)])), [8]);
        assert_eq!(places(&[]), [0; 0]);
    }
}
