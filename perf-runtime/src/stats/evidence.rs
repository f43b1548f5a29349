//! Decides from the runs alone whether a change in CPU time stands for the change in wall time.

use std::time::Duration;

use super::{Estimate, Rounds, Run, runqueue};
use crate::outcome::Evidence;
use crate::plan::Role;

/// The ratio of wall time to CPU time can differ by this much between two identical engines.
const MIN_TOLERANCE: f64 = 0.05;
/// After this many rounds alone, the estimate decides even if it is not significant.
const MAX_ROUNDS: usize = 16;
/// On a loaded machine, CPU time is trusted only after this many rounds alone.
const LOADED_ROUNDS: usize = 6;
/// A query waits if its wall time passes its CPU time by both of these.
const WAITING_RATIO: f64 = 1.15;
const WAITING_TIME: Duration = Duration::from_millis(2);
/// A gap this wide between the two clocks is worth more rounds, even if it is not significant.
const SUSPICIOUS_GAP: f64 = 0.2;

/// Whether either side spends a real part of every run off the CPU.
pub fn waits(rounds: &Rounds) -> bool {
    let off_cpu = |run: &Run| {
        run.wall_cpu_ratio() > WAITING_RATIO && run.unqueued_wall() > run.cpu + WAITING_TIME
    };
    Role::BOTH.into_iter().any(|role| {
        let waiting_runs = rounds.alone.iter().filter(|round| off_cpu(&round[role])).count();
        4 * waiting_runs > 3 * rounds.alone.len()
    })
}

/// Chooses the clock that decides, given the duet's change in CPU time as a log ratio. Returns
/// `None` if that takes more rounds alone.
pub fn choose(rounds: &Rounds, cpu: f64, threshold: f64) -> Option<Evidence> {
    let tolerance = threshold.max(MIN_TOLERANCE);
    let count = rounds.alone.len();
    let wall_cpu = Estimate::of(&rounds.wall_cpu_ratios())?;
    let wall = Estimate::of(&rounds.wall_ratios())?;
    let class = |ratio: f64| (ratio.exp_m1() > threshold, ratio.exp_m1() < -threshold);
    let last_look = count >= MAX_ROUNDS;

    if count < LOADED_ROUNDS && runqueue::is_unchecked(&rounds.alone) {
        return None;
    }
    if wall_cpu.mean.abs() + wall_cpu.standard_error > 0.8 * tolerance {
        let matters = wall_cpu.mean.abs() > tolerance || class(cpu + wall_cpu.mean) != class(cpu);
        if matters && (last_look || count >= 4 && wall_cpu.rejects(0.0, 0.05)) {
            return Some(why_ratios_differ(rounds));
        }
        if !last_look {
            return None;
        }
    }

    let gap = (wall.mean - cpu).abs();
    if gap > tolerance && class(wall.mean) != class(cpu) {
        if count >= 4 && wall.rejects(cpu, 0.01) {
            return Some(Evidence::Disagreement);
        }
        if gap > SUSPICIOUS_GAP && !last_look {
            return None;
        }
    }
    Some(Evidence::CpuTime)
}

fn why_ratios_differ(rounds: &Rounds) -> Evidence {
    let parallel = Role::BOTH.into_iter().any(|role| {
        let runs = rounds.alone.iter().filter(|round| round[role].is_parallel()).count();
        2 * runs > rounds.alone.len()
    });
    if parallel { Evidence::Parallelism } else { Evidence::Waiting }
}
