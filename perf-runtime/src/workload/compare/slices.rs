//! Runs a workload's slices as the sampler asks, and gathers their latencies.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use tokio::sync::Mutex;

use super::percentiles::Percentiles;
use crate::measure::{self, PlannedQuery, Rules, Sessions, Slices};
use crate::outcome::{Failure, Metric, QueryOutcome, SampleKind, Verdict};
use crate::plan::{Role, Sides};
use crate::side::QueryError;
use crate::stats::metrics::{Required, THROUGHPUT, is_undecided};
use crate::stats::{Finding, ROUNDS_FOR_A_LARGE_CHANGE, Schedule, is_large};
use crate::workload::driver::{Driver, Summary, rate};
use crate::workload::worker::Phase;

/// Both sides draw the same operations, and so does every run of the test.
pub const SEED: u64 = 0;
/// A side that is measured alone runs this many slices. A verdict may need as many.
pub const FEW_SLICES: usize = 10;
/// Duets give no latencies, so a workload with fewer slices than this spends none on them.
const SLICES_FOR_DUETS: usize = 40;
/// Confirming needs more evidence, so an undecided change gets this many times the operations and
/// the time. A real regression would otherwise be cleared for lack of samples.
const CONFIRMATION_FACTOR: u32 = 4;

/// One side's workers.
pub trait SideRun {
    /// Runs the next slice, in which any failed call is an error.
    async fn slice(&mut self, kind: SampleKind) -> Result<Summary, QueryError>;
}

/// How a workload is to be measured.
pub struct Design {
    /// The operations in one slice.
    pub slice_size: u64,
    pub max_slices: usize,
    pub budget: Duration,
    /// Whether it has a target rate.
    pub is_paced: bool,
    pub percentiles: Vec<f64>,
    /// These tags are reported first, in this order.
    pub tags: Vec<String>,
    pub required: Required,
}

struct Comparison<'a, S> {
    planned: PlannedQuery<'a>,
    design: Design,
    /// The metrics of the measurement that this one is to confirm.
    first: Option<&'a [Metric]>,
    sides: Sides<Mutex<Option<&'a mut S>>>,
    /// These two hold the slices alone.
    percentiles: RefCell<Percentiles>,
    timings: RefCell<Sides<Vec<Timing>>>,
    /// Whether the time limit has ended a slice early.
    was_cut_short: Cell<bool>,
    last_kind: Cell<SampleKind>,
}

struct Timing {
    wall: Duration,
    /// The warning, if the slice missed its target rate.
    shortfall: Option<String>,
}

/// Takes rounds of slices until there is a verdict or a limit is reached, and gives the outcome its
/// samples and metrics.
pub async fn compare<S: SideRun>(
    planned: PlannedQuery<'_>,
    sessions: &mut Sessions,
    sides: &mut Sides<Option<S>>,
    design: Design,
    first: Option<&QueryOutcome>,
    outcome: &mut QueryOutcome,
) -> Result<(), Vec<Failure>> {
    let mut rules = Rules::clone(planned.rules);
    if sessions.reference.is_none() {
        rules.runs = rules.runs.max(Some(FEW_SLICES));
        rules.max_runs = Some(design.max_slices.min(rules.max_runs.unwrap_or(usize::MAX)));
    }
    let planned = PlannedQuery { rules: &rules, ..planned };
    let Sides { reference, tested } = sides;
    let comparison = Comparison {
        planned,
        first: first.map(|first| first.metrics.as_slice()),
        sides: Sides { reference, tested }.map(|side| Mutex::new(side.as_mut())),
        percentiles: RefCell::new(Percentiles::new(&design.percentiles, &design.tags)),
        timings: RefCell::default(),
        was_cut_short: Cell::new(false),
        last_kind: Cell::default(),
        design,
    };
    let reason = outcome.partial_reason.take();
    let timed = measure::time_slices(planned, sessions, outcome, &comparison);
    if let Err(failures) = Box::pin(timed).await {
        if comparison.last_kind.get() == SampleKind::Duet {
            let hint =
                "both sides were on one core; if that caused the failure, use --method paired";
            outcome.warnings.push(hint.to_owned());
        }
        return Err(failures);
    }
    outcome.partial_reason = reason.or(outcome.partial_reason.take());

    outcome.metrics = comparison.metrics(outcome.verdict, outcome.change, outcome.interval);
    outcome.wants_restart |= outcome.metrics.iter().any(|metric| metric.wants_restart);
    for (role, timings) in comparison.timings.borrow().iter() {
        outcome.sides[role].time = comparison.percentiles.borrow().median(role);
        // One stall of the machine can make any slice late.
        let mut shortfalls = timings.iter().filter_map(|timing| timing.shortfall.as_ref());
        let usual = shortfalls.nth(timings.len() / 2);
        outcome.warnings.extend(usual.map(|warning| format!("{role}: {warning}")));
    }
    Ok(())
}

