//! Reads an XML file as a [`Test`].

mod attributes;
mod files;
mod header;
mod limits;
mod steps;
mod syntax;
mod tree;

use std::mem::take;
use std::path::{Path, PathBuf};

use self::files::Files;
use self::tree::Element;
use crate::diagnostic::{Diagnostics, Span, nearest_advice};
use crate::model::{Line, Notes, Test};

const ROOT_CHILDREN: [&str; 11] = [
    "settings",
    "substitutions",
    "preconditions",
    "tags",
    "tag",
    "create_query",
    "fill_query",
    "query",
    "drop_query",
    "failpoint",
    "include",
];

/// What one file held. The test is complete only if there is no error.
pub(crate) struct Reading {
    pub test: Test,
    /// The root element, unless the file or one that it includes could not be parsed.
    pub root: Option<Span>,
    pub diagnostics: Diagnostics,
    /// The files that it names, directly or through includes, readable or not.
    pub refers_to: Vec<PathBuf>,
}

pub(crate) fn read(path: &Path) -> Reading {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let mut reader = Reader {
        test: Test { name, ..Test::default() },
        diagnostics: Diagnostics::default(),
        files: Files::default(),
        carried: Vec::new(),
    };
    let element = tree::parse(path, &mut reader.files, &mut reader.diagnostics);
    let parsed = element.as_ref().filter(|_| !reader.diagnostics.has_errors());
    let root = parsed.map(|element| element.span.clone());
    if let Some(element) = element {
        reader.root(element);
    }
    let Reader { test, diagnostics, files, .. } = reader;
    Reading { test, root, diagnostics, refers_to: files.named }
}

struct Reader {
    test: Test,
    diagnostics: Diagnostics,
    files: Files,
    /// The comments of elements that produce no code. They go to the next element that does.
    carried: Vec<Line>,
}

impl Reader {
    fn root(&mut self, mut root: Element) {
        if root.name == "fragment" {
            let fix = "name the test that includes it, or rename the root to <test>";
            self.diagnostics.warn(&root.span, "a <fragment> is being read as a whole test", fix);
        }
        self.root_attributes(&root);
        self.tags(&root);
        self.expect_no_text(&root);
        self.test.about = take(&mut root.notes.above);
        if let Some(first) = root.children.first_mut() {
            self.test.about.push(Line::Blank);
            self.test.about.extend(take_introduction(first));
        }
        for element in root.children {
            match element.name.as_str() {
                "settings" => self.settings(element),
                "substitutions" => self.substitutions(element),
                "preconditions" | "tags" | "tag" => self.labels(element),
                "create_query" | "fill_query" | "query" | "drop_query" | "failpoint" => {
                    self.step(element)
                }
                _ => self.ignore(element, &ROOT_CHILDREN),
            }
        }
        self.test.closing = take(&mut self.carried).into_iter().chain(root.closing).collect();
        self.keep_last_definitions();
    }

    /// Warns of an element that has no meaning where it stands.
    fn ignore(&mut self, element: Element, known: &[&str]) {
        let name = element.name.as_str();
        if !["tag", "tags"].contains(&name) {
            let fix = if ROOT_CHILDREN.contains(&name) {
                "it counts only directly under the root element".to_owned()
            } else {
                nearest_advice(name, known.iter().copied())
            };
            let cause = format!("unknown element <{name}> is ignored");
            self.diagnostics.warn(&element.span, cause, fix);
        }
        self.carry(element);
    }

    /// Keeps every comment on and in the element for whatever comes next.
    fn carry(&mut self, element: Element) {
        self.carried.extend(element.notes.into_lines());
        element.children.into_iter().for_each(|child| self.carry(child));
        self.carried.extend(element.closing);
    }

    fn expect_no_text(&mut self, element: &Element) {
        if let Some(span) = &element.text_span {
            let cause = format!("text directly inside <{}> is ignored", element.name);
            self.diagnostics.warn(span, cause, "put it in an element, or make it a comment");
        }
    }

    /// Opens an element that holds only others, and returns them and the comments after them.
    fn open(&mut self, element: Element, attributes: &[&str]) -> (Vec<Element>, Vec<Line>) {
        element.expect_attributes(attributes, &mut self.diagnostics);
        self.expect_no_text(&element);
        self.carried.extend(element.notes.into_lines());
        (element.children, element.closing)
    }

    /// Takes the comments of an element that holds only text, and those waiting for it.
    fn leaf(&mut self, element: &mut Element, attributes: &[&str]) -> Notes {
        element.expect_attributes(attributes, &mut self.diagnostics);
        self.carried.append(&mut element.notes.above);
        let inner_start = self.carried.len();
        take(&mut element.children).into_iter().for_each(|child| self.ignore(child, &[]));
        let inner = self.carried.split_off(inner_start).into_iter();
        let inner = inner.chain(take(&mut element.closing)).filter(|line| *line != Line::Blank);
        let above = take(&mut self.carried).into_iter().chain(inner).collect();
        Notes { above, beside: element.notes.beside.take() }
    }
}

/// The comments above the root's first child that are about the test rather than that child.
fn take_introduction(first: &mut Element) -> Vec<Line> {
    let above = &mut first.notes.above;
    let end = match above.iter().rposition(|line| *line == Line::Blank) {
        Some(blank) if above[..blank].iter().any(|line| *line != Line::Blank) => blank,
        _ if first.name.ends_with("query") => 0,
        _ => above.len(),
    };
    above.drain(..end).collect()
}
