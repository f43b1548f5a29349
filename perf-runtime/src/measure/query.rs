//! Takes one query through its prewarm, timed rounds and untimed checks, and later confirms it.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::faults::{Consequence, Fault};
use super::sampler::Sampler;
use super::{
    MethodChoice, PlannedQuery, Purge, Sessions, Slices, expectations, method, purge, repeats,
    results, unsure, usage,
};
use crate::outcome::{
    Confirmation, Failure, FailureKind, Measure, MeasureKind, MeasureVerdict, Method, QueryOutcome,
    Verdict,
};
use crate::plan::{Body, Role};
use crate::stats::{self, Round, Rounds, Stage, classic};

/// Prewarms, times and judges a SQL or shell query. Errors, timeouts and failed expectations are
/// in the outcome's `failures`; a `slower` verdict is not, since that depends on confirmation.
/// The future may be dropped at any point.
pub async fn measure(planned: PlannedQuery<'_>, sessions: &mut Sessions) -> QueryOutcome {
    let start = Instant::now();
    let mut outcome = QueryOutcome::of(planned.index, planned.query());
    outcome.threshold = planned.threshold();
    if planned.rules.method == MethodChoice::Classic {
        outcome.method = Method::Classic;
    }
    let mut sampler = Sampler::new(planned, sessions, &mut outcome, Stage::First);
    let mut result = time(&mut sampler).await;
    if result.is_ok() {
        result = check_untimed(&mut sampler).await.map_err(|fault| vec![fault]);
    }
    drop(sampler);
    conclude(planned, &mut outcome, result, None);
    unsure::explain(planned, &mut outcome);
    outcome.elapsed = start.elapsed();
    outcome
}

/// Measures a change or a missed limit again, and settles its verdict and `confirmation`. If the future is dropped,
/// `first` is left as it was.
pub async fn confirm(
    planned: PlannedQuery<'_>,
    sessions: &mut Sessions,
    first: &mut QueryOutcome,
    restarted: bool,
) {
    let start = Instant::now();
    let mut second = first.clone();
    second.failures.retain(|failure| !expectations::is_about_figures(failure));
    second.undecided.retain(|failure| !expectations::is_about_figures(failure));
    let mut sampler = Sampler::new(planned, sessions, &mut second, Stage::Confirming);
    let mut result = time(&mut sampler).await;
    if result.is_ok() && expectations::need_usage(planned) {
        result = inspect(&mut sampler).await.map_err(|fault| vec![fault]);
    }
    drop(sampler);
    usage::reconcile(first, &mut second);
    conclude(planned, &mut second, result, Some(first));
    if second.verdict != Verdict::Error {
        settle(first.verdict, &mut second, restarted);
    }
    unsure::explain(planned, &mut second);
    second.warnings = second.warnings.drain(..).unique().collect();
    second.elapsed += start.elapsed();
    *first = second;
}

/// Prewarms and times a workload. The outcome gets each slice as a sample, and the verdict on the
/// time that a slice takes, which is the verdict on throughput.
pub async fn time_slices(
    planned: PlannedQuery<'_>,
    sessions: &mut Sessions,
    outcome: &mut QueryOutcome,
    stage: Stage,
    slices: &dyn Slices,
) -> Result<(), Vec<Failure>> {
    let mut sampler = Sampler::new(planned, sessions, outcome, stage);
    sampler.slices = Some(slices);
    time(&mut sampler).await.map_err(|faults| faults.iter().map(Fault::failure).collect())
}

/// Prewarms a query of a load, and makes its untimed runs. The verdict is `unsure`, unless a side
/// failed. The expectations on its figures are left to the caller.
pub async fn check(planned: PlannedQuery<'_>, sessions: &mut Sessions) -> QueryOutcome {
    let mut outcome = QueryOutcome::of(planned.index, planned.query());
    outcome.threshold = planned.threshold();
    let mut sampler = Sampler::new(planned, sessions, &mut outcome, Stage::First);
    let checked = async {
        let has_reference = prewarm(&mut sampler).await?.is_some();
        sampler.outcome.verdict = if has_reference { Verdict::Unsure } else { Verdict::Partial };
        check_untimed(&mut sampler).await.map_err(|fault| vec![fault])
    };
    let result = checked.await;
    drop(sampler);
    if result.is_err() {
        conclude(planned, &mut outcome, result, None);
    }
    outcome
}

