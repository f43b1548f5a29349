//! Lists and comments. rustfmt has the last word, but leaves alone what holds a comment or a long
//! string.

use itertools::Itertools;

use super::literal::visible;
use crate::model::{Line, Notes};

pub(super) const WIDTH: usize = 100;
pub(super) const INDENT: &str = "    ";

pub(super) struct Item {
    pub code: String,
    pub notes: Notes,
}

impl Item {
    pub fn new(code: String, notes: &Notes) -> Item {
        Item { code, notes: notes.clone() }
    }
}

impl<T: Into<String>> From<T> for Item {
    fn from(code: T) -> Item {
        Item { code: code.into(), notes: Notes::default() }
    }
}

/// `head(items)`, on one line if it can be, for a line that is indented `depth` times.
pub(super) fn list(head: &str, items: &[Item], closing: &[Line], depth: usize) -> String {
    let notes = items.iter().map(|item| &item.notes);
    let mut lines = notes.clone().flat_map(|notes| &notes.above).chain(closing);
    let commented =
        lines.any(|line| *line != Line::Blank) || notes.clone().any(|it| it.beside.is_some());
    let indent = INDENT.repeat(depth);
    let flat = format!("{head}({})", items.iter().map(|item| &item.code).format(", "));
    if !commented && !flat.contains('\n') && indent.len() + flat.len() + "#[]".len() <= WIDTH {
        return flat;
    }
    format!("{head}(\n{}{indent})", block(items, ",", closing, depth + 1))
}

/// Writes each item on a line, with its comments. Repeated and outer blank lines are dropped.
pub(super) fn block(items: &[Item], separator: &str, closing: &[Line], depth: usize) -> String {
    let indent = INDENT.repeat(depth);
    let note = |line: &Line| match line {
        Line::Comment(text) => format!("{indent}{}", comment("//", text)),
        Line::Blank => String::new(),
    };
    let mut lines = Vec::new();
    for Item { code, notes } in items {
        let beside = notes.beside.iter().map(|text| format!(" {}", comment("//", text))).join("");
        lines.extend(notes.above.iter().map(note));
        lines.push(format!("{indent}{code}{separator}{beside}"));
    }
    lines.extend(closing.iter().map(note));
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    lines.join("\n").trim_matches('\n').to_owned() + "\n"
}

/// The comment above a test. Only plain prose is documentation, since rustdoc and clippy read
/// meaning into lists and indentation.
pub(super) fn about(lines: &[Line]) -> String {
    let texts = lines.iter().map(|line| match line {
        Line::Comment(text) => text.trim_end(),
        Line::Blank => "",
    });
    let text = texts.dedup_by(|a, b| a.is_empty() && b.is_empty()).join("\n");
    let lines = text.trim_matches('\n').lines();
    let is_prose = |line: &str| {
        let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let starts = [" ", "-", "*", "+", ">", "#", "~", "```"];
        !line.contains(['\t', '[', '<'])
            && !starts.iter().any(|start| line.starts_with(start))
            && !after_number.starts_with(['.', ')'])
    };
    let mark = if lines.clone().all(is_prose) { "///" } else { "//" };
    lines.map(|line| comment(mark, line) + "\n").collect()
}

fn comment(mark: &str, text: &str) -> String {
    format!("{mark} {}", visible(text).replace('\n', r"\n")).trim_end().to_owned()
}
