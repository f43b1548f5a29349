//! Gives the verdict on the time that a user waits, from the clock that shows it best.
//!
//! CPU time in a duet is by far the steadier clock. It stands for wall time unless the runs alone
//! show waiting, another degree of parallelism, or contention between threads.

use std::time::Duration;

use itertools::Itertools;

use super::rounds::{log_ratios, nanos};
use super::{
    Estimate, Judgement, Round, Rounds, Run, Sequential, is_large, median, merges, runqueue,
};
use crate::outcome::{Evidence, Verdict};
use crate::plan::{Role, Sides};

/// The ratio of wall time to CPU time can differ by this much between two identical engines.
const MIN_TOLERANCE: f64 = 0.05;
/// That ratio counts as unchanged if it and its standard error take under this share of the tolerance.
const SURE_SHARE: f64 = 0.8;
/// The levels at which the runs alone overrule CPU time, by that ratio and by wall time itself.
const RATIO_ALPHA: f64 = 0.025;
const WALL_ALPHA: f64 = 0.005;
/// The runs alone overrule CPU time only from this many rounds on.
const ROUNDS_TO_OVERRULE: usize = 4;
/// After this many rounds alone, their estimate decides even if it is not significant.
const ROUNDS_TO_CHOOSE: usize = 16;
/// On a loaded machine, CPU time is trusted only after this many rounds alone.
const LOADED_ROUNDS: usize = 6;
/// A gap this wide between the two clocks is worth more rounds, even if it is not significant.
const SUSPICIOUS_GAP: f64 = 0.2;
/// A query waits if its wall time passes its CPU time by both of these.
const WAITING_RATIO: f64 = 1.15;
const WAITING_TIME: Duration = Duration::from_millis(2);
/// A side keeps more cores busy than another, or than one, if it passes it by this factor.
const MORE_CORES: f64 = 1.15;
/// By the sign test, an unchanged query is slower in all of this many rounds once in 256 times.
const ROUNDS_FOR_THE_SIGN_TEST: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Finding {
    pub judgement: Judgement,
    pub evidence: Evidence,
    /// The interval of the runs alone, given where CPU time decided.
    pub wall_interval: Option<[f64; 2]>,
    /// Why a verdict is withheld that the clock alone would give.
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The runs alone have not yet shown that wall time follows CPU time.
    Clocks,
    /// Other work held cores that the seemingly slower side would have used.
    Load,
    /// It seems to take twice the wall time or more, which no other clock may clear.
    LargeChange,
}

impl Finding {
    pub fn by_wall_time(judgement: Judgement, evidence: Evidence) -> Finding {
        Finding { judgement, evidence, wall_interval: None, doubt: None }
    }

    fn withheld(self, doubt: Doubt) -> Finding {
        let judgement = Judgement {
            verdict: Verdict::Unsure,
            is_limited_by_processes: false,
            ..self.judgement
        };
        Finding { judgement, doubt: Some(doubt), ..self }
    }
}

/// Takes the rounds on each pair of processes. It needs nothing else, so a verdict can be worked
/// out again from the samples in a report.
pub fn find(pairs: &[Rounds], threshold: f64) -> Finding {
    let clamp = |pair: &Rounds| runqueue::clamp_runqueue_delay(&pair.alone);
    let alone = pairs.iter().map(clamp).collect_vec();
    let all_alone = alone.concat();
    let wall = judge(alone.iter().map(Vec::as_slice), Run::unqueued_wall, threshold);

    let finding = if pairs.last().is_some_and(|last| !last.duet.is_empty()) {
        let cpu = judge(pairs.iter().map(|pair| &pair.duet[..]), |run| run.cpu, threshold);
        let by_cpu = Finding {
            wall_interval: wall.interval,
            ..Finding::by_wall_time(cpu, Evidence::CpuTime)
        };
        let has_merges = pairs.iter().any(|pair| merges::has_merges(&pair.duet));
        match choose_clock(&all_alone, &cpu, has_merges, threshold) {
            Some(Evidence::CpuTime) => by_cpu,
            // Runs alone that have met no merge know only part of the cost.
            Some(_) if has_merges && !merges::has_merges(&all_alone) => {
                by_cpu.withheld(Doubt::Clocks)
            }
            Some(evidence) => Finding::by_wall_time(wall, evidence),
            // Until the duets have had their say, there is no verdict to withhold.
            None if cpu.is_open() => by_cpu,
            None => by_cpu.withheld(Doubt::Clocks),
        }
    } else {
        let evidence = if waits(&all_alone) { Evidence::Waiting } else { Evidence::WallTime };
        Finding::by_wall_time(wall, evidence)
    };

    if may_be_flipped(&all_alone, &finding.judgement) {
        return finding.withheld(Doubt::Load);
    }
    match large_slowdown(&alone, wall, threshold) {
        Some(large) if finding.judgement.verdict != Verdict::Slower => large,
        _ => finding,
    }
}

