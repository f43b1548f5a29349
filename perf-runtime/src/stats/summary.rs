//! Single figures from a series of times.

use std::time::Duration;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// The upper middle element, as ClickHouse's `medianExact` gives.
pub fn median<T: Copy + Ord>(values: &[T]) -> Option<T> {
    let mut sorted = values.to_vec();
    sorted.sort();
    sorted.get(sorted.len() / 2).copied()
}

/// The lower end of the median's 95% interval, by the sign test. For few times it is the least.
pub fn median_lower_bound(times: &[Duration]) -> Option<Duration> {
    let mut sorted = times.to_vec();
    sorted.sort();
    let count = times.len() as f64;
    sorted.get(((count - 1.96 * count.sqrt()) / 2.0) as usize).copied()
}

/// The two-sided p-value of Welch's t-test. `None` for too few times, or ones that never vary.
pub fn welch_p(reference: &[Duration], tested: &[Duration]) -> Option<f64> {
    let [(mean_a, error_a, size_a), (mean_b, error_b, size_b)] = [reference, tested].map(|times| {
        let (values, size) = (seconds(times), times.len() as f64);
        (values.iter().mean(), values.iter().variance() / size, size)
    });
    let variance = error_a + error_b;
    let freedom =
        variance.powi(2) / (error_a.powi(2) / (size_a - 1.0) + error_b.powi(2) / (size_b - 1.0));
    let spread = StudentsT::new(0.0, 1.0, freedom).ok()?;
    Some(2.0 * spread.sf((mean_a - mean_b).abs() / variance.sqrt()))
}

/// Whether each run seems to leave more work for the next.
///
/// A few runs often rise by chance on a noisy machine, and a read seldom leaves work behind, so a
/// read needs more of them.
pub fn grows_with_each_run(times: &[Duration], writes: bool) -> bool {
    if times.len() < if writes { 5 } else { 16 } {
        return false;
    }
    let values = seconds(times);
    let (first, last) = (values[0], values[values.len() - 1]);
    let numbers: Vec<f64> = (0..values.len()).map(|run| run as f64).collect();
    let correlation = values.iter().covariance(numbers.iter())
        / (values.iter().std_dev() * numbers.iter().std_dev());
    correlation > 0.8 && last / first > 1.2
}

fn seconds(times: &[Duration]) -> Vec<f64> {
    times.iter().map(Duration::as_secs_f64).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(values: &[u64]) -> Vec<Duration> {
        values.iter().copied().map(Duration::from_millis).collect()
    }

    #[test]
    fn the_median_is_the_upper_middle() {
        assert_eq!(median(&ms(&[4, 1, 3, 2])), Some(Duration::from_millis(3)));
        assert_eq!(median::<Duration>(&[]), None);
    }

    #[test]
    fn welch_matches_the_table() {
        // t = 2 on eight degrees of freedom.
        let p = welch_p(&ms(&[1, 2, 3, 4, 5]), &ms(&[3, 4, 5, 6, 7])).unwrap();
        assert!((p - 0.0805).abs() < 0.0001, "{p}");
        assert_eq!(welch_p(&ms(&[1]), &ms(&[2])), None);
    }

    #[test]
    fn growth_needs_five_runs_a_trend_and_a_size() {
        assert!(grows_with_each_run(&ms(&[10, 11, 12, 13, 14]), true));
        assert!(!grows_with_each_run(&ms(&[10, 12, 14, 16]), true));
        assert!(!grows_with_each_run(&ms(&[100, 101, 102, 103, 104]), true));
        assert!(!grows_with_each_run(&ms(&[10, 20, 9, 11, 14]), true));
        let rising: Vec<_> = (10..26).collect();
        assert!(grows_with_each_run(&ms(&rising), false));
        assert!(!grows_with_each_run(&ms(&rising[1..]), false));
    }
}
