//! `perf.py`'s rule: the change in the median, against the noise of a permutation test.

use std::time::Duration;

use statrs::function::factorial::ln_binomial;

use super::{Judgement, is_large, median};
use crate::outcome::Verdict;
use crate::plan::Sides;

pub const DEFAULT_THRESHOLD: f64 = 0.15;
/// Noise above which an unchanged query is called unstable.
pub const UNSTABLE: f64 = 0.25;
/// Past the ordinary cap, a fast query's noise is looked at only after these runs.
const LATE_LOOKS: [usize; 5] = [8, 10, 14, 20, 30];

/// When the classic rule stops.
#[derive(Clone, Debug)]
pub struct ClassicRule {
    pub min_runs: usize,
    /// The noise that is low enough to stop at.
    pub tau: f64,
    pub cap: usize,
    /// The cap where both medians are under `fast_query`.
    pub cap_fast: usize,
    pub fast_query: Duration,
}

impl Default for ClassicRule {
    fn default() -> Self {
        let fast_query = Duration::from_millis(20);
        ClassicRule { min_runs: 5, tau: 0.08, cap: 7, cap_fast: 30, fast_query }
    }
}

impl ClassicRule {
    /// Whether the runs so far are enough. `budget` is for one side's total time.
    pub fn stops(&self, times: &Sides<Vec<Duration>>, budget: Duration) -> bool {
        let runs = times.tested.len();
        if times.iter().any(|(_, side)| side.iter().sum::<Duration>() >= budget) {
            return true;
        }
        if runs < self.min_runs.max(1) {
            return false;
        }
        let fast = times.iter().all(|(_, side)| median(side) < Some(self.fast_query));
        let cap = if fast { self.cap_fast } else { self.cap };
        let looks = runs <= self.cap.max(self.min_runs) || LATE_LOOKS.contains(&runs);
        runs >= cap || looks && noise(times).is_some_and(|noise| noise <= self.tau)
    }
}

/// The interval is the change, give or take the noise.
pub fn judge(times: &Sides<Vec<Duration>>, threshold: f64) -> Judgement {
    let medians = median(&times.reference).zip(median(&times.tested));
    let change = medians.map(|(reference, tested)| {
        let [reference, tested] = [reference, tested].map(|time| time.as_nanos() as f64);
        (tested - reference) / reference
    });
    let Some((diff, noise)) = change.zip(noise(times)) else {
        return Judgement::unsure(change);
    };
    // The splits mix both sides' times, so a large change also counts as noise.
    let always_large = (times.reference.iter().zip(&times.tested))
        .all(|(reference, tested)| is_large(tested.div_duration_f64(*reference) - 1.0));
    let verdict = if diff.abs() > threshold && (diff.abs() >= noise || always_large) {
        if diff > 0.0 { Verdict::Slower } else { Verdict::Faster }
    } else if diff.abs() + noise <= threshold {
        Verdict::Same
    } else {
        Verdict::Unsure
    };
    Judgement { verdict, interval: Some([diff - noise, diff + noise]), ..Judgement::unsure(change) }
}

/// `stat_threshold`: over every way to split the pooled times into two halves, the 99th percentile
/// of the gap between the halves' medians, over the reference's median.
///
/// The splits are counted rather than listed, so the figure is exact for any number of runs.
pub fn noise(times: &Sides<Vec<Duration>>) -> Option<f64> {
    let half = times.reference.len();
    if half == 0 || times.tested.len() != half {
        return None;
    }
    let mut pool = [&times.reference[..], &times.tested].concat();
    pool.sort();
    let ways = |from: usize, choose: usize| ln_binomial(from as u64, choose as u64);
    let (below, above) = (half / 2, half - half / 2 - 1);

    let mut gaps = Vec::new();
    for low in below..=2 * below {
        for high in 2 * below + 1..2 * half - above {
            // The splits that have one half's median at `low` and the other's at `high`.
            let splits = ways(low, below)
                + ways(high - low - 1, 2 * below - low)
                + ways(2 * half - 1 - high, above);
            gaps.push((pool[high] - pool[low], 2.0 * (splits - ways(2 * half, half)).exp()));
        }
    }
    gaps.sort_by_key(|&(gap, _)| gap);
    let mut share = 0.0;
    let (gap, _) = gaps.into_iter().find(|(_, probability)| {
        share += probability;
        share > 0.99
    })?;
    let thousandths = (gap.as_nanos() * 1000).checked_div(median(&times.reference)?.as_nanos())?;
    Some(thousandths as f64 / 1000.0)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const BUDGET: Duration = Duration::from_secs(30);

    fn ms(reference: &[u64], tested: &[u64]) -> Sides<Vec<Duration>> {
        Sides { reference, tested }
            .map(|side| side.iter().map(|&n| Duration::from_millis(n)).collect())
    }

    #[test]
    fn counting_the_splits_equals_listing_them() {
        let mut random = StdRng::seed_from_u64(1);
        for half in 1..=8 {
            let times: Sides<Vec<_>> = Sides::from_fn(|_| {
                (0..half).map(|_| Duration::from_micros(random.random_range(900..1400))).collect()
            });
            let pool = [&times.reference[..], &times.tested].concat();
            let gap = |chosen: Vec<usize>| {
                let (a, b): (Vec<_>, Vec<_>) = (0..2 * half).partition(|at| chosen.contains(at));
                let [a, b] =
                    [a, b].map(|ats| median(&ats.iter().map(|&at| pool[at]).collect_vec()));
                a.unwrap().abs_diff(b.unwrap())
            };
            let gaps = (0..2 * half).combinations(half).map(gap).sorted().collect_vec();
            let listed =
                gaps[gaps.len() * 99 / 100].div_duration_f64(median(&times.reference).unwrap());
            assert_eq!(noise(&times), Some((listed * 1000.0).floor() / 1000.0), "{half} runs");
        }
    }

    #[test]
    fn a_change_clears_the_floor_and_the_noise() {
        let verdict = |a: &[u64], b: &[u64]| judge(&ms(a, b), 0.15).verdict;
        assert_eq!(verdict(&[100; 5], &[120; 5]), Verdict::Slower);
        assert_eq!(verdict(&[100; 5], &[80; 5]), Verdict::Faster);
        assert_eq!(verdict(&[100; 5], &[103; 5]), Verdict::Same);
        assert_eq!(verdict(&[50, 60, 100, 170, 180], &[55, 65, 120, 175, 185]), Verdict::Unsure);
    }

    #[test]
    fn twice_the_time_in_every_round_is_slower_however_noisy() {
        let times = ms(&[10, 10, 100, 100, 400], &[20, 25, 200, 900, 900]);
        assert!(noise(&times) > Some(1.0));
        assert_eq!(judge(&times, 0.15).verdict, Verdict::Slower);
    }

    #[test]
    fn it_stops_at_low_noise_at_the_cap_or_at_the_budget() {
        let stops = |a: &[u64]| ClassicRule::default().stops(&ms(a, a), BUDGET);
        assert!(!stops(&[100; 4]));
        assert!(stops(&[100; 5]));
        assert!(!stops(&[100, 200, 300, 400, 500, 600]));
        assert!(stops(&[100, 200, 300, 400, 500, 600, 700]));
        assert!(!stops(&[1, 2, 3, 4, 5, 6, 7]), "a fast query has the higher cap");
        assert!(!stops(&[10; 9]), "nine runs is not a look");
        assert!(stops(&[10; 10]));
        assert!(stops(&[15_000; 2]));
    }
}
