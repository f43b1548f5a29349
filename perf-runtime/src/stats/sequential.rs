//! A sequential test, which keeps its error rates although it is run after every round and restart.

use super::Estimate;
use super::pooled::Pooled;
use crate::outcome::Verdict;

/// The chance of a wrong verdict, on each side: of a change where there is none, and of `same`
/// where the change is twice the threshold.
const ALPHA: f64 = 0.005;
/// Nearly all queries are unchanged, and one false alarm turns a whole run red. So a change counts
/// as confirmed only at this level.
const CONFIRMED_ALPHA: f64 = 0.0005;
/// The interval that is reported leaves this chance on each side.
const INTERVAL_ALPHA: f64 = 0.025;
/// Fewer rounds can all fall on one mode of a bimodal distribution.
pub const ROUNDS_FOR_A_CHANGE: usize = 6;
const ROUNDS_FOR_SAME: usize = 4;
/// A change whose size varies between processes has a wide interval. It stands all the same if each
/// of this many pairs shows it on its own.
const UNANIMOUS_PAIRS: usize = 3;
/// A pair's own change counts as known once its standard error is about that between processes.
const KNOWN_ERROR: f64 = 0.01;
/// A restart is preferred if this many times the pair's rounds would still give no verdict.
const MORE_ROUNDS: f64 = 4.0;
/// A large change is twice the time or more.
const LARGE_CHANGE: f64 = 1.0;
/// No budget ends the measuring of what looks like a large change before this many rounds.
pub const ROUNDS_FOR_A_LARGE_CHANGE: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Tested over reference, less one.
    pub change: Option<f64>,
    /// The 95% interval of the change.
    pub interval: Option<[f64; 2]>,
    /// The estimated standard deviation between pairs of processes, if there are two or more.
    pub process_sd: Option<f64>,
    /// Whether only another pair of processes can give or confirm a verdict, and more rounds cannot.
    pub is_limited_by_processes: bool,
}

impl Judgement {
    pub fn unsure(change: Option<f64>) -> Judgement {
        Judgement { verdict: Verdict::Unsure, change, ..Judgement::default() }
    }

    /// Whether more rounds on the same processes may give a verdict.
    pub fn is_open(&self) -> bool {
        self.verdict == Verdict::Unsure && !self.is_limited_by_processes
    }

    pub fn looks_changed(&self, threshold: f64) -> bool {
        self.change.is_some_and(|change| change.abs() > threshold)
    }
}

/// Whether this is a slowdown of twice the time or more.
pub fn is_large(change: f64) -> bool {
    change >= LARGE_CHANGE
}

#[derive(Clone, Copy, Debug)]
pub struct Sequential {
    threshold: f64,
    tests: usize,
}

impl Sequential {
    pub fn new(threshold: f64) -> Sequential {
        Sequential { threshold, tests: 1 }
    }

    /// Applies Bonferroni's correction, for one of several tests that can each raise the alarm.
    pub fn one_of(self, tests: usize) -> Sequential {
        Sequential { tests: self.tests * tests, ..self }
    }

    /// Takes an estimate for each pair of processes so far. The last is the one being measured.
    pub fn judge(&self, pairs: &[Estimate]) -> Judgement {
        let Some((last, earlier)) = pairs.split_last() else { return Judgement::unsure(None) };
        // The standard error of a few rounds is too uncertain to weigh a pair by.
        let mut pairs =
            Vec::from_iter(earlier.iter().filter(|it| it.count >= ROUNDS_FOR_SAME).copied());
        if last.count >= ROUNDS_FOR_SAME || pairs.is_empty() && last.count > 1 {
            pairs.push(*last);
        }
        if pairs.is_empty() {
            return Judgement::unsure(Some(last.mean.exp_m1()));
        }
        let pooled = Pooled::of(&pairs);
        let verdict = self.pooled_verdict(&pairs, &pooled, last.count);
        let is_limited_by_processes = match verdict {
            Verdict::Unsure => self.has_done_its_part(&pairs, last),
            verdict => verdict.is_change() && pairs.len() == 1,
        };
        Judgement {
            verdict,
            change: Some(pooled.mean().exp_m1()),
            interval: Some(pooled.interval(INTERVAL_ALPHA).map(f64::exp_m1)),
            process_sd: (pairs.len() > 1).then(|| pooled.process_sd()),
            is_limited_by_processes,
        }
    }

    fn verdict(&self, pairs: &[Estimate], rounds: usize) -> Verdict {
        self.pooled_verdict(pairs, &Pooled::of(pairs), rounds)
    }

