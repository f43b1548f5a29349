//! A sequential test, which keeps its false alarm rate although it is run after every round.

use super::Estimate;
use crate::outcome::Verdict;

/// Fewer rounds can all fall on one mode of a bimodal distribution.
const ROUNDS_FOR_A_CHANGE: usize = 6;
const ROUNDS_FOR_SAME: usize = 4;
/// A large change is twice the time or more.
const LARGE_CHANGE: f64 = 1.0;
/// By the sign test, an unchanged query is slower in all of this many rounds once in 256 times.
const ROUNDS_FOR_THE_SIGN_TEST: usize = 8;
/// No budget ends the measuring of what looks like a large change before this many rounds.
pub const ROUNDS_FOR_A_LARGE_CHANGE: usize = 32;

/// Which measurement of a query this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    First,
    Confirming,
}

impl Stage {
    /// The chance, over all looks, that this stage calls an unchanged query changed.
    pub fn false_alarm_rate(self) -> f64 {
        match self {
            Stage::First => 0.01,
            // Only half of these repeat the first verdict's direction, and so stand.
            Stage::Confirming => 0.004,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Tested over reference, less one.
    pub change: Option<f64>,
    /// The 95% confidence interval of the change.
    pub interval: Option<[f64; 2]>,
}

/// Whether this is a slowdown of twice the time or more.
pub fn is_large(change: f64) -> bool {
    change >= LARGE_CHANGE
}

/// Whether each of these log ratios is a large change.
pub fn are_all_large(log_ratios: &[f64]) -> bool {
    !log_ratios.is_empty() && log_ratios.iter().all(|ratio| is_large(ratio.exp_m1()))
}

/// Judges rounds in which the sides take turns to go first.
#[derive(Clone, Copy, Debug)]
pub struct Sequential {
    threshold: f64,
    false_alarm_rate: f64,
}

impl Sequential {
    pub fn new(threshold: f64, stage: Stage) -> Sequential {
        Sequential { threshold, false_alarm_rate: stage.false_alarm_rate() }
    }

    /// Applies Bonferroni's correction, for one of several tests that can each raise the alarm.
    pub fn one_of(self, tests: usize) -> Sequential {
        Sequential { false_alarm_rate: self.false_alarm_rate / tests as f64, ..self }
    }

    /// Takes `ln(tested / reference)` for each round so far.
    pub fn judge(&self, log_ratios: &[f64]) -> Judgement {
        // An odd last round has nothing to cancel the effect of going first, so it waits.
        let rounds = if log_ratios.len() > 3 { log_ratios.len() / 2 * 2 } else { log_ratios.len() };
        let Some(estimate) = Estimate::of(&log_ratios[..rounds]) else {
            let change = log_ratios.first().map(|ratio| ratio.exp_m1());
            return Judgement { verdict: Verdict::Unsure, change, interval: None };
        };
        let change = estimate.mean.exp_m1();
        let [low, high] = estimate.interval().map(f64::exp_m1);
        let significant = rounds >= ROUNDS_FOR_A_CHANGE
            && estimate.rejects_zero_at_a_look(self.false_alarm_rate, share(rounds));
        // The size of a large change may vary so much that only its sign is certain.
        let always_large = rounds >= ROUNDS_FOR_THE_SIGN_TEST && are_all_large(log_ratios);
        let verdict = if (significant || always_large) && change > self.threshold {
            Verdict::Slower
        } else if significant && change < -self.threshold {
            Verdict::Faster
        } else if rounds >= ROUNDS_FOR_SAME && -self.threshold <= low && high <= self.threshold {
            Verdict::Same
        } else {
            Verdict::Unsure
        };
        Judgement { verdict, change: Some(change), interval: Some([low, high]) }
    }
}

/// The alpha-spending function: a look's share of the false alarm rate. The shares of all looks sum to one.
fn share(rounds: usize) -> f64 {
    let (look, first) = ((rounds / 2) as f64, (ROUNDS_FOR_A_CHANGE / 2) as f64);
    first / (look * (look + 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_looks_together_spend_the_stated_rate() {
        let spent: f64 = (ROUNDS_FOR_A_CHANGE..20_000).step_by(2).map(share).sum();
        assert!((0.999..=1.0).contains(&spent), "{spent}");
    }

    #[test]
    fn more_rounds_never_make_a_steady_change_harder_to_show() {
        let test = Sequential::new(0.03, Stage::Confirming).one_of(2);
        for rounds in [6, 60, 600] {
            assert_eq!(test.judge(&vec![0.032; rounds]).verdict, Verdict::Slower, "{rounds}");
        }
    }

    #[test]
    fn a_verdict_needs_significance_and_a_size() {
        let verdict = |ratios: &[f64]| Sequential::new(0.05, Stage::First).judge(ratios).verdict;
        assert_eq!(verdict(&[0.2; 6]), Verdict::Slower);
        assert_eq!(verdict(&[-0.2; 6]), Verdict::Faster);
        assert_eq!(verdict(&[0.03; 6]), Verdict::Same);
        assert_eq!(verdict(&[0.045; 6]), Verdict::Unsure);
        assert_eq!(verdict(&[0.9, -0.5, 0.9, -0.5, 0.9, -0.5]), Verdict::Unsure);
        assert_eq!(verdict(&[0.2; 5]), Verdict::Unsure);
        assert_eq!(verdict(&[]), Verdict::Unsure);
    }
}
