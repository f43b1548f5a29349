//! `chperf perf-py`

mod args;
mod determinism;
mod iceberg;
mod lines;

use std::io;
use std::process::ExitCode;

pub use args::Args;
use lines::Lines;
use perf_runtime::internal::harness::{BadInput, Listing, print_error};
use perf_runtime::internal::outcome::{Failure, FailureKind, TestOutcome};
use perf_runtime::internal::plan::Plan;
use perf_runtime::internal::runner::{RunConfig, Runner};
use xml_import::XmlTest;

/// Why the exit code is not 0.
enum Abort {
    Usage(BadInput),
    Failed(Vec<String>),
}

/// Writes to stderr only on failure: the scripts around `perf.py` take anything there for one.
pub fn run(args: Args) -> ExitCode {
    try_run(&args).unwrap_or_else(|stop| match stop {
        Abort::Usage(bad) => bad.exit(),
        Abort::Failed(messages) => {
            messages.iter().for_each(print_error);
            ExitCode::FAILURE
        }
    })
}

fn try_run(args: &Args) -> Result<ExitCode, Abort> {
    let servers = args.servers().map_err(Abort::Usage)?;
    let config = args.run_config(&servers).map_err(Abort::Usage)?;
    let mut lines = Lines::new(io::stdout(), servers.len());
    let mut plan = read(args)?;
    if args.print_queries {
        return Ok(Listing::QueryTexts.print([&only(plan, &args.queries_to_run)]));
    }
    if args.print_settings {
        return Ok(Listing::Settings.print([&plan]));
    }

    lines.end_stage("start");
    lines.end_stage("parse");
    let mut failures = Vec::new();
    if plan.long && !args.long {
        lines.skipped("Test is tagged as long.");
    } else if let Some(reason) = apply_table_engine(args, &mut plan, &mut lines)? {
        lines.skipped(&reason);
    } else {
        lines.opening(&plan, &servers);
        failures = measure(&plan, config, &mut lines).map_err(failed)?;
    }
    failures.extend(lines.close().err().map(|why| format!("cannot write the output: {why}")));
    if failures.is_empty() { Ok(ExitCode::SUCCESS) } else { Err(Abort::Failed(failures)) }
}

fn read(args: &Args) -> Result<Plan, Abort> {
    if let Err(why) = std::fs::File::open(&args.file) {
        let message = format!("cannot open {}: {why}", args.file.display());
        return Err(Abort::Usage(BadInput::new(message)));
    }
    let XmlTest { plan, diagnostics, .. } = XmlTest::read(&args.file);
    let mut plan =
        plan.ok_or_else(|| failed(diagnostics.to_string().trim_start_matches("error: ")))?;
    // The caller provides datasets and services, and a missing one fails the queries.
    plan.requires.clear();
    let count = plan.queries.len();
    match args.queries_to_run.iter().find(|&&index| index >= count) {
        None => Ok(plan),
        Some(index) => Err(failed(format_args!(
            "--queries-to-run: there is no query {index}; {} has {count}, counted from 0",
            plan.name
        ))),
    }
}

/// Returns the reason if `--table-engine` does not apply to the test, which is then skipped.
fn apply_table_engine(
    args: &Args,
    plan: &mut Plan,
    lines: &mut Lines<impl io::Write>,
) -> Result<Option<String>, Abort> {
    let Some(engine) = args.table_engine else { return Ok(None) };
    let flag = format!("--table-engine {}", engine.name());
    if plan.attributes.without_iceberg {
        return Ok(Some(format!("Test opts out of {flag}.")));
    }
    plan.settings.extend(iceberg::SETTINGS.map(|name| (name.to_owned(), "1".to_owned())));
    let tables = engine.rewrite(plan).map_err(failed)?;
    if !args.use_existing_tables {
        lines.table_engine(engine.name(), tables);
    }
    Ok((tables == 0).then(|| format!("Test creates no MergeTree or Memory table for {flag}.")))
}

/// Keeps just these queries, in this order, or all if none is named.
fn only(mut plan: Plan, indexes: &[usize]) -> Plan {
    if !indexes.is_empty() {
        plan.queries = indexes.iter().map(|&index| plan.queries[index].clone()).collect();
    }
    plan
}

/// Runs the test, and returns what makes it fail.
fn measure(
    plan: &Plan,
    config: RunConfig,
    lines: &mut Lines<impl io::Write>,
) -> io::Result<Vec<String>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut runner = Runner::new(config);
    let mut outcome = runtime.block_on(runner.run(plan, &mut |event| lines.on_event(plan, event)));
    outcome.failures.extend(runtime.block_on(runner.finish()));
    lines.closing(&outcome);
    Ok(failures(&outcome))
}

/// Lists the failures. A slowdown is not one, since whoever reads the lines judges that.
fn failures(test: &TestOutcome) -> Vec<String> {
    let own = test.failures.iter().map(|failure| (test.name.clone(), failure));
    let of_queries = test.queries.iter().flat_map(|query| {
        let place = format!("{}.query{}", test.name, query.index);
        query.failures.iter().map(move |failure| (place.clone(), failure))
    });
    let message = |(place, failure): (String, &Failure)| {
        let side = failure.side.map(|role| format!(" on the {role} server")).unwrap_or_default();
        format!("{place}{side}: {}", failure.message)
    };
    let all = own.chain(of_queries);
    all.filter(|(_, failure)| failure.kind != FailureKind::Regression).map(message).collect()
}

fn failed(message: impl ToString) -> Abort {
    Abort::Failed(vec![message.to_string().trim_end().to_owned()])
}
