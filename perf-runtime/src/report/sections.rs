//! Sorts a report's contents under the headings that the page and the Markdown share.

use std::collections::HashSet;

use itertools::Itertools;

use super::notes::{self, Note, Tone};
use super::{differences, summary, text};
use crate::outcome::{
    FailureKind, NotRun, NotRunReason, QueryOutcome, Report, Status, TestOutcome, Verdict,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Results,
    Regressions,
    Expectations,
    Errors,
    Faster,
    Measures,
    Unsure,
    New,
    Partial,
    Censored,
    Same,
}

/// A query and its test.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// Its position among all the report's queries.
    pub number: usize,
    pub test: &'a TestOutcome,
    pub query: &'a QueryOutcome,
    /// Whether its section has no row of the same test above it.
    pub opens_its_test: bool,
}

/// Something to say about a test, a query or the whole run.
pub struct Remark<'a> {
    pub place: String,
    pub message: String,
    pub rerun: Option<&'a str>,
    /// The queries that did not run for this reason.
    pub not_run: Vec<&'a NotRun>,
}

impl Section {
    pub const ALL: [Section; 11] = [
        Section::Results,
        Section::Regressions,
        Section::Expectations,
        Section::Errors,
        Section::Faster,
        Section::Measures,
        Section::Unsure,
        Section::New,
        Section::Partial,
        Section::Censored,
        Section::Same,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Section::Results => "Changed results",
            Section::Regressions => "Regressions",
            Section::Expectations => "Failed expectations",
            Section::Errors => "Errors",
            Section::Faster => "Faster",
            Section::Measures => "Changes besides time",
            Section::Unsure => "Unsure",
            Section::New => "New queries",
            Section::Partial => "Backward-incompatible queries",
            Section::Censored => "Over the time limit on the reference",
            Section::Same => "Same",
        }
    }

    /// The query's own section. One with censored runs is listed under `Censored` as well.
    pub fn of(query: &QueryOutcome) -> Section {
        let kinds = || query.failures.iter().map(|failure| failure.kind);
        match query.verdict {
            _ if query.has_changed_its_result() => Section::Results,
            Verdict::Slower => Section::Regressions,
            _ if kinds().any(|kind| kind >= FailureKind::Refused) => Section::Errors,
            _ if kinds().contains(&FailureKind::Regression) => Section::Regressions,
            _ if kinds().contains(&FailureKind::Expectation) => Section::Expectations,
            Verdict::Error => Section::Errors,
            Verdict::Faster => Section::Faster,
            Verdict::Unsure => Section::Unsure,
            Verdict::Partial if query.is_new => Section::New,
            Verdict::Partial => Section::Partial,
            Verdict::Same if query.has_a_changed_measure() => Section::Measures,
            Verdict::Same => Section::Same,
        }
    }

    fn holds(self, query: &QueryOutcome) -> bool {
        if self == Section::Censored { query.is_censored() } else { Section::of(query) == self }
    }

    /// Changes by size, the largest first; anything else in the order it ran, warnings first.
    pub fn entries(self, report: &Report) -> Vec<Entry<'_>> {
        let mut held: Vec<_> = entries(report).filter(|entry| self.holds(entry.query)).collect();
        if matches!(self, Section::Regressions | Section::Faster) {
            let size = |entry: &Entry<'_>| entry.query.change.unwrap_or_default().abs();
            held.sort_by(|a, b| size(b).total_cmp(&size(a)));
        } else {
            held.sort_by_key(|entry| entry.query.warnings.is_empty());
        }
        let mut seen = HashSet::new();
        held.iter_mut().for_each(|it| it.opens_its_test = seen.insert(&it.test.name));
        held
    }
}

impl<'a> Entry<'a> {
    pub fn rerun(&self) -> Option<&'a str> {
        self.query.rerun.as_deref().or(self.test.rerun.as_deref())
    }

    /// The query's own notes. A test's first changed row also says how the test's sides differ.
    pub fn notes(&self) -> Vec<Note> {
        let mut notes = notes::of(self.query);
        if self.opens_its_test && !matches!(Section::of(self.query), Section::Same | Section::New) {
            let differences = differences::of_test(self.test).into_iter();
            notes.extend(differences.map(|text| Note { tone: Tone::Plain, text }));
        }
        notes
    }

    pub fn place(&self) -> String {
        format!("{} #{}", self.test.name, self.query.index)
    }
}

