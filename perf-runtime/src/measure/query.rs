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
    Confirmation, Failure, FailureKind, Measure, MeasureKind, Measured, Method, QueryOutcome,
    Results, Verdict,
};
use crate::plan::{Body, Role, Sides};
use crate::stats::{self, Round, Rounds, Run, classic};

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
    let mut sampler = Sampler::new(planned, sessions, &mut outcome);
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

/// Measures the query again, and gives it the verdict and `confirmation` of all its measurements.
/// If the future is dropped, `first` is left as it was.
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
    let mut sampler = Sampler::new(planned, sessions, &mut second);
    let mut result = time(&mut sampler).await;
    if result.is_ok() && expectations::need_usage(planned) {
        result = inspect(&mut sampler).await.map_err(|fault| vec![fault]);
    }
    drop(sampler);
    usage::reconcile(first, &mut second);
    conclude(planned, &mut second, result, Some(first));
    if second.verdict != Verdict::Error {
        settle(first, &mut second, restarted);
    }
    unsure::explain(planned, &mut second);
    second.elapsed += start.elapsed();
    *first = second;
}

/// Prewarms and times a workload. The outcome gets each slice as a sample, and the verdict on the
/// time that a slice takes, which is the verdict on throughput.
pub async fn time_slices(
    planned: PlannedQuery<'_>,
    sessions: &mut Sessions,
    outcome: &mut QueryOutcome,
    slices: &dyn Slices,
) -> Result<(), Vec<Failure>> {
    let mut sampler = Sampler::new(planned, sessions, outcome);
    sampler.slices = Some(slices);
    time(&mut sampler).await.map_err(|faults| faults.iter().map(Fault::failure).collect())
}

/// Prewarms a query of a load, and makes its untimed runs. The verdict is `unsure`, unless a side
/// failed. The expectations on its figures are left to the caller.
pub async fn check(planned: PlannedQuery<'_>, sessions: &mut Sessions) -> QueryOutcome {
    let mut outcome = QueryOutcome::of(planned.index, planned.query());
    outcome.threshold = planned.threshold();
    let mut sampler = Sampler::new(planned, sessions, &mut outcome);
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
    let mut sampler = Sampler::new(planned, sessions, outcome);
    if is_cold {
        sampler.prewarm(Role::Tested).await.map_err(|fault| fault.failure())?;
    }
    let mut total = Duration::ZERO;
    for _ in 0..runs {
        total += sampler.alone(Role::Tested).await.map_err(|fault| fault.failure())?.wall;
    }
    Ok(total)
}

/// Notes in `later` whether what made the query suspect has held up.
pub fn settle(earlier: &QueryOutcome, later: &mut QueryOutcome, restarted: bool) {
    if later.verdict == Verdict::Partial && earlier.verdict != Verdict::Partial {
        let reason = later.partial_reason.take().unwrap_or_default();
        let message = format!("the change could not be measured again: {reason}");
        later.failures.push(Failure::new(FailureKind::Error, Some(Role::Reference), message));
        later.verdict = Verdict::Error;
        return;
    }
    // `classic` does not pool its measurements, so a change that only one of them saw is no finding.
    if later.method == Method::Classic
        && later.verdict.is_change()
        && later.verdict != earlier.verdict
    {
        later.verdict = Verdict::Unsure;
    }
    later.process_sd = later.process_sd.filter(|_| restarted);
    let is_suspect = |outcome: &QueryOutcome| {
        outcome.verdict.is_change() || outcome.failures.iter().any(expectations::is_about_figures)
    };
    later.confirmation = match is_suspect(later) {
        true if restarted => Some(Confirmation::Confirmed),
        true => Some(Confirmation::Unconfirmed),
        false if is_suspect(earlier) => Some(Confirmation::Cleared),
        false => earlier.confirmation,
    };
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
            let good_runs = outcome.sides.each_ref().map(Measured::timed_runs);
            let failure = |fault: &Fault| fault.failure_after(Some(good_runs[fault.role]));
            outcome.failures.extend(faults.iter().map(failure));
            outcome.runs = faults.iter().map(|fault| good_runs[fault.role]).min().unwrap_or(0);
            outcome.results.take_if(|results| *results == Results::Same);
            outcome.verdict = Verdict::Error;
            (outcome.change, outcome.interval, outcome.evidence) = (None, None, None);
            outcome.measures.clear();
        }
    }
    outcome.warnings = outcome.warnings.drain(..).unique().collect();
}

