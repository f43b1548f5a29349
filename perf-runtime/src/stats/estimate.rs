//! Estimates the mean of some log ratios, with its confidence interval.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Two processes of one build differ by about this standard deviation for as long as they live,
/// through their memory layout. No number of runs averages that away, so every interval allows for it.
const PROCESS_SD: f64 = 0.007;
/// Measuring stops when the interval is narrow, which favours rounds that agreed by luck. To make
/// up for that, the interval treats each round as having this further standard deviation.
const EARLY_STOPPING_SD: f64 = 0.016;

/// A trimmed mean, with Tukey and McLaughlin's standard error.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub mean: f64,
    pub standard_error: f64,
    distribution: StudentsT,
}

impl Estimate {
    /// Returns `None` for fewer than two values.
    pub fn of(values: &[f64]) -> Option<Estimate> {
        let count = values.len();
        if count < 2 {
            return None;
        }
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        // Up to a fifth is trimmed from each end, but nothing from fewer than eight values.
        let cut = count.saturating_sub(3) / 5;
        let kept = &sorted[cut..count - cut];
        let size = kept.len() as f64;

        let winsorised = || sorted.iter().map(|value| value.clamp(kept[0], kept[kept.len() - 1]));
        let mean = winsorised().sum::<f64>() / count as f64;
        let squares: f64 = winsorised().map(|value| (value - mean).powi(2)).sum();

        Some(Estimate {
            mean: kept.iter().sum::<f64>() / size,
            standard_error: (squares / (size * (size - 1.0))).sqrt(),
            distribution: StudentsT::new(0.0, 1.0, size - 1.0).ok()?,
        })
    }

    /// Whether a two-sided test at the significance level `alpha` rejects `value` as the true mean.
    pub fn rejects(&self, value: f64, alpha: f64) -> bool {
        (self.mean - value).abs() > self.half_width(alpha, alpha)
    }

    /// Tests against zero at one of many looks, which may spend this `share` of `alpha`. The
    /// processes are the same at every look, so their difference is allowed for only once.
    pub fn rejects_zero_at_a_look(&self, alpha: f64, share: f64) -> bool {
        self.mean.abs() > self.half_width(alpha * share, alpha / 2.0)
    }

    /// The 95% confidence interval.
    pub fn interval(&self) -> [f64; 2] {
        let early_stopping = EARLY_STOPPING_SD / (self.distribution.freedom() + 1.0).sqrt();
        let half_width = self
            .half_width(0.05, 0.05)
            .hypot(Normal::standard().inverse_cdf(0.975) * early_stopping);
        [self.mean - half_width, self.mean + half_width]
    }

    /// The half-width of a confidence interval, with a significance level for each source of error.
    fn half_width(&self, sampling_alpha: f64, process_alpha: f64) -> f64 {
        let sampling =
            self.distribution.inverse_cdf(1.0 - sampling_alpha / 2.0) * self.standard_error;
        sampling.hypot(Normal::standard().inverse_cdf(1.0 - process_alpha / 2.0) * PROCESS_SD)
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
        assert!((estimate.mean - 0.1).abs() < 1e-9);
        let least = PROCESS_SD.hypot(EARLY_STOPPING_SD / 6_f64.sqrt());
        assert!((estimate.interval()[1] - 0.1 - 1.96 * least).abs() < 1e-5);
    }
}