pub fn entries(report: &Report) -> impl Iterator<Item = Entry<'_>> {
    let all =
        report.tests.iter().flat_map(|test| test.queries.iter().map(move |query| (test, query)));
    all.enumerate().map(|(number, (test, query))| Entry {
        number,
        test,
        query,
        opens_its_test: false,
    })
}

/// The failures that belong to no one query.
pub fn errors(report: &Report) -> Vec<Remark<'_>> {
    let mut errors = remarks("the run", notes::failures(&report.failures), None);
    for test in &report.tests {
        let failures = notes::failures(&summary::test_failures(test));
        errors.extend(remarks(&test.name, failures, test.rerun.as_deref()));
    }
    errors
}

fn remarks<'a>(place: &str, messages: Vec<String>, rerun: Option<&'a str>) -> Vec<Remark<'a>> {
    let remark = |message| Remark { place: place.to_owned(), message, rerun, not_run: Vec::new() };
    messages.into_iter().map(remark).collect()
}

/// The tests, and then the queries, that only the reference's revision has.
pub fn removed(report: &Report) -> Vec<Remark<'_>> {
    let tests =
        removed_tests(report).flat_map(|name| remarks(name, vec!["the whole test".into()], None));
    let queries =
        report.tests.iter().flat_map(|test| remarks(&test.name, removed_queries(test), None));
    tests.chain(queries).collect()
}

pub fn removed_tests(report: &Report) -> impl Iterator<Item = &String> {
    let revisions = report.runs.iter().filter_map(|run| run.reference_revision.as_ref());
    let renamed: HashSet<_> = report.tests.iter().flat_map(|test| &test.renamed_from).collect();
    let names = revisions.flat_map(|revision| &revision.removed_tests).unique();
    names.filter(move |name| !renamed.contains(name))
}

pub fn removed_queries(test: &TestOutcome) -> Vec<String> {
    const WIDTH: usize = 100;
    test.removed.iter().map(|query| text::line(query, WIDTH)).collect()
}

/// Skipped tests, then the queries that did not run in the others.
pub fn skips(report: &Report) -> Vec<Remark<'_>> {
    let (mut tests, mut queries) = (Vec::new(), Vec::new());
    for test in &report.tests {
        match skip_reason(test) {
            Some(reason) => tests.push(about_not_run(test, reason, test.not_run.iter().collect())),
            None => queries.extend(not_run(test)),
        }
    }
    tests.into_iter().chain(queries).collect()
}

fn about_not_run<'a>(test: &TestOutcome, message: String, not_run: Vec<&'a NotRun>) -> Remark<'a> {
    Remark { place: test.name.clone(), message, rerun: None, not_run }
}

/// `skipped: …`, also for a skip that `--strict` made red.
pub fn skip_reason(test: &TestOutcome) -> Option<String> {
    match &test.skip_reason {
        Some(reason) => Some(format!("skipped: {reason}")),
        None => (test.status == Status::Skipped).then(|| "skipped".to_owned()),
    }
}

/// `not run, disabled: #2, #5–#9`, one remark for each reason.
pub fn not_run(test: &TestOutcome) -> Vec<Remark<'_>> {
    let reasons = test.not_run.iter().map(why_not_run).unique();
    let line = |reason| {
        let queries = test.not_run.iter().filter(|query| why_not_run(query) == reason);
        let spans = queries.clone().map(|query| (query.index, query.index)).coalesce(|a, b| {
            if b.0.checked_sub(a.1) == Some(1) { Ok((a.0, b.1)) } else { Err((a, b)) }
        });
        let mut spans = spans.map(|(first, last)| {
            if first == last { format!("#{first}") } else { format!("#{first}–#{last}") }
        });
        about_not_run(test, format!("{reason}: {}", spans.join(", ")), queries.collect())
    };
    reasons.map(line).collect()
}

pub fn why_not_run(query: &NotRun) -> &'static str {
    match query.reason {
        NotRunReason::Disabled => "disabled",
        NotRunReason::Unsampled => "not selected",
        NotRunReason::SetupFailed => "not run after a failed setup",
        NotRunReason::Skipped => "not run in a skipped test",
        NotRunReason::Stopped => "not reached before the test ended",
    }
}

/// The run's warnings and the tests' own. Those of a query are in its row.
pub fn warnings(report: &Report) -> Vec<Remark<'_>> {
    let tests = report.tests.iter().flat_map(|it| remarks(&it.name, it.warnings.clone(), None));
    remarks("the run", summary::run_warnings(report), None).into_iter().chain(tests).collect()
}
