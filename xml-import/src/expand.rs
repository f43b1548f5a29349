//! Expands a [`Test`] into a [`Plan`].

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;

use perf_runtime::internal::plan::expand::combinations;
use perf_runtime::internal::plan::{Body, Plan, Query, Sides, Statement, Step};
use perf_runtime::internal::source::{self, query_file, text};

use crate::diagnostic::{Diagnostics, Span, nearest_advice};
use crate::model::{Action, QueryBody, Template, Test};
use crate::template::{self, LITERAL_BRACES, Piece};

/// These limits are for a whole test. Each template has lower limits of its own.
const MAX_STATEMENTS: usize = 100_000;
const MAX_BYTES: usize = 128 << 20;

/// The value that each substitution took.
type Values = BTreeMap<String, String>;

/// The plan is complete only if no error was added.
pub(crate) fn plan(test: &Test, diagnostics: &mut Diagnostics) -> Plan {
    let from_files = test.settings_files.iter().flat_map(|file| file.item.settings.clone());
    let inline = test.settings.iter().map(|set| (set.item.name.clone(), set.item.value.clone()));
    let mut plan = Plan {
        name: test.name.clone(),
        long: test.long,
        tags: test.tags.clone(),
        attributes: test.attributes.clone(),
        requires: test.requires.clone(),
        settings: from_files.chain(inline).collect(),
        ..Plan::default()
    };
    let substitutions = test.substitutions.iter().map(|noted| {
        let values = noted.item.values.iter().map(|value| value.item.as_str());
        (noted.item.name.as_str(), values.collect())
    });
    let mut expander =
        Expander { substitutions: substitutions.collect(), diagnostics, statements: 0, bytes: 0 };
    // What query files add to setup and teardown goes to their ends.
    let (mut late_setup, mut late_teardown) = (Vec::new(), Vec::new());
    for step in test.steps.iter().map(|noted| &noted.item) {
        let at = &step.span;
        let (body, disabled) = match &step.action {
            Action::Query { body, disabled } => (body, *disabled),
            Action::Setup { sql, do_not_check_in_pr, .. } => {
                plan.setup.extend(expander.steps(sql, at, *do_not_check_in_pr));
                continue;
            }
            Action::Drop(sql) => {
                plan.teardown.extend(expander.steps(sql, at, None));
                continue;
            }
            Action::Failpoint(failpoint) => {
                plan.failpoints.push(failpoint.clone());
                continue;
            }
        };
        let bodies = match body {
            QueryBody::Shell(script) => vec![(Body::Shell(script.clone()), Values::new())],
            QueryBody::Inline(sql) => groups(vec![expander.expand(sql)]),
            QueryBody::File(source) if expander.pieces(&Template::whole(source)).is_none() => {
                continue;
            }
            QueryBody::File(source) => {
                let file = query_file::split(&source.text);
                let part = |sql: &&str| Template::part(source, sql);
                if file.timed.is_empty() {
                    let cause = format!("{} holds no statement to time", source.path.display());
                    expander.diagnostics.warn(at, cause, "add one, such as a SELECT");
                }
                if !disabled {
                    let mut steps = |sql| expander.steps(&part(sql), at, None);
                    late_setup.extend(file.setup.iter().flat_map(&mut steps));
                    late_teardown.extend(file.teardown.iter().flat_map(&mut steps));
                }
                groups(file.timed.iter().map(|sql| expander.expand(&part(sql))).collect())
            }
        };
        plan.queries.extend(bodies.into_iter().map(|(body, values)| Query {
            values,
            disabled,
            origin: Some(at.origin()),
            ..Query::new(body)
        }));
    }
    plan.setup.append(&mut late_setup);
    plan.teardown.append(&mut late_teardown);
    plan
}

/// Adds the mistakes that only a whole plan shows.
pub(crate) fn validate(plan: &Plan, test: &Test, root: &Span, diagnostics: &mut Diagnostics) {
    let Err(problems) = source::validate(plan) else { return };
    let spans: HashMap<_, _> =
        test.steps.iter().map(|step| (step.item.span.origin(), &step.item.span)).collect();
    for problem in problems.0 {
        let span = problem.origin.and_then(|origin| spans.get(&origin).copied());
        diagnostics.problem(span.unwrap_or(root), &problem.message);
    }
}

