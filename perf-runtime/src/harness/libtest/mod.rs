//! The `main` of a test crate, under `cargo test` and `cargo nextest`.

mod args;
mod output;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use itertools::Itertools;

use super::invocation::Invocation;
use super::listing::print_lines;
use super::messages::{BadInput, parse_or_exit};
use super::options::Options;
use super::revision::BaseTests;
use super::schedule::{Extent, ScheduledTest, SkipReason, schedule};
use super::suite::{Suite, summarize};
use crate::dsl::{Declared, declared};
use crate::outcome::Report;
use crate::plan::Problems;
use args::{Args, Format};
use output::Output;

/// libtest's exit code for failed tests.
const FAILED: u8 = 101;

/// Makes this crate's [`#[perf_test]`](crate::perf_test) functions run under `cargo test` and
/// `cargo nextest`.
///
/// Put it once in `src/lib.rs`, and switch Rust's own harness off in `Cargo.toml`:
///
/// ```toml
/// [lib]
/// harness = false
/// ```
///
/// ```no_run
/// perf_runtime::main!();
/// ```
///
/// Tests are found in every module of the crate. Rust links another crate only if something names
/// it, so list each one whose tests should run too: `perf_runtime::main!(shared_tests);`.
#[macro_export]
macro_rules! main {
    ($($helper:ident),* $(,)?) => {
        $(use $helper as _;)*

        /// Runs this crate's performance tests.
        #[doc(hidden)]
        pub fn main() -> ::std::process::ExitCode {
            $crate::__private::test_main($crate::__private::Target {
                package: ::std::option_env!("CARGO_PKG_NAME"),
                file: ::std::file!(),
                is_integration_test: ::std::option_env!("CARGO_TARGET_TMPDIR").is_some(),
            })
        }
    };
}

/// The cargo target that `main!` was expanded in.
#[derive(Clone, Copy)]
pub struct Target {
    pub package: Option<&'static str>,
    pub file: &'static str,
    pub is_integration_test: bool,
}

impl Target {
    /// Names the target, because cargo hands the options to every test binary that it runs.
    fn selection(&self) -> Vec<&'static str> {
        let mut words =
            Vec::from_iter(self.package.into_iter().flat_map(|package| ["-p", package]));
        words.extend(self.integration_test().map_or(vec!["--lib"], |name| vec!["--test", name]));
        words
    }

    fn integration_test(&self) -> Option<&'static str> {
        let file = Path::new(self.file);
        let named = if file.ends_with("main.rs") { file.parent().unwrap_or(file) } else { file };
        let stem = named.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
        self.is_integration_test.then_some(stem)
    }

    fn command(&self, test: &str) -> Vec<String> {
        let words = [&["cargo", "test"][..], &self.selection(), &["--", test, "--exact"]].concat();
        words.into_iter().map_into().collect()
    }
}

pub fn test_main(target: Target) -> ExitCode {
    crate::side::serve_if_engine();
    let args = parse_or_exit(Args::try_parse());
    match args.color {
        clap::ColorChoice::Auto => {}
        clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
    run(target, &args).unwrap_or_else(|bad| bad.exit())
}

fn run(target: Target, args: &Args) -> Result<ExitCode, BadInput> {
    let mut options = args.options.clone().resolve()?;
    let tests = declared();
    let names = tests.iter().map(|test| test.name).collect_vec();
    let scheduled = select(tests, args, &options)?;
    if args.list {
        // A test placed as `skip` is not listed, so that no flag of nextest's can start it.
        let listed = scheduled.iter().filter(|it| it.skip_reason != Some(SkipReason::Placement));
        return Ok(print_lines(listed.map(|entry| format!("{}: test", entry.test.name))));
    }
    if scheduled.is_empty() {
        // There is nothing to build the revision for.
        options.sides.reference_rev = None;
    }
    let base = BaseTests::of_crate(&mut options, target.integration_test(), &names)?;
    let scheduled = with_plans(scheduled, base, &options)?;
    if let Some(listing) = options.output.listing() {
        return Ok(listing.print(scheduled.iter().map(|entry| &entry.test)));
    }

    let mut output = Output::start(target, args.format(), scheduled.len());
    // A filter meant for another binary must leave the last report alone. An empty batch still
    // writes a report.
    let report = if scheduled.is_empty() && options.selection.ci_job()?.label().is_none() {
        Report::default()
    } else {
        let invocation = Invocation::of_this_test_binary();
        let suite = Suite { options: &options, scheduled: &scheduled, invocation };
        let report = suite.run(&mut output)?;
        if args.format() != Format::Json {
            summarize(&report, &options);
        }
        report
    };
    let green = output.finish(&report, names.len() - scheduled.len());
    Ok(if green { ExitCode::SUCCESS } else { FAILED.into() })
}

fn select(
    tests: Vec<Declared>,
    args: &Args,
    options: &Options,
) -> Result<Vec<ScheduledTest<Declared>>, BadInput> {
    if tests.is_empty() {
        return Err(BadInput::new(
            "this crate has no #[perf_test]; declare each file that holds one with `mod`, and \
             name each other crate that does in `perf_runtime::main!(other_crate)`",
        ));
    }
    let mut scheduled =
        schedule(tests, |it| (it.name, it.long), &options.selection, Extent::WholeSuite)?;
    scheduled.retain(|entry| args.matches(entry.test.name));
    match (args.ignored, args.list) {
        // nextest asks this way which tests are ignored. Under `--long`, long tests are not.
        (true, true) => scheduled.retain(|entry| entry.skip_reason.is_some()),
        (true, false) => scheduled.retain(|entry| entry.test.long),
        (false, _) => {}
    }
    if args.ignored || args.include_ignored {
        for entry in &mut scheduled {
            entry.skip_reason.take_if(|skip_reason| *skip_reason == SkipReason::Long);
        }
    }
    Ok(scheduled)
}

/// Runs the bodies of these tests only: under nextest there is a process for every test.
fn with_plans(
    scheduled: Vec<ScheduledTest<Declared>>,
    mut base: Option<BaseTests>,
    options: &Options,
) -> Result<Vec<ScheduledTest>, BadInput> {
    let with_plan = |ScheduledTest { test, skip_reason }: ScheduledTest<Declared>| {
        let plan = BaseTests::pair(&mut base, test.plan()?);
        Ok(ScheduledTest { test: options.selection.with_parameters(plan), skip_reason })
    };
    let (scheduled, problems): (Vec<_>, Vec<Problems>) =
        scheduled.into_iter().map(with_plan).partition_result();
    if problems.is_empty() { Ok(scheduled) } else { Err(BadInput::new(problems.iter().join("\n"))) }
}
