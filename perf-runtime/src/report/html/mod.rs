//! `report.html`: one file that loads nothing. The templates escape every value.

mod answers;
mod details;
mod flames;
mod plot;
mod samples;

use std::io::{self, Write};

use askama::Template;

use self::details::Details;
use self::plot::Plot;
use super::Summary;
use super::conditions::{self, Condition};
use super::figures::{self, Figures, Line};
use super::notes::Tone;
use super::sections::{self, Entry, Remark, Section};
use super::text::{self, visible};
use crate::outcome::{Report, Verdict};

const LABEL_WIDTH: usize = 120;
const FAILURE_WIDTH: usize = 300;
const NOTE_WIDTH: usize = 1000;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    summary: &'a Summary,
    sides: Vec<Condition>,
    answers: answers::Answers<'a>,
    /// The sections above the plot, and those below it.
    first: Vec<Part<'a>>,
    plot: Option<Plot>,
    rest: Vec<Part<'a>>,
    runs: Vec<Vec<Condition>>,
}

/// A section that has something in it.
#[derive(Template)]
#[template(path = "section.html")]
struct Part<'a> {
    title: &'static str,
    remarks: Vec<Remark<'a>>,
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    entry: Entry<'a>,
    /// Whether its own section lists it too.
    is_repeat: bool,
}

pub fn write(report: &Report, summary: &Summary, to: &mut impl Write) -> io::Result<()> {
    let listing = |title, remarks| Part { title, remarks, rows: Vec::new() };
    let part = |section| Part::of(section, report);
    let [results, regressions, between @ .., same] = Section::ALL;
    let rest = between.into_iter().map(part).chain([
        listing("Size on disk", super::disk::remarks(report)),
        listing("Removed", sections::removed(report)),
        listing("Skips", sections::skips(report)),
        listing("Warnings", sections::warnings(report)),
        part(same),
    ]);
    let page = Page {
        summary,
        sides: conditions::sides_and_caches(report),
        answers: answers::Answers::of(report),
        first: [part(results), part(regressions)]
            .into_iter()
            .filter(|part| part.count() > 0)
            .collect(),
        plot: Plot::of(report),
        rest: rest.filter(|part| part.count() > 0).collect(),
        runs: report.runs.iter().map(conditions::all).collect(),
    };
    page.write_into(to)
}

impl Page<'_> {
    const STYLE: &'static str = include_str!("page.css");
    const SCRIPT: &'static str = include_str!("page.js");
}

impl<'a> Part<'a> {
    fn of(section: Section, report: &'a Report) -> Part<'a> {
        let row = |entry| Row { entry, is_repeat: section == Section::Censored };
        Part {
            title: section.title(),
            remarks: if section == Section::Errors { sections::errors(report) } else { Vec::new() },
            rows: section.entries(report).into_iter().map(row).collect(),
        }
    }

    fn id(&self) -> String {
        self.title.to_lowercase().replace(' ', "-")
    }

    fn count(&self) -> usize {
        self.remarks.len() + self.rows.len()
    }
}

impl<'a> Row<'a> {
    fn id(&self) -> String {
        format!("{}{}", anchor(&self.entry), if self.is_repeat { "-again" } else { "" })
    }

    fn label(&self) -> String {
        figures::label(self.entry.query, LABEL_WIDTH)
    }

    /// What is worth reading without opening the row.
    fn notes(&self) -> Vec<(&'static str, String)> {
        let class = |tone| match tone {
            Tone::Failure => "note red",
            Tone::Caution => "note caution",
            Tone::Plain => "note",
        };
        // A failure is given whole once the row is open.
        let width = |tone| if tone == Tone::Failure { FAILURE_WIDTH } else { NOTE_WIDTH };
        let notes = self.entry.notes().into_iter();
        notes.map(|note| (class(note.tone), text::line(&note.text, width(note.tone)))).collect()
    }

    /// The numbers that the script sorts by; empty where there is none.
    fn keys(&self) -> [(&'static str, String); 3] {
        let query = self.entry.query;
        let times = figures::times(query);
        let keys =
            [("reference", times.reference), ("tested", times.tested), ("change", query.change)];
        keys.map(|(name, key)| (name, key.map(|key| format!("{key:.6}")).unwrap_or_default()))
    }

    fn figures(&self) -> Cells {
        let query = self.entry.query;
        Cells { figures: Figures::of_query(query), verdict: figures::appearance(query) }
    }

    fn lines(&self) -> Vec<(String, Cells)> {
        let lines = figures::lines(self.entry.query).into_iter();
        lines.map(|Line { name, figures, verdict }| (name, Cells { figures, verdict })).collect()
    }

    fn details(&self) -> Details<'a> {
        Details::of(self.entry)
    }
}

#[derive(Template)]
#[template(path = "cells.html")]
struct Cells {
    figures: Figures,
    verdict: Verdict,
}

/// A command, with a button that copies it.
#[derive(Template)]
#[template(path = "rerun.html")]
struct Rerun<'a> {
    command: &'a str,
}

fn rerun(command: &str) -> Rerun<'_> {
    Rerun { command }
}

/// The id of a query's row.
fn anchor(entry: &Entry<'_>) -> String {
    format!("q{}", entry.number)
}
