//! The answer that a captured workload opens with: what fails, what returns another result, what is
//! slower, and the change in total time.

use std::time::Duration;

use itertools::Itertools;

use super::{figures, text, units};
use crate::outcome::{FailureKind, NotRunReason, QueryOutcome, Results, TestOutcome, Verdict};
use crate::plan::Role;

const NAME_WIDTH: usize = 30;
const MOST_NAMED: usize = 8;

/// Returns labelled lines, or none unless the test is a captured workload whose queries have run.
pub fn lines(test: &TestOutcome) -> Vec<(&'static str, String)> {
    // The queries of a load have no outcomes of their own.
    let is_load = test.queries.iter().any(|query| !query.members.is_empty());
    if test.captured.is_none() || test.queries.is_empty() || is_load {
        return Vec::new();
    }
    let failing = test.queries.iter().filter_map(|it| Some(described(it, failure(it)?)));
    let with = |results| test.queries.iter().filter(move |query| query.results == Some(results));
    let has_run = |query: &&QueryOutcome| failure(query).is_none();
    let uncompared = test
        .queries
        .iter()
        .filter(has_run)
        .filter(|query| !matches!(query.results, Some(Results::Same | Results::Different)));
    let judged = |verdict| test.queries.iter().filter(move |query| query.verdict == verdict);
    let by_size = |a: &&QueryOutcome, b: &&QueryOutcome| {
        b.change.unwrap_or_default().total_cmp(&a.change.unwrap_or_default())
    };
    let slower = judged(Verdict::Slower)
        .sorted_by(by_size)
        .map(|query| described(query, &query.change.map(units::change).unwrap_or_default()));
    let unsure = judged(Verdict::Unsure).chain(judged(Verdict::Partial).filter(has_run));
    let not_run = test.not_run.iter().filter(|query| query.reason != NotRunReason::Disabled);
    vec![
        ("failing", answer(failing, "not run", not_run.map(|query| format!("#{}", query.index)))),
        (
            "changed result",
            answer(with(Results::Different).map(name), "not comparable", uncompared.map(name)),
        ),
        ("slower", answer(slower, "unsure", unsure.map(name))),
        ("total time", total(test)),
    ]
}

/// Where the query fails, if it does.
fn failure(query: &QueryOutcome) -> Option<&'static str> {
    let errors = || query.failures.iter().filter(|failure| failure.kind >= FailureKind::Refused);
    let fails_on = |role| errors().any(|failure| failure.side == Some(role));
    let partial_reason = query.partial_reason.as_ref().filter(|_| !query.is_new);
    let on_reference = fails_on(Role::Reference)
        || partial_reason.is_some_and(|why| why != QueryOutcome::NO_REFERENCE);
    match (on_reference, fails_on(Role::Tested)) {
        (true, true) => Some("on both sides"),
        (true, false) => Some("on the reference"),
        (false, true) => Some("on the tested side"),
        (false, false) => (query.verdict == Verdict::Error).then_some("error"),
    }
}

/// The queries for which the answer is yes, and then those for which it is not known.
fn answer(
    found: impl Iterator<Item = String>,
    doubt: &str,
    doubtful: impl Iterator<Item = String>,
) -> String {
    let found = listed(found).unwrap_or_else(|| "none".to_owned());
    match listed(doubtful) {
        Some(doubtful) => format!("{found}; {doubt}: {doubtful}"),
        None => found,
    }
}

/// Whatever is not in the total is named, with its share of the workload's runs.
fn total(test: &TestOutcome) -> String {
    let Some(total) = &test.total_time else {
        return "unknown, since no query was timed on both sides".to_owned();
    };
    let [before, after] = [1.0, 1.0 + total.change].map(|factor| {
        units::time(Duration::try_from_secs_f64(total.reference * factor).unwrap_or_default())
    });
    let interval = total.interval.map(|ends| format!(" {}", units::interval(ends)));
    let figures = format!(
        "{}{}, weighted by frequency ({before} → {after})",
        units::change(total.change),
        interval.unwrap_or_default()
    );
    let name = |&index: &usize| match test.queries.binary_search_by_key(&index, |it| it.index) {
        Ok(at) => name(&test.queries[at]),
        Err(_) => format!("#{index}"),
    };
    match listed(total.left_out.iter().map(name)) {
        None => format!("{}: {figures}", total.verdict),
        Some(names) => format!(
            "incomplete: {figures}; it leaves out {} of the workload's runs: {names}",
            match total.left_out_share {
                ..0.0001 => "under 0.01%".to_owned(),
                share => units::percent(share),
            }
        ),
    }
}

fn name(query: &QueryOutcome) -> String {
    match query.name {
        Some(_) => format!("#{} {}", query.index, figures::label(query, NAME_WIDTH)),
        None => format!("#{}", query.index),
    }
}

fn described(query: &QueryOutcome, detail: &str) -> String {
    format!("{} ({})", name(query), text::line(detail, NAME_WIDTH))
}

fn listed(names: impl Iterator<Item = String>) -> Option<String> {
    let mut names = names.collect_vec();
    if names.len() > MOST_NAMED {
        let more = names.split_off(MOST_NAMED).len();
        names.push(format!("and {more} more"));
    }
    (!names.is_empty()).then(|| names.join(", "))
}
