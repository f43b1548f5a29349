//! Lets the sides take turns until there is a verdict or the workload's limits are reached.

use std::time::Instant;

use super::lane::Lane;
use super::metrics::{Rounds, is_in_doubt};
use crate::measure::Subject;
use crate::outcome::{Metric, QueryOutcome, Verdict};
use crate::plan::Role;
use crate::stats::{ROUNDS_FOR_A_LARGE_CHANGE, Sequential, Stage, is_large};

/// With fewer rounds than this, `operationcount` is the likely cause of an `unsure`.
const FEW_ROUNDS: usize = 10;
/// Confirming asks for more proof, so a change that is in doubt gets this many times the
/// operations and the time. A real regression would otherwise be cleared for want of them.
const PATIENCE: u32 = 4;

/// `None` after a failure, which its lane keeps.
pub async fn alternate(
    subject: Subject<'_>,
    lanes: &mut [Lane<'_>],
    first: Option<&[Metric]>,
    outcome: &mut QueryOutcome,
) -> Option<()> {
    // The tested side's properties set the course for both.
    let settings = lanes.last()?.settings()?;
    let budget = settings.time_limit.unwrap_or(subject.budget());
    let slice = settings.slice_operations.min(settings.operations.unwrap_or(u64::MAX));
    let allowed = settings.operations.map_or(usize::MAX, |count| (count / slice) as usize);
    let alone = lanes.len() == 1;
    let least = subject.rules.runs.unwrap_or(0).max(if alone { FEW_ROUNDS } else { 0 });
    for lane in lanes.iter_mut() {
        // The prewarm.
        lane.slice(slice, budget).await?;
    }

    let stage = if first.is_some() { Stage::Confirming } else { Stage::First };
    let (start, test) = (Instant::now(), Sequential::new(outcome.threshold, stage));
    let mut rounds = Rounds::new(&settings.percentiles);
    while rounds.count() < subject.rules.max_runs.unwrap_or(usize::MAX) {
        let mut order: Vec<_> = lanes.iter_mut().collect();
        if rounds.count() % 2 == 1 {
            order.reverse();
        }
        let mut slices = Vec::new();
        for lane in order {
            slices.push((lane.role, lane.slice(slice, budget).await?));
        }
        rounds.add(slices.iter().map(|(role, slice)| (*role, slice)));
        outcome.metrics = rounds.judge(test);

        let decided = outcome.metrics.iter().all(|metric| metric.verdict != Verdict::Unsure);
        let doubted = first.is_some_and(|first| is_in_doubt(first, &outcome.metrics));
        let times = if doubted { PATIENCE } else { 1 };
        let spent = rounds.count() >= allowed.saturating_mul(times as usize)
            || start.elapsed() >= budget.saturating_mul(times);
        let may_be_large = rounds.count() < ROUNDS_FOR_A_LARGE_CHANGE
            && outcome.metrics[0].verdict == Verdict::Unsure
            && outcome.metrics[0].change.is_some_and(is_large);
        if spent && !may_be_large || decided && rounds.count() >= least {
            break;
        }
    }

    outcome.runs = rounds.count();
    for role in Role::BOTH {
        outcome.sides[role].time = rounds.median(role);
    }
    if alone {
        outcome.partial_reason = Some("there is no reference".to_owned());
    } else if allowed < FEW_ROUNDS {
        outcome.warnings.push(format!(
            "`operationcount` allows only {allowed} slices of {slice} operations, and a verdict may \
             need {FEW_ROUNDS}; raise it, or lower `sliceoperations`"
        ));
    }
    Some(())
}
