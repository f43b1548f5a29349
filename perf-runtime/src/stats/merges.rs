//! Groups the rounds of a write, so that each group holds the writes and the merge that they caused.
//!
//! A merge follows only every fifth write or so, can cost ten times as much, and need not follow
//! the same write on both sides. Round by round it would look like a stall, and be trimmed away.

use std::time::Duration;

use super::{Round, Run};
use crate::plan::{Role, Sides};

/// MergeTree merges some five to ten parts at a time, so this many writes meet a merge.
pub const ROUNDS_FOR_A_MERGE: usize = 12;
/// Less work than both of these after the answer is only the write freeing its memory.
const LEAST_SHARE: f64 = 0.2;
const LEAST_TIME: Duration = Duration::from_millis(1);

fn has_merged(run: &Run) -> bool {
    run.merges > LEAST_TIME.max(run.cpu.mul_f64(LEAST_SHARE))
}

pub fn has_merges(rounds: &[Round]) -> bool {
    rounds.iter().flat_map(Sides::iter).any(|(_, run)| has_merged(run))
}

/// Sums the rounds up to each point at which both sides have merged. A side that does not merge
/// is not waited for long. The rounds after the last such point are left out, if there is one.
pub fn cycles(rounds: &[Round]) -> Vec<Round> {
    let (mut cycles, mut start) = (Vec::new(), 0);
    for end in 1..=rounds.len() {
        let cycle = &rounds[start..end];
        let merged = |role: Role| cycle.iter().any(|round| has_merged(&round[role]));
        if Role::BOTH.into_iter().all(merged) || cycle.len() == ROUNDS_FOR_A_MERGE {
            cycles.push(sum(cycle));
            start = end;
        }
    }
    if cycles.is_empty() { vec![sum(rounds)] } else { cycles }
}

/// How many rounds these count as.
pub fn count(rounds: &[Round]) -> usize {
    if has_merges(rounds) { cycles(rounds).len() } else { rounds.len() }
}

/// Each side's mean CPU time in merges for one run, if there were any merges.
pub fn mean_merge_time(rounds: &[Round]) -> Option<Sides<Duration>> {
    has_merges(rounds).then(|| sum(rounds).map(|total| total.merges / rounds.len() as u32))
}

fn sum(rounds: &[Round]) -> Round {
    Sides::from_fn(|role| {
        let total = |time: fn(&Run) -> Duration| rounds.iter().map(|it| time(&it[role])).sum();
        Run {
            wall: total(|run| run.wall),
            cpu: total(|run| run.cpu),
            queued: total(|run| run.queued),
            merges: total(|run| run.merges),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The CPU time of each cycle, for writes of 10 ms with merges of 90 ms after these rounds.
    fn cycles_of(count: usize, reference: &[usize], tested: &[usize]) -> Vec<[u128; 2]> {
        let round = |number| {
            Sides { reference, tested }.map(|merging| {
                let merges = Duration::from_millis(if merging.contains(&number) { 90 } else { 0 });
                Run { cpu: Duration::from_millis(10) + merges, merges, ..Run::default() }
            })
        };
        let cycles = cycles(&Vec::from_iter((0..count).map(round)));
        cycles.iter().map(|it| Role::BOTH.map(|role| it[role].cpu.as_millis())).collect()
    }

    #[test]
    fn merges_that_fall_in_different_rounds_are_compared_with_each_other() {
        assert_eq!(cycles_of(14, &[4, 9, 13], &[4, 10]), [[140, 140], [150, 150]]);
    }

    #[test]
    fn a_side_that_never_merges_is_compared_too() {
        assert_eq!(cycles_of(13, &[], &[4, 9]), [[120, 300]]);
        assert_eq!(cycles_of(5, &[], &[4]), [[50, 140]]);
    }
}
