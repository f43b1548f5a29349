//! Searches all queries of one test. Queries that need the same step share it.

use std::collections::BTreeMap;

use itertools::Itertools;
use perf_runtime::internal::harness::{Options, print};
use perf_runtime::internal::outcome::{Report, Status, Teardown, TestOutcome};
use perf_runtime::internal::report::{self, text};
use perf_runtime::internal::runner::Signals;

use super::builds::Builds;
use super::finding::Conclusion;
use super::reading::{Reading, outcome_of};
use super::search::{Effort, Observation, Search, Step};
use super::steps::{Request, StepError, Steps, Taken};
use super::target::Test;

const LINE_WIDTH: usize = 160;

/// What the steps so far say about one query, and the position of each of those steps.
#[derive(Default)]
struct History {
    observations: Vec<Observation>,
    steps: Vec<usize>,
}

pub struct TestSearch<'a> {
    builds: &'a Builds,
    options: &'a Options,
    reports: Vec<Report>,
    histories: BTreeMap<usize, History>,
}

impl<'a> TestSearch<'a> {
    pub fn new(test: &Test, builds: &'a Builds, options: &'a Options) -> TestSearch<'a> {
        let histories = test.queries.iter().map(|index| (*index, History::default())).collect();
        TestSearch { builds, options, reports: Vec::new(), histories }
    }

    /// A step that failed is taken again, since the user may have removed its cause.
    pub fn resume(&mut self, earlier: Vec<Taken>) {
        for taken in earlier {
            let mut readings = self.read(&taken);
            readings.retain(|(_, reading)| matches!(reading, Reading::Measured(_)));
            self.add(taken, readings, " (from the interrupted run)");
        }
    }

    /// Returns the reports of the steps that stand for the queries.
    pub async fn run(
        mut self,
        steps: &mut Steps<'_>,
        signals: &Signals,
    ) -> Result<Vec<Report>, StepError> {
        while let Some(request) = self.next_request() {
            let taken = steps.take(request, signals).await?;
            let readings = self.read(&taken);
            self.add(taken, readings, "");
        }
        Ok(self.into_reports())
    }

    fn search<'h>(&self, history: &'h History) -> Search<'h> {
        let Builds { all, last } = self.builds;
        Search { last: *last, builds: all.len(), observations: &history.observations }
    }

    /// Quick steps go first, since most queries need the same ones.
    fn next_request(&self) -> Option<Request> {
        let wanted = self.histories.iter();
        let wanted =
            wanted.filter_map(|(index, it)| Some((self.search(it).conclude().err()?, *index)));
        let wanted = wanted.collect_vec();
        let order = |step: &Step| (step.effort, step.pair.tested, step.pair.reference);
        let step = wanted.iter().map(|(step, _)| *step).min_by_key(order)?;
        let queries = wanted.iter().filter(|(other, _)| *other == step).map(|(_, index)| *index);
        Some(Request { step, queries: queries.collect() })
    }

    fn read(&self, Taken { request, report }: &Taken) -> Vec<(usize, Reading)> {
        let read =
            |index: &usize| (*index, Reading::of(report, *index, &self.options.measuring.fail_on));
        request.queries.iter().map(read).collect()
    }

    fn add(&mut self, taken: Taken, readings: Vec<(usize, Reading)>, remark: &str) {
        let step = taken.request.step;
        let names = step.pair.map(|build| &self.builds.all[build].name);
        let effort = if step.effort == Effort::Quick { "" } else { ", in full" };
        for (index, reading) in readings {
            let query = if self.histories.len() > 1 { format!(" #{index}") } else { String::new() };
            let line = format!("{} → {}{effort}:{query} {reading}", names.reference, names.tested);
            print(format_args!("  {}{remark}\n", text::line(&line, LINE_WIDTH)));
            let history = self.histories.entry(index).or_default();
            history.observations.push(Observation { step, reading });
            history.steps.push(self.reports.len());
        }
        self.reports.push(taken.report);
    }

    fn into_reports(self) -> Vec<Report> {
        let mut shown = BTreeMap::<usize, Report>::new();
        for (index, history) in &self.histories {
            let search = self.search(history);
            let finding = search.conclude().expect("no query needs another step");
            let conclusion = Conclusion { finding, search, builds: self.builds };
            let step = history.steps[conclusion.shown()];
            let report = shown.entry(step).or_insert_with(|| without_queries(&self.reports[step]));
            let Some(test) = report.tests.first_mut() else { continue };
            test.failures.extend(conclusion.failure().filter(|it| !test.failures.contains(it)));
            match outcome_of(&self.reports[step], *index).cloned() {
                // The queries of a load share one outcome.
                Some(query) if test.queries.iter().any(|it| it.index == query.index) => {}
                Some(mut query) => {
                    conclusion.write_to(query.cause.get_or_insert_default());
                    test.queries.push(query);
                }
                None => test.warnings.push(format!("query {index}: {}", conclusion.sentence())),
            }
        }
        let mut reports = shown.into_values().collect_vec();
        for test in reports.iter_mut().flat_map(|report| &mut report.tests) {
            test.queries.sort_by_key(|query| query.index);
            recolour(test);
            print(format_args!("\n{}\n", report::terminal_titled(test).trim_end()));
        }
        reports
    }
}

fn without_queries(report: &Report) -> Report {
    let mut report = report.clone();
    for test in &mut report.tests {
        test.queries.clear();
        test.not_run.clear();
    }
    report
}

/// The step may have been red for a query that another step stands for.
fn recolour(test: &mut TestOutcome) {
    let is_clean = test.all_failures().next().is_none() && test.teardown == Teardown::Complete;
    test.status = match test.status {
        _ if !is_clean => Status::Red,
        Status::Red => Status::Green,
        status => status,
    };
}
