//! Turns how a test ended, and its queries' verdicts, into red, green or skipped.

use super::RunConfig;
use super::abort::{Abort, error};
use crate::outcome::{
    Confirmation, Failure, FailureKind, Measured, NotRun, NotRunReason, QueryOutcome, Status,
    Teardown, TestOutcome, Verdict,
};
use crate::plan::{Plan, Role};
use crate::stats;

pub(super) fn conclude(
    outcome: &mut TestOutcome,
    plan: &Plan,
    selected: &[usize],
    ended: Result<(), Abort>,
    config: &RunConfig,
) {
    let (failures, unreached) = match ended {
        Ok(()) if selected.is_empty() => {
            const NOTHING: &str = "no query was measured";
            outcome.warnings.push(NOTHING.to_owned());
            (Vec::from_iter(config.strict.then(|| strict_failure(NOTHING))), NotRunReason::Stopped)
        }
        Ok(()) => (Vec::new(), NotRunReason::Stopped),
        Err(Abort::Failed(failures)) => (failures, NotRunReason::Stopped),
        Err(Abort::SetupFailed(failures)) => (failures, NotRunReason::SetupFailed),
        Err(Abort::Skipped(reason)) => {
            let strict = config.strict.then(|| strict_failure(format!("skipped ({reason})")));
            outcome.skip_reason = Some(reason);
            (Vec::from_iter(strict), NotRunReason::Skipped)
        }
    };
    // What ended the test comes before what then went wrong in teardown.
    outcome.failures.splice(..0, failures);

    for (index, query) in plan.queries.iter().enumerate() {
        if outcome.queries.binary_search_by_key(&index, |measured| measured.index).is_ok() {
            continue;
        }
        let reason = match selected.binary_search(&index) {
            _ if query.disabled => NotRunReason::Disabled,
            Ok(_) => unreached,
            Err(_) => NotRunReason::Unsampled,
        };
        outcome.not_run.push(NotRun { index, text: query.text(Role::Tested), reason });
    }
    for query in &mut outcome.queries {
        if query.is_new && !matches!(query.verdict, Verdict::Slower | Verdict::Error) {
            drop_the_comparison(query);
        }
        if query.verdict.is_change() {
            query.confirmation.get_or_insert(Confirmation::Skipped);
        }
        query.failures.extend(verdict_failure(query, config));
        for Failure { message, .. } in std::mem::take(&mut query.undecided) {
            match config.strict {
                true => query.failures.push(Failure::new(FailureKind::Strict, None, message)),
                false => query.warnings.push(message),
            }
        }
    }

    if outcome.captured.is_some() {
        let weights = Vec::from_iter(plan.queries.iter().map(|query| query.share.weight()));
        outcome.total_time = stats::total_time(&weights, &outcome.queries);
    }

    let failed = outcome.all_failures().next().is_some();
    outcome.status = match outcome.skip_reason {
        _ if failed || outcome.teardown == Teardown::Incomplete => Status::Red,
        Some(_) => Status::Skipped,
        None => Status::Green,
    };
}

/// The reference runs today's text of a new write, so `same` would say nothing about the revision.
fn drop_the_comparison(query: &mut QueryOutcome) {
    if query.verdict != Verdict::Partial {
        query.verdict = Verdict::Partial;
        (query.change, query.interval, query.wall_interval) = (None, None, None);
        (query.evidence, query.unsure_reason) = (None, None);
        query.confirmation.take_if(|_| query.failures.is_empty());
        query.sides.reference = Measured::default();
    }
}