/// Returns the total time of `runs` runs on the tested side, after a prewarm if `outcome` has had none.
pub async fn repeat(
    planned: PlannedQuery<'_>,
    sessions: &mut Sessions,
    outcome: &mut QueryOutcome,
    runs: u64,
) -> Result<Duration, Failure> {
    let is_cold = outcome.sides.tested.samples.is_empty();
    let mut sampler = Sampler::new(planned, sessions, outcome, Stage::First);
    if is_cold {
        sampler.prewarm(Role::Tested).await.map_err(|fault| fault.failure())?;
    }
    let mut total = Duration::ZERO;
    for _ in 0..runs {
        total += sampler.alone(Role::Tested).await.map_err(|fault| fault.failure())?.wall;
    }
    Ok(total)
}

fn settle(first: Verdict, second: &mut QueryOutcome, restarted: bool) {
    let is_seen_again = match first.is_change() {
        true => second.verdict == first,
        false => second.failures.iter().any(expectations::is_about_figures),
    };
    if second.verdict == Verdict::Partial && first != Verdict::Partial {
        let reason = second.partial_reason.take().unwrap_or_default();
        let message = format!("the change could not be measured again: {reason}");
        second.failures.push(Failure::new(FailureKind::Error, Some(Role::Reference), message));
        second.verdict = Verdict::Error;
        return;
    }
    second.confirmation = Some(match is_seen_again {
        true if restarted => Confirmation::Confirmed,
        true => Confirmation::Unconfirmed,
        false => Confirmation::Cleared,
    });
    if second.verdict.is_change() && second.verdict != first {
        // A change that only one of the measurements saw is no finding.
        second.verdict = Verdict::Unsure;
    }
}

fn conclude(
    planned: PlannedQuery<'_>,
    outcome: &mut QueryOutcome,
    result: Result<(), Vec<Fault>>,
    earlier: Option<&QueryOutcome>,
) {
    match result {
        Ok(()) => expectations::check_figures(planned, outcome, earlier),
        Err(faults) => {
            outcome.failures.extend(faults.iter().map(Fault::failure));
            outcome.verdict = Verdict::Error;
            (outcome.change, outcome.interval, outcome.evidence) = (None, None, None);
            outcome.measures.clear();
        }
    }
    outcome.warnings = outcome.warnings.drain(..).unique().collect();
}

async fn time(sampler: &mut Sampler<'_>) -> Result<(), Vec<Fault>> {
    purge(sampler.planned.rules, sampler.sessions, Purge::BeforeEachQuery).await;
    let timed = match prewarm(sampler).await? {
        Some(prewarm) => compare(sampler, prewarm).await,
        None => time_tested_only(sampler).await,
    };
    timed.map_err(|fault| vec![fault])
}

/// Returns `None` if the reference cannot take part.
async fn prewarm(sampler: &mut Sampler<'_>) -> Result<Option<Round>, Vec<Fault>> {
    let ignored = super::async_insert::warnings(sampler.planned.query(), sampler.sessions);
    sampler.outcome.warnings.extend(ignored);
    if let Some(processes) = sampler.processes {
        processes.iter().for_each(|(_, process)| process.forget_peak_memory());
    }
    let reference = match sampler.sessions.reference {
        Some(_) => Some(sampler.prewarm(Role::Reference).await),
        None => None,
    };
    let reason = match (reference, sampler.prewarm(Role::Tested).await) {
        (Some(Ok(reference)), Ok(tested)) => return Ok(Some(Round { reference, tested })),
        (None, Ok(_)) => "there is no reference".to_owned(),
        (Some(Err(fault)), Ok(_)) if sampler.consequence(&fault) == Consequence::Partial => {
            fault.failure().message
        }
        (reference, tested) => {
            return Err(reference.into_iter().chain([tested]).filter_map(Result::err).collect());
        }
    };
    sampler.outcome.partial_reason = Some(reason);
    Ok(None)
}

async fn compare(sampler: &mut Sampler<'_>, prewarm: Round) -> Result<(), Fault> {
    let (rounds, finding) = method::take_rounds(sampler, prewarm).await?;
    let walls = rounds.walls();
    for (role, times) in walls.iter() {
        note_times(sampler, role, times);
    }
    if sampler.processes.is_some() {
        note_cpu_time(sampler, &rounds);
    }
    let outcome = &mut *sampler.outcome;
    outcome.verdict = finding.judgement.verdict;
    outcome.change = finding.judgement.change;
    outcome.interval = finding.judgement.interval;
    outcome.evidence = Some(finding.evidence);
    outcome.wall_interval = finding.wall_interval;
    outcome.noise = classic::noise(&walls);
    outcome.runs = rounds.count();
    // A censored run was stopped at its time limit, so its time is too low. On the reference, that
    // can prove only that the tested side is faster.
    let censored = outcome.sides.reference.samples.iter().any(|sample| sample.censored);
    if censored && outcome.verdict != Verdict::Faster {
        outcome.verdict = Verdict::Unsure;
    }
    Ok(())
}

