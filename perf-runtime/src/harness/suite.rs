//! Runs this process's tests one at a time, on sides that they share.

use std::env;
use std::process::ExitCode;

use clap::ValueEnum;

use super::invocation::Invocation;
use super::messages::{BadInput, print, warn};
use super::options::Options;
use super::progress::Progress;
use super::report_writer::ReportWriter;
use super::schedule::ScheduledTest;
use super::{environment, partial_reports, rerun, revision};
use crate::history::{self, Location};
use crate::outcome::{
    FORMAT, Failure, FailureKind, NotRun, NotRunReason, Report, Run, Status, TestOutcome,
};
use crate::plan::{Plan, Role, pairing};
use crate::report;
use crate::runner::{RunConfig, Runner, Signals};
use crate::source::captured;

/// Prints results in the style of `cargo test` or of `chperf run`.
pub trait Reporter {
    /// Returns a command that runs just this test, to which options can be added.
    fn select(&self, test: &str) -> Vec<String>;
    fn begin(&mut self, _test: &str) {}
    fn show(&mut self, test: &TestOutcome);
}

pub struct Suite<'a> {
    pub options: &'a Options,
    pub scheduled: &'a [ScheduledTest],
    pub invocation: Invocation,
}

impl Suite<'_> {
    /// Fails only before any engine has started. The report that it returns has been written.
    pub fn run(&self, reporter: &mut dyn Reporter) -> Result<Report, BadInput> {
        let mut config = self.options.run_config()?;
        let plans: Vec<_> = self.scheduled.iter().map(|entry| &entry.test).collect();
        self.options.unused_parameters(&plans).into_iter().for_each(warn);
        let to_run = self.scheduled.iter().filter(|entry| entry.skip_reason.is_none());
        config.generate_dataset(&to_run.map(|entry| &entry.test).collect::<Vec<_>>());
        if config.sides().any(|(_, side)| side.spec.is_embedded()) {
            let steps = config.init.iter().chain(plans.iter().flat_map(|plan| &plan.setup));
            captured::hint(steps).into_iter().for_each(warn);
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(BadInput::new)?;
        let mut writer = ReportWriter::open(
            self.blank_report(&config)?,
            self.options.out(),
            self.options.output.lock.as_deref(),
            self.invocation.shared_id(),
        )?;
        // No polite signal ends the process before the final report is written.
        let _signals = Signals::watch();
        let halted = runtime.block_on(self.run_tests(config, &mut writer, reporter));
        runtime.block_on(self.add_to_history(&mut writer));
        Ok(writer.close(halted.as_deref()))
    }

    /// Returns why the batch stopped, if it did.
    async fn run_tests(
        &self,
        config: RunConfig,
        writer: &mut ReportWriter,
        reporter: &mut dyn Reporter,
    ) -> Option<String> {
        let mut progress = Progress::new(self.scheduled, &config);
        let init_differences = report::differences::in_steps(&config.init);
        let (has_reference, strict) = (config.reference.is_some(), config.strict);
        let plans: Vec<_> = self.scheduled.iter().map(|entry| &entry.test).collect();
        let mut runner = Runner::new(config);
        let mut halted = writer.halted();
        for (at, entry) in self.scheduled.iter().enumerate() {
            let plan = &entry.test;
            reporter.begin(&plan.name);
            let mut test = match (&entry.skip_reason, &halted) {
                (Some(skip), _) => unrun(plan, skip.message(), NotRunReason::Skipped),
                (None, Some(why)) => unrun(plan, &format!("not run: {why}"), NotRunReason::Stopped),
                (None, None) => {
                    let mut progress = progress.of_test(at, &plan.name);
                    runner.run(plan, &mut |event| progress.show(&event)).await
                }
            };
            if let Invocation::Nextest(_) = self.invocation {
                fail_if_skipped(&mut test);
            }
            if has_reference && !test.queries.is_empty() {
                let settings = pairing::differing_settings(plan);
                test.differences =
                    report::differences::in_steps(settings.iter().chain(&plan.setup));
                test.differences.extend_from_slice(&init_differences);
            }
            if let Some((base, _)) = &self.options.revision {
                revision::gaps::note(base, &plans, plan, strict, &mut test);
            }
            test.run.clone_from(&writer.report.runs[0].id);
            rerun::annotate(&mut test, reporter.select(&plan.name), plan.long, &self.options.given);
            reporter.show(&test);
            writer.report.tests[at] = test;
            writer.report.runs[0].sides = runner.sides();
            halted = halted.or_else(|| runner.halted().map(str::to_owned));
            if at + 1 < self.scheduled.len() {
                writer.checkpoint();
            }
        }
        if let Some(why) = &halted {
            // A stop that the user's input caused is still bad input.
            let worst = writer.report.all_failures().map(|failure| failure.kind).max();
            let kind = worst.filter(|kind| *kind == FailureKind::Refused);
            let failure = Failure::new(kind.unwrap_or(FailureKind::Error), None, why);
            writer.report.failures.push(failure);
        }
        writer.report.failures.extend(runner.finish().await);
        halted
    }

    async fn add_to_history(&self, writer: &mut ReportWriter) {
        let location = self.options.history();
        if let Location::Server(_) = location {
            // An upload may hang until the job is killed, and must be repeatable from the report.
            writer.save();
        }
        if let Err(why) = history::record(&location, &writer.report).await {
            let message = format!(
                "the upload to the history in {location} failed: {why}\n\
                 repeat it with `chperf history upload {}` and the same --history; \
                 --history off keeps none",
                self.options.out().join("report.json").display()
            );
            writer.report.failures.push(Failure::new(FailureKind::Error, None, message));
        }
    }

    fn blank_report(&self, config: &RunConfig) -> Result<Report, BadInput> {
        let binary = env::current_exe().unwrap_or_default();
        let id = match self.invocation.shared_id() {
            Some(shared) => partial_reports::digest(&format!("{shared} {}", binary.display())),
            None => format!("{:016x}", rand::random::<u64>()),
        };
        let method = config.rules.method.to_possible_value();
        let run = Run {
            id: id.clone(),
            chperf_version: env!("CARGO_PKG_VERSION").into(),
            machine: environment::machine(self.options),
            method: method.map(|method| method.get_name().into()).unwrap_or_default(),
            threshold: config.rules.threshold(),
            strict: config.strict,
            nightly: self.options.selection.nightly,
            job: self.options.selection.ci_job()?.label(),
            labels: environment::labels(self.options),
            reference_revision: self
                .options
                .revision
                .as_ref()
                .map(|(revision, _)| revision.clone()),
            ..Run::default()
        };
        let placeholder = |entry: &ScheduledTest| TestOutcome {
            run: id.clone(),
            ..unrun(&entry.test, "not run: the run has not finished", NotRunReason::Stopped)
        };
        let tests = self.scheduled.iter().map(placeholder).collect();
        Ok(Report { format: FORMAT, runs: vec![run], tests, failures: Vec::new() })
    }
}

