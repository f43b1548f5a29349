//! Verdicts on what a run reports of itself: rows read, bytes read and peak memory.
//!
//! These repeat exactly for most queries, but vary with the threads' timing for some, such as one
//! that stops at a LIMIT. So a change must hold between every run of one side and of the other.

use super::median;
use crate::outcome::MeasureVerdict;
use crate::plan::Sides;

/// Without a change, this many runs of one side all pass those of the other once in 252 times.
pub const ROUNDS: usize = 5;

/// The least difference that counts.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// A fraction of the smaller value.
    pub relative: f64,
    pub absolute: u64,
}

impl Tolerance {
    pub fn is_passed(self, low: u64, high: u64) -> bool {
        high.saturating_sub(low) > self.absolute && high as f64 > low as f64 * (1.0 + self.relative)
    }
}

/// Takes each side's values, of which there is at least one.
pub fn judge(values: &Sides<Vec<u64>>, tolerance: Tolerance) -> MeasureVerdict {
    let Sides { reference, tested } = values;
    let (low, high, verdict) = match median(reference) <= median(tested) {
        true => (reference, tested, MeasureVerdict::More),
        false => (tested, reference, MeasureVerdict::Less),
    };
    let is_passed = |low: Option<u64>, high: Option<u64>| {
        low.zip(high).is_some_and(|(low, high)| tolerance.is_passed(low, high))
    };
    if !is_passed(median(low), median(high)) {
        MeasureVerdict::Same
    } else if low.len() > 1 && is_passed(low.iter().max().copied(), high.iter().min().copied()) {
        verdict
    } else {
        MeasureVerdict::Unsure
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(reference: &[u64], tested: &[u64]) -> MeasureVerdict {
        let values = Sides { reference, tested }.map(<[u64]>::to_vec);
        judge(&values, Tolerance { relative: 0.2, absolute: 4 })
    }

    #[test]
    fn a_change_passes_both_tolerances_in_every_run() {
        use MeasureVerdict::*;
        assert_eq!(verdict(&[2, 3], &[18, 19]), More);
        assert_eq!(verdict(&[100, 90], &[0, 0]), Less);
        assert_eq!(verdict(&[1, 1], &[5, 5]), Same);
        assert_eq!(verdict(&[100, 100], &[120, 120]), Same);
        assert_eq!(verdict(&[100], &[200]), Unsure);
        assert_eq!(verdict(&[100, 100, 190], &[200, 200, 200]), Unsure);
        assert_eq!(verdict(&[100, 100, 100], &[300, 100, 100]), Same);
    }
}
