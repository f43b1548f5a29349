//! What a run prints. The only escapes in it are our own colours.

use std::path::Path;

use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;

use super::figures::{self, Figures};
use super::notes::{self, Tone};
use super::{Summary, conditions, differences, sections, summary, text};
use crate::outcome::{QueryOutcome, Report, Status, TestOutcome, Verdict};
use crate::plan::Sides;

const PLAIN: Style = Style::new();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();

const LABEL_WIDTH: usize = 44;
const MOST_RED_TESTS: usize = 20;

/// A test's table, warnings, failures and rerun commands, with ANSI colours for `anstream` to strip.
pub fn terminal_test(test: &TestOutcome) -> String {
    let mut out = opening(test);
    out += &differences::of_test(test).iter().map(|line| paragraph(PLAIN, line)).join("");
    out += &table(&test.queries);
    out.extend(super::disk::lines(test).iter().map(|line| paragraph(PLAIN, line)));
    let mut say = |style, message: &str| out += &paragraph(style, message);
    sections::removed_queries(test).iter().for_each(|it| say(YELLOW, &format!("removed: {it}")));
    match sections::skip_reason(test) {
        Some(reason) => say(YELLOW, &reason),
        None => sections::not_run(test).iter().for_each(|it| say(DIM, &it.message)),
    }
    notes::warnings(&test.warnings).iter().for_each(|warning| say(YELLOW, warning));
    let failures = summary::test_failures(test);
    notes::failures(&failures).iter().for_each(|failure| say(RED, failure));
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

/// One line for a query whose test has not ended yet.
pub fn terminal_verdict(query: &QueryOutcome) -> String {
    let Figures { values: Sides { reference, tested }, change, verdict, .. } =
        Figures::of_query(query);
    let times = [reference, tested].into_iter().filter(|time| !time.is_empty()).join(" → ");
    let so_far = if query.wants_restart { " so far" } else { "" };
    let cells = [figures::label(query, LABEL_WIDTH), times, change, verdict + so_far];
    format!("#{} {}", query.index, cells.iter().filter(|cell| !cell.is_empty()).join("  "))
}

/// The closing lines, of which the last has the status and the counts.
pub fn terminal_summary(report: &Report, page: &Path) -> String {
    let mut out = String::new();
    for (name, note) in conditions::sides_and_caches(report) {
        out += &paragraph(DIM, &format!("{name:9}  {note}"));
    }
    out.extend(figures::legend(report).map(|legend| paragraph(DIM, legend)));
    for warning in notes::warnings(&summary::run_warnings(report)) {
        out += &paragraph(YELLOW, &warning);
    }
    let removed = sections::removed_tests(report).join(", ");
    if !removed.is_empty() {
        out += &paragraph(YELLOW, &format!("removed tests: {removed}"));
    }
    let red: Vec<_> =
        report.tests.iter().filter(|test| summary::test_status(test) == Status::Red).collect();
    if !red.is_empty() {
        let names = red.iter().take(MOST_RED_TESTS).map(|test| &test.name).join(", ");
        let more = if red.len() > MOST_RED_TESTS { ", …" } else { "" };
        out += &paragraph(RED, &format!("red tests: {names}{more}"));
    }
    for failure in notes::failures(&report.failures) {
        out += &paragraph(RED, &failure);
    }
    out += &format!("report: {}\n", page.display());
    let summary = Summary::of(report);
    out + &painted(status_style(summary.status), &summary.sentence())
}

/// The overview of a captured workload, or a ranking.
fn opening(test: &TestOutcome) -> String {
    let lines = super::overview::lines(test);
    let line = |(label, text): &(_, _)| paragraph(PLAIN.bold(), &format!("{label:14}  {text}"));
    let gap = if lines.is_empty() { "" } else { "\n" };
    let ranking = test.ranking.as_ref().map(super::ranking::plain).unwrap_or_default();
    lines.iter().map(line).join("") + gap + &ranking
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
    // This holds each row's style, and the text that follows the row.
    let mut rows = vec![(DIM, String::new())];
    let indent = 4 + queries.iter().map(|query| query.index.to_string().len()).max().unwrap_or(1);
    for query in queries {
        let start = [query.index.to_string(), figures::label(query, LABEL_WIDTH)];
        table.add_row(start.into_iter().chain(Figures::of_query(query).cells()));
        rows.push((verdict_style(figures::appearance(query)), String::new()));
        for line in figures::lines(query) {
            let start = [String::new(), format!("· {}", text::line(&line.name, LABEL_WIDTH))];
            table.add_row(start.into_iter().chain(line.figures.cells()));
            rows.push((verdict_style(line.verdict), String::new()));
        }
        if let Some((_, below)) = rows.last_mut() {
            *below = under_a_row(query, indent);
        }
    }
    for (at, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        if matches!(at, 0 | 2..=4) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    // No cell holds a newline, so each row is one line.
    let lines = table.lines().zip(rows);
    lines.map(|(line, (style, below))| painted(style, line.trim_end()) + &below).collect()
}

fn under_a_row(query: &QueryOutcome, indent: usize) -> String {
    let style = |tone| match tone {
        Tone::Failure => RED,
        Tone::Caution => YELLOW,
        Tone::Plain => PLAIN,
    };
    let notes = notes::of(query).into_iter().map(|note| (style(note.tone), note.text));
    let rerun = query.rerun.as_ref().filter(|_| !query.failures.is_empty());
    let lines = notes.chain(rerun.map(|command| (PLAIN, format!("rerun: {command}"))));
    lines.map(|(style, line)| indented(style, &line, indent)).collect()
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
    indented(style, message, 2)
}

/// The further lines of a message are indented more.
fn indented(style: Style, message: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    let message = text::visible(message).trim_end().replace('\n', &format!("\n{margin}    "));
    painted(style, &(margin + &message))
}

fn painted(style: Style, line: &str) -> String {
    format!("{style}{line}{style:#}\n")
}
