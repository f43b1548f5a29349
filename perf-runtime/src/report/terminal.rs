//! What a run prints. The only escapes in it are our own colours.

use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;

use super::figures::{self, Figures};
use super::{Summary, cause, conditions, sections, summary, text};
use crate::outcome::{QueryOutcome, Report, Status, TestOutcome, Verdict};

const PLAIN: Style = Style::new();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();

const LABEL_WIDTH: usize = 36;
const MOST_RED_TESTS: usize = 20;

/// A test's table, warnings, failures and rerun commands, with ANSI colours for `anstream` to strip.
pub fn terminal_test(test: &TestOutcome) -> String {
    let mut out = table(&test.queries);
    for query in &test.queries {
        let mut say = |style, message: &str| {
            out += &paragraph(style, &format!("#{} {message}", query.index));
        };
        figures::failures(&query.failures).iter().for_each(|failure| say(RED, failure));
        figures::caveat(query).inspect(|caveat| say(YELLOW, caveat));
        query.warnings.iter().for_each(|warning| say(YELLOW, &format!("warning: {warning}")));
        cause::headline(query).inspect(|cause| say(PLAIN, &format!("cause: {cause}")));
        if let Some(rerun) = query.rerun.as_ref().filter(|_| !query.failures.is_empty()) {
            say(PLAIN, &format!("rerun: {rerun}"));
        }
    }
    let mut say = |style, message: &str| out += &paragraph(style, message);
    let paired = test.queries.iter().filter_map(|it| Some((figures::why_paired(it)?, it.index)));
    for (why, indexes) in paired.into_group_map().into_iter().sorted() {
        let indexes = indexes.iter().map(|index| format!("#{index}")).join(", ");
        say(DIM, &format!("{indexes} {why}"));
    }
    match sections::skip_reason(test) {
        Some(reason) => say(YELLOW, &reason),
        None => sections::not_run(test).iter().for_each(|line| say(DIM, line)),
    }
    test.warnings.iter().for_each(|warning| say(YELLOW, &format!("warning: {warning}")));
    let failures = summary::test_failures(test);
    figures::failures(&failures).iter().for_each(|failure| say(RED, failure));
    if let Some(rerun) = test.rerun.as_ref().filter(|_| !failures.is_empty()) {
        say(PLAIN, &format!("rerun: {rerun}"));
    }
    out
}

/// [`terminal_test`] under a line with the test's name and status.
pub fn terminal_titled(test: &TestOutcome) -> String {
    let status = summary::test_status(test);
    let title = format!("{}: {status}", text::visible(&test.name));
    painted(status_style(status), &title) + &terminal_test(test)
}

/// The closing counts and status.
pub fn terminal_summary(report: &Report) -> String {
    let mut out = String::new();
    for (name, note) in conditions::sides_and_caches(report) {
        out += &paragraph(DIM, &format!("{name:9}  {note}"));
    }
    let red: Vec<_> =
        report.tests.iter().filter(|test| summary::test_status(test) == Status::Red).collect();
    if !red.is_empty() {
        let names = red.iter().take(MOST_RED_TESTS).map(|test| &test.name).join(", ");
        let more = if red.len() > MOST_RED_TESTS { ", …" } else { "" };
        out += &paragraph(RED, &format!("red tests: {names}{more}"));
    }
    for failure in figures::failures(&report.failures) {
        out += &paragraph(RED, &failure);
    }
    let summary = Summary::of(report);
    out + &painted(status_style(summary.status), &summary.sentence())
}

fn status_style(status: Status) -> Style {
    match status {
        Status::Green => GREEN.bold(),
        Status::Red => RED.bold(),
        Status::Skipped => YELLOW.bold(),
    }
}

fn table(queries: &[QueryOutcome]) -> String {
    if queries.is_empty() {
        return String::new();
    }
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["#", "query"].into_iter().chain(Figures::HEADINGS));
    let mut styles = vec![DIM];
    for query in queries {
        let start = [query.index.to_string(), figures::label(query, LABEL_WIDTH)];
        table.add_row(start.into_iter().chain(Figures::of_query(query).cells()));
        styles.push(if query.failures.is_empty() { verdict_style(query.verdict) } else { RED });
        for line in figures::lines(query) {
            let start = [String::new(), format!("· {}", text::line(&line.name, LABEL_WIDTH))];
            table.add_row(start.into_iter().chain(line.figures.cells()));
            styles.push(verdict_style(line.verdict));
        }
    }
    for (at, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        if matches!(at, 0 | 2..=4) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    // No cell holds a newline, so each row is one line.
    table.lines().zip(styles).map(|(line, style)| painted(style, line.trim_end())).collect()
}

fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Slower | Verdict::Error => RED,
        Verdict::Faster => GREEN,
        Verdict::Unsure | Verdict::Partial => YELLOW,
        Verdict::Same => PLAIN,
    }
}

fn paragraph(style: Style, message: &str) -> String {
    painted(style, &format!("  {}", text::visible(message).trim_end().replace('\n', "\n      ")))
}

fn painted(style: Style, line: &str) -> String {
    format!("{style}{line}{style:#}\n")
}