fn verdict_failure(query: &QueryOutcome, config: &RunConfig) -> Option<Failure> {
    match query.verdict {
        Verdict::Slower if !config.is_lenient() => {
            let size = query.change.map(|change| match change {
                2.0.. => format!("{:.1} times ", change + 1.0),
                _ => format!("{:.1}% ", change * 100.0),
            });
            let proof = match query.confirmation {
                Some(Confirmation::Confirmed) => "confirmed on restarted engines",
                Some(Confirmation::Unconfirmed) => "seen twice, but unconfirmed by a restart",
                _ => "measured once",
            };
            let message = format!("{}slower than the reference, {proof}", size.unwrap_or_default());
            Some(Failure::new(FailureKind::Regression, Some(Role::Tested), message))
        }
        Verdict::Unsure if config.strict => Some(strict_failure("the verdict is unsure")),
        Verdict::Partial if config.strict && config.reference.is_some() && !query.is_new => {
            Some(strict_failure("only the tested side was measured"))
        }
        Verdict::Error if query.failures.is_empty() => {
            Some(error(None, "the query has no verdict"))
        }
        _ => None,
    }
}

fn strict_failure(what: impl std::fmt::Display) -> Failure {
    Failure::new(FailureKind::Strict, None, format!("{what}, which --strict does not accept"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::FailurePolicy;
    use crate::plan::{Body, Query};
    use crate::side::SideConfig;

    fn failure_of(verdict: Verdict, policy: FailurePolicy, strict: bool) -> Option<FailureKind> {
        let reference = Some(SideConfig::default());
        let mut config = RunConfig { strict, reference, ..RunConfig::default() };
        config.rules.failure_policy = policy;
        let query = QueryOutcome { verdict, ..QueryOutcome::default() };
        let mut outcome = TestOutcome { queries: vec![query], ..TestOutcome::default() };
        conclude(&mut outcome, &Plan::default(), &[0], Ok(()), &config);
        let kind = outcome.all_failures().next().map(|failure| failure.kind);
        assert_eq!(outcome.status, if kind.is_some() { Status::Red } else { Status::Green });
        kind
    }

    #[test]
    fn each_verdict_is_red_or_green() {
        let (strict, error) = (Some(FailureKind::Strict), Some(FailureKind::Error));
        let regression = Some(FailureKind::Regression);
        for (verdict, ordinary, lenient, under_strict) in [
            (Verdict::Same, None, None, None),
            (Verdict::Faster, None, None, None),
            (Verdict::Slower, regression, None, regression),
            (Verdict::Unsure, None, None, strict),
            (Verdict::Partial, None, None, strict),
            (Verdict::Error, error, error, error),
        ] {
            assert_eq!(
                failure_of(verdict, FailurePolicy::Ordinary, false),
                ordinary,
                "{verdict:?}"
            );
            assert_eq!(failure_of(verdict, FailurePolicy::Lenient, false), lenient, "{verdict:?}");
            assert_eq!(
                failure_of(verdict, FailurePolicy::Ordinary, true),
                under_strict,
                "{verdict:?}"
            );
        }
    }

    #[test]
    fn a_test_that_measures_nothing_is_red_under_strict() {
        for (strict, status) in [(false, Status::Green), (true, Status::Red)] {
            let (mut outcome, config) =
                (TestOutcome::default(), RunConfig { strict, ..RunConfig::default() });
            conclude(&mut outcome, &Plan::default(), &[], Ok(()), &config);
            assert_eq!(outcome.status, status);
        }
    }

    #[test]
    fn every_query_that_did_not_run_has_a_reason() {
        let query = |index| Query { disabled: index == 0, ..Query::new(Body::Sql(Vec::new())) };
        let plan = Plan { queries: (0..3).map(query).collect(), ..Plan::default() };
        let mut outcome = TestOutcome::default();
        let ended = Err(Abort::Skipped("no table".to_owned()));
        conclude(&mut outcome, &plan, &[2], ended, &RunConfig::default());
        let reasons: Vec<_> = outcome.not_run.iter().map(|query| query.reason).collect();
        use NotRunReason::*;
        assert_eq!(reasons, [Disabled, Unsampled, Skipped]);
        assert_eq!(outcome.status, Status::Skipped);
    }
}
