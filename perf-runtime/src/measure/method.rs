//! Chooses a query's method, and takes its timed rounds.

use std::time::{Duration, Instant};

use super::cores::{self, SharedCore};
use super::faults::{Consequence, Fault};
use super::sampler::Sampler;
use super::{ClassicRule, MethodChoice, Purge, expectations, idle, purge};
use crate::outcome::{Evidence, MeasureKind, Method, SampleKind};
use crate::plan::{Body, Expectation, Query, Role, Sides};
use crate::sql::{self, Effect, Resource};
use crate::stats::{Finding, Next, Round, Rounds, Schedule, classic};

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

/// Takes rounds until there is a finding, and notes the method in the outcome. Returns the rounds
/// on each pair of processes that the finding rests on.
pub async fn take_rounds(
    sampler: &mut Sampler<'_>,
    prewarm: Round,
) -> Result<(Vec<Rounds>, Finding), Fault> {
    let choice = sampler.planned.rules.method;
    if choice == MethodChoice::Classic && sampler.slices.is_none() {
        return classic_rounds(sampler).await;
    }
    sampler.watches_queues = true;
    let mut duet = matches!(choice, MethodChoice::Auto | MethodChoice::Duet);
    sampler.outcome.paired_reason = None;
    if duet && let Some(reason) = obstacle_to_duet(sampler, prewarm).await {
        leave_duet(sampler, reason);
        duet = false;
    }
    let taken = sequential_rounds(sampler, duet).await;
    sampler.shared_core = None;
    if let (true, Ok(_), Some(processes)) = (duet, &taken, sampler.processes)
        && !idle::are_idle(processes).await
    {
        leave_duet(sampler, idle::BUSY);
        return sequential_rounds(sampler, false).await;
    }
    taken
}

/// Notes the reason, and forgets this measurement's duets, so that no verdict rests on them.
fn leave_duet(sampler: &mut Sampler<'_>, reason: &str) {
    // This is a warning only where the user insisted.
    if sampler.planned.rules.method == MethodChoice::Duet {
        sampler.outcome.warnings.push(format!("measured paired, because {reason}"));
    }
    sampler.outcome.paired_reason = Some(reason.to_owned());
    for (_, side) in sampler.outcome.sides.iter_mut() {
        let last = side.samples.split_off(side.samples.len() - side.last_measurement().len());
        side.samples.extend(last.into_iter().filter(|sample| sample.kind != SampleKind::Duet));
    }
}

async fn obstacle_to_duet(sampler: &Sampler<'_>, prewarm: Round) -> Option<&'static str> {
    let Some(processes) = sampler.processes else {
        return Some("a duet needs two engines that chperf started, on Linux");
    };
    let cpu = prewarm.reference.cpu + prewarm.tested.cpu;
    let wall = prewarm.reference.wall + prewarm.tested.wall;
    let memory = processes.reference.memory_given_back() + processes.tested.memory_given_back();
    let samples = &sampler.outcome.sides.tested.samples;
    let has_shared_a_core = samples.iter().any(|sample| sample.kind == SampleKind::Duet);
    let costly =
        cpu > CHEAP_DUET && cpu > wall * MAX_DUET_SLOWDOWN || cpu > sampler.planned.run_limit();
    if let Some(reason) = sampler.slices.and_then(|slices| slices.obstacle_to_duet()) {
        Some(reason)
    } else if let Body::Shell(_) = sampler.planned.query().body {
        Some("a shell query's own work is not in the engine's CPU time")
    } else if writes_outside_its_engine(sampler.planned.query()) {
        Some("both sides might write to the same place at once")
    } else if memory > cores::free_memory() / 2 {
        Some("two copies of the query might not fit in memory")
    } else if costly && sampler.planned.rules.method == MethodChoice::Auto {
        Some("it would take too long on one core")
    } else if !idle::become_idle(processes, has_shared_a_core).await {
        Some(idle::BUSY)
    } else {
        None
    }
}

fn writes_outside_its_engine(query: &Query) -> bool {
    let Body::Sql(statements) = &query.body else { return false };
    let texts = statements.iter().flat_map(Sides::iter);
    let mut effects = texts.flat_map(|(_, text)| sql::effects(text, ""));
    query.writes()
        && effects.any(|effect| matches!(effect, Effect::Touch(it) if it != Resource::Server))
}

fn schedule(sampler: &Sampler<'_>, duet: bool) -> Schedule {
    let planned = sampler.planned;
    let expected = &planned.query().expectations;
    let limited = expected.iter().any(|one| matches!(one, Expectation::MaxTime(_)));
    let target = expectations::target_change(expected);
    let schedule = Schedule {
        duet,
        threshold: planned.threshold(),
        budget: planned.budget(),
        min_rounds: planned.rules.runs.unwrap_or(0).max(target.map_or(0, |_| RUNS_FOR_A_RATIO)),
        min_rounds_alone: planned.rules.runs_alone.max(if limited { RUNS_FOR_A_LIMIT } else { 0 }),
        max_rounds: planned.rules.max_runs,
        target,
        fails_on_cpu: sampler.processes.is_some()
            && planned.rules.fail_on.contains(&MeasureKind::Cpu),
        may_merge: sampler.awaits_merges && planned.query().reset.is_empty(),
    };
    sampler.slices.map_or(schedule, |slices| slices.limit(schedule))
}

async fn sequential_rounds(
    sampler: &mut Sampler<'_>,
    duet: bool,
) -> Result<(Vec<Rounds>, Finding), Fault> {
    let mut schedule = schedule(sampler, duet);
    let (mut pairs, mut start) = (Rounds::of_each_pair(&sampler.outcome.sides), Instant::now());
    loop {
        let mut next = schedule.next(&pairs, start.elapsed());
        let rounds = pairs.last_mut().expect("the prewarm has begun a pair");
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
                    leave_duet(sampler, &reason);
                    (schedule.duet, start) = (false, Instant::now());
                    rounds.duet.clear();
                }
            },
            Next::Done(finding) => {
                let by_cpu = finding.evidence == Evidence::CpuTime;
                sampler.outcome.method = if by_cpu { Method::Duet } else { Method::Paired };
                sampler.outcome.wants_restart = schedule.wants_restart(&pairs, &finding);
                return Ok((pairs, finding));
            }
        }
    }
}

async fn classic_rounds(sampler: &mut Sampler<'_>) -> Result<(Vec<Rounds>, Finding), Fault> {
    let (planned, rules) = (sampler.planned, sampler.planned.rules);
    let for_stage = if sampler.earlier > 0 { CLASSIC_CONFIRMING_RUNS } else { 0 };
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
    sampler.outcome.wants_restart = judgement.verdict.is_change() && sampler.earlier == 0;
    Ok((vec![rounds], Finding::by_wall_time(judgement, Evidence::WallTime)))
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
