//! The `main` of a `benches/` file: the declared tests as criterion benchmarks on the tested side.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use futures_util::FutureExt;
use itertools::Itertools;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use super::lock;
use super::messages::{BadInput, print, warn};
use super::options::{Flags, Options};
use super::suite::exit_code;
use crate::dsl::declared;
use crate::outcome::{Failure, FailureKind, Report, Status, TestOutcome};
use crate::plan::{Body, Plan};
use crate::report;
use crate::runner::{Event, RunConfig, RunRequest, Runner};

/// Makes [`#[perf_test]`](crate::perf_test) functions criterion benchmarks under `cargo bench`.
///
/// It is the one line of a file in `benches/` that has `harness = false`, and names each crate
/// that holds tests: `perf_runtime::criterion_main!(my_tests);`. Needs the feature `criterion`.
#[macro_export]
macro_rules! criterion_main {
    ($($tests:ident),* $(,)?) => {
        $(use $tests as _;)*

        fn main() -> ::std::process::ExitCode {
            $crate::__private::criterion_main()
        }
    };
}

/// Unwinds out of criterion, which has no other way to give up a benchmark without recording it.
struct Abandoned;

struct Bench {
    criterion: Criterion,
    runtime: Runtime,
    runner: Runner,
}

pub fn criterion_main() -> ExitCode {
    crate::side::serve_if_engine();
    // Only `cargo bench` passes it: `cargo test --all-targets` has run the tests already.
    if !has_flag("--bench") {
        return ExitCode::SUCCESS;
    }
    run().unwrap_or_else(|bad| bad.exit())
}

fn has_flag(flag: &str) -> bool {
    std::env::args_os().any(|argument| argument == flag)
}

fn run() -> Result<ExitCode, BadInput> {
    // A query takes far longer than the functions that criterion's defaults are for.
    let criterion = Criterion::default().sample_size(10).warm_up_time(Duration::from_secs(1));
    let criterion = criterion.configure_from_args();
    let mut options = Flags::default().resolve()?;
    // Only the tested side runs.
    options.sides.reference_rev = None;
    let plans = plans(&options)?;
    // criterion's filter selects the queries.
    let mut config = RunConfig {
        reference: None,
        queries_to_run: None,
        max_queries: None,
        ..options.run_config()?
    };
    config.generate_dataset(&plans.iter().collect::<Vec<_>>());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(BadInput::new)?;
    let lock = || lock::acquire(options.output.lock.as_deref());
    let _lock = (!has_flag("--list")).then(lock).transpose()?;
    let runner = Runner::new(config);
    let mut bench = Bench { criterion, runtime, runner };

    let mut report = Report::default();
    for plan in &plans {
        report.tests.extend(bench.test(plan).inspect(show));
        if let Some(why) = bench.runner.halted() {
            report.failures.push(Failure::new(FailureKind::Error, None, why));
            break;
        }
    }
    report.failures.extend(bench.runtime.block_on(bench.runner.finish()));
    bench.criterion.final_summary();
    report.failures.iter().for_each(|failure| super::print_error(&failure.message));
    Ok(exit_code(&report))
}

fn plans(options: &Options) -> Result<Vec<Plan>, BadInput> {
    let tests = declared();
    if tests.is_empty() {
        return Err(BadInput::new(
            "no #[perf_test] was found; name the crate that holds them in \
             `perf_runtime::criterion_main!(my_tests)`",
        ));
    }
    let takes_long = options.selection.long || options.selection.nightly;
    let wanted = tests.iter().filter(|test| takes_long || !test.long);
    let (plans, problems): (Vec<_>, Vec<_>) = wanted.map(|test| test.plan()).partition_result();
    if !problems.is_empty() {
        return Err(BadInput::new(problems.iter().join("\n")));
    }
    Ok(plans.into_iter().map(|plan| options.selection.with_parameters(plan)).collect())
}

impl Bench {
    /// Returns `None` if criterion selected none of its queries, so that it was never set up.
    fn test(&mut self, plan: &Plan) -> Option<TestOutcome> {
        let Bench { criterion, runtime, runner } = self;
        let requests = runner.criterion_bridge();
        let mut quiet = |_: Event<'_>| {};
        // It advances only while a request is waited for, and once more for its teardown.
        let mut test_run = pin!(runner.run(plan, &mut quiet).fuse());
        let (mut has_begun, mut ended, mut failures) = (false, None, Vec::new());

        let mut group = criterion.benchmark_group(&plan.name);
        group.sampling_mode(SamplingMode::Flat);
        for (index, name) in benchmarks(plan) {
            let mut time = |runs| {
                has_begun = true;
                let (answer, answered) = oneshot::channel();
                _ = requests.send(RunRequest { index, runs, answer });
                let total = runtime.block_on(async {
                    tokio::select! {
                        biased;
                        outcome = &mut test_run => { ended = Some(outcome); None }
                        total = answered => total.ok(),
                    }
                });
                total.unwrap_or_else(|| resume_unwind(Box::new(Abandoned)))
            };
            let benchmarked = catch_unwind(AssertUnwindSafe(|| {
                group.bench_function(&name, |bencher| {
                    // This runs setup and the prewarm, which would otherwise count as criterion's
                    // warm-up.
                    time(0);
                    bencher.iter_custom(&mut time);
                });
            }));
            if benchmarked.is_err_and(|panic| !panic.is::<Abandoned>()) {
                let message = format!("criterion gave up on {name}");
                failures.push(Failure::new(FailureKind::Error, None, message));
            }
            if ended.is_some() {
                break;
            }
        }
        drop(requests);
        // criterion prints as a group ends, and panics if the terminal is gone.
        _ = catch_unwind(AssertUnwindSafe(|| group.finish()));
        let mut outcome = ended.or_else(|| has_begun.then(|| runtime.block_on(test_run)));
        if !failures.is_empty() {
            let blank = || TestOutcome { name: plan.name.clone(), ..TestOutcome::default() };
            outcome.get_or_insert_with(blank).failures.extend(failures);
        }
        outcome
    }
}

/// Returns each query's index, and a name that keeps its baselines when a named query moves.
fn benchmarks(plan: &Plan) -> Vec<(usize, String)> {
    let mut taken = HashSet::new();
    let mut named = Vec::new();
    for (index, query) in plan.queries.iter().enumerate() {
        if query.disabled || query.share.is_background() || matches!(query.body, Body::Workload(_))
        {
            continue;
        }
        let values = query.values.iter().map(|(name, value)| format!("{name}={value}"));
        let start = query.name.clone().unwrap_or_else(|| index.to_string());
        let mut name = [start].into_iter().chain(values).join(" ");
        while !taken.insert(name.clone()) {
            name += &format!(" #{index}");
        }
        named.push((index, name));
    }
    named
}

/// Prints what criterion does not: why a test is red or skipped, and its warnings.
fn show(test: &TestOutcome) {
    if test.status == Status::Green && test.failures.is_empty() {
        test.warnings.iter().for_each(|warning| warn(format_args!("{}: {warning}", test.name)));
        return;
    }
    let queries = test.queries.iter().filter(|query| !query.failures.is_empty()).cloned().collect();
    let failed = TestOutcome { queries, not_run: Vec::new(), ..test.clone() };
    print(format_args!("\n{}\n", report::terminal_titled(&failed)));
}
