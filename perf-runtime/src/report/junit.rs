//! `junit.xml`: a suite for each test and a case for each query.

use itertools::Itertools;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::figures::{self, Figures};
use super::text::{self, visible};
use super::{Summary, conditions, differences, method, notes, sections, summary};
use crate::outcome::{Failure, FailureKind, QueryOutcome, Report, Status, TestOutcome};

const NAME_WIDTH: usize = 100;

pub fn render(report: &Report, summary: &Summary) -> quick_junit::Report {
    let mut junit = quick_junit::Report::new("chperf");
    junit.add_test_suite(run_suite(report, summary));
    junit.add_test_suites(report.tests.iter().map(test_suite));
    junit
}

/// The conditions, and one case that stands for everything outside the tests.
fn run_suite(report: &Report, summary: &Summary) -> TestSuite {
    let mut suite = TestSuite::new("chperf");
    suite.add_property(("status", &*summary.status.to_string()));
    for (name, value) in conditions::brief(report) {
        suite.add_property((name, &*visible(&value)));
    }
    let status = match summary.status {
        Status::Skipped => skipped("no test ran"),
        _ => status(&report.failures, None),
    };
    let mut case = TestCase::new("run", status);
    case.set_classname("chperf").set_system_out(summary.sentence());
    suite.add_test_case(case);
    suite
}

fn test_suite(test: &TestOutcome) -> TestSuite {
    let name = visible(&test.name);
    let mut suite = TestSuite::new(&*name);
    suite.set_time(test.elapsed);
    let not_run = test.not_run.iter().map(|query| {
        let name = format!("#{} {}", query.index, text::line(&query.text, NAME_WIDTH));
        TestCase::new(name, skipped(sections::why_not_run(query)))
    });
    let cases = summary_case(test)
        .into_iter()
        .chain([own_case(test)])
        .chain(test.queries.iter().map(query_case));
    for mut case in cases.chain(not_run) {
        case.set_classname(&*name);
        suite.add_test_case(case);
    }
    suite
}

/// What is known of the test as a whole. Any failure is in the case of its cause.
fn summary_case(test: &TestOutcome) -> Option<TestCase> {
    let overview = super::overview::lines(test).into_iter();
    let lines = overview.map(|(label, text)| format!("{label}: {text}"));
    let ranking = test.ranking.as_ref().map(super::ranking::plain);
    let text = lines.chain(ranking).chain(super::disk::lines(test)).join("\n");
    let mut case = TestCase::new("summary", TestCaseStatus::success());
    case.set_system_out(&*text);
    (!text.is_empty()).then_some(case)
}

fn own_case(test: &TestOutcome) -> TestCase {
    let failures = summary::test_failures(test);
    let status = match sections::skip_reason(test) {
        Some(reason) if failures.is_empty() => skipped(&reason),
        _ => status(&failures, test.rerun.as_deref()),
    };
    let mut case = TestCase::new("setup and teardown", status);
    let lines = [differences::of_test(test), notes::warnings(&test.warnings)].concat();
    if !lines.is_empty() {
        case.set_system_out(visible(&lines.join("\n")));
    }
    case
}

fn query_case(query: &QueryOutcome) -> TestCase {
    let name = format!("#{} {}", query.index, figures::label(query, NAME_WIDTH));
    let mut case = TestCase::new(name, status(&query.failures, query.rerun.as_deref()));
    let metrics = (figures::lines(query).into_iter())
        .map(|line| format!("{}: {}", line.name, line.figures.sentence()));
    let mut lines = [query.text.clone(), Figures::of_query(query).sentence()]
        .into_iter()
        .chain(metrics)
        .chain(notes::of(query).into_iter().map(|note| note.text))
        .chain(method::sentences(query));
    case.set_time(query.elapsed).set_system_out(visible(&lines.join("\n")));
    case.add_property(("verdict", &*query.verdict.to_string()));
    case
}

fn status(failures: &[Failure], rerun: Option<&str>) -> TestCaseStatus {
    let Some(worst) = failures.iter().max_by_key(|failure| failure.kind) else {
        return TestCaseStatus::success();
    };
    let broken = worst.kind >= FailureKind::Refused;
    let kind = if broken { NonSuccessKind::Error } else { NonSuccessKind::Failure };
    let rerun = rerun.map(|command| format!("rerun: {command}"));
    let description = notes::failures(failures).into_iter().chain(rerun).join("\n");
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(notes::failure_kind(worst.kind));
    status.set_message(visible(&worst.message)).set_description(visible(&description));
    status
}

fn skipped(reason: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(visible(reason));
    status
}
