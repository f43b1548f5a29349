//! Lets the sides take turns until there is a verdict or the workload's limits are reached.

use std::time::Instant;

use super::metrics::{Rounds, is_undecided};
use super::side_run::SideRun;
use crate::measure::PlannedQuery;
use crate::outcome::{Metric, QueryOutcome, Verdict};
use crate::plan::Role;
use crate::stats::{ROUNDS_FOR_A_LARGE_CHANGE, Sequential, Stage, is_large};

/// With fewer rounds than this, `operationcount` is the likely cause of an `unsure`.
const FEW_ROUNDS: usize = 10;
/// Confirming needs more evidence, so an undecided change gets this many times the operations and
/// the time. A real regression would otherwise be cleared for lack of samples.
const CONFIRMATION_FACTOR: u32 = 4;

/// Returns `None` after a failure, which that side has recorded.
pub async fn alternate(
    planned: PlannedQuery<'_>,
    sides: &mut [SideRun<'_>],
    first: Option<&[Metric]>,
    outcome: &mut QueryOutcome,
) -> Option<()> {
    // The tested side's properties set the limits for both sides.
    let settings = sides.last()?.settings()?;
    let budget = settings.time_limit.unwrap_or(planned.budget());
    let slice = settings.slice_operations.min(settings.operations.unwrap_or(u64::MAX));
    let allowed = settings.operations.map_or(usize::MAX, |count| (count / slice) as usize);
    let alone = sides.len() == 1;
    let least = planned.rules.runs.unwrap_or(0).max(if alone { FEW_ROUNDS } else { 0 });
    for side in sides.iter_mut() {
        // This slice is the prewarm.
        side.slice(slice, budget).await?;
    }

    let stage = if first.is_some() { Stage::Confirming } else { Stage::First };
    let (start, test) = (Instant::now(), Sequential::new(outcome.threshold, stage));
    let mut rounds = Rounds::new(&settings.percentiles);
    while rounds.count() < planned.rules.max_runs.unwrap_or(usize::MAX) {
        let mut order: Vec<_> = sides.iter_mut().collect();
        if rounds.count() % 2 == 1 {
            order.reverse();
        }
        let mut slices = Vec::new();
        for side in order {
            slices.push((side.role, side.slice(slice, budget).await?));
        }
        rounds.add(slices.iter().map(|(role, slice)| (*role, slice)));
        outcome.metrics = rounds.judge(test);

        let decided = outcome.metrics.iter().all(|metric| metric.verdict != Verdict::Unsure);
        let undecided = first.is_some_and(|first| is_undecided(first, &outcome.metrics));
        let times = if undecided { CONFIRMATION_FACTOR } else { 1 };
        let spent = rounds.count() >= allowed.saturating_mul(times as usize)
            || start.elapsed() >= budget.saturating_mul(times);
        let may_be_large = rounds.count() < ROUNDS_FOR_A_LARGE_CHANGE
            && outcome.metrics[0].verdict == Verdict::Unsure
            && outcome.metrics[0].change.is_some_and(is_large);
        let is_done = decided && rounds.count() >= least;
        if is_done || (spent && !may_be_large) {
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
