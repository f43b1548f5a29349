//! An XML file as a tree of elements, with includes spliced in and comments attached.

use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use roxmltree::{Document, Node, NodeType, ParsingOptions};

use super::files::Files;
use super::{limits, syntax};
use crate::diagnostic::{Diagnostics, Source, Span, nearest_advice};
use crate::model::{Line, Notes};

pub(super) const MAX_NODES: u32 = 1_000_000;

#[derive(Debug)]
pub(super) struct Element {
    pub name: String,
    pub attributes: Vec<Attribute>,
    /// The text before the first child element, without comments.
    pub text: String,
    /// Where that text starts, unless it is blank.
    pub text_span: Option<Span>,
    pub children: Vec<Element>,
    pub notes: Notes,
    /// Comments that no child element follows.
    pub closing: Vec<Line>,
    /// The opening `<name`.
    pub span: Span,
    /// Where in its file the element ends.
    pub end: usize,
}

#[derive(Debug)]
pub(super) struct Attribute {
    pub name: String,
    pub value: String,
    pub span: Span,
}

impl Element {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    /// Warns of each attribute that is not among these.
    pub fn expect_attributes(&self, known: &[&str], diagnostics: &mut Diagnostics) {
        for Attribute { name, span, .. } in &self.attributes {
            if !known.contains(&name.as_str()) {
                let cause = format!("unknown attribute `{name}` of <{}> is ignored", self.name);
                diagnostics.warn(span, cause, nearest_advice(name, known.iter().copied()));
            }
        }
    }

    /// This element and everything inside it, in document order.
    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Element)) {
        visitor(self);
        self.children.iter().for_each(|child| child.visit(visitor));
    }
}

/// The root element of the file.
pub(super) fn parse(
    path: &Path,
    files: &mut Files,
    diagnostics: &mut Diagnostics,
) -> Option<Element> {
    Builder { files, diagnostics, including: Vec::new() }.file(path, None, 0)
}

struct Builder<'a> {
    files: &'a mut Files,
    diagnostics: &'a mut Diagnostics,
    /// The files that are being read, outermost first.
    including: Vec<PathBuf>,
}