/// Runs a phase, in which any failed call is an error.
pub async fn run_phase(driver: &mut Driver, phase: Phase) -> Result<Summary, QueryError> {
    let failed = |message| QueryError::Server { code: None, message };
    let summary = driver.run(phase).await.map_err(|panic| failed(panic.to_string()))?;
    let failures = summary.measurements.failures();
    if failures.is_empty() { Ok(summary) } else { Err(failed(failures.join("\n"))) }
}

/// Each statement of a slice has the time limit of a query's run of that kind.
pub fn statement_limit(planned: PlannedQuery<'_>, kind: SampleKind) -> Duration {
    match kind {
        SampleKind::Prewarm => planned.prewarm_limit(),
        SampleKind::Duet => planned.run_limit().saturating_mul(2),
        _ => planned.run_limit(),
    }
}

impl<S: SideRun> Comparison<'_, S> {
    /// Throughput, with the schedule's judgement of it, and then the percentiles.
    fn metrics(
        &self,
        verdict: Verdict,
        change: Option<f64>,
        interval: Option<[f64; 2]>,
    ) -> Vec<Metric> {
        let (timings, size) = (self.timings.borrow(), self.design.slice_size);
        let values = timings.each_ref().map(|all| {
            let time = all.iter().map(|timing| timing.wall).sum();
            (!all.is_empty()).then(|| rate(size * all.len() as u64, time))
        });
        let slices =
            timings.each_ref().map(|all| all.iter().map(|it| rate(size, it.wall)).collect());
        let (name, unit) = (THROUGHPUT.to_owned(), "ops/s".to_owned());
        let mut throughput =
            Metric { name, unit, values, verdict, change, interval, ..Metric::default() };
        let earlier = self.first.unwrap_or_default();
        throughput.set_slices(earlier, slices);
        [vec![throughput], self.percentiles.borrow().judge(self.planned.threshold(), earlier)]
            .concat()
    }

    async fn run_slice(&self, role: Role, kind: SampleKind) -> Result<Duration, QueryError> {
        self.last_kind.set(kind);
        let mut side = self.sides[role].lock().await;
        let summary = side.as_mut().expect("only a side that is there is run").slice(kind).await?;
        let done = summary.measurements.operations.max(1) as f64 / self.design.slice_size as f64;
        self.was_cut_short.set(self.was_cut_short.get() || done < 1.0);
        // At a target rate, the last call's latency is no part of the throughput.
        let wall = summary.paced_time.unwrap_or(summary.elapsed).div_f64(done);
        if kind == SampleKind::Alone {
            self.percentiles.borrow_mut().add(role, &summary.measurements);
            self.timings.borrow_mut()[role].push(Timing { wall, shortfall: summary.shortfall() });
        }
        Ok(wall)
    }
}

impl<S: SideRun> Slices for Comparison<'_, S> {
    fn run(
        &self,
        role: Role,
        kind: SampleKind,
    ) -> LocalBoxFuture<'_, Result<Duration, QueryError>> {
        Box::pin(self.run_slice(role, kind))
    }

    fn obstacle_to_duet(&self) -> Option<&'static str> {
        if self.design.is_paced {
            Some("a target rate is meant for the whole machine, and not for half a core")
        } else if self.was_cut_short.get() {
            Some("a slice does not end within the time limit")
        } else if self.design.max_slices < SLICES_FOR_DUETS {
            Some("`operationcount` allows too few slices")
        } else {
            None
        }
    }

    fn limit(&self, schedule: Schedule) -> Schedule {
        let factor = if self.first.is_some() { CONFIRMATION_FACTOR } else { 1 };
        let most = self.design.max_slices.saturating_mul(factor as usize);
        let max_rounds = Some(most.min(schedule.max_rounds.unwrap_or(usize::MAX)));
        Schedule { budget: self.design.budget, max_rounds, ..schedule }
    }

    fn wants_round_alone(&self, throughput: &Finding, rounds: usize, elapsed: Duration) -> bool {
        let (Design { budget, max_slices, required, .. }, judged) =
            (&self.design, throughput.judgement);
        if self.planned.rules.max_runs.is_some_and(|most| rounds >= most) {
            return false;
        }
        let may_be_large = judged.verdict == Verdict::Unsure && judged.change.is_some_and(is_large);
        if may_be_large && rounds < ROUNDS_FOR_A_LARGE_CHANGE {
            return true;
        }
        let metrics = self.metrics(judged.verdict, judged.change, judged.interval);
        let undecided = self.first.is_some_and(|first| is_undecided(first, &metrics));
        let factor = if undecided { CONFIRMATION_FACTOR } else { 1 };
        if rounds >= max_slices.saturating_mul(factor as usize)
            || elapsed >= budget.saturating_mul(factor)
        {
            return false;
        }
        let timings = self.timings.borrow();
        let alone: Duration = timings.iter().flat_map(|(_, all)| all).map(|it| it.wall).sum();
        let threshold = self.planned.threshold();
        undecided
            || required.wants_slices(&metrics, threshold)
            || self.percentiles.borrow().wants_values(alone.div_duration_f64(*budget))
    }
}
