//! `report.md`: what needs attention, short enough for a pull request comment.

use itertools::Itertools;

use super::figures::{self, Figures};
use super::sections::{self, Entry, Remark, Section};
use super::{Summary, conditions, disk, overview, ranking, text};
use crate::outcome::{Report, Status, TestOutcome};

/// No list is longer, and there are at most eighteen: GitHub takes 65,536 characters in a comment.
const LIST_BYTES: usize = 3_400;
const NAME_WIDTH: usize = 60;
const MESSAGE_WIDTH: usize = 300;
const MOST_NOTES: usize = 6;
const MOST_METRICS: usize = 20;

pub fn render(report: &Report, summary: &Summary) -> String {
    let mark = match summary.status {
        Status::Green => "✅",
        Status::Red => "❌",
        Status::Skipped => "⚪",
    };
    let mut out = format!("### {mark} chperf {}\n\n", summary.sentence());
    out += &list(&report.tests.iter().flat_map(opening).collect_vec(), String::clone);
    let conditions = conditions::brief(report);
    out += &list(&conditions, |(name, value)| format!("- {name}: {}\n", message(value)));
    for section in Section::ALL {
        let errors = if section == Section::Errors { sections::errors(report) } else { Vec::new() };
        let entries = section.entries(report);
        let body = format!("{}\n{}", list(&errors, remark), table(&entries));
        let count = errors.len() + entries.len();
        let is_dull =
            section == Section::Same && entries.iter().all(|it| it.query.warnings.is_empty());
        out += &headed(section.title(), count, &body, is_dull);
    }
    out.extend(figures::legend(report).map(|legend| format!("\n{legend}\n")));
    let sizes = disk::remarks(report);
    out += &headed("Size on disk", sizes.len(), &list(&sizes, remark), false);
    let (skips, warnings) = (sections::skips(report), sections::warnings(report));
    let removed = sections::removed(report);
    out += &headed("Removed", removed.len(), &list(&removed, remark), false);
    out += &headed("Skips", skips.len(), &list(&skips, remark), false);
    out += &headed("Warnings", warnings.len(), &list(&warnings, remark), false);
    out
}

/// The lines of a captured workload's overview, or of a ranking.
fn opening(test: &TestOutcome) -> Vec<String> {
    let line = |(label, text): (_, String)| format!("- **{label}:** {}\n", code(&text));
    let mut lines = overview::lines(test).into_iter().map(line).collect_vec();
    if let Some(table) = &test.ranking {
        let names = ranking::names(table).into_iter().map(|name| code(&name));
        lines.push(format!("{} {}\n\n", ranking::LEGEND, message(&ranking::versions(table))));
        lines.push(row([String::new()].into_iter().chain(names)));
        lines.push(format!("|---|{}\n", "--:|".repeat(table.candidates.len())));
        lines.extend(table.rows.iter().map(|it| {
            let cells = it.scores.iter().map(|score| ranking::cell(it, score));
            row([code(&ranking::label(it))].into_iter().chain(cells))
        }));
    }
    if !lines.is_empty() {
        lines.insert(0, format!("#### {}\n\n", name(&test.name)));
        lines.push("\n---\n\n".to_owned());
    }
    lines
}

fn headed(title: &str, count: usize, body: &str, is_folded: bool) -> String {
    let (title, body) = (format!("{title} ({count})"), body.trim());
    match count {
        0 => String::new(),
        _ if is_folded => {
            format!("\n<details><summary>{title}</summary>\n\n{body}\n\n</details>\n")
        }
        _ => format!("\n#### {title}\n\n{body}\n"),
    }
}

/// As many of the items as fit, and the number of the rest.
fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    let mut out = String::new();
    for (shown, item) in items.iter().enumerate() {
        let item = show(item);
        if out.len() + item.len() > LIST_BYTES {
            return out + &format!("\n… and {} more in `report.html`.\n", items.len() - shown);
        }
        out += &item;
    }
    out
}

fn remark(remark: &Remark<'_>) -> String {
    let rerun = remark.rerun.and_then(command).map(|command| format!("<br>{command}"));
    let (place, message) = (name(&remark.place), message(&remark.message));
    format!("- {place}: {message}{}\n", rerun.unwrap_or_default())
}

/// Whole or not at all: part of a command is of no use.
fn command(command: &str) -> Option<String> {
    (text::line(command, MESSAGE_WIDTH) == command).then(|| code(command))
}

fn table(entries: &[Entry<'_>]) -> String {
    if entries.is_empty() {
        return String::new();
    }
    let head = row(["query"].into_iter().chain(Figures::HEADINGS).map(str::to_owned));
    format!("{head}|---|--:|--:|--:|---|\n{}", list(entries, rows))
}

fn rows(entry: &Entry<'_>) -> String {
    let query = entry.query;
    let label = code(&figures::label(query, NAME_WIDTH));
    let title = format!("{} {label}", name(&entry.place()));
    let notes = entry.notes().into_iter().take(MOST_NOTES);
    let rerun = entry.rerun().filter(|_| !query.failures.is_empty()).and_then(command);
    let first =
        [title].into_iter().chain(notes.map(|note| message(&note.text))).chain(rerun).join("<br>");
    let mut figures = Figures::of_query(query);
    if !query.metrics.is_empty() {
        // These may hold a metric's unit and its name, which for a load is a query's.
        figures.values = figures.values.map(|value| code(&value));
        figures.verdict = code(&figures.verdict);
    }
    let mut out = row([first].into_iter().chain(figures.cells()));
    for line in figures::lines(query).into_iter().take(MOST_METRICS) {
        let mut figures = line.figures;
        // They end in the metric's unit, which is the report's text and not ours.
        figures.values = figures.values.map(|value| code(&value));
        out += &row([format!("· {}", name(&line.name))].into_iter().chain(figures.cells()));
    }
    out
}

pub(super) fn row(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}

fn name(name: &str) -> String {
    code(&text::line(name, NAME_WIDTH))
}

fn message(message: &str) -> String {
    code(&text::line(message, MESSAGE_WIDTH))
}

/// One line as a code span, inside which nothing is markup, a link or a mention.
pub(super) fn code(line: &str) -> String {
    let longest_run = line.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    match longest_run {
        _ if line.is_empty() => String::new(),
        0 => format!("`{line}`"),
        _ => format!("{fence} {line} {fence}", fence = "`".repeat(longest_run + 1)),
    }
}
