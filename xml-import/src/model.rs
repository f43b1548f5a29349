//! One XML test as it was written: in document order, unexpanded, with its comments.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;

use perf_runtime::internal::plan::{Attributes, Failpoint, Requirement};
use perf_runtime::internal::source::text;

use crate::diagnostic::{Source, Span};

#[derive(Debug, Default)]
pub(crate) struct Test {
    pub name: String,
    /// Comments on the test as a whole.
    pub about: Vec<Line>,
    pub long: bool,
    pub tags: Vec<String>,
    pub attributes: Attributes,
    pub requires: BTreeSet<Requirement>,
    pub settings_files: Vec<Noted<SettingsFile>>,
    /// No name occurs twice.
    pub settings: Vec<Noted<Setting>>,
    /// No name occurs twice.
    pub substitutions: Vec<Noted<Substitution>>,
    pub steps: Vec<Noted<Step>>,
    /// Comments after the last element.
    pub closing: Vec<Line>,
}

#[derive(Debug)]
pub(crate) struct Noted<T> {
    pub notes: Notes,
    pub item: T,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    pub above: Vec<Line>,
    /// A comment after the element, on its last line.
    pub beside: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Line {
    Comment(String),
    Blank,
}

#[derive(Debug)]
pub(crate) struct SettingsFile {
    pub source: Arc<Source>,
    pub settings: BTreeMap<String, String>,
}

#[derive(Debug)]
pub(crate) struct Setting {
    pub name: String,
    pub value: String,
}

#[derive(Debug)]
pub(crate) struct Substitution {
    pub name: String,
    pub values: Vec<Noted<String>>,
    /// Comments after the last value.
    pub closing: Vec<Line>,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub action: Action,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) enum Action {
    Setup { kind: SetupKind, sql: Template, do_not_check_in_pr: Option<NonZeroU32> },
    Query { body: QueryBody, disabled: bool },
    Drop(Template),
    Failpoint(Failpoint),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum SetupKind {
    Create,
    Fill,
}

#[derive(Debug)]
pub(crate) enum QueryBody {
    Inline(Template),
    File(Arc<Source>),
    Shell(String),
}

/// SQL in the syntax of Python's `str.format`, trimmed.
#[derive(Debug)]
pub(crate) struct Template {
    pub text: String,
    /// The span runs from the first character to the end of the element.
    pub span: Span,
}

impl Template {
    pub fn whole(file: &Arc<Source>) -> Template {
        Template::part(file, &file.text)
    }

    /// `text` is a slice of the file's text.
    pub fn part(file: &Arc<Source>, text: &str) -> Template {
        let text = text::trim(text);
        let start = text.as_ptr().addr() - file.text.as_ptr().addr();
        Template { text: text.to_owned(), span: file.span(start..start + text.len()) }
    }

    /// Locates in the file a range of the text that starts at a brace. Entities, CDATA and
    /// comments shift offsets, so the brace is found by counting braces.
    pub fn locate(&self, range: Range<usize>) -> Span {
        let Span { source, range: whole } = &self.span;
        let earlier = self.text[..range.start].matches(['{', '}']).count();
        let written = &source.text[whole.clone()];
        let mut from = 0;
        let mut braces = std::iter::from_fn(|| {
            loop {
                let at = from + written[from..].find(['{', '}', '<'])?;
                let comment = written[at..].strip_prefix("<!--").and_then(|rest| rest.find("-->"));
                from = at + comment.map_or(1, |length| "<!--".len() + length);
                if !written[at..].starts_with('<') {
                    return Some(whole.start + at);
                }
            }
        });
        let Some(start) = braces.nth(earlier) else { return self.span.clone() };
        let verbatim = source.text[start..].starts_with(&self.text[range.clone()]);
        source.span(start..start + if verbatim { range.len() } else { 1 })
    }
}

impl Notes {
    pub fn into_lines(mut self) -> Vec<Line> {
        self.above.extend(self.beside.map(Line::Comment));
        self.above
    }
}
