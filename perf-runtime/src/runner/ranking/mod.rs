//! Ranks a plan's candidates, by comparing each with the first.
//!
//! The first stays on the reference side throughout. Each of the others is built on a new tested
//! side and compared as an ordinary test, so the cost grows in step with their number.

mod build;
mod notes;
mod table;

use std::time::Instant;

use itertools::{EitherOrBoth, Itertools};

use self::build::Built;
use super::abort::{Abort, error, refused};
use super::host::{self, Host};
use super::{DiskCheck, Event, RunConfig, Runner, selection, status};
use crate::dataset;
use crate::measure::Rules;
use crate::outcome::{Failure, Ranking, Teardown, TestOutcome};
use crate::plan::{Body, Candidate, NO_STATEMENT, Plan, Query, Role, Sides, Statement, Step};
use crate::side::{SideConfig, SideSpec};
use crate::sql;

/// Candidates that were judged by different clocks are compared by wall time, which needs these.
const ROUNDS_ALONE: usize = 6;

/// What became of one candidate.
#[derive(Default)]
struct Entry {
    built: Option<Built>,
    /// Its comparison with the first candidate, or the failures of its build.
    compared: TestOutcome,
}

pub async fn run(
    runner: &mut Runner,
    plan: &Plan,
    observe: &mut dyn FnMut(Event<'_>),
) -> TestOutcome {
    let (mut outcome, started) = (TestOutcome::of(plan), Instant::now());
    outcome.stand_in = dataset::is_stand_in(plan, runner.config.dataset);
    let selected = selection::select(plan, &runner.config, &mut rand::rng());
    let ended = match &selected {
        Ok(selected) => try_run(runner, plan, selected, observe, &mut outcome).await,
        Err(refusal) => Err(refusal.clone().into()),
    };
    outcome.elapsed = started.elapsed();
    status::conclude(&mut outcome, plan, &selected.unwrap_or_default(), ended, &runner.config);
    let ranked = outcome.ranking.iter().flat_map(Ranking::query_indexes).collect_vec();
    outcome.not_run.retain(|query| ranked.binary_search(&query.index).is_err());
    outcome
}

async fn try_run(
    runner: &mut Runner,
    plan: &Plan,
    selected: &[usize],
    observe: &mut dyn FnMut(Event<'_>),
    outcome: &mut TestOutcome,
) -> Result<(), Abort> {
    if let Some(reason) = runner.halted() {
        return Err(error(None, format!("not run: {reason}")).into());
    }
    if runner.requests.take().is_some() {
        return Err(Abort::Skipped("criterion cannot rank candidates".to_owned()));
    }
    let sides = sides(plan, &runner.config)?;
    outcome.warnings.extend(unused_options(&runner.config));
    if selected.is_empty() {
        return Ok(());
    }
    // The candidates get sides of their own, so that the run's other tests keep theirs.
    let mut pairs = Runner::new(config_for_pairs(&runner.config, plan, selected));
    let mut entries = Vec::from_iter(plan.candidates.iter().map(|_| Entry::default()));
    let ended = compare_all(&mut pairs, plan, &sides, observe, &mut entries).await;
    outcome.failures.extend(pairs.finish().await);
    if entries.iter().any(|entry| entry.compared.teardown == Teardown::Incomplete) {
        outcome.teardown = Teardown::Incomplete;
    }
    notes::gather(plan, &entries, outcome);
    if entries[0].built.is_some() {
        outcome.ranking = Some(table::of(plan, &entries, runner.config.rules.threshold()));
    }
    ended
}

/// A candidate that cannot be built is left out, unless it is the first.
async fn compare_all(
    pairs: &mut Runner,
    plan: &Plan,
    sides: &[SideConfig],
    observe: &mut dyn FnMut(Event<'_>),
    entries: &mut [Entry],
) -> Result<(), Abort> {
    let first = &plan.candidates[0];
    pairs.config.reference = Some(sides[0].clone());
    for (at, candidate) in plan.candidates.iter().enumerate().skip(1) {
        pairs.config.tested = sides[at].clone();
        // Only a crash makes the first candidate need a second build.
        if pairs.hosts.reference.is_none() {
            let warnings = &mut entries[0].compared.warnings;
            let built = build::run(pairs, Role::Reference, plan, first, observe, warnings).await;
            let named = |failures| Abort::SetupFailed(notes::named(&first.name, failures));
            entries[0].built.get_or_insert(built.map_err(named)?);
        }
        let (entry, mut warnings) = (&mut entries[at], Vec::new());
        match build::run(pairs, Role::Tested, plan, candidate, observe, &mut warnings).await {
            Ok(built) => {
                entry.built = Some(built);
                host::present(&mut pairs.hosts).for_each(Host::give_init_to_test);
                entry.compared = Box::pin(pairs.run(&pair(plan, candidate), observe)).await;
            }
            Err(failures) => entry.compared.failures = failures,
        }
        entry.compared.warnings.extend(warnings);
        if let Some(host) = pairs.hosts.tested.take() {
            let left = host.close(&pairs.config).await;
            entry.compared.failures.extend(left);
        }
        if let Some(reason) = pairs.halted() {
            return Err(error(None, format!("the ranking is incomplete: {reason}")).into());
        }
        // What a test requires is missing for every candidate alike.
        if let Some(reason) = entry.compared.skip_reason.take() {
            return Err(Abort::Skipped(reason));
        }
    }
    Ok(())
}

/// Each candidate runs on the run's tested side, or on the version that it names.
fn sides(plan: &Plan, config: &RunConfig) -> Result<Vec<SideConfig>, Failure> {
    let spec = |candidate: &Candidate| match &candidate.version {
        None => Ok(config.tested.spec.clone()),
        Some(version) => SideSpec::of_candidate(version).map_err(|why| refused(None, why)),
    };
    let specs: Vec<SideSpec> = plan.candidates.iter().map(spec).try_collect()?;
    let lasts = config.tested.spec.database().is_some()
        || config.permissions.write_outside
        || config.permissions.server_wide;
    let obstacle = if lasts && !specs.iter().all(SideSpec::is_ours) {
        "on a server each candidate needs a scratch database; name no database in the URL, and \
         leave out --allow-write-outside and --allow-server-wide"
    } else if config.use_existing_tables {
        "a ranking builds its own tables; leave out --use-existing-tables"
    } else if config.concurrency.is_some_and(|clients| clients > 0)
        || config.rate.is_some_and(|rate| rate > 0.0)
    {
        "a ranking times each query on its own; leave out --concurrency and --rate"
    } else {
        let side = |spec: &SideSpec| SideConfig {
            spec: specs.iter().fold(spec.clone(), |spec, other| spec.packaged_like(other)),
            data: None,
            ..config.tested.clone()
        };
        return Ok(specs.iter().map(side).collect());
    };
    Err(refused(None, obstacle))
}

fn unused_options(config: &RunConfig) -> impl Iterator<Item = String> {
    let fails_on = !config.rules.fail_on.is_empty() || config.disk == DiskCheck::FailOnGrowth;
    let options = [
        (config.tested.data.is_some(), "--data, since it builds each candidate anew"),
        (fails_on, "--fail-on, since a trade-off is not a failure"),
    ];
    let given = options.into_iter().filter(|(is_given, _)| *is_given);
    given.map(|(_, option)| format!("a ranking does not use {option}"))
}

fn config_for_pairs(config: &RunConfig, plan: &Plan, selected: &[usize]) -> RunConfig {
    let for_all = |step: &Step| Step { sql: Sides::both(step.sql.tested.clone()), ..step.clone() };
    let mut config = RunConfig {
        rules: Rules {
            compare_results: true,
            fail_on: [].into(),
            // Rows read and memory are not ranked.
            inspect: false,
            runs_alone: ROUNDS_ALONE,
            ..config.rules.clone()
        },
        init: config.init.iter().map(for_all).collect(),
        // A random sample must be the same for every pair.
        queries_to_run: Some(selected.to_vec()),
        disk: DiskCheck::Off,
        diagnose: false,
        keep_created_tables: false,
        ..config.clone()
    };
    // As a part of a pair's setup, the test's own dataset would be built for each pair.
    if config.dataset.is_none() {
        config.dataset = plan.dataset;
        config.generate_dataset(&[plan]);
    }
    config
}

/// The test that compares a candidate with the first. Both are built, so of their setups only the
/// statements that prepare a session are left.
fn pair(plan: &Plan, candidate: &Candidate) -> Plan {
    let candidates = Sides { reference: &plan.candidates[0], tested: candidate };
    let for_session = candidates.map(|candidate| {
        let steps = candidate.setup.iter().filter(|step| !candidate.init.contains(step));
        let statements = steps.map(|step| step.sql.tested.clone());
        statements.filter(|sql| sql::kind(sql).is_set_or_use())
    });
    let step = |texts: EitherOrBoth<String>| {
        let (reference, tested) = texts.or(NO_STATEMENT.to_owned(), NO_STATEMENT.to_owned());
        Step { sql: Sides { reference, tested }, ..Step::default() }
    };
    let join = |first: &[Statement], own: &mut [Statement]| {
        first.iter().zip(own).for_each(|(first, own)| own.reference.clone_from(&first.tested));
    };
    let query = |(first, own): (&Query, &Query)| {
        let mut query = own.clone();
        join(&first.reset, &mut query.reset);
        if let (Body::Sql(first), Body::Sql(own)) = (&first.body, &mut query.body) {
            join(first, own);
        }
        query
    };
    let queries = candidates.reference.queries.iter().zip(&candidate.queries).map(query);
    Plan {
        setup: for_session.reference.zip_longest(for_session.tested).map(step).collect(),
        queries: queries.collect(),
        teardown: Vec::new(),
        candidates: Vec::new(),
        // Another revision has no part in a ranking.
        is_new: false,
        base: None,
        ..plan.clone()
    }
}
