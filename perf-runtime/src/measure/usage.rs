//! Measures what a query uses besides time, in untimed runs, and judges each measure.

use std::time::Instant;

use super::faults::Fault;
use super::sampler::Sampler;
use crate::outcome::{Measure, MeasureKind, MeasureVerdict, Method, QueryOutcome, Usage};
use crate::plan::{Role, Sides};
use crate::stats::counters::{self, Tolerance};
use crate::stats::median;

/// ClickHouse does not count a thread's memory until it has `max_untracked_memory` of it, and
/// the peak depends on how the threads happened to share the work.
const MEMORY_TOLERANCE: Tolerance = Tolerance { relative: 0.2, absolute: 4 << 20 };
/// A single run's CPU time, as a server reports it, varies by about this much. It is in microseconds.
const CPU_TOLERANCE: Tolerance = Tolerance { relative: 0.2, absolute: 2_000 };

/// Runs the query once on each side, and a few more times if a measure seems to have changed.
pub async fn compare(sampler: &mut Sampler<'_>) -> Result<(), Fault> {
    let planned = sampler.planned;
    let max_rounds = counters::ROUNDS.min(planned.rules.max_runs.unwrap_or(usize::MAX));
    // The timed runs give a better figure for CPU time, where we can read the engines' clocks.
    let kinds = MeasureKind::ALL.into_iter();
    let kinds: Vec<_> =
        kinds.filter(|&kind| kind != MeasureKind::Cpu || sampler.processes.is_none()).collect();
    let (mut usages, start) = (Sides::<Vec<Usage>>::default(), Instant::now());
    for round in 1.. {
        for role in Role::BOTH {
            usages[role].extend(sampler.inspect(role).await?);
        }
        let measures = kinds
            .iter()
            .filter_map(|&kind| Some((kind, judge(kind, &usages, planned.threshold())?)));
        let measures: Vec<_> = measures.collect();
        let is_settled =
            measures.iter().all(|(_, measure)| measure.verdict == MeasureVerdict::Same);
        sampler.outcome.measures.extend(measures);
        if is_settled || round > 1 && (round >= max_rounds || start.elapsed() > planned.budget()) {
            break;
        }
    }
    for (role, usages) in usages.iter_mut() {
        // The run in the middle stands for the side, in reports and against limits.
        usages.sort_by_key(|usage| usage.peak_memory);
        sampler.outcome.sides[role].usage = usages.get(usages.len() / 2).cloned();
    }
    Ok(())
}

/// A change in a measure stands only if both measurements saw it. CPU time from the engines' own
/// clocks needs no such check, since its verdict is already that of all measurements.
pub fn reconcile(first: &QueryOutcome, second: &mut QueryOutcome) {
    let is_clocked = second.sides.tested.samples.iter().any(|sample| sample.cpu.is_some());
    let is_pooled =
        |kind| kind == MeasureKind::Cpu && is_clocked && second.method != Method::Classic;
    for (kind, measure) in second.measures.iter_mut().filter(|(kind, _)| !is_pooled(**kind)) {
        let earlier = first.measures.get(kind).map(|earlier| earlier.verdict);
        if measure.verdict.is_change() && earlier != Some(measure.verdict) {
            measure.verdict = MeasureVerdict::Unsure;
        }
    }
}

/// Returns `None` unless every run reported the measure.
fn judge(kind: MeasureKind, usages: &Sides<Vec<Usage>>, threshold: f64) -> Option<Measure> {
    let (tolerance, per_unit) = match kind {
        MeasureKind::Cpu => (CPU_TOLERANCE, 1e6),
        MeasureKind::PeakMemory => (MEMORY_TOLERANCE, 1.0),
        MeasureKind::RowsRead | MeasureKind::BytesRead | MeasureKind::Disk => {
            (Tolerance { relative: 0.0, absolute: 0 }, 1.0)
        }
    };
    let tolerance = Tolerance { relative: tolerance.relative.max(threshold), ..tolerance };
    let of = |role: Role| {
        usages[role].iter().map(|usage| value(kind, usage)).collect::<Option<Vec<_>>>()
    };
    let values = Sides { reference: of(Role::Reference)?, tested: of(Role::Tested)? };
    Some(Measure {
        reference: median(&values.reference)? as f64 / per_unit,
        tested: median(&values.tested)? as f64 / per_unit,
        verdict: counters::judge(&values, tolerance),
    })
}

fn value(kind: MeasureKind, usage: &Usage) -> Option<u64> {
    match kind {
        MeasureKind::Cpu => {
            let clocks = ["UserTimeMicroseconds", "SystemTimeMicroseconds"];
            clocks.iter().filter_map(|clock| usage.events.get(*clock).copied()).reduce(|a, b| a + b)
        }
        MeasureKind::RowsRead => usage.rows_read,
        MeasureKind::BytesRead => usage.bytes_read,
        MeasureKind::PeakMemory => usage.peak_memory,
        MeasureKind::Disk => None,
    }
}
