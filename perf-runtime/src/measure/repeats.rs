//! Warns when the timed runs of a query do not all do the same work as its first run.

use std::time::Duration;

use crate::outcome::{Measured, Sample, SampleKind};
use crate::plan::Role;
use crate::stats;

/// A query that stops at a LIMIT may read twice as many rows by chance, and a granule more.
const ROWS_FACTOR: u64 = 3;
const GRANULE_ROWS: u64 = 8192;
/// A first run also compiles code and fills the page cache, so its time must stand out further.
const TIME_FACTOR: u32 = 10;
const TIME_GAP: Duration = Duration::from_millis(500);

pub fn warnings(side: &Measured, role: Role, writes: bool) -> Vec<String> {
    let Some((first, timed)) = side.last_measurement().split_first() else { return Vec::new() };
    let mut warnings = Vec::new();
    if let Some(saving) = saving(first, timed) {
        let advice = match writes {
            true => "give it a reset step, so that each run has the same work to do",
            false => {
                "a cache may be answering them, which would hide a regression; switch it off unless it is what you test"
            }
        };
        warnings.push(format!("the timed runs on the {role} side did far less work than the first run ({saving}); {advice}"));
    }
    let grows = |kind: SampleKind| {
        let samples = timed.iter().filter(|sample| sample.kind == kind);
        stats::grows_with_each_run(&Vec::from_iter(samples.map(|sample| sample.wall)), writes)
    };
    if grows(SampleKind::Alone) || writes && grows(SampleKind::Duet) {
        warnings.push(format!(
            "each run on the {role} side was slower than the last; if the query leaves work behind, give it a reset step"
        ));
    }
    warnings
}

/// The medians of the timed runs are used, because some caches take a few runs to fill.
fn saving(first: &Sample, timed: &[Sample]) -> Option<String> {
    let rows = stats::median(&Vec::from_iter(timed.iter().filter_map(|sample| sample.rows_read)));
    if let Some((first, later)) = first.rows_read.zip(rows)
        && first > later * ROWS_FACTOR + GRANULE_ROWS
    {
        return Some(format!("{later} rows read, down from {first}"));
    }
    let time = |sample: &Sample| {
        sample.cpu.unwrap_or(sample.wall).saturating_sub(sample.merges.unwrap_or_default())
    };
    let (first, later) = (time(first), stats::median(&Vec::from_iter(timed.iter().map(time)))?);
    (first > later * TIME_FACTOR + TIME_GAP).then(|| format!("{later:.1?}, down from {first:.1?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_saving_in_rows_or_time_is_reported() {
        let of = |first, later| {
            let sample = |(rows_read, ms)| Sample {
                rows_read,
                wall: Duration::from_millis(ms),
                ..Sample::default()
            };
            saving(&sample(first), &[sample(later)])
        };
        assert_eq!(
            of((Some(2_000_000), 9), (Some(0), 3)).unwrap(),
            "0 rows read, down from 2000000"
        );
        assert_eq!(of((None, 900), (None, 3)).unwrap(), "3.0ms, down from 900.0ms");
        assert_eq!(of((Some(131_072), 90), (Some(65_536), 3)), None);
        assert_eq!(of((Some(0), 3), (Some(2_000_000), 900)), None);
    }
}
