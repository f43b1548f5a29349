//! What holds for a whole test: tags, preconditions, settings and substitutions.

use std::collections::HashMap;
use std::mem::take;

use perf_runtime::internal::plan::Requirement;

use super::Reader;
use super::tree::Element;
use crate::model::{Line, Noted, Notes, Setting, Substitution};

impl Reader {
    /// Tags count at any depth.
    pub(super) fn tags(&mut self, root: &Element) {
        root.visit(&mut |element| match (element.name.as_str(), element.text.trim()) {
            ("tag", "long") if element.text == "long" => self.test.long = true,
            ("tag", "long") => {
                let cause = "with spaces around it, `long` does not mark the test as long";
                self.diagnostics.warn(&element.span, cause, "write <tag>long</tag>");
            }
            ("tag", tag) if !tag.is_empty() => self.test.tags.push(tag.to_owned()),
            _ => {}
        });
    }

    /// `<tags>`, `<tag>` and `<preconditions>`, whose comments are about the whole test.
    pub(super) fn labels(&mut self, element: Element) {
        let waiting = take(&mut self.carried);
        self.label(element);
        let comments = std::mem::replace(&mut self.carried, waiting);
        self.test.about.extend([Line::Blank].into_iter().chain(comments));
    }

    fn label(&mut self, mut element: Element) {
        let wanted = match element.name.as_str() {
            "tags" => "tag",
            "preconditions" => "table_exists",
            name => {
                if name == "table_exists" {
                    let table = self.text(&element, "a table's name");
                    self.test.requires.extend(table.map(Requirement::Table));
                }
                self.carried = self.leaf(&mut element, &[]).into_lines();
                return;
            }
        };
        let closing = self.each_child(element, wanted, Self::label);
        self.carried.extend(closing);
    }

    /// Reads a list of elements of one kind, and returns the comments after the last.
    fn each_child(
        &mut self,
        list: Element,
        wanted: &str,
        mut read: impl FnMut(&mut Self, Element),
    ) -> Vec<Line> {
        let (children, closing) = self.open(list, &[]);
        for child in children {
            if child.name == wanted { read(self, child) } else { self.ignore(child, &[wanted]) }
        }
        closing
    }

    pub(super) fn settings(&mut self, element: Element) {
        let file = element.attribute("file").and_then(|file| {
            let path = file.span.resolve(&file.value);
            self.files.read_settings(&path, &file.span, &mut self.diagnostics)
        });
        let (children, closing) = self.open(element, &["file"]);
        if let Some(item) = file {
            let notes = Notes { above: take(&mut self.carried), beside: None };
            self.test.settings_files.push(Noted { notes, item });
        }
        for mut child in children {
            let notes = self.leaf(&mut child, &[]);
            let item = Setting { value: child.text.trim().to_owned(), name: child.name };
            self.test.settings.push(Noted { notes, item });
        }
        self.test.about.push(Line::Blank);
        self.test.about.extend(take(&mut self.carried).into_iter().chain(closing));
    }

    pub(super) fn substitutions(&mut self, element: Element) {
        let closing = self.each_child(element, "substitution", Self::substitution);
        self.carried.extend(closing);
    }

    fn substitution(&mut self, element: Element) {
        let span = element.span.clone();
        let (children, last_comments) = self.open(element, &[]);
        let mut above = take(&mut self.carried);
        let (mut name, mut values) = (None, Vec::new());
        for mut child in children {
            match child.name.as_str() {
                "name" => {
                    above.extend(self.leaf(&mut child, &[]).into_lines());
                    if name.is_some() {
                        let fix = "give it a <substitution> of its own";
                        self.diagnostics.warn(&child.span, "a second <name> is ignored", fix);
                    }
                    name.get_or_insert(child.text);
                }
                "values" => {
                    above.extend(take(&mut child.notes).into_lines());
                    let closing = self.each_child(child, "value", |reader, mut value| {
                        values.push(Noted { notes: reader.leaf(&mut value, &[]), item: value.text })
                    });
                    self.carried.extend(closing);
                }
                _ => self.ignore(child, &["name", "values"]),
            }
        }
        let closing = take(&mut self.carried).into_iter().chain(last_comments).collect();
        let Some(name) = name.filter(|name| !name.is_empty()) else {
            let fix = "add <name>x</name>, and write {x} in queries";
            return self.diagnostics.error(&span, "this substitution has no name", fix);
        };
        if values.is_empty() {
            let fix = "add <values><value>…</value></values>";
            self.diagnostics.error(&span, format!("substitution `{name}` has no values"), fix);
        }
        let notes = Notes { above, beside: None };
        self.test.substitutions.push(Noted { notes, item: Substitution { name, values, closing } });
    }

    /// A repeated name takes its last definition. The earlier ones are kept as comments.
    pub(super) fn keep_last_definitions(&mut self) {
        keep_last(&mut self.test.settings, |s| &s.name, |setting| (setting.value, Vec::new()));
        keep_last(
            &mut self.test.substitutions,
            |s| &s.name,
            |Substitution { values, closing, .. }| {
                let (texts, notes): (Vec<_>, Vec<_>) =
                    values.into_iter().map(|value| (value.item, value.notes)).unzip();
                let comments = notes.into_iter().flat_map(Notes::into_lines).chain(closing);
                (texts.join(", "), comments.collect())
            },
        );
    }
}

/// `describe` gives a definition's value and the comments inside it.
fn keep_last<T>(
    definitions: &mut Vec<Noted<T>>,
    name: impl Fn(&T) -> &String,
    describe: impl Fn(T) -> (String, Vec<Line>),
) {
    let mut positions = HashMap::new();
    for definition in take(definitions) {
        let at = *positions.entry(name(&definition.item).clone()).or_insert(definitions.len());
        let Some(kept) = definitions.get_mut(at) else {
            definitions.push(definition);
            continue;
        };
        let earlier = std::mem::replace(kept, definition);
        let (value, inner) = describe(earlier.item);
        let mut above = earlier.notes.into_lines();
        above.extend(inner);
        above.push(Line::Comment(format!("Replaces an earlier definition: {value:?}")));
        above.append(&mut kept.notes.above);
        kept.notes.above = above;
    }
}
