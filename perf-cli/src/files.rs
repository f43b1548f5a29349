//! Runs the tests that `chperf run` has read from files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use perf_runtime::internal::harness::{
    BadInput, BaseTests, Extent, Invocation, Options, Reporter, Suite, exit_code, print, schedule,
    summarize, warn,
};
use perf_runtime::internal::outcome::TestOutcome;
use perf_runtime::internal::plan::Plan;
use perf_runtime::internal::report;
use perf_runtime::internal::source::sql_file;

use crate::inputs;

/// The file of each test, by the test's name, and the subcommand that runs them.
struct Files(BTreeMap<String, PathBuf>, &'static str);

/// Reads the tests at these paths, also from `--reference-rev`, and runs them.
pub fn run_paths(paths: &[PathBuf], mut options: Options) -> Result<ExitCode, BadInput> {
    let tests = inputs::load(paths)?;
    let mut base = BaseTests::of_files(&mut options, paths, &tests, inputs::load_any)?;
    let pair = |(path, plan)| (path, BaseTests::pair(&mut base, plan));
    run_files(tests.into_iter().map(pair).collect(), inputs::extent(paths), &options)
}

pub fn run_files(
    tests: Vec<(PathBuf, Plan)>,
    extent: Extent,
    options: &Options,
) -> Result<ExitCode, BadInput> {
    let ranks = tests.iter().any(|(_, plan)| !plan.candidates.is_empty());
    let mut files = Files(BTreeMap::new(), if ranks { "rank" } else { "run" });
    for (path, plan) in &tests {
        if let Some(other) = files.0.insert(plan.name.clone(), path.clone()) {
            let (name, other, path) = (&plan.name, other.display(), path.display());
            let why = format!("{other} and {path} would both be the test `{name}`; rename one");
            return Err(BadInput::new(why));
        }
    }
    let plans =
        tests.into_iter().map(|(_, plan)| options.selection.with_parameters(plan)).collect();
    let scheduled = schedule(plans, |it| (&it.name, it.long), &options.selection, extent)?;
    for plan in scheduled.iter().map(|entry| &entry.test) {
        // An XML test may give its parameters values in ways that we do not follow.
        if !files.0[&plan.name].extension().is_some_and(|kind| kind.eq_ignore_ascii_case("xml")) {
            sql_file::check_parameters(plan).map_err(BadInput::new)?;
        }
    }
    if let Some(listing) = options.output.listing() {
        return Ok(listing.print(scheduled.iter().map(|entry| &entry.test)));
    }
    if let Some(ci_job) = options.selection.ci_job()?.label().filter(|_| scheduled.is_empty()) {
        warn(format_args!("none of these tests belongs to {ci_job}"));
    }
    let suite = Suite { options, scheduled: &scheduled, invocation: Invocation::Alone };
    let report = suite.run(&mut files)?;
    summarize(&report, options);
    Ok(exit_code(&report))
}

impl Reporter for Files {
    fn select(&self, test: &str) -> Vec<String> {
        let path = self.0[test].display().to_string();
        let path = if path.starts_with('-') { format!("./{path}") } else { path };
        vec!["chperf".into(), self.1.into(), path]
    }

    fn show(&mut self, test: &TestOutcome) {
        print(format_args!("{}\n\n", report::terminal_titled(test).trim_end()));
    }
}
