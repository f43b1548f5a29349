//! Chooses a query's method, and takes its timed rounds.

use std::time::{Duration, Instant};

use super::cores::{self, SharedCore};
use super::faults::{Consequence, Fault};
use super::sampler::Sampler;
use super::{ClassicRule, MethodChoice, Purge, expectations, idle, purge};
use crate::outcome::{Evidence, MeasureKind, Method};
use crate::plan::{Expectation, Role};
use crate::stats::{Finding, Next, Round, Rounds, Schedule, Stage, classic};

/// On one core, a round lasts as long as both sides' CPU times together. `auto` allows a duet if
/// that is at most `CHEAP_DUET`, or at most `MAX_DUET_SLOWDOWN` times a round alone.
const CHEAP_DUET: Duration = Duration::from_secs(1);
const MAX_DUET_SLOWDOWN: u32 = 4;
const CLASSIC_CONFIRMING_RUNS: usize = 7;
/// A limit on time is compared with the median of at least this many runs.
const RUNS_FOR_A_LIMIT: usize = 6;
/// An expected speed-up fails only if the confidence interval rules it out. That needs this many
/// rounds, even past the time budget.
const RUNS_FOR_A_RATIO: usize = 8;

/// Takes rounds until there is a finding, and notes the method in the outcome.
pub async fn take_rounds(
    sampler: &mut Sampler<'_>,
    prewarm: Round,
) -> Result<(Rounds, Finding), Fault> {
    let choice = sampler.planned.rules.method;
    if choice == MethodChoice::Classic && sampler.slices.is_none() {
        return classic_rounds(sampler).await;
    }
    let mut duet = matches!(choice, MethodChoice::Auto | MethodChoice::Duet);
    if duet && let Some(reason) = obstacle_to_duet(sampler, prewarm).await {
        if choice == MethodChoice::Duet {
            sampler.outcome.warnings.push(format!("measured paired, because {reason}"));
        }
        duet = false;
    }
    let taken = sequential_rounds(sampler, duet).await;
    sampler.shared_core = None;
    if let (true, Ok(_), Some(processes)) = (duet, &taken, sampler.processes)
        // The merges that follow a workload's writes are its own work.
        && !sampler.planned.query().writes()
        && !idle::are_idle(processes).await
    {
        sampler.outcome.warnings.push(format!("measured paired, because {}", idle::BUSY));
        return sequential_rounds(sampler, false).await;
    }
    taken
}