/// Prints the closing counts and the report's path.
pub fn summarize(report: &Report, options: &Options) {
    let page = options.out().join("report.html");
    print(format_args!("\n{}", report::terminal_summary(report, &page)));
}

/// Returns 0 for green, 1 for a regression or a failed expectation, 2 for bad input, and 3 for a
/// broken run.
pub fn exit_code(report: &Report) -> ExitCode {
    report::Summary::of(report).exit_code.into()
}

/// Returns the outcome of a test that was not run.
fn unrun(plan: &Plan, why: &str, reason: NotRunReason) -> TestOutcome {
    let not_run = plan.queries.iter().enumerate().map(|(index, query)| NotRun {
        index,
        text: query.text(Role::Tested),
        reason: if query.disabled { NotRunReason::Disabled } else { reason },
    });
    TestOutcome {
        name: plan.name.clone(),
        status: Status::Skipped,
        skip_reason: Some(why.into()),
        not_run: not_run.collect(),
        ..TestOutcome::default()
    }
}

/// Once nextest has started a test it knows only pass and fail, and a skip must not pass.
fn fail_if_skipped(test: &mut TestOutcome) {
    if test.status == Status::Skipped {
        let why = test.skip_reason.as_deref().unwrap_or_default();
        let message = format!(
            "{why}\nnextest would show this skip as a pass, so the test fails; \
             to leave it out, add -E 'not test(={})'",
            test.name
        );
        test.failures.push(Failure::new(FailureKind::Skipped, None, message));
        test.status = Status::Red;
    }
}