impl Builder<'_> {
    fn file(&mut self, path: &Path, named_at: Option<&Span>, depth: usize) -> Option<Element> {
        let identity = crate::find::identity(path);
        if let Some(start) = self.including.iter().position(|open| *open == identity) {
            self.files.named.push(path.to_owned());
            let circle = self.including[start..].iter().chain([&identity]);
            let names = circle.map(|path| path.file_name().unwrap_or_default().display());
            let cause = format!("includes form a cycle: {}", itertools::join(names, " → "));
            self.diagnostics.error(named_at, cause, "remove one of these includes");
            return None;
        }
        let source = self.files.read(path, named_at, self.diagnostics)?;
        if let Some(limits::Excess { offset, cause, fix }) =
            limits::first_excess(&source.text, depth)
        {
            self.diagnostics.error(&source.span(offset..offset), cause, fix);
            return None;
        }
        let options = ParsingOptions { nodes_limit: MAX_NODES, ..ParsingOptions::default() };
        let document = Document::parse_with_options(&source.text, options)
            .map_err(|error| syntax::explain(&error, &source, self.diagnostics))
            .ok()?;
        self.including.push(identity);
        let mut outside = self.element(document.root(), &source, depth);
        self.including.pop();
        let mut root = outside.children.pop()?;
        root.closing.extend(outside.closing);
        root.closing.extend(root.notes.beside.take().map(Line::Comment));
        Some(root)
    }

    fn element(&mut self, node: Node, source: &Arc<Source>, depth: usize) -> Element {
        let name = node.tag_name().name().to_owned();
        let start = node.range().start;
        let name_length = source.text[start..].find([' ', '\t', '\n', '/', '>']).unwrap_or(0);
        let attributes = node.attributes().map(|attribute| Attribute {
            name: source.text[attribute.range_qname()].to_owned(),
            value: attribute.value().to_owned(),
            span: source.span(attribute.range()),
        });
        let mut element = Element {
            name,
            attributes: attributes.collect(),
            text: String::new(),
            text_span: None,
            children: Vec::new(),
            notes: Notes::default(),
            closing: Vec::new(),
            span: source.span(start..start + name_length),
            end: node.range().end,
        };
        self.fill(&mut element, node, depth);
        element
    }

    fn fill(&mut self, parent: &mut Element, node: Node, depth: usize) {
        let source = parent.span.source.clone();
        let mut pending = Vec::new();
        let mut seen_element = false;
        // Where the last child element ended, while a comment could still stand beside it.
        let mut last_end = None;
        for child in node.children() {
            let range = child.range();
            match child.node_type() {
                NodeType::Element => {
                    let mut element = self.element(child, &source, depth + 1);
                    element.notes.above = take(&mut pending);
                    seen_element = true;
                    if element.name == "include" && !node.is_root() {
                        pending = self.splice(element, parent, depth + 1);
                        last_end = None;
                    } else {
                        parent.children.push(element);
                        last_end = Some(range.end);
                    }
                }
                NodeType::Comment => {
                    let lines = comment_lines(child, &source.text);
                    let on_same_line = |end: usize| !source.text[end..range.start].contains('\n');
                    let beside = last_end.take().is_some_and(on_same_line);
                    match (parent.children.last_mut(), lines.as_slice()) {
                        (Some(last), [line]) if beside => last.notes.beside = Some(line.clone()),
                        _ => pending.extend(lines.into_iter().map(Line::Comment)),
                    }
                }
                NodeType::Text => {
                    let text = child.text().unwrap_or_default();
                    if !seen_element {
                        parent.text.push_str(text);
                    }
                    if text.trim().is_empty() {
                        pending.extend((text.matches('\n').count() > 1).then_some(Line::Blank));
                        continue;
                    }
                    let written = &source.text[range.clone()];
                    let span = source.span(range.end - written.trim_start().len()..range.end);
                    if seen_element {
                        let cause = format!("text after a child of <{}> is ignored", parent.name);
                        self.diagnostics.warn(&span, cause, "remove it, or make it a comment");
                    } else {
                        parent.text_span.get_or_insert(span);
                    }
                }
                NodeType::PI => {
                    let cause = "a processing instruction is ignored";
                    self.diagnostics.warn(&source.span(range), cause, "remove it");
                }
                NodeType::Root => {}
            }
        }
        parent.closing = pending;
    }

    /// Adds the included file's elements to `parent`, and returns the comments left over.
    fn splice(&mut self, include: Element, parent: &mut Element, depth: usize) -> Vec<Line> {
        include.expect_attributes(&["file"], self.diagnostics);
        let inner = include.children.first().map(|child| &child.span);
        if let Some(span) = include.text_span.as_ref().or(inner) {
            self.diagnostics.warn(span, "what stands inside <include> is ignored", "remove it");
        }
        let Some(file) = include.attribute("file") else {
            let fix = r#"write <include file="name.xml.inc"/>"#;
            self.diagnostics.error(&include.span, "<include> names no file", fix);
            return Vec::new();
        };
        let path = file.span.resolve(&file.value);
        let Some(fragment) = self.file(&path, Some(&file.span), depth) else {
            return Vec::new();
        };
        if fragment.name != "fragment" {
            let cause = format!("an included file's root is <fragment>, not <{}>", fragment.name);
            self.diagnostics.error(&fragment.span, cause, "rename the root element");
        }
        fragment.expect_attributes(&[], self.diagnostics);
        if let Some(span) = &fragment.text_span {
            self.diagnostics.warn(span, "text in <fragment> is ignored", "put it in an element");
        }
        let heading = Line::Comment(format!("From {}:", file.value.escape_debug()));
        let mut pending = include.notes.above;
        pending.extend(include.closing.into_iter().chain([heading]).chain(fragment.notes.above));
        for mut child in fragment.children {
            child.notes.above.splice(..0, take(&mut pending));
            parent.children.push(child);
        }
        pending.extend(fragment.closing.into_iter().chain([Line::Blank]));
        pending
    }
}

/// A comment's lines, without the indentation that they share.
fn comment_lines(comment: Node, file: &str) -> Vec<String> {
    let text = comment.text().unwrap_or_default();
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let written = rest.lines().filter(|line| !line.trim().is_empty());
    let mut shared = written.map(indent).min().unwrap_or(0);
    if !first.trim().is_empty() && shared > 0 {
        // Lines that stand to the right of the first one's text are indented on purpose.
        let before = file[..comment.range().start].rsplit('\n').next().unwrap_or_default();
        shared = shared.min(before.len() + "<!--".len() + indent(first));
    }
    let others = rest.lines().map(|line| line.get(shared..).unwrap_or_default().trim_end());
    let lines = itertools::join(std::iter::once(first.trim()).chain(others), "\n");
    lines.trim_matches('\n').lines().map(str::to_owned).collect()
}
