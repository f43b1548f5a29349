//! The centre of some log ratios, and how far off it may be.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Two processes of one build differ a little for as long as they live, by their memory layout.
/// No number of runs averages that away, so it is part of every interval.
const PROCESS_BIAS: f64 = 0.007;
/// Measuring stops when the interval is narrow, which favours rounds that agreed by luck. This much
/// spread for each round is added to the interval to make up for it.
const UNSEEN_SPREAD: f64 = 0.016;

/// A trimmed mean, with Tukey and McLaughlin's standard error.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub centre: f64,
    pub standard_error: f64,
    spread: StudentsT,
}

impl Estimate {
    /// `None` for fewer than two values.
    pub fn of(values: &[f64]) -> Option<Estimate> {
        let count = values.len();
        if count < 2 {
            return None;
        }
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        // Towards a fifth from each end; few values have none to spare.
        let cut = count.saturating_sub(3) / 5;
        let kept = &sorted[cut..count - cut];
        let size = kept.len() as f64;

        let winsorised = || sorted.iter().map(|value| value.clamp(kept[0], kept[kept.len() - 1]));
        let mean = winsorised().sum::<f64>() / count as f64;
        let squares: f64 = winsorised().map(|value| (value - mean).powi(2)).sum();

        Some(Estimate {
            centre: kept.iter().sum::<f64>() / size,
            standard_error: (squares / (size * (size - 1.0))).sqrt(),
            spread: StudentsT::new(0.0, 1.0, size - 1.0).ok()?,
        })
    }

    /// Whether a centre this far from `value`, were `value` the truth, is rarer than `chance`.
    pub fn rules_out(&self, value: f64, chance: f64) -> bool {
        (self.centre - value).abs() > self.reach(chance, chance)
    }

    /// For one look of many, which has `share` of `chance`. The processes are the same at every
    /// look, so their bias is allowed for once, with half of `chance`.
    pub fn rules_out_zero_at_a_look(&self, chance: f64, share: f64) -> bool {
        self.centre.abs() > self.reach(chance * share, chance / 2.0)
    }

    /// The 95% interval.
    pub fn interval(&self) -> [f64; 2] {
        let unseen = UNSEEN_SPREAD / (self.spread.freedom() + 1.0).sqrt();
        let reach = self.reach(0.05, 0.05).hypot(Normal::standard().inverse_cdf(0.975) * unseen);
        [self.centre - reach, self.centre + reach]
    }

    /// How far the centre strays from the truth, either way, given a chance for each cause.
    fn reach(&self, of_sampling: f64, of_bias: f64) -> f64 {
        let sampling = self.spread.inverse_cdf(1.0 - of_sampling / 2.0) * self.standard_error;
        sampling.hypot(Normal::standard().inverse_cdf(1.0 - of_bias / 2.0) * PROCESS_BIAS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_values_get_students_interval() {
        // Mean 3, standard error 1/√2, and t = 2.776 for four degrees of freedom.
        let [low, high] = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap().interval();
        assert!((low - 1.037).abs() < 0.001 && (high - 4.963).abs() < 0.001, "{low} {high}");
    }

    #[test]
    fn one_stall_in_eight_runs_moves_nothing() {
        let estimate = Estimate::of(&[0.1, 0.1, 0.1, 4.0, 0.1, 0.1, 0.1, 0.1]).unwrap();
        assert!((estimate.centre - 0.1).abs() < 1e-9);
        let least = PROCESS_BIAS.hypot(UNSEEN_SPREAD / 6_f64.sqrt());
        assert!((estimate.interval()[1] - 0.1 - 1.96 * least).abs() < 1e-5);
    }
}