/// The verdict on CPU time as a measure of its own.
pub fn judge_cpu_time(pairs: &[Rounds], threshold: f64) -> Judgement {
    let by_duet = judge(pairs.iter().map(Rounds::for_cpu_time), |run| run.cpu, threshold);
    if by_duet.verdict != Verdict::Unsure || pairs.iter().all(|pair| pair.duet.is_empty()) {
        return by_duet;
    }
    // The duets may be too few for a verdict, since they stop once wall time decides.
    let alone = judge(pairs.iter().map(|pair| &pair.alone[..]), |run| run.cpu, threshold);
    if alone.verdict == Verdict::Unsure { by_duet } else { alone }
}

fn judge<'a>(
    pairs: impl Iterator<Item = &'a [Round]>,
    time: fn(&Run) -> Duration,
    threshold: f64,
) -> Judgement {
    let estimates = pairs.filter_map(|rounds| estimate(rounds, time));
    Sequential::new(threshold).judge(&estimates.collect_vec())
}

/// The change in one figure of these rounds, with the merges of a write included.
fn estimate(rounds: &[Round], time: fn(&Run) -> Duration) -> Option<Estimate> {
    let figure = |run: &Run| nanos(time(run));
    match merges::has_merges(rounds) {
        true => Estimate::of(&log_ratios(&merges::cycles(rounds), figure)),
        false => Estimate::of_rounds(&log_ratios(rounds, figure)),
    }
}

/// Whether either side spends a real part of three runs in four off the CPU.
fn waits(alone: &[Round]) -> bool {
    let off_cpu = |run: &Run| {
        !run.cpu.is_zero()
            && run.wall_cpu_ratio() > WAITING_RATIO
            && run.unqueued_wall() > run.cpu + WAITING_TIME
    };
    let waiting_runs = |role: Role| alone.iter().filter(|round| off_cpu(&round[role])).count();
    Role::BOTH.into_iter().any(|role| 4 * waiting_runs(role) > 3 * alone.len())
}

