//! The size of a query's change in time, which a cause has to account for.

use crate::outcome::{QueryOutcome, SampleKind, Verdict};
use crate::plan::Sides;
use crate::stats;

pub struct Change<'a> {
    pub query: &'a QueryOutcome,
    /// The slower side's median time, less its wait for a core and with its merges.
    pub slow_seconds: f64,
    /// How much of that the faster side does not need.
    pub seconds: f64,
}

impl<'a> Change<'a> {
    /// Returns `None` unless the verdict is `slower` or `faster`.
    pub fn of(query: &'a QueryOutcome) -> Option<Change<'a>> {
        let ratio = 1.0 + query.change.filter(|_| query.verdict.is_change())?;
        let mut change = Change { query, slow_seconds: 0.0, seconds: 0.0 };
        let (slow, _) = change.slow_and_fast(query.sides.each_ref());
        let alone = slow.samples.iter().filter(|sample| sample.kind == SampleKind::Alone);
        let times =
            alone.map(|sample| sample.wall.saturating_sub(sample.queued.unwrap_or_default()));
        let time = stats::median(&Vec::from_iter(times)).or(slow.time)?;
        change.slow_seconds = (time + slow.merges.unwrap_or_default()).as_secs_f64();
        change.seconds = change.slow_seconds * (1.0 - ratio.min(ratio.recip()));
        (change.seconds > 0.0).then_some(change)
    }

    pub fn slow_and_fast<T>(&self, sides: Sides<T>) -> (T, T) {
        match self.query.verdict {
            Verdict::Slower => (sides.tested, sides.reference),
            _ => (sides.reference, sides.tested),
        }
    }
}