    fn pooled_verdict(&self, pairs: &[Estimate], pooled: &Pooled, rounds: usize) -> Verdict {
        match self.direction(pooled.mean()) {
            Some(change) if rounds >= ROUNDS_FOR_A_CHANGE && self.shows(change, pairs, pooled) => {
                change
            }
            None if rounds >= ROUNDS_FOR_SAME && self.is_same(pooled) => Verdict::Same,
            _ => Verdict::Unsure,
        }
    }

    fn shows(&self, change: Verdict, pairs: &[Estimate], pooled: &Pooled) -> bool {
        let range = if change == Verdict::Slower { [0.0, f64::MAX] } else { [f64::MIN, 0.0] };
        let alpha = if pairs.len() == 1 { ALPHA } else { CONFIRMED_ALPHA };
        let shows_it_alone = |pair: &Estimate| self.verdict(&[*pair], pair.count) == change;
        pooled.lies_within(range, alpha / self.tests as f64)
            || pairs.len() >= UNANIMOUS_PAIRS && pairs.iter().all(shows_it_alone)
    }

    fn is_same(&self, pooled: &Pooled) -> bool {
        let twice = (2.0 * self.threshold).ln_1p();
        let band = [-self.threshold.min(1.0), self.threshold].map(f64::ln_1p);
        pooled.has_interval_within(band, INTERVAL_ALPHA)
            && pooled.lies_within([-twice, twice], ALPHA)
    }

    /// The change that this log ratio stands for, if it passes the threshold.
    fn direction(&self, log_ratio: f64) -> Option<Verdict> {
        match log_ratio.exp_m1() {
            change if change > self.threshold => Some(Verdict::Slower),
            change if change < -self.threshold => Some(Verdict::Faster),
            _ => None,
        }
    }

    /// Whether the last pair's own change is known well enough to say that more rounds on it would
    /// give no verdict.
    fn has_done_its_part(&self, pairs: &[Estimate], last: &Estimate) -> bool {
        let is_known =
            last.standard_error <= KNOWN_ERROR || self.verdict(&[*last], last.count).is_change();
        if last.count < ROUNDS_FOR_A_CHANGE || !is_known {
            return false;
        }
        let longer = Estimate {
            standard_error: last.standard_error / MORE_ROUNDS.sqrt(),
            degrees_of_freedom: last.degrees_of_freedom * MORE_ROUNDS,
            ..*last
        };
        let pairs = [&pairs[..pairs.len() - 1], &[longer]].concat();
        self.verdict(&pairs, last.count) == Verdict::Unsure
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(threshold: f64, pairs: &[&[f64]]) -> Judgement {
        let estimates = pairs.iter().filter_map(|ratios| Estimate::of_rounds(ratios));
        Sequential::new(threshold).judge(&Vec::from_iter(estimates))
    }

    #[test]
    fn a_verdict_needs_significance_and_a_size() {
        let verdict = |ratios: &[f64]| judge(0.05, &[ratios]).verdict;
        assert_eq!(verdict(&[0.2; 6]), Verdict::Slower);
        assert_eq!(verdict(&[-0.2; 6]), Verdict::Faster);
        assert_eq!(verdict(&[0.01; 6]), Verdict::Same);
        assert_eq!(verdict(&[0.045; 6]), Verdict::Unsure);
        assert_eq!(verdict(&[0.9, -0.5, 0.9, -0.5, 0.9, -0.5]), Verdict::Unsure);
        assert_eq!(verdict(&[0.2; 5]), Verdict::Unsure);
        assert_eq!(verdict(&[]), Verdict::Unsure);
    }

    #[test]
    fn what_one_pair_cannot_tell_from_its_processes_is_settled_by_restarts() {
        for (threshold, ratio, verdict) in [
            (0.05, 0.033, Verdict::Same),
            (0.02, 0.03, Verdict::Slower),
            (0.02, 0.0, Verdict::Same),
        ] {
            let rounds = [ratio; 20];
            let first = judge(threshold, &[&rounds]);
            assert_eq!(
                (first.verdict, first.is_limited_by_processes),
                (Verdict::Unsure, true),
                "{ratio}"
            );
            assert_eq!(judge(threshold, &[&rounds[..]; 4]).verdict, verdict, "{ratio}");
        }
    }

    #[test]
    fn one_slow_process_is_no_change_however_slow() {
        for ratio in [0.1, 0.5, 5.0] {
            for others in 1..6 {
                let slow = [ratio; 8];
                let pairs = [vec![&slow[..]], vec![&[0.0; 8]; others]].concat();
                assert!(!judge(0.05, &pairs).verdict.is_change(), "{ratio} {others}");
            }
        }
    }

    #[test]
    fn a_change_that_every_pair_shows_stands_whatever_its_size_in_each() {
        let pairs: [&[f64]; 3] = [&[0.15; 6], &[0.6; 6], &[0.2; 6]];
        assert_eq!(judge(0.05, &pairs).verdict, Verdict::Slower);
    }
}
