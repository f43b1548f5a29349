//! Corrects the run queue delay that the kernel reports.
//!
//! Some kernels add part of a thread's sleep to that delay, which would hide real waiting.

use std::time::Duration;

use super::{Round, Run};
use crate::plan::{Role, Sides};

/// Undisturbed runs agree on their time off the CPU to within this share of their wall time.
const AGREEMENT: f64 = 0.02;

/// Limits each run's delay to the time that it spent off the CPU beyond what is usual for its side.
pub fn clamp_runqueue_delay(rounds: &[Round]) -> Vec<Round> {
    // Both sides are corrected or neither is, so that they stay comparable.
    let Some(usual) = usual_off_cpu(rounds) else { return rounds.to_vec() };
    let limit = |run: Run, usual: f64| {
        let excess = Duration::from_secs_f64((off_cpu(&run) - usual).max(0.0));
        Run { queued: run.queued.min(excess), ..run }
    };
    rounds.iter().map(|round| Sides::from_fn(|role| limit(round[role], usual[role]))).collect()
}

/// Whether a delay was taken out of some wall time, with no usual time to check it against.
pub fn is_unchecked(rounds: &[Round]) -> bool {
    let corrected = |run: &Run| run.queued > run.wall.mul_f64(AGREEMENT);
    usual_off_cpu(rounds).is_none()
        && rounds.iter().any(|round| round.iter().any(|(_, run)| corrected(run)))
}

/// Each side's seconds off the CPU, if most of its runs agree on them. Under load they seldom do.
fn usual_off_cpu(rounds: &[Round]) -> Option<Sides<f64>> {
    let of = |role: Role| {
        let mut runs: Vec<_> = rounds.iter().map(|round| round[role]).collect();
        runs.sort_by(|a, b| off_cpu(a).total_cmp(&off_cpu(b)));
        let median = off_cpu(runs.get(runs.len().saturating_sub(1) / 2)?);
        let agrees =
            |run: &&Run| (off_cpu(run) - median).abs() <= AGREEMENT * run.wall.as_secs_f64();
        (2 * runs.iter().filter(agrees).count() > runs.len()).then_some(median)
    };
    Some(Sides { reference: of(Role::Reference)?, tested: of(Role::Tested)? })
}

/// This is negative for a run on several cores.
fn off_cpu(run: &Run) -> f64 {
    run.wall.as_secs_f64() - run.cpu.as_secs_f64()
}
