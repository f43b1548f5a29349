//! A plain `.sql` file as a test.

pub mod captured;
mod console;
mod directive;
mod migrations;
mod parameters;
mod purpose;
mod script;

use std::collections::BTreeMap;
use std::path::Path;

use self::directive::Directives;
pub use self::parameters::{check_parameters, uses_parameter};
use self::purpose::Purpose;
use super::{text, validate};
use crate::plan::{Attributes, Body, Plan, Problem, Problems, Query, Share, Sides, Step};
use crate::sql::{self, Change};

/// A piece of the file, with the line on which it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Located<'a> {
    text: &'a str,
    line: usize,
}

#[derive(Debug)]
struct Statement<'a> {
    code: Located<'a>,
    /// These stand before the statement, or after some of its code on the same line.
    comments: Vec<Located<'a>>,
    /// These start a line inside the statement.
    inner_comments: Vec<Located<'a>>,
}

#[derive(Debug)]
struct Mistake {
    line: usize,
    message: String,
}

/// The file as a validated test, named after it.
pub fn read(path: &Path) -> Result<Plan, Problems> {
    parse(path, &text::read(path)?)
}

/// Every statement of a file or of a folder of migrations, in order, whatever it does.
pub fn read_steps(path: &Path) -> Result<Vec<Step>, Problem> {
    read_steps_with(path, str::to_owned)
}

/// As [`read_steps`], with each file's text passed through `prepare`.
pub fn read_steps_with(path: &Path, prepare: fn(&str) -> String) -> Result<Vec<Step>, Problem> {
    let is_folder = path.is_dir();
    let mut steps = Vec::new();
    for file in if is_folder { migrations::files(path)? } else { vec![path.to_owned()] } {
        let text = text::read(&file)?;
        let text = if is_folder { migrations::up_section(&text) } else { &text };
        let text = prepare(text);
        let script = script::read(&text).map_err(|mistake| mistake.in_file(&file))?;
        steps.extend(script.statements.iter().map(|statement| step(&file, statement.code)));
    }
    Ok(steps)
}

/// As [`read`], for a text that is already in memory.
pub fn parse(path: &Path, text: &str) -> Result<Plan, Problems> {
    let plan = build(path, text).map_err(|mistake| mistake.in_file(path))?;
    if plan.queries.is_empty() {
        let message = format!(
            "the file has no query to time; if it prepares tables for other files, pass it as `--init {}`, or else add a SELECT or write `-- chperf: query` above a statement",
            path.display()
        );
        let hint = captured::hint(&plan.setup).map(|hint| format!("\n{hint}")).unwrap_or_default();
        return Err(Problem::at(path.display(), message + &hint).into());
    }
    validate(&plan).map_err(|problems| problems.or_at(path.display()))?;
    Ok(plan)
}

fn build(path: &Path, text: &str) -> Result<Plan, Mistake> {
    let script = script::read(text)?;
    let code: Vec<_> = script.statements.iter().map(|statement| statement.code).collect();
    let directives = script.statements.iter().map(Directives::of).collect::<Result<Vec<_>, _>>()?;
    let given: Vec<_> = directives.iter().map(|directives| directives.purpose).collect();
    let purposes = purpose::decide(&code, &given)?;

    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let mut plan = Plan { name, ..Plan::default() };
    let mut reset = Vec::new();
    for ((code, directives), purpose) in code.into_iter().zip(directives).zip(purposes) {
        add_file_options(&mut plan, &directives, code.line)?;
        match purpose {
            Purpose::Setup => add_setup(&mut plan, path, code)?,
            Purpose::Teardown => plan.teardown.push(step(path, code)),
            Purpose::Reset => reset.push(code),
            Purpose::Query => {
                let Step { sql, origin, .. } = step(path, code);
                plan.queries.push(Query {
                    name: directives.name.map(str::to_owned),
                    disabled: directives.disabled,
                    expectations: directives.expectations,
                    share: directives.share.unwrap_or(Share::DEFAULT),
                    reset: reset.drain(..).map(|code| step(path, code).sql).collect(),
                    origin,
                    ..Query::new(Body::Sql(vec![sql]))
                });
            }
        }
    }
    if let Some(code) = reset.first() {
        let message = "no query follows this reset statement; move it above its query".into();
        return Err(Mistake { line: code.line, message });
    }
    for comment in script.tail {
        let directives = Directives::read(&[comment])?;
        if directives.purpose.is_some() {
            let message = "no statement follows this comment; move it above its statement".into();
            return Err(Mistake { line: comment.line, message });
        }
        add_file_options(&mut plan, &directives, comment.line)?;
    }
    Ok(plan)
}

/// A SET becomes the test's settings, which outlast a reconnection.
fn add_setup(plan: &mut Plan, path: &Path, code: Located) -> Result<(), Mistake> {
    let Some(Change::Set(assignments)) = sql::change(code.text) else {
        plan.setup.push(step(path, code));
        return Ok(());
    };
    for (name, value) in &assignments {
        let (values, name) = match name.strip_prefix("param_") {
            Some(parameter) => (&mut plan.parameters, parameter),
            None => (&mut plan.settings, name.as_str()),
        };
        assign(values, name, value.clone(), code.line)?;
    }
    Ok(())
}

fn add_file_options(plan: &mut Plan, directives: &Directives, line: usize) -> Result<(), Mistake> {
    plan.dataset = directives.dataset.or(plan.dataset);
    let Attributes { concurrency, rate, captured, .. } = &mut plan.attributes;
    *captured = directives.captured.or(*captured);
    if directives.concurrency.is_some_and(|clients| concurrency.replace(clients).is_some())
        || directives.rate.is_some_and(|target| rate.replace(target).is_some())
    {
        let message = "`concurrency` and `rate` hold for the whole file; give each once".into();
        return Err(Mistake { line, message });
    }
    plan.attributes.no_diagnose |= directives.no_diagnose;
    let mut pairs = directives.parameters.iter();
    pairs.try_for_each(|(name, value)| {
        assign(&mut plan.parameters, name, Some(parameters::value(value)), line)
    })
}

/// A value of `None` stands for `DEFAULT`.
fn assign(
    values: &mut BTreeMap<String, String>,
    name: &str,
    value: Option<String>,
    line: usize,
) -> Result<(), Mistake> {
    match values.get(name) {
        Some(earlier) if Some(earlier) != value.as_ref() => {
            let message = format!(
                "`{name}` already has the value `{earlier}`, which holds for the whole file; keep one value, or give the other in its own statement"
            );
            Err(Mistake { line, message })
        }
        _ => {
            values.extend(value.map(|value| (name.to_owned(), value)));
            Ok(())
        }
    }
}

fn step(path: &Path, code: Located) -> Step {
    let origin = Some(format!("{}:{}", path.display(), code.line));
    Step { sql: Sides::both(code.text.to_owned()), origin, ..Step::default() }
}

impl Mistake {
    fn in_file(self, path: &Path) -> Problem {
        Problem::at(format!("{}:{}", path.display(), self.line), self.message)
    }
}

#[cfg(test)]
mod tests;
