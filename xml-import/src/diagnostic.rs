//! Errors and warnings, each pointing at the place in a file that caused it.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;

/// A file that is wrong in thousands of places is explained by the first few.
const MAX_SHOWN: usize = 50;

/// A file's text, with line ends as `\n`.
#[derive(Debug)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(path: &Path, text: String) -> Arc<Source> {
        let after_breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = std::iter::once(0).chain(after_breaks).collect();
        Arc::new(Source { path: path.to_owned(), text, line_starts })
    }

    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        Span { source: self.clone(), range }
    }

    /// The character at a line and a column, both counted from 1.
    pub fn point(self: &Arc<Self>, line: usize, column: usize) -> Span {
        let start = self.line_starts.get(line.saturating_sub(1)).map_or(self.text.len(), |&at| at);
        let found = self.text[start..].char_indices().nth(column.saturating_sub(1));
        let at = found.map_or(self.text.len(), |(at, _)| start + at);
        self.span(at..at)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl PartialEq for Span {
    fn eq(&self, other: &Span) -> bool {
        self.range == other.range && self.source.path == other.source.path
    }
}

impl Span {
    /// Lines are counted from 1.
    pub fn line(&self) -> usize {
        self.source.line_starts.partition_point(|&start| start <= self.range.start)
    }

    /// `file:line`.
    pub fn origin(&self) -> String {
        format!("{}:{}", self.source.path.display(), self.line())
    }

    /// A path that is written here, which is relative to this file.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.source.path.parent().unwrap_or(Path::new("")).join(path)
    }

    fn snippet(&self) -> Snippet<'_, annotate_snippets::Annotation<'_>> {
        let start = self.source.line_starts[self.line() - 1];
        let line = self.source.text[start..].split('\n').next().unwrap_or_default();
        let marked = self.range.start - start..(self.range.end - start).min(line.len());
        Snippet::source(line)
            .path(self.source.path.to_string_lossy())
            .line_start(self.line())
            .annotation(AnnotationKind::Primary.span(marked))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Severity {
    Warning,
    Error,
}

#[derive(Debug)]
struct Diagnostic {
    severity: Severity,
    span: Option<Span>,
    cause: String,
    fix: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = match self.severity {
            Severity::Warning => Level::WARNING,
            Severity::Error => Level::ERROR,
        };
        let group = Group::with_title(level.primary_title(&self.cause))
            .elements(self.span.as_ref().map(Span::snippet))
            .elements((!self.fix.is_empty()).then(|| Level::HELP.message(&self.fix)));
        f.write_str(&Renderer::plain().render(&[group]))
    }
}

/// Errors and warnings. They display in the style of rustc, with no line break at the end.
#[derive(Debug, Default)]
pub struct Diagnostics {
    shown: Vec<Diagnostic>,
    errors: usize,
    warnings: usize,
}

impl Diagnostics {
    /// Makes one error that points at no place in a file.
    pub(crate) fn of(cause: impl Into<String>, fix: impl Into<String>) -> Diagnostics {
        let mut diagnostics = Diagnostics::default();
        diagnostics.error(None, cause, fix);
        diagnostics
    }

    /// Whether there is neither an error nor a warning.
    pub fn is_empty(&self) -> bool {
        self.shown.is_empty()
    }

    /// Whether there is an error, and not only warnings.
    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether another error would only be counted.
    pub(crate) fn is_full(&self) -> bool {
        self.errors >= MAX_SHOWN
    }

    /// Adds an error that perf-runtime words as "cause; fix".
    pub(crate) fn problem<'a>(&mut self, span: impl Into<Option<&'a Span>>, message: &str) {
        let (cause, fix) = message.rsplit_once("; ").unwrap_or((message, ""));
        self.error(span, cause, fix);
    }

    pub(crate) fn error<'a>(
        &mut self,
        span: impl Into<Option<&'a Span>>,
        cause: impl Into<String>,
        fix: impl Into<String>,
    ) {
        self.add(Severity::Error, span.into(), cause.into(), fix.into());
    }

    pub(crate) fn warn<'a>(
        &mut self,
        span: impl Into<Option<&'a Span>>,
        cause: impl Into<String>,
        fix: impl Into<String>,
    ) {
        self.add(Severity::Warning, span.into(), cause.into(), fix.into());
    }

    fn add(&mut self, severity: Severity, span: Option<&Span>, cause: String, fix: String) {
        // A file that is included many times has its mistakes only once.
        if self.shown.iter().any(|old| old.cause == cause && old.span.as_ref() == span) {
            return;
        }
        let count = match severity {
            Severity::Warning => &mut self.warnings,
            Severity::Error => &mut self.errors,
        };
        *count += 1;
        if *count <= MAX_SHOWN {
            self.shown.push(Diagnostic { severity, span: span.cloned(), cause, fix });
        }
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors_first = self.shown.iter().sorted_by_key(|it| it.severity == Severity::Warning);
        write!(f, "{}", errors_first.format("\n\n"))?;
        match self.errors + self.warnings - self.shown.len() {
            0 => Ok(()),
            hidden => write!(f, "\n\n{hidden} more like these are not shown"),
        }
    }
}

impl std::error::Error for Diagnostics {}

/// Advice for a name that is not among the known ones.
pub(crate) fn nearest_advice<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    // No real name is longer, and the comparison is quadratic.
    let start = |text: &str| text.chars().take(64).collect::<String>().to_lowercase();
    let name = start(name);
    let likeness = |candidate: &&str| strsim::jaro_winkler(&name, &start(candidate));
    match known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => format!("the nearest known name is `{nearest}`"),
        None => "none is known here, so remove it".to_owned(),
    }
}