async fn obstacle_to_duet(sampler: &Sampler<'_>, prewarm: Round) -> Option<&'static str> {
    let Some(processes) = sampler.processes else {
        return Some("a duet needs two engines that chperf started, on Linux");
    };
    let cpu = prewarm.reference.cpu + prewarm.tested.cpu;
    let wall = prewarm.reference.wall + prewarm.tested.wall;
    let memory = processes.reference.memory_given_back() + processes.tested.memory_given_back();
    let costly =
        cpu > CHEAP_DUET && cpu > wall * MAX_DUET_SLOWDOWN || cpu > sampler.planned.run_limit();
    if let Some(reason) = sampler.slices.and_then(|slices| slices.obstacle_to_duet()) {
        Some(reason)
    } else if sampler.planned.query().writes() && sampler.slices.is_none() {
        Some("a duet is only for SQL that reads")
    } else if memory > cores::free_memory() / 2 {
        Some("two copies of the query might not fit in memory")
    } else if costly && sampler.planned.rules.method == MethodChoice::Auto {
        Some("it would take too long on one core")
    } else if !idle::become_idle(processes).await {
        Some(idle::BUSY)
    } else {
        None
    }
}

pub fn schedule(sampler: &Sampler<'_>, duet: bool) -> Schedule {
    let planned = sampler.planned;
    let expected = &planned.query().expectations;
    let limited = expected.iter().any(|one| matches!(one, Expectation::MaxTime(_)));
    let target = expectations::target_change(expected);
    let schedule = Schedule {
        duet,
        threshold: planned.threshold(),
        stage: sampler.stage,
        budget: planned.budget(),
        min_rounds: planned.rules.runs.unwrap_or(0).max(target.map_or(0, |_| RUNS_FOR_A_RATIO)),
        min_rounds_alone: if limited { RUNS_FOR_A_LIMIT } else { 0 },
        max_rounds: planned.rules.max_runs,
        target,
        fails_on_cpu: sampler.processes.is_some()
            && planned.rules.fail_on.contains(&MeasureKind::Cpu),
    };
    sampler.slices.map_or(schedule, |slices| slices.limit(schedule))
}

async fn sequential_rounds(
    sampler: &mut Sampler<'_>,
    duet: bool,
) -> Result<(Rounds, Finding), Fault> {
    let mut schedule = schedule(sampler, duet);
    sampler.watches_queues = duet;
    let (mut rounds, mut start) = (Rounds::default(), Instant::now());
    loop {
        let mut next = schedule.next(&rounds, start.elapsed());
        if let (Next::Done(finding), Some(slices)) = (&next, sampler.slices)
            && slices.wants_round_alone(finding, rounds.count(), start.elapsed())
        {
            next = Next::Alone;
        }
        match next {
            Next::Alone => rounds.alone.push(round_alone(sampler, rounds.alone.len()).await?),
            Next::Duet => match round_in_duet(sampler, rounds.duet.len()).await? {
                Ok(round) => rounds.duet.push(round),
                Err(reason) => {
                    sampler.outcome.warnings.push(format!("measured paired, because {reason}"));
                    (schedule.duet, start) = (false, Instant::now());
                    rounds.duet.clear();
                }
            },
            Next::Done(finding) => {
                let by_cpu = finding.evidence == Evidence::CpuTime;
                sampler.outcome.method = if by_cpu { Method::Duet } else { Method::Paired };
                return Ok((rounds, finding));
            }
        }
    }
}

async fn classic_rounds(sampler: &mut Sampler<'_>) -> Result<(Rounds, Finding), Fault> {
    let (planned, rules) = (sampler.planned, sampler.planned.rules);
    let for_stage = if sampler.stage == Stage::Confirming { CLASSIC_CONFIRMING_RUNS } else { 0 };
    let min_runs = rules.classic.min_runs.max(rules.runs.unwrap_or(0)).max(for_stage);
    let rule = ClassicRule { min_runs, ..rules.classic.clone() };
    let mut rounds = Rounds::default();
    while rules.max_runs.is_none_or(|most| rounds.count() < most) {
        rounds.alone.push(round_alone(sampler, rounds.count()).await?);
        if rule.stops(&rounds.walls(), planned.budget()) {
            break;
        }
    }
    let times = rounds.walls();
    let judgement = classic::judge(&times, planned.threshold());
    if !judgement.verdict.is_change() && classic::noise(&times) > Some(classic::UNSTABLE) {
        sampler.outcome.warnings.push("unstable: its runs differ by more than 25%".into());
    }
    Ok((rounds, Finding::by_wall_time(judgement, Evidence::WallTime)))
}

/// The sides take turns to go first.
fn leader(round: usize) -> Role {
    Role::BOTH[round % 2]
}

async fn round_alone(sampler: &mut Sampler<'_>, number: usize) -> Result<Round, Fault> {
    purge(sampler.planned.rules, sampler.sessions, Purge::BeforeEachRun).await;
    let mut round = Round::default();
    for role in [leader(number), leader(number).other()] {
        round[role] = sampler.alone(role).await?;
    }
    Ok(round)
}

/// The inner error is a reason to go on without duets.
async fn round_in_duet(
    sampler: &mut Sampler<'_>,
    number: usize,
) -> Result<Result<Round, String>, Fault> {
    purge(sampler.planned.rules, sampler.sessions, Purge::BeforeEachRun).await;
    if let (None, Some(processes)) = (&sampler.shared_core, sampler.processes) {
        match SharedCore::pin(processes) {
            Ok(core) => sampler.shared_core = Some(core),
            Err(error) => return Ok(Err(format!("the engines could not be pinned: {error}"))),
        }
    }
    match sampler.duet(leader(number)).await {
        Err(fault) if sampler.consequence(&fault) == Consequence::LeaveDuet => {
            Ok(Err(format!("a run on the shared core failed: {}", fault.error)))
        }
        result => result.map(Ok),
    }
}
