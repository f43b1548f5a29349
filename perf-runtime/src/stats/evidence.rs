//! Whether CPU time may speak for wall time, judged from the runs alone.

use std::time::Duration;

use super::{Estimate, Rounds, Run, crowding};
use crate::outcome::Evidence;
use crate::plan::Role;

/// The shape of two identical engines can drift by about this much.
const LEAST_TOLERANCE: f64 = 0.05;
/// After this many rounds alone, a doubt is settled by the estimate as it stands.
const MOST_ROUNDS: usize = 16;
/// The fewest rounds alone that can vouch for CPU time while other work disturbs them.
const CROWDED_ROUNDS: usize = 6;
/// A query waits if its wall time passes its CPU time by both of these.
const WAITING_SHAPE: f64 = 1.15;
const WAITING_TIME: Duration = Duration::from_millis(2);
/// A gap between the two clocks that is too wide to pass as noise without a second look.
const SUSPICIOUS_GAP: f64 = 0.2;

/// Whether either side spends a real part of every run off the CPU.
pub fn waits(rounds: &Rounds) -> bool {
    let idle = |run: &Run| run.shape() > WAITING_SHAPE && run.own_wall() > run.cpu + WAITING_TIME;
    Role::BOTH.into_iter().any(|role| {
        let idle_runs = rounds.alone.iter().filter(|round| idle(&round[role])).count();
        4 * idle_runs > 3 * rounds.alone.len()
    })
}

/// Which clock decides, given the duet's change in CPU time as a log ratio. `None` asks for more
/// rounds alone.
pub fn choose(rounds: &Rounds, cpu: f64, threshold: f64) -> Option<Evidence> {
    let tolerance = threshold.max(LEAST_TOLERANCE);
    let count = rounds.alone.len();
    let shape = Estimate::of(&rounds.shape_ratios())?;
    let wall = Estimate::of(&rounds.wall_ratios())?;
    let class = |ratio: f64| (ratio.exp_m1() > threshold, ratio.exp_m1() < -threshold);
    let last_look = count >= MOST_ROUNDS;

    if count < CROWDED_ROUNDS && crowding::is_unchecked(&rounds.alone) {
        return None;
    }
    if shape.centre.abs() + shape.standard_error > 0.8 * tolerance {
        let matters = shape.centre.abs() > tolerance || class(cpu + shape.centre) != class(cpu);
        if matters && (last_look || count >= 4 && shape.rules_out(0.0, 0.05)) {
            return Some(why_shapes_differ(rounds));
        }
        if !last_look {
            return None;
        }
    }

    let gap = (wall.centre - cpu).abs();
    if gap > tolerance && class(wall.centre) != class(cpu) {
        if count >= 4 && wall.rules_out(cpu, 0.01) {
            return Some(Evidence::Disagreement);
        }
        if gap > SUSPICIOUS_GAP && !last_look {
            return None;
        }
    }
    Some(Evidence::CpuTime)
}

fn why_shapes_differ(rounds: &Rounds) -> Evidence {
    let parallel = Role::BOTH.into_iter().any(|role| {
        let runs = rounds.alone.iter().filter(|round| round[role].is_parallel()).count();
        2 * runs > rounds.alone.len()
    });
    if parallel { Evidence::Parallelism } else { Evidence::Waiting }
}
