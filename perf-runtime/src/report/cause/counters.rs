//! Finds the counters that are large enough to explain a change in time.

use super::change::Change;
use super::comparison::{self, Comparison, ticks_per_second};

const NANOSECOND: f64 = 1e-9;
const MICROSECOND: f64 = 1e-6;
const MILLISECOND: f64 = 1e-3;

/// The most time that one unit of a counter plausibly takes. A counter that is not here, and is no
/// clock, is never named: nothing says how much time it stands for.
const UNIT_COSTS: [(&str, f64); 21] = [
    ("rows read", MICROSECOND),
    ("bytes read", 20.0 * NANOSECOND),
    ("SelectedParts", 200.0 * MICROSECOND),
    ("SelectedRanges", 50.0 * MICROSECOND),
    ("CompressedReadBufferBytes", 2.0 * NANOSECOND),
    ("FileOpen", 30.0 * MICROSECOND),
    ("FileSync", 5.0 * MILLISECOND),
    ("MarkCacheMisses", 100.0 * MICROSECOND),
    ("S3ReadRequestsCount", 20.0 * MILLISECOND),
    ("S3WriteRequestsCount", 20.0 * MILLISECOND),
    ("ZooKeeperTransactions", 2.0 * MILLISECOND),
    ("JoinBuildTableRowCount", 100.0 * NANOSECOND),
    ("JoinProbeTableRowCount", 50.0 * NANOSECOND),
    ("JoinResultRowCount", 20.0 * NANOSECOND),
    ("ExternalProcessingUncompressedBytesTotal", 10.0 * NANOSECOND),
    ("FunctionExecute", 2.0 * MICROSECOND),
    ("CompileFunction", 20.0 * MILLISECOND),
    ("InsertedRows", MICROSECOND),
    ("MergeTreeDataWriterBlocks", 2.0 * MILLISECOND),
    ("MergeTreeDataWriterUncompressedBytes", 10.0 * NANOSECOND),
    ("HardPageFaults", 100.0 * MICROSECOND),
];
/// Clocks with these in their name run for a whole query or thread, so they only repeat the verdict.
const WHOLE_CLOCKS: [&str; 7] =
    ["QueryTime", "RealTime", "UserTime", "SystemTime", "OSCPU", "Thread", "ConcurrencyControl"];
/// A usual cost is this fraction of the one in [`UNIT_COSTS`].
const USUAL_COST: f64 = 0.05;
/// A counter is named if it can explain this fraction of the change.
const LEAST_SHARE: f64 = 0.5;
/// A clock is read in a single run, so it must also be this fraction lower on the faster side.
const LEAST_CLOCK_GAP: f64 = 0.33;
const MOST_EVENTS: usize = 2;

/// A counter that both sides have, and that is higher on the slower one.
pub struct Growth<'a> {
    pub counter: Comparison<'a>,
    unit_seconds: f64,
}

impl<'a> Growth<'a> {
    fn of(counter: Comparison<'a>, change: &Change<'_>) -> Option<Growth<'a>> {
        let (slow, fast) = change.slow_and_fast(counter.values);
        let listed = UNIT_COSTS.iter().find(|(name, _)| *name == counter.name);
        let clock = ticks_per_second(counter.name)
            .filter(|_| counter.relative_gap() >= LEAST_CLOCK_GAP)
            .filter(|_| !WHOLE_CLOCKS.iter().any(|whole| counter.name.contains(whole)));
        let unit_seconds = listed.map(|(_, cost)| *cost).or(clock.map(f64::recip))?;
        (slow? > fast?).then_some(Growth { counter, unit_seconds })
    }

    /// Whether it takes this long even at a usual cost for each unit, and not a generous one.
    pub fn surely_takes(&self, seconds: f64) -> bool {
        let usual = USUAL_COST * self.counter.gap() * self.unit_seconds;
        usual >= seconds && self.counter.relative_gap() >= LEAST_SHARE
    }

    /// The most of the slower side's `seconds` that it stands for. A tenth more rows can explain
    /// a tenth of the time, and only if they are many enough to take that long.
    pub fn can_explain(&self, seconds: f64) -> f64 {
        (self.counter.gap() * self.unit_seconds).min(self.counter.relative_gap() * seconds)
    }
}

/// Rows read and bytes read, where they grew.
pub fn data<'a>(change: &Change<'a>) -> Vec<Growth<'a>> {
    let all = comparison::resources(change.query).into_iter();
    all.filter_map(|counter| Growth::of(counter, change)).collect()
}

fn events<'a>(change: &Change<'a>) -> Vec<Growth<'a>> {
    let all = comparison::events(change.query).into_iter();
    all.filter_map(|event| Growth::of(event, change)).collect()
}

/// How many more seconds these clocks counted on the slower side.
pub fn clock_growth(change: &Change<'_>, clocks: &[&str]) -> f64 {
    let grown = events(change).into_iter().filter(|it| clocks.contains(&it.counter.name));
    grown.map(|it| it.counter.gap() * it.unit_seconds).sum()
}

/// The counters that explain the change. The other events grow with the data that is read, so they
/// are named only if that does not explain it. It cannot if the time went into preparing the query.
pub fn explaining<'a>(change: &Change<'a>, is_in_preparation: bool) -> Vec<Comparison<'a>> {
    let size = |growth: &Growth<'_>| growth.can_explain(change.slow_seconds);
    let is_enough = |growth: &Growth<'_>| size(growth) >= LEAST_SHARE * change.seconds;
    if let Some(data) = data(change).into_iter().find(is_enough).filter(|_| !is_in_preparation) {
        return vec![data.counter];
    }
    let mut events: Vec<_> = events(change).into_iter().filter(is_enough).collect();
    events.sort_by(|a, b| size(b).total_cmp(&size(a)));
    events.into_iter().take(MOST_EVENTS).map(|growth| growth.counter).collect()
}