async fn time_tested_only(sampler: &mut Sampler<'_>) -> Result<(), Fault> {
    let rules = sampler.planned.rules;
    let runs = rules
        .classic
        .min_runs
        .max(rules.runs.unwrap_or(0))
        .min(rules.max_runs.unwrap_or(usize::MAX));
    let mut times = Vec::new();
    while times.len() < runs && times.iter().sum::<Duration>() <= sampler.planned.budget() {
        times.push(sampler.alone(Role::Tested).await?.wall);
    }
    sampler.outcome.verdict = Verdict::Partial;
    sampler.outcome.runs = times.len();
    note_times(sampler, Role::Tested, &times);
    Ok(())
}

fn note_times(sampler: &mut Sampler<'_>, role: Role, times: &[Duration]) {
    let QueryOutcome { sides, warnings, .. } = &mut *sampler.outcome;
    sides[role].time = stats::median(times);
    warnings.extend(repeats::warnings(&sides[role], role, sampler.planned.query().writes()));
}

/// A shell query's own work is not in the engine's CPU time, so it lacks this measure.
fn note_cpu_time(sampler: &mut Sampler<'_>, rounds: &Rounds) {
    let schedule = method::schedule(sampler, !rounds.duet.is_empty());
    let measure = |rounds: &Rounds| {
        let median = |role: Role| {
            let times = rounds.for_cpu_time().iter().map(|round| round[role].cpu);
            Some(stats::median(&Vec::from_iter(times))?.as_secs_f64())
        };
        let verdict = schedule.judge_cpu_time(rounds).verdict.into();
        Some(Measure {
            reference: median(Role::Reference)?,
            tested: median(Role::Tested)?,
            verdict,
        })
    };
    // The duet rounds may be too few for a verdict, since they stop once wall time has decided.
    let has_verdict = |measure: &Measure| measure.verdict != MeasureVerdict::Unsure;
    let alone = || measure(&Rounds { duet: Vec::new(), ..rounds.clone() }).filter(has_verdict);
    let found =
        measure(rounds).map(|all| if has_verdict(&all) { all } else { alone().unwrap_or(all) });
    if let Some(found) = found.filter(|_| !matches!(sampler.planned.query().body, Body::Shell(_))) {
        sampler.outcome.measures.insert(MeasureKind::Cpu, found);
    }
}

/// These checks need runs of their own, which come after the timing so as not to disturb it.
async fn check_untimed(sampler: &mut Sampler<'_>) -> Result<(), Fault> {
    let rules = sampler.planned.rules;
    if rules.inspect && rules.max_runs != Some(0) || expectations::need_usage(sampler.planned) {
        inspect(sampler).await?;
    }
    if sampler.outcome.verdict != Verdict::Partial {
        results::compare(sampler).await?;
    }
    if rules.digest_results {
        Box::pin(results::digest(sampler)).await;
    }
    Ok(())
}

async fn inspect(sampler: &mut Sampler<'_>) -> Result<(), Fault> {
    // A reference that is past its time limit would only be waited for again.
    if sampler.outcome.verdict == Verdict::Partial || sampler.outcome.is_censored() {
        sampler.outcome.sides.tested.usage = sampler.inspect(Role::Tested).await?;
        return Ok(());
    }
    usage::compare(sampler).await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(second: Verdict, restarted: bool) -> (Verdict, Option<Confirmation>) {
        let mut outcome = QueryOutcome { verdict: second, ..QueryOutcome::default() };
        settle(Verdict::Slower, &mut outcome, restarted);
        (outcome.verdict, outcome.confirmation)
    }

    #[test]
    fn a_change_stands_only_if_it_is_seen_again() {
        use Confirmation::*;
        assert_eq!(settled(Verdict::Slower, true), (Verdict::Slower, Some(Confirmed)));
        assert_eq!(settled(Verdict::Slower, false), (Verdict::Slower, Some(Unconfirmed)));
        assert_eq!(settled(Verdict::Same, true), (Verdict::Same, Some(Cleared)));
        assert_eq!(settled(Verdict::Faster, true), (Verdict::Unsure, Some(Cleared)));
        assert_eq!(settled(Verdict::Partial, true), (Verdict::Error, None));
    }
}