async fn time(sampler: &mut Sampler<'_>) -> Result<(), Vec<Fault>> {
    purge(sampler.planned.rules, sampler.sessions, Purge::BeforeEachQuery).await;
    let query = sampler.planned.query();
    let is_classic = sampler.planned.rules.method == MethodChoice::Classic;
    let may_merge = query.writes() && !is_classic && !matches!(query.body, Body::Shell(_));
    sampler.awaits_merges = may_merge;
    let timed = match prewarm(sampler).await? {
        Some(prewarm) => compare(sampler, prewarm).await,
        None => time_tested_only(sampler).await,
    };
    let has_missed_merges = may_merge && !std::mem::take(&mut sampler.awaits_merges);
    if has_missed_merges && matches!(sampler.outcome.verdict, Verdict::Same | Verdict::Faster) {
        sampler.outcome.verdict = Verdict::Unsure;
        sampler.outcome.unsure_reason = Some(unsure::MERGES_WENT_ON.to_owned());
    }
    timed.map_err(|fault| vec![fault])
}

/// Returns `None` if the reference cannot take part.
async fn prewarm(sampler: &mut Sampler<'_>) -> Result<Option<Round>, Vec<Fault>> {
    let ignored = super::async_insert::warnings(sampler.planned.query(), sampler.sessions);
    sampler.outcome.warnings.extend(ignored);
    if let Some(processes) = sampler.processes {
        processes.iter().for_each(|(_, process)| process.forget_peak_memory());
    }
    // The side that first touches its memory may get the worse of it, so they take turns.
    let mut tested = None;
    if sampler.earlier % 2 == 1 {
        tested = Some(sampler.prewarm(Role::Tested).await);
    }
    let query = sampler.planned.query();
    let reference = match sampler.sessions.reference {
        Some(_) if query.runs_on_the_reference() => Some(sampler.prewarm(Role::Reference).await),
        _ => None,
    };
    let tested = match tested {
        Some(tested) => tested,
        None => sampler.prewarm(Role::Tested).await,
    };
    let reason = match (reference, tested) {
        (Some(Ok(reference)), Ok(tested)) => return Ok(Some(Round { reference, tested })),
        (None, Ok(_)) if query.is_new => "the query does not exist".to_owned(),
        (None, Ok(_)) => QueryOutcome::NO_REFERENCE.to_owned(),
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
    let (pairs, finding) = method::take_rounds(sampler, prewarm).await?;
    let all = Rounds {
        alone: pairs.iter().flat_map(|pair| pair.alone.clone()).collect(),
        duet: pairs.iter().flat_map(|pair| pair.duet.clone()).collect(),
    };
    for (role, times) in all.walls().iter() {
        note_times(sampler, role, times);
    }
    // A shell query's own work is not in the engine's CPU time, so it lacks this measure.
    if sampler.processes.is_some() && !matches!(sampler.planned.query().body, Body::Shell(_)) {
        note_cpu_time(sampler.outcome, &pairs, &all);
    }
    let outcome = &mut *sampler.outcome;
    outcome.verdict = finding.judgement.verdict;
    outcome.change = finding.judgement.change;
    outcome.interval = finding.judgement.interval;
    outcome.process_sd = finding.judgement.process_sd;
    outcome.evidence = Some(finding.evidence);
    outcome.wall_interval = finding.wall_interval;
    outcome.noise = pairs.last().and_then(|last| classic::noise(&last.walls()));
    outcome.runs = all.count();
    outcome.unsure_reason = finding.doubt.and_then(unsure::of_doubt).map(str::to_owned);
    // A censored run was stopped at its time limit, so its time is too low. On the reference, that
    // can prove only that the tested side is faster.
    if outcome.sides.reference.is_censored() && outcome.verdict != Verdict::Faster {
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

fn note_cpu_time(outcome: &mut QueryOutcome, pairs: &[Rounds], all: &Rounds) {
    let merges = stats::mean_merge_time(&[&all.alone[..], &all.duet].concat());
    let seconds = Sides::from_fn(|role| {
        let merges = merges.map(|each| each[role]);
        outcome.sides[role].merges = merges;
        // A merge follows only some runs, so the median run would leave it out.
        let own = |run: Run| run.cpu.saturating_sub(merges.map_or(Duration::ZERO, |_| run.merges));
        let times = all.for_cpu_time().iter().map(|round| own(round[role])).collect_vec();
        Some((stats::median(&times)? + merges.unwrap_or_default()).as_secs_f64())
    });
    if let Some((reference, tested)) = seconds.reference.zip(seconds.tested) {
        let verdict = stats::judge_cpu_time(pairs, outcome.threshold).verdict.into();
        outcome.measures.insert(MeasureKind::Cpu, Measure { reference, tested, verdict });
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
        let of = |verdict| QueryOutcome { verdict, method: Method::Classic, ..Default::default() };
        let mut outcome = of(second);
        settle(&of(Verdict::Slower), &mut outcome, restarted);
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
