//! `chperf bisect`

mod builds;
mod finding;
mod reading;
mod search;
mod steps;
mod target;
mod test_search;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use itertools::Itertools;
use perf_runtime::internal::harness::{
    BadInput, Flags, Options, exit_code, print, print_error, summarize,
};
use perf_runtime::internal::outcome::{Failure, FailureKind, Report};
use perf_runtime::internal::report::text;
use perf_runtime::internal::runner::Signals;
use perf_runtime::internal::store;

use self::builds::Builds;
use self::steps::{StepError, Steps};
use self::target::Test;
use self::test_search::TestSearch;

/// Finds the first release or build in which a query changed, and a later one that fixes it
#[derive(clap::Args)]
#[command(after_help = "\
With no sides given, it searches the embedded releases. --reference and --tested set the ends of a
range of `embedded:` or `release:` versions. The other options are those of `chperf run`.

Exit code: 0 no regression, 1 a regression, even a fixed one, 2 bad input, 3 a broken search.

Examples:
  chperf bisect queries.sql
  chperf bisect queries.sql --compare-results --fail-on memory
  chperf bisect joins.xml --queries-to-run 1 --reference release:25.3 --tested release:25.8
  chperf bisect queries.sql --sides-file commits.txt
  chperf bisect my-perf --test joins")]
pub struct Args {
    /// A .sql or .xml file, a folder of them, a test crate's folder, or its test binary
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Search only the test with this name
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// Search these sides or commits, oldest first
    #[arg(long, value_name = "SIDES", value_delimiter = ',')]
    sides: Vec<String>,
    /// As --sides, with one on each line of this file
    #[arg(long, value_name = "FILE", conflicts_with = "sides")]
    sides_file: Option<PathBuf>,
    #[command(flatten)]
    options: Flags,
}

/// These options have no meaning in a search, each for this reason.
const REFUSED: [(&str, &str); 6] = [
    ("data", "one release would open the files of another; each step runs the setup itself"),
    ("batch", "choose a test with --test"),
    ("job", "choose a test with --test"),
    ("nightly", "a finding has to be confirmed"),
    ("no-confirm", "a finding has to be confirmed"),
    ("reference-rev", "both sides must run the same test"),
];

pub fn run(args: Args) -> ExitCode {
    try_run(args).unwrap_or_else(|bad| bad.exit())
}

fn try_run(args: Args) -> Result<ExitCode, BadInput> {
    let listed = builds::listed(&args.sides, args.sides_file.as_deref())?;
    let (mut flags, crate_folder) = (args.options, target::crate_folder(&args.file));
    if let Some(folder) = &crate_folder {
        // As under cargo, the tests run in their crate's folder and read its perf.toml.
        flags = flags.with_paths_from(&env::current_dir().map_err(BadInput::new)?);
        env::set_current_dir(folder).map_err(BadInput::new)?;
    }
    let options = flags.resolve()?;
    check(&options)?;
    // Every step would find the same mistakes.
    options.run_config()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(BadInput::new)?;
    let builds = runtime.block_on(Builds::choose(listed, &options))?;
    let file = crate_folder.is_none().then_some(args.file.as_path());
    let tests = target::find(file, args.test.as_deref(), &options)?;

    let out = options.out();
    store::check_folder(&out).map_err(BadInput::new)?;
    store::write_all(&unfinished(Vec::new()), &out).map_err(BadInput::new)?;
    Ok(runtime.block_on(search_all(&tests, &builds, &options)).unwrap_or_else(
        |error| match error {
            StepError::Refused => ExitCode::from(2),
            error => {
                print_error(error);
                ExitCode::from(3)
            }
        },
    ))
}

fn check(options: &Options) -> Result<(), BadInput> {
    let values = |name: &str| {
        let given = options.given.iter().filter(|it| it.name == name);
        given.flat_map(|it| &it.values).collect_vec()
    };
    for given in &options.given {
        let (name, place) = (given.name.as_str(), &given.place);
        let is_off = match name {
            "nightly" => !options.selection.nightly,
            "no-confirm" => !options.measuring.no_confirm,
            _ => false,
        };
        if let Some((_, why)) = REFUSED.iter().find(|(refused, _)| *refused == name && !is_off) {
            return Err(BadInput::new(format!("{place} cannot be used with bisect: {why}")));
        }
        if let Some(rest) = name.strip_prefix("reference-").or(name.strip_prefix("tested-"))
            && values(&format!("reference-{rest}")) != values(&format!("tested-{rest}"))
        {
            return Err(BadInput::new(format!(
                "{place} makes the sides differ, so every build would seem to differ from the one \
                 before; give --reference-{rest} and --tested-{rest} the same values"
            )));
        }
    }
    match options.output.listing() {
        Some(_) => Err(BadInput::new("bisect prints no listing; use `chperf run` or `cargo test`")),
        None => Ok(()),
    }
}

async fn search_all(
    tests: &[Test],
    builds: &Builds,
    options: &Options,
) -> Result<ExitCode, StepError> {
    let signals = Signals::watch();
    let (mut reports, mut finished) = (Vec::new(), Vec::new());
    for test in tests {
        let (first, last) = (&builds.all[0].name, &builds.all[builds.last].name);
        let title = format!("{}: searching from {first} to {last}", test.name);
        print(format_args!("{}\n", text::visible(&title)));
        let (mut steps, earlier) = Steps::open(test, builds, options)?;
        let mut search = TestSearch::new(test, builds, options);
        search.resume(earlier);
        reports.extend(search.run(&mut steps, &signals).await?);
        finished.push(steps);
        store::write_all(&unfinished(reports.clone()), &options.out())?;
    }
    let report = store::merge(reports);
    store::write_all(&report, &options.out())?;
    finished.into_iter().for_each(Steps::discard);
    summarize(&report, options);
    Ok(exit_code(&report))
}

/// The report on disk is red until the search ends, so that no earlier one passes for its result.
fn unfinished(reports: Vec<Report>) -> Report {
    let mut report = store::merge(reports);
    let message = "the search has not finished: it is still going, or it was stopped";
    report.failures.push(Failure::new(FailureKind::Error, None, message));
    report
}
