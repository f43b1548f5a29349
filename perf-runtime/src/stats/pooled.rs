//! The model's second level: the change that several pairs of processes show together.
//!
//! Two processes of one build differ for as long as they live, mostly through where their memory
//! lies. No number of rounds averages that away; only a restart does. This is a random-effects
//! model whose spread between processes has a prior, since one or two pairs cannot estimate it.

use statrs::distribution::{ContinuousCDF, Normal};

use super::Estimate;
use super::estimate::critical_t;

/// The standard deviation between pairs for most queries.
const USUAL_PROCESS_SD: f64 = 0.005;
/// Each doubling of that is this much less likely. Both figures are the maximum likelihood fit to
/// the benchmark's tuning set.
const ODDS_OF_TWICE_THE_SD: f64 = 0.3;
/// The last doubling allows for a process that is many times slower than the next.
const DOUBLINGS: i32 = 10;
/// Looking after every second round errs up to this many times as often as looking once, so each look
/// is that much stricter, as in Pocock's design. The processes are the same at every look.
const POCOCK_FACTOR: f64 = 4.0;
/// This many halvings place an end of the interval to within a millionth of its width.
const BISECTIONS: usize = 26;

pub struct Pooled {
    /// There is one for each spread between processes that the prior allows.
    hypotheses: Vec<Hypothesis>,
    degrees_of_freedom: f64,
}

/// What the pairs show if the spread between processes is `process_sd`.
struct Hypothesis {
    process_sd: f64,
    probability: f64,
    mean: f64,
    /// The parts of the mean's standard error that come from the rounds and from the processes.
    sampling_error: f64,
    process_error: f64,
}

impl Pooled {
    /// Takes at least one estimate, each from two rounds or more.
    pub fn of(pairs: &[Estimate]) -> Pooled {
        let (mut hypotheses, log_odds): (Vec<_>, Vec<_>) = (0..=DOUBLINGS)
            .map(|doublings| {
                let (hypothesis, fit) =
                    Hypothesis::of(pairs, USUAL_PROCESS_SD * 2_f64.powi(doublings));
                (hypothesis, fit + f64::from(doublings) * ODDS_OF_TWICE_THE_SD.ln())
            })
            .unzip();
        let best = log_odds.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = log_odds.iter().map(|odds| (odds - best).exp()).sum();
        for (hypothesis, odds) in hypotheses.iter_mut().zip(log_odds) {
            hypothesis.probability = (odds - best).exp() / total;
        }

        // This is Satterthwaite's approximation.
        let weights = weights(pairs, USUAL_PROCESS_SD);
        let parts = pairs.iter().zip(weights).map(|(pair, weight)| {
            ((weight * pair.standard_error).powi(2), pair.degrees_of_freedom)
        });
        let variance: f64 = parts.clone().map(|(part, _)| part).sum();
        let squares: f64 = parts.map(|(part, degrees)| part * part / degrees).sum();
        Pooled { hypotheses, degrees_of_freedom: variance * variance / squares }
    }

    pub fn mean(&self) -> f64 {
        self.hypotheses.iter().map(|it| it.probability * it.mean).sum()
    }

    /// The estimated standard deviation between pairs of processes.
    pub fn process_sd(&self) -> f64 {
        self.hypotheses.iter().map(|it| it.probability * it.process_sd.ln()).sum::<f64>().exp()
    }

    /// Whether the true mean lies between `low` and `high`, but for a chance of `alpha` on each
    /// side, however often this is asked while the rounds come in.
    pub fn lies_within(&self, range: [f64; 2], alpha: f64) -> bool {
        self.is_within(range, alpha, self.widening(alpha, alpha / POCOCK_FACTOR))
    }

    /// Whether [`Pooled::interval`] lies in this range, without the search for its ends.
    pub fn has_interval_within(&self, range: [f64; 2], alpha: f64) -> bool {
        self.is_within(range, alpha, self.widening(alpha, alpha))
    }

    fn is_within(&self, [low, high]: [f64; 2], alpha: f64, widening: f64) -> bool {
        self.chance_below(low, widening) <= alpha
            && self.chance_below(high, widening) >= 1.0 - alpha
    }

