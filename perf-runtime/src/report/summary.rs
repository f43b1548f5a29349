//! A report's status, counts and exit code. Every output takes them from here.

use itertools::Itertools;
use serde::Serialize;

use super::units;
use crate::outcome::{
    Confirmation, Failure, FailureKind, MeasureVerdict, QueryOutcome, Report, Results, Revision,
    Status, Teardown, TestOutcome, Verdict,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// `Skipped` where nothing failed and no test ran.
    pub status: Status,
    /// 0 unless red; then 1 for a regression or a failed expectation, 2 for bad input and 3 for a
    /// broken run, the highest that applies.
    pub exit_code: u8,
    pub counts: Counts,
    /// What the counts of verdicts do not show, such as `2 queries changed their result`.
    #[serde(skip)]
    pub(super) headlines: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub green_tests: usize,
    pub red_tests: usize,
    pub skipped_tests: usize,
    pub slower: usize,
    pub faster: usize,
    pub same: usize,
    pub unsure: usize,
    pub partial: usize,
    /// Under `--reference-rev`: queries that ran alone, because the revision lacks them.
    pub new: usize,
    /// Under `--reference-rev`: queries that only the revision has, in tests that remain.
    pub removed: usize,
    pub error: usize,
    pub not_run: usize,
    /// Queries on which candidates were ranked.
    pub ranked: usize,
    /// Changes that were not seen again on restarted engines.
    pub unconfirmed: usize,
    /// Queries that are not slower, but use more CPU time or memory, or read more.
    pub costlier: usize,
    pub censored: usize,
    /// These three count the queries whose results were compared.
    pub same_results: usize,
    pub different_results: usize,
    pub unsure_results: usize,
    pub warnings: usize,
}

impl Summary {
    pub fn of(report: &Report) -> Summary {
        let mut counts = Counts::default();
        report.tests.iter().for_each(|test| counts.add_test(test));
        counts.warnings += run_warnings(report).len();
        let worst = (report.all_failures().map(|failure| failure.kind))
            .chain(report.tests.iter().filter_map(implied_failure).map(|failure| failure.kind))
            .max();
        let (status, exit_code) = match worst {
            None if counts.green_tests == 0 => (Status::Skipped, 0),
            None => (Status::Green, 0),
            Some(FailureKind::Regression | FailureKind::Expectation) => (Status::Red, 1),
            Some(FailureKind::Strict | FailureKind::Skipped) => (Status::Red, 1),
            Some(FailureKind::Refused) => (Status::Red, 2),
            Some(FailureKind::Timeout | FailureKind::Error) => (Status::Red, 3),
        };
        Summary { status, exit_code, headlines: headlines(report, &counts), counts }
    }

    /// `red: 20 queries (1 slower, 19 same) in 12 tests (1 red, 11 green)`.
    pub(super) fn sentence(&self) -> String {
        let parts = self.headlines.iter().cloned().chain([self.counts.sentence()]);
        format!("{}: {}", self.status, parts.format("; "))
    }

    /// Whether there were tests, and no query of any of them got as far as a verdict.
    pub(crate) fn measured_nothing(report: &Report) -> bool {
        let is_blank = |test: &TestOutcome| test.queries.is_empty() && test.ranking.is_none();
        !report.tests.is_empty() && report.tests.iter().all(is_blank)
    }
}

fn headlines(report: &Report, counts: &Counts) -> Vec<String> {
    let queries = || report.tests.iter().flat_map(|test| &test.queries);
    let missed = queries().filter(|query| {
        let mut failures = query.failures.iter();
        !query.has_changed_its_result() && failures.any(|it| it.kind == FailureKind::Expectation)
    });
    let is_broken = |failure: &Failure| failure.kind >= FailureKind::Refused;
    let broken = report.tests.iter().filter(|test| test_failures(test).iter().any(is_broken));
    let strict = report.all_failures().filter(|failure| failure.kind == FailureKind::Strict);
    let facts = [
        (counts.different_results, "query changed its result", "queries changed their result"),
        (missed.count(), "query missed an expectation", "queries missed an expectation"),
        (broken.count(), "test ended in an error", "tests ended in an error"),
        (report.failures.len(), "error outside the tests", "errors outside the tests"),
        (strict.count(), "outcome fails --strict", "outcomes fail --strict"),
    ];
    let facts = facts.into_iter().filter(|(count, ..)| *count > 0);
    let facts =
        facts.map(|(count, one, many)| format!("{count} {}", if count == 1 { one } else { many }));
    let compared_nothing = report.runs.iter().any(|run| run.reference_revision.is_some())
        && counts.new + counts.partial > 0
        && queries().all(|query| matches!(query.verdict, Verdict::Partial | Verdict::Error));
    facts
        .chain(Summary::measured_nothing(report).then(|| "nothing was measured".into()))
        .chain(compared_nothing.then(|| "nothing was compared".into()))
        .collect()
}

