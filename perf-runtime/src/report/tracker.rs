//! A regression as two files: its reproducer, and a text for ClickHouse's issue tracker.
//!
//! They are meant to be published, so they leave out a server's address and a binary's path.

use itertools::Itertools;

use super::figures::{self, Figures};
use super::markdown::{code, row};
use super::reproducer::{checksum, stem};
use super::{cause, conditions, method, notes, setting, text};
use crate::outcome::{FailureKind, QueryOutcome, Report, Reproducer, Run, SideInfo};
use crate::plan::Role;
use crate::side::SideSpec;

const WARNING: &str = "It holds your SQL, with any data in it, and secrets that were not recognised: read it before you share it.";
/// GitHub takes 65,536 characters in an issue.
const MAX_QUOTED_BYTES: usize = 50_000;

/// The name and the text of each file.
pub fn files(report: &Report) -> impl Iterator<Item = (String, String)> {
    let queries =
        report.tests.iter().flat_map(|test| test.queries.iter().map(move |it| (test, it)));
    let pairs = queries.filter_map(|(test, query)| {
        let reproducer = query.cause.as_ref()?.reproducer.as_ref()?;
        let run = report.runs.iter().find(|run| run.id == test.run)?;
        let (sql, stem) = (reproducer.sql.as_deref()?, stem(reproducer));
        let command = command(run, &stem, reproducer);
        let notes = notes(run, reproducer).map(|note| format!("Note: {note}."));
        let head = [format!("$ {command}")].into_iter().chain(notes);
        let sql = format!(
            "{}\n{sql}",
            String::from_iter(head.map(|it| format!("-- {}\n", one_line(&it))))
        );
        let issue = issue(run, query, reproducer, &stem);
        Some([
            (format!("{stem}.sql"), format!("-- {}\n{sql}", first_line(&sql))),
            (format!("{stem}.md"), format!("<!-- {} -->\n{issue}", first_line(&issue))),
        ])
    });
    pairs.flatten()
}

/// The checksum of the rest tells a later run whether it may replace the file.
fn first_line(rest: &str) -> String {
    format!("Written by chperf ({}). {WARNING}", checksum(rest))
}

pub fn is_unedited(text: &str) -> bool {
    text.split_once('\n').is_some_and(|(first, rest)| first.contains(&first_line(rest)))
}

fn command(run: &Run, stem: &str, reproducer: &Reproducer) -> String {
    let mut words = Vec::new();
    for (role, side) in run.sides.iter().filter_map(|(role, side)| Some((role, side.as_ref()?))) {
        words.push(format!("--{role}={}", public_name(run, side)));
        words.extend(
            side.settings.iter().map(|(name, value)| format!("--{role}-set={name}={value}")),
        );
    }
    let words = words.iter().chain(&reproducer.options).map(|word| text::shell_word(word));
    format!("chperf run {stem}.sql {}", words.format(" "))
}

/// A server or a binary is replaced by a build that anybody can fetch. Two builds of one version
/// are told apart only by their commits.
fn public_name(run: &Run, side: &SideInfo) -> String {
    let is_fetched = ["embedded", "release:", "commit:", "pr:"];
    let is_public = is_fetched.iter().any(|kind| side.address.starts_with(kind))
        && !side.address.contains('/')
        && side.address.parse::<SideSpec>().is_ok();
    let mut sides = run.sides.iter().filter_map(|(_, side)| side.as_ref());
    let needs_commit = sides.any(|it| it.version == side.version && it.commit != side.commit);
    match side.commit.as_ref().filter(|_| needs_commit) {
        _ if is_public => side.address.clone(),
        Some(commit) => format!("commit:{commit}"),
        None => format!("release:{}", side.version),
    }
}

fn notes(run: &Run, reproducer: &Reproducer) -> impl Iterator<Item = String> {
    let replaced = run.sides.iter().filter_map(|(role, side)| {
        let name = Some(public_name(run, side.as_ref()?))
            .filter(|it| Some(it) != side.as_ref().map(|it| &it.address))?;
        Some(format!("the {role} side was a server or a binary, for which {name} stands in"))
    });
    reproducer.notes.iter().cloned().chain(replaced)
}

/// The headings follow ClickHouse's form for a performance issue.
fn issue(run: &Run, query: &QueryOutcome, reproducer: &Reproducer, stem: &str) -> String {
    let item = |line: String| format!("- {}\n", code(&one_line(&line)));
    let versions = Role::BOTH.into_iter().filter_map(|role| {
        let side = run.sides[role].as_ref()?;
        let shown = SideInfo { address: public_name(run, side), ..side.clone() };
        Some(format!("- {role}: {}\n", code(&one_line(&conditions::side(&shown)))))
    });
    let mut out = "\n### Describe the situation\n\n".to_owned();
    // An error's message may name a server, and so may the note on a search that met one.
    let mut query = query.clone();
    query.failures.retain(|failure| failure.kind != FailureKind::Error);
    query.cause.iter_mut().flat_map(|cause| &mut cause.searches).for_each(|it| it.notes.clear());
    let query = &query;
    out.extend(notes::failures(&query.failures).into_iter().map(item));
    out += &format!("\n{}\n", table(query));
    out.extend(setting::lines(query).into_iter().map(item));
    out.extend(cause::headline(query).map(|cause| item(format!("cause: {cause}"))));

    out += "\n### Which ClickHouse versions are affected?\n\n";
    out.extend(versions);
    match cause::releases(query) {
        Some(releases) => out += &item(releases),
        None => {
            let options = reproducer.options.iter().map(|it| format!(" {}", text::shell_word(it)));
            let command = format!("chperf bisect {stem}.sql{}", String::from_iter(options));
            let command = one_line(&command).replace('>', "");
            out +=
                &format!("\n<!-- To add the first release that is affected, run: {command} -->\n");
        }
    }

    out += "\n### How to reproduce\n\n";
    out += &match reproducer.sql.as_deref().unwrap_or_default() {
        sql if sql.len() <= MAX_QUOTED_BYTES => block("sql", sql),
        _ => format!("The SQL is in the attached `{stem}.sql`.\n"),
    };
    out += &format!("\n{}", block("sh", &one_line(&command(run, stem, reproducer))));

    out += "\n### Additional context\n\n";
    out.extend(notes(run, reproducer).chain(method::sentences(query)).map(item));
    let conditions = conditions::all(run).into_iter();
    let public = ["timing settings", "method", "machine", "chperf"];
    let conditions = conditions.filter(|(name, _)| public.contains(name));
    out.extend(conditions.map(|(name, value)| format!("- {name}: {}\n", code(&one_line(&value)))));
    out
}

fn table(query: &QueryOutcome) -> String {
    let head = row([""].into_iter().chain(Figures::HEADINGS).map(str::to_owned));
    let others = figures::lines(query).into_iter().map(|line| (line.name, line.figures));
    let lines = [("time".to_owned(), Figures::of_query(query))].into_iter().chain(others);
    let rows = lines.map(|(name, figures)| {
        row([name].into_iter().chain(figures.cells()).map(|cell| code(&cell)))
    });
    format!("{head}|---|--:|--:|--:|---|\n{}", String::from_iter(rows))
}

/// The fence is longer than any run of backticks in the text.
fn block(language: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text::visible(text).trim_end())
}

fn one_line(text: &str) -> String {
    text::visible(text).replace('\n', " ")
}