/// Statements that are timed together.
fn groups(expansions: Vec<Vec<(Statement, Values)>>) -> Vec<(Body, Values)> {
    let body = |group: Vec<(Statement, Values)>| {
        let (statements, values): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        // Where the statements took different values, the first one's names the query.
        (Body::Sql(statements), values.into_iter().rev().flatten().collect())
    };
    query_file::zip(expansions).into_iter().map(body).collect()
}

struct Expander<'a> {
    substitutions: BTreeMap<&'a str, Vec<&'a str>>,
    diagnostics: &'a mut Diagnostics,
    statements: usize,
    bytes: usize,
}

impl Expander<'_> {
    fn steps(&mut self, sql: &Template, at: &Span, pull_request: Option<NonZeroU32>) -> Vec<Step> {
        let step =
            |(sql, _)| Step { sql, do_not_check_in_pr: pull_request, origin: Some(at.origin()) };
        self.expand(sql).into_iter().map(step).collect()
    }

    fn expand(&mut self, sql: &Template) -> Vec<(Statement, Values)> {
        let Some(pieces) = self.pieces(sql).filter(|_| !self.is_past_limit()) else {
            return Vec::new();
        };
        let used: BTreeMap<_, _> =
            template::names(&pieces).map(|name| (name, &self.substitutions[name])).collect();
        let longest: BTreeMap<_, _> = used
            .iter()
            .map(|(&name, values)| {
                (name, values.iter().map(|value| value.len()).max().unwrap_or(0))
            })
            .collect();
        let longest_bytes = pieces.iter().map(|piece| match *piece {
            Piece::Text(text) => text.len(),
            Piece::Placeholder { name, .. } => longest[name],
        });
        let longest_bytes = longest_bytes.sum();
        let counts = used.iter().map(|(&name, values)| (name, values.len())).collect();
        let rows = combinations(&counts, longest_bytes).unwrap_or_else(|too_large| {
            self.diagnostics.problem(&sql.span, &too_large.to_string());
            Vec::new()
        });
        self.statements += rows.len();
        // An empty value still costs the time to put it in.
        self.bytes += rows.len() * longest_bytes.max(sql.text.len());
        if self.is_past_limit() {
            let cause = format!(
                "here the test passes {MAX_STATEMENTS} statements or {} MiB of text",
                MAX_BYTES >> 20
            );
            self.diagnostics.error(&sql.span, cause, "use fewer values, or split the test");
            return Vec::new();
        }
        let render = |row: BTreeMap<&str, usize>| {
            let value = |name: &str| used[name][row[name]];
            let texts = pieces.iter().map(|piece| match *piece {
                Piece::Text(text) => text,
                Piece::Placeholder { name, .. } => value(name),
            });
            let statement = Sides::both(text::trim(&texts.collect::<String>()).to_owned());
            (statement, row.keys().map(|&name| (name.into(), value(name).into())).collect())
        };
        rows.into_iter().map(render).collect()
    }

    fn is_past_limit(&self) -> bool {
        self.statements > MAX_STATEMENTS || self.bytes > MAX_BYTES
    }

    /// The template's pieces, if it parses and every name in it is known.
    fn pieces<'t>(&mut self, sql: &'t Template) -> Option<Vec<Piece<'t>>> {
        let pieces = template::parse(&sql.text)
            .map_err(|wrong| {
                self.diagnostics.error(&sql.locate(wrong.range), wrong.cause, wrong.fix)
            })
            .ok()?;
        let unknown = pieces.iter().find_map(|piece| match *piece {
            Piece::Placeholder { name, offset } if !self.substitutions.contains_key(name) => {
                Some((name, offset))
            }
            _ => None,
        });
        let Some((name, offset)) = unknown else { return Some(pieces) };
        let advice = if self.substitutions.is_empty() || self.diagnostics.is_full() {
            "declare it in <substitutions>".to_owned()
        } else {
            nearest_advice(name, self.substitutions.keys().copied())
        };
        let shown: String = name.chars().take(64).flat_map(char::escape_debug).collect();
        self.diagnostics.error(
            &sql.locate(offset..offset + name.len() + 2),
            format!("there is no substitution `{shown}`"),
            format!("{advice}; or {LITERAL_BRACES}"),
        );
        None
    }
}
