//! The model's first level: the change that the rounds on one pair of processes show.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Measuring stops when the interval is narrow, which favours rounds that agreed by luck. To make
/// up for that, each round counts as having this further standard deviation.
const EARLY_STOPPING_SD: f64 = 0.01;
/// One value in this many is trimmed from each end, so that a stall does not move the estimate.
const TRIMMED_EVERY: usize = 5;
/// This many values are never trimmed, which leaves Student's test some degrees of freedom.
const UNTRIMMED: usize = 3;

/// A trimmed mean of log ratios, with Tukey and McLaughlin's standard error.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub mean: f64,
    /// It is infinite for one value.
    pub standard_error: f64,
    pub count: usize,
    pub degrees_of_freedom: f64,
}

impl Estimate {
    /// Returns `None` for no values.
    pub fn of(values: &[f64]) -> Option<Estimate> {
        let count = values.len();
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let cut = count.saturating_sub(UNTRIMMED) / TRIMMED_EVERY;
        let kept = &sorted[cut..count - cut];
        let (size, low, high) = (kept.len() as f64, *kept.first()?, *kept.last()?);

        let winsorised = || sorted.iter().map(|value| value.clamp(low, high));
        let mean = winsorised().sum::<f64>() / count as f64;
        let squares: f64 = winsorised().map(|value| (value - mean).powi(2)).sum();
        let variance = if count > 1 { squares / (size - 1.0) } else { f64::INFINITY };

        Some(Estimate {
            mean: kept.iter().sum::<f64>() / size,
            standard_error: ((variance + EARLY_STOPPING_SD.powi(2)) / size).sqrt(),
            count,
            degrees_of_freedom: size - 1.0,
        })
    }

    /// As [`Estimate::of`], for rounds in which the sides take turns to go first. An odd last round
    /// has nothing to cancel the effect of going first, so it waits for the next.
    pub fn of_rounds(values: &[f64]) -> Option<Estimate> {
        let even = if values.len() > UNTRIMMED { values.len() / 2 * 2 } else { values.len() };
        Estimate::of(&values[..even])
    }

    /// Whether a one-sided test at the level `alpha` rejects `value` as this pair's true mean.
    pub fn rejects(&self, value: f64, alpha: f64) -> bool {
        (self.mean - value).abs() > critical_t(self.degrees_of_freedom, alpha) * self.standard_error
    }
}

/// The value that Student's t passes with the chance `alpha`.
pub fn critical_t(degrees_of_freedom: f64, alpha: f64) -> f64 {
    StudentsT::new(0.0, 1.0, degrees_of_freedom).map_or(f64::INFINITY, |t| -t.inverse_cdf(alpha))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_values_get_students_test() {
        // Mean 3, standard error 1/√2, and t = 2.776 for four degrees of freedom.
        let estimate = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert!(estimate.rejects(1.03, 0.025) && !estimate.rejects(1.04, 0.025), "{estimate:?}");
        assert!(!Estimate::of(&[9.0]).unwrap().rejects(0.0, 0.4));
    }

    #[test]
    fn one_stall_in_eight_runs_moves_nothing() {
        let estimate = Estimate::of(&[0.1, 0.1, 0.1, 4.0, 0.1, 0.1, 0.1, 0.1]).unwrap();
        assert!((estimate.mean - 0.1).abs() < 1e-9);
        assert!((estimate.standard_error - EARLY_STOPPING_SD / 6_f64.sqrt()).abs() < 1e-9);
    }
}
