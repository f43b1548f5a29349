//! Statements, queries and failpoints.

use perf_runtime::internal::plan::Failpoint;

use super::Reader;
use super::tree::Element;
use crate::model::{Action, Line, Noted, QueryBody, SetupKind, Step, Template};

/// Older files carry these on queries. They mean nothing to a run, so they become a comment.
const OLD_LABELS: [&str; 2] = ["tag", "short"];

impl Reader {
    pub(super) fn step(&mut self, mut element: Element) {
        let (action, attributes): (_, &[&str]) = match element.name.as_str() {
            "create_query" => (self.setup(&element, SetupKind::Create), &["do_not_check_in_pr"]),
            "fill_query" => (self.setup(&element, SetupKind::Fill), &["do_not_check_in_pr"]),
            "drop_query" => (self.template(&element).map(Action::Drop), &[]),
            "failpoint" => (self.failpoint(&element), &["action"]),
            _ => (self.query(&element), &["file", "type", "disabled", "tag", "short"]),
        };
        if !attributes.contains(&"do_not_check_in_pr") {
            for misplaced in element.attributes.extract_if(.., |a| a.name == "do_not_check_in_pr") {
                let cause = format!("`do_not_check_in_pr` cannot stand on <{}>", element.name);
                let fix = "put it on the <create_query> or <fill_query> that the reference fails";
                self.diagnostics.error(&misplaced.span, cause, fix);
            }
        }
        let mut notes = self.leaf(&mut element, attributes);
        if let Some(labels) = old_labels(&element) {
            notes.above.extend(notes.beside.replace(labels).map(Line::Comment));
        }
        if let Some(action) = action {
            self.test.steps.push(Noted { notes, item: Step { action, span: element.span } });
        }
    }

    fn setup(&mut self, element: &Element, kind: SetupKind) -> Option<Action> {
        let do_not_check_in_pr = element.attribute("do_not_check_in_pr").and_then(|attribute| {
            let number = attribute.value.trim().parse().ok();
            if number.is_none() {
                self.bad_value(attribute, "write the pull request's number, a positive integer");
            }
            number
        });
        Some(Action::Setup { kind, sql: self.template(element)?, do_not_check_in_pr })
    }

    fn query(&mut self, element: &Element) -> Option<Action> {
        let disabled = element.attribute("disabled");
        if let Some(odd) = disabled.filter(|a| !["1", "0", "false", ""].contains(&&*a.value)) {
            let fix = r#"only disabled="1" keeps a query from running"#;
            self.diagnostics.warn(&odd.span, "this query is not disabled", fix);
        }
        let shell = element.attribute("type").filter(|kind| kind.value != "sql");
        let body = match (shell, element.attribute("file")) {
            (None, None) => QueryBody::Inline(self.template(element)?),
            (None, Some(file)) => {
                if let Some(span) = &element.text_span {
                    let cause = "the text of a query that names a file is ignored";
                    self.diagnostics.warn(span, cause, "move it to a <query> of its own");
                }
                let path = file.span.resolve(&file.value);
                QueryBody::File(self.files.read(&path, Some(&file.span), &mut self.diagnostics)?)
            }
            (Some(kind), _) if kind.value != "shell" => {
                self.bad_value(kind, r#"write type="shell", or leave it out for SQL"#);
                return None;
            }
            (Some(_), None) => QueryBody::Shell(self.text(element, "a script")?),
            (Some(_), Some(file)) => {
                let fix = "put the script inside the element";
                self.diagnostics.error(&file.span, "a shell query cannot name a file", fix);
                return None;
            }
        };
        Some(Action::Query { body, disabled: disabled.is_some_and(|flag| flag.value == "1") })
    }

    fn failpoint(&mut self, element: &Element) -> Option<Action> {
        let action = element.attribute("action");
        if let Some(odd) = action.filter(|a| !["enable", "disable"].contains(&&*a.value)) {
            self.bad_value(odd, r#"write "enable" or "disable""#);
        }
        let enable = action.is_none_or(|action| action.value == "enable");
        Some(Action::Failpoint(Failpoint { name: self.text(element, "its name")?, enable }))
    }

    fn template(&mut self, element: &Element) -> Option<Template> {
        let text = self.text(element, "a statement")?;
        let start = element.text_span.as_ref()?;
        Some(Template { text, span: start.source.span(start.range.start..element.end) })
    }

    /// The element's text, trimmed, which must not be empty.
    pub(super) fn text(&mut self, element: &Element, wanted: &str) -> Option<String> {
        let text = element.text.trim();
        if text.is_empty() {
            let fix = format!("write {wanted} inside it, or remove it");
            self.diagnostics.error(&element.span, format!("<{}> is empty", element.name), fix);
        }
        (!text.is_empty()).then(|| text.to_owned())
    }
}

fn old_labels(element: &Element) -> Option<String> {
    let labels = OLD_LABELS.iter().filter_map(|name| element.attribute(name));
    let words = labels.map(|label| match (label.name.as_str(), label.value.as_str()) {
        ("short", "1") => "short".to_owned(),
        (name, value) => format!("{name}: {}", itertools::join(value.split_whitespace(), " ")),
    });
    Some(itertools::join(words, ", ")).filter(|text| !text.is_empty())
}
