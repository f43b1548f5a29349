//! Splits a change in time over the phases of a query.

use std::fmt;

use super::change::Change;
use super::counters;
use crate::outcome::Preparation;

const INDEX_CLOCKS: [&str; 2] =
    ["FilteringMarksWithPrimaryKeyMicroseconds", "FilteringMarksWithSecondaryKeysMicroseconds"];
/// These count the waits for a local disk, S3 and Azure.
const READ_CLOCKS: [&str; 3] = [
    "DiskReadElapsedMicroseconds",
    "ReadBufferFromS3Microseconds",
    "ReadBufferFromAzureMicroseconds",
];
/// There is no split if the phases' own noise is more than this fraction of the change.
const MOST_NOISE: f64 = 0.33;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Analysis,
    Planning,
    IndexAnalysis,
    Reading,
    Execution,
}

/// Each phase with its share of the change, the largest first. It is empty if the change cannot be
/// split. A phase that moved the other way has no share.
pub fn split(change: &Change<'_>) -> Vec<(Phase, f64)> {
    let Some(sides) = change.query.cause.as_ref().and_then(|cause| cause.preparation) else {
        return Vec::new();
    };
    let (slow, fast): (Preparation, Preparation) = change.slow_and_fast(sides);
    if slow.noise.max(fast.noise).as_secs_f64() > MOST_NOISE * change.seconds {
        return Vec::new();
    }
    // ClickHouse runs scalar subqueries and the sets of a key while it prepares a query.
    let preparing = |side: Preparation| (side.analysis + side.planning).as_secs_f64();
    let growth = preparing(slow) - preparing(fast);
    let is_subquery = growth > change.seconds / 2.0
        && counters::data(change).iter().any(|data| data.surely_takes(growth));
    let slow = if is_subquery { fast } else { slow };

    let analysis = slow.analysis.as_secs_f64() - fast.analysis.as_secs_f64();
    let planning = slow.planning.as_secs_f64() - fast.planning.as_secs_f64();
    let running = (change.seconds - analysis - planning).max(0.0);
    let planning = planning.max(0.0);

    // Indexes are analysed while planning, and in later releases also while reading. Their clocks
    // add up all threads, and so may show more time than has passed.
    let indexes = counters::clock_growth(change, &INDEX_CLOCKS);
    let indexes_in_planning = indexes.min(planning);
    let indexes_in_running = (indexes - indexes_in_planning).min(running);
    let running = running - indexes_in_running;

    // No clock covers decompression, so more data counts as reading with all the time that it takes.
    let slow_running = (change.slow_seconds - preparing(slow)).max(running);
    let more_data = counters::data(change).into_iter().map(|it| it.can_explain(slow_running));
    let reading =
        more_data.fold(counters::clock_growth(change, &READ_CLOCKS), f64::max).min(running);

    let mut phases = vec![
        (Phase::Analysis, analysis.max(0.0)),
        (Phase::Planning, planning - indexes_in_planning),
        (Phase::IndexAnalysis, indexes_in_planning + indexes_in_running),
        (Phase::Reading, reading),
        (Phase::Execution, running - reading),
    ];
    let total: f64 = phases.iter().map(|(_, seconds)| seconds).sum();
    phases.iter_mut().for_each(|(_, seconds)| *seconds /= total);
    phases.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    phases
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Phase::Analysis => "analysis",
            Phase::Planning => "planning",
            Phase::IndexAnalysis => "index analysis",
            Phase::Reading => "reading",
            Phase::Execution => "execution",
        })
    }
}