/// Chooses the clock that decides, given the duets' judgement of CPU time. Returns `None` if that
/// takes more rounds.
fn choose_clock(
    alone: &[Round],
    duets: &Judgement,
    has_merges: bool,
    threshold: f64,
) -> Option<Evidence> {
    if waits(alone) {
        return Some(Evidence::Waiting);
    }
    if alone.len() < LOADED_ROUNDS && runqueue::is_unchecked(alone) {
        return None;
    }
    let (cpu, tolerance) = (duets.change?.ln_1p(), threshold.max(MIN_TOLERANCE));
    let wall_cpu = Estimate::of(&log_ratios(alone, Run::wall_cpu_ratio))?;
    let wall = Estimate::of(&log_ratios(alone, |run| nanos(run.unqueued_wall())))?;
    let class = |ratio: f64| (ratio.exp_m1() > threshold, ratio.exp_m1() < -threshold);
    let (may_overrule, last_look) =
        (alone.len() >= ROUNDS_TO_OVERRULE, alone.len() >= ROUNDS_TO_CHOOSE);

    if wall_cpu.mean.abs() + wall_cpu.standard_error > SURE_SHARE * tolerance {
        let matters = wall_cpu.mean.abs() > tolerance || class(cpu + wall_cpu.mean) != class(cpu);
        if matters && (last_look || may_overrule && wall_cpu.rejects(0.0, RATIO_ALPHA)) {
            let is_parallel = busy_cores(alone).iter().any(|(_, &cores)| cores > MORE_CORES);
            return Some(if is_parallel { Evidence::Parallelism } else { Evidence::Waiting });
        }
        if !last_look {
            return None;
        }
    }

    let [low, high] = duets.interval.filter(|_| !duets.is_open())?.map(f64::ln_1p);
    let gap = (wall.mean - cpu).abs();
    // The few runs alone may have met none of the merges that the duets did, and then must differ.
    if !has_merges && gap > tolerance && class(wall.mean) != class(cpu) {
        if may_overrule && wall.rejects(wall.mean.clamp(low, high), WALL_ALPHA) {
            return Some(Evidence::Disagreement);
        }
        if gap > SUSPICIOUS_GAP && !last_look {
            return None;
        }
    }
    Some(Evidence::CpuTime)
}

/// The cores that each side keeps busy when it can have them, as the upper quartile of its runs.
fn busy_cores(alone: &[Round]) -> Sides<f64> {
    Sides::from_fn(|role| {
        let cores = alone.iter().map(|round| round[role].wall_cpu_ratio().recip());
        cores.sorted_by(f64::total_cmp).nth(alone.len() * 3 / 4).unwrap_or(1.0)
    })
}

/// Load takes most from the side that would use more cores. If that side seems the slower, and its
/// least disturbed runs say otherwise, a quiet machine might give the opposite verdict.
fn may_be_flipped(alone: &[Round], judgement: &Judgement) -> bool {
    let slower = match judgement.verdict {
        Verdict::Slower => Role::Tested,
        Verdict::Faster => Role::Reference,
        _ => return false,
    };
    let cores = busy_cores(alone);
    let least_wall = |role: Role| {
        let cpu = median(&alone.iter().map(|round| round[role].cpu).collect_vec());
        nanos(cpu.unwrap_or_default()) / cores[role]
    };
    runqueue::is_unchecked(alone)
        && cores[slower] > MORE_CORES * cores[slower.other()]
        && least_wall(slower) < least_wall(slower.other())
}

/// Wall time has the last word where it shows twice the time or more on every pair of processes.
fn large_slowdown(alone: &[Vec<Round>], wall: Judgement, threshold: f64) -> Option<Finding> {
    let is_large = |ratio: f64| is_large(ratio.exp_m1()) && ratio.exp_m1() > threshold;
    // The kernel may have called a real wait queueing, so here that time is left in.
    let raw = log_ratios(&alone.concat(), |run| nanos(run.wall));
    let always = !raw.is_empty() && raw.iter().copied().all(is_large) && wall.change >= Some(0.0);
    if always && alone.last()?.len() >= ROUNDS_FOR_THE_SIGN_TEST {
        // Its size may vary so much that only its sign is certain.
        let raw = judge(alone.iter().map(Vec::as_slice), |run| run.wall, threshold);
        let judgement = Judgement {
            verdict: Verdict::Slower,
            is_limited_by_processes: alone.len() == 1,
            ..raw
        };
        return Some(Finding::by_wall_time(judgement, Evidence::WallTime));
    }
    let looks_large = |rounds: &Vec<Round>| {
        estimate(rounds, Run::unqueued_wall).is_some_and(|it| is_large(it.mean))
    };
    let doubt = (wall.verdict != Verdict::Slower).then_some(Doubt::LargeChange);
    let judgement =
        if doubt.is_some() { Judgement { verdict: Verdict::Unsure, ..wall } } else { wall };
    (always || alone.iter().all(looks_large))
        .then_some(Finding { doubt, ..Finding::by_wall_time(judgement, Evidence::WallTime) })
}