    /// The interval that leaves a chance of `alpha` on each side.
    pub fn interval(&self, alpha: f64) -> [f64; 2] {
        let widening = self.widening(alpha, alpha);
        let widest = &self.hypotheses[DOUBLINGS as usize];
        let reach = 4.0 * widest.standard_error(widening) + (widest.mean - self.mean()).abs();
        [alpha, 1.0 - alpha].map(|chance| {
            let (mut low, mut high) = (self.mean() - reach, self.mean() + reach);
            for _ in 0..BISECTIONS {
                let middle = low.midpoint(high);
                *if self.chance_below(middle, widening) < chance { &mut low } else { &mut high } =
                    middle;
            }
            low.midpoint(high)
        })
    }

    /// The sampling error is itself estimated, so it is widened from the normal to Student's t.
    fn widening(&self, alpha: f64, sampling_alpha: f64) -> f64 {
        critical_t(self.degrees_of_freedom, sampling_alpha) / -Normal::standard().inverse_cdf(alpha)
    }

    fn chance_below(&self, value: f64, widening: f64) -> f64 {
        let of = |it: &Hypothesis| {
            it.probability * Normal::standard().cdf((value - it.mean) / it.standard_error(widening))
        };
        self.hypotheses.iter().map(of).sum()
    }
}

impl Hypothesis {
    /// Also returns the restricted log likelihood of this spread.
    fn of(pairs: &[Estimate], process_sd: f64) -> (Hypothesis, f64) {
        let weighted = || pairs.iter().zip(weights(pairs, process_sd));
        let mean: f64 = weighted().map(|(pair, weight)| weight * pair.mean).sum();
        let sampling: f64 = weighted().map(|(pair, it)| (it * pair.standard_error).powi(2)).sum();
        let process: f64 = weighted().map(|(_, weight)| (weight * process_sd).powi(2)).sum();
        let misfit = pairs.iter().map(|pair| {
            let variance = variance(pair, process_sd);
            variance.ln() + (pair.mean - mean).powi(2) / variance
        });
        let fit = ((sampling + process).ln() - misfit.sum::<f64>()) / 2.0;
        let (sampling_error, process_error) = (sampling.sqrt(), process.sqrt());
        (Hypothesis { process_sd, probability: 0.0, mean, sampling_error, process_error }, fit)
    }

    fn standard_error(&self, widening: f64) -> f64 {
        self.process_error.hypot(widening * self.sampling_error)
    }
}

fn variance(pair: &Estimate, process_sd: f64) -> f64 {
    pair.standard_error.powi(2) + process_sd.powi(2)
}

/// Each pair's share of the mean, by the inverse of its variance.
fn weights(pairs: &[Estimate], process_sd: f64) -> impl Iterator<Item = f64> + Clone {
    let total: f64 = pairs.iter().map(|pair| variance(pair, process_sd).recip()).sum();
    pairs.iter().map(move |pair| variance(pair, process_sd).recip() / total)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pooled(means: &[f64], standard_error: f64) -> Pooled {
        let pair = |&mean| Estimate { mean, standard_error, count: 5, degrees_of_freedom: 4.0 };
        Pooled::of(&Vec::from_iter(means.iter().map(pair)))
    }

    #[test]
    fn one_noisy_pair_gets_students_interval() {
        let [low, high] = pooled(&[3.0], 0.5_f64.sqrt()).interval(0.025);
        assert!((low - 1.037).abs() < 0.001 && (high - 4.963).abs() < 0.001, "{low} {high}");
    }

    #[test]
    fn pairs_that_agree_narrow_the_interval_and_pairs_that_differ_widen_it() {
        let width = |means: &[f64]| {
            let [low, high] = pooled(means, 0.001).interval(0.025);
            high - low
        };
        assert!(width(&[0.1, 0.1]) < 0.6 * width(&[0.1]));
        assert!(width(&[0.1, 0.0]) > 3.0 * width(&[0.1]));
    }

    #[test]
    fn many_pairs_give_their_own_spread() {
        let found = pooled(&[0.04, -0.04].repeat(10), 0.001).process_sd();
        assert!((found - 0.04).abs() < 0.002, "{found}");
    }
}