/// The files of which the reference did not run the revision's version.
pub(super) fn run_warnings(report: &Report) -> Vec<String> {
    let mut all = Vec::new();
    for revision in report.runs.iter().flat_map(|run| &run.reference_revision) {
        let Revision { name, shared_files, missing_init, .. } = revision;
        all.extend(shared_files.iter().map(|file| {
            format!("git has no version of {file} in {name}, so both sides run it as it is now")
        }));
        let missing = |file| format!("{name} has no {file}, so the reference does not run it");
        all.extend(missing_init.iter().map(missing));
    }
    all.into_iter().unique().collect()
}

impl Counts {
    fn add_test(&mut self, test: &TestOutcome) {
        *match test_status(test) {
            Status::Green => &mut self.green_tests,
            Status::Red => &mut self.red_tests,
            Status::Skipped => &mut self.skipped_tests,
        } += 1;
        self.removed += test.removed.len();
        self.not_run += test.not_run.len();
        self.ranked += test.ranking.as_ref().map_or(0, |it| it.query_indexes().count());
        self.warnings += test.warnings.len();
        test.queries.iter().for_each(|query| self.add_query(query));
    }

    fn add_query(&mut self, query: &QueryOutcome) {
        *match query.verdict {
            Verdict::Slower => &mut self.slower,
            Verdict::Faster => &mut self.faster,
            Verdict::Same => &mut self.same,
            Verdict::Unsure => &mut self.unsure,
            Verdict::Partial if query.is_new => &mut self.new,
            Verdict::Partial => &mut self.partial,
            Verdict::Error => &mut self.error,
        } += 1;
        let confirmed = query.confirmation == Some(Confirmation::Confirmed);
        self.unconfirmed += usize::from(query.verdict.is_change() && !confirmed);
        let uses_more =
            query.measures.values().any(|measure| measure.verdict == MeasureVerdict::More);
        self.costlier += usize::from(uses_more && query.verdict != Verdict::Slower);
        self.censored += usize::from(query.is_censored());
        match query.results {
            Some(Results::Same) => self.same_results += 1,
            Some(Results::Different) => self.different_results += 1,
            Some(Results::Unsure) => self.unsure_results += 1,
            None => {}
        }
        self.warnings += query.warnings.len();
    }

    pub(super) fn sentence(&self) -> String {
        let queries = tally(
            ["query", "queries"],
            &[
                (self.slower, "slower"),
                (self.faster, "faster"),
                (self.same, "same"),
                (self.unsure, "unsure"),
                (self.partial, "partial"),
                (self.new, "new"),
                (self.error, "in error"),
                (self.ranked, "ranked"),
                (self.not_run, "not run"),
            ],
        );
        let Some(tests) = tally(
            ["test", "tests"],
            &[
                (self.red_tests, "red"),
                (self.green_tests, "green"),
                (self.skipped_tests, "skipped"),
            ],
        ) else {
            return "no tests".to_owned();
        };
        let results = tally(
            ["result compared", "results compared"],
            &[
                (self.different_results, "changed"),
                (self.same_results, "equal"),
                (self.unsure_results, "not in full"),
            ],
        );
        let caveats = [
            (self.costlier, format!("{} not slower but using more resources", self.costlier)),
            (
                self.unconfirmed,
                units::several(self.unconfirmed, "change") + " not confirmed by a restart",
            ),
            (self.censored, format!("{} over the time limit on the reference", self.censored)),
            (self.removed, format!("{} removed", self.removed)),
            (self.warnings, units::several(self.warnings, "warning")),
        ];
        let caveats = caveats.into_iter().filter(|(count, _)| *count > 0).map(|(_, text)| text);
        let caveats = results.into_iter().chain(caveats).map(|text| format!("; {text}"));
        format!("{} in {tests}{}", queries.as_deref().unwrap_or("no queries"), caveats.format(""))
    }
}

/// `20 queries (1 slower, 19 same)`, unless there is none.
fn tally([one, many]: [&str; 2], counts: &[(usize, &str)]) -> Option<String> {
    let present = counts.iter().filter(|(count, _)| *count > 0);
    let parts = present.map(|(count, what)| format!("{count} {what}")).join(", ");
    match counts.iter().map(|(count, _)| count).sum::<usize>() {
        0 => None,
        1 => Some(format!("1 {one} ({parts})")),
        total => Some(format!("{total} {many} ({parts})")),
    }
}

pub(super) fn test_status(test: &TestOutcome) -> Status {
    let failed = test.all_failures().next().is_some() || implied_failure(test).is_some();
    if failed { Status::Red } else { test.status }
}

/// The failures of a test that belong to no one query.
pub(super) fn test_failures(test: &TestOutcome) -> Vec<Failure> {
    test.failures.iter().cloned().chain(implied_failure(test)).collect()
}

/// A sign of red that no recorded failure accounts for still makes the test red.
fn implied_failure(test: &TestOutcome) -> Option<Failure> {
    let message = if test.teardown == Teardown::Incomplete && test.failures.is_empty() {
        "teardown is incomplete"
    } else if test.all_failures().next().is_some() {
        return None;
    } else if test.queries.iter().any(|query| query.verdict == Verdict::Error) {
        "a query ended in an error"
    } else if test.status == Status::Red {
        "the test is red, and the report does not say why"
    } else {
        return None;
    };
    Some(Failure::new(FailureKind::Error, None, message))
}
