//! How much of the kernel's account of time in the run queue to believe.
//!
//! Some kernels add part of a thread's sleep to it. Taken as it comes, it would hide real waiting.

use std::time::Duration;

use super::{Round, Run};
use crate::plan::{Role, Sides};

/// Undisturbed runs agree on their time off the CPU to within this share of their wall time.
const AGREEMENT: f64 = 0.02;

/// The rounds, with no run queued for longer than its side's undisturbed runs allow.
pub fn believable(rounds: &[Round]) -> Vec<Round> {
    // Both sides or neither, so that they are corrected alike.
    let Some(usual) = usual_idle(rounds) else { return rounds.to_vec() };
    let limit = |run: Run, usual: f64| {
        let excess = Duration::from_secs_f64((idle(&run) - usual).max(0.0));
        Run { queued: run.queued.min(excess), ..run }
    };
    rounds.iter().map(|round| Sides::from_fn(|role| limit(round[role], usual[role]))).collect()
}

/// Whether some wall time rests on the kernel's word alone.
pub fn is_unchecked(rounds: &[Round]) -> bool {
    let corrected = |run: &Run| run.queued > run.wall.mul_f64(AGREEMENT);
    usual_idle(rounds).is_none()
        && rounds.iter().any(|round| round.iter().any(|(_, run)| corrected(run)))
}

/// Each side's seconds off the CPU, if most of its runs agree on them. Crowded runs seldom do.
fn usual_idle(rounds: &[Round]) -> Option<Sides<f64>> {
    let of = |role: Role| {
        let mut runs: Vec<_> = rounds.iter().map(|round| round[role]).collect();
        runs.sort_by(|a, b| idle(a).total_cmp(&idle(b)));
        let median = idle(runs.get(runs.len().saturating_sub(1) / 2)?);
        let agrees = |run: &&Run| (idle(run) - median).abs() <= AGREEMENT * run.wall.as_secs_f64();
        (2 * runs.iter().filter(agrees).count() > runs.len()).then_some(median)
    };
    Some(Sides { reference: of(Role::Reference)?, tested: of(Role::Tested)? })
}

/// Negative for a run on several cores.
fn idle(run: &Run) -> f64 {
    run.wall.as_secs_f64() - run.cpu.as_secs_f64()
}
