//! Turns what a test's body recorded into a plan.

use std::error::Error;
use std::num::NonZeroU32;

use super::query::Source;
use super::template::{self, Choice, Template};
use super::test::Ranked;
use super::{Query, Setup, Test, marker};
use crate::plan::{self, Body, Candidate, Plan, Problem, Problems, Statement, Step};
use crate::source::{candidates, query_file, text, validate};

/// An error is a message for the test's author.
type Fallible<T> = Result<T, Box<dyn Error>>;

/// The substitution that a test ranks, and the position of one candidate's value.
type Fixed<'a> = Option<(&'a str, usize)>;

pub fn plan(test: Test) -> Result<Plan, Problems> {
    let mut plan = match &test.ranked {
        None => expanded(&test, None)?,
        Some(Ranked::Versions(versions)) => {
            let plan = expanded(&test, None)?;
            let candidates = versions.iter().map(|version| Candidate::on_version(version, &plan));
            Plan { candidates: candidates.collect(), ..plan }
        }
        Some(Ranked::Values { substitution, labels }) => {
            let with_value = |position| expanded(&test, Some((substitution, position)));
            let candidate = |(position, label): (usize, &String)| {
                with_value(position).map(|plan| Candidate::of(label, &plan))
            };
            let candidates = labels.iter().enumerate().map(candidate).collect::<Result<_, _>>()?;
            Plan { candidates, ..with_value(0)? }
        }
    };
    candidates::number_repeats(&mut plan.candidates);
    validate(&plan)?;
    Ok(plan)
}

fn expanded(test: &Test, fixed: Fixed<'_>) -> Result<Plan, Problems> {
    let Test { setup, queries, teardown, .. } = test;
    let (mut plan, mut problems) = (test.plan.clone(), test.problems.clone());
    let mut note = |origin: &str, result: Fallible<()>| {
        problems.extend(result.err().map(|error| Problem::at(origin, error)));
    };
    for step in setup {
        note(&step.statement.origin, add_setup(&mut plan, step, fixed));
    }
    for step in teardown {
        note(&step.origin, add_steps(&mut plan.teardown, &step.sql, &step.origin, None, fixed));
    }
    // Queries come last, because a query file appends to setup and teardown.
    for query in queries {
        note(&query.origin, add_queries(&mut plan, query, fixed));
    }
    Problems::check(problems)?;
    Ok(plan)
}

fn add_setup(plan: &mut Plan, setup: &Setup, fixed: Fixed<'_>) -> Fallible<()> {
    let Setup { statement, do_not_check_in_pr } = setup;
    let positive = |number| NonZeroU32::new(number).ok_or("a pull request's number is above zero");
    let pull_request = do_not_check_in_pr.map(positive).transpose()?;
    add_steps(&mut plan.setup, &statement.sql, &statement.origin, pull_request, fixed)
}

fn add_steps(
    steps: &mut Vec<Step>,
    sql: &str,
    origin: &str,
    do_not_check_in_pr: Option<NonZeroU32>,
    fixed: Fixed<'_>,
) -> Fallible<()> {
    let step = |(sql, _)| Step { sql, do_not_check_in_pr, origin: Some(origin.to_owned()) };
    steps.extend(expand(sql, fixed)?.into_iter().map(step));
    Ok(())
}

fn add_queries(plan: &mut Plan, query: &Query, fixed: Fixed<'_>) -> Fallible<()> {
    if query.name.as_deref().is_some_and(marker::is_in) {
        return Err(
            "a query's name cannot hold a `Subst` or `Sides`; reports add the values to it".into(),
        );
    }
    let bodies = match &query.source {
        Source::Sql(sql) => groups(&[sql], fixed)?,
        Source::File(sql) => {
            let file = query_file::split(sql);
            if !query.disabled {
                for sql in file.setup {
                    add_steps(&mut plan.setup, sql, &query.origin, None, fixed)?;
                }
                for sql in file.teardown {
                    add_steps(&mut plan.teardown, sql, &query.origin, None, fixed)?;
                }
            }
            groups(&file.timed, fixed)?
        }
        Source::Shell(script) if marker::is_in(script) => {
            return Err(
                "a shell script cannot hold a `Subst` or `Sides`; call `t.shell` in a loop".into(),
            );
        }
        Source::Shell(script) => {
            vec![(Body::Shell(text::trim(script).to_owned()), Choice::default())]
        }
        #[cfg(feature = "workloads")]
        Source::Workload(properties) => workloads(properties)?,
    };
    let reset =
        query.reset.iter().map(|sql| Template::parse(sql)).collect::<Result<Vec<_>, _>>()?;
    for (body, choice) in bodies {
        let mut values = choice.values();
        values.retain(|name, _| fixed.is_none_or(|(ranked, _)| name != ranked));
        plan.queries.push(plan::Query {
            body,
            name: query.name.clone(),
            values,
            disabled: query.disabled,
            is_new: false,
            reset: reset.iter().map(|sql| sql.render(&choice)).collect::<Result<_, _>>()?,
            expectations: query.expectations.clone(),
            share: query.share,
            origin: Some(query.origin.clone()),
        });
    }
    Ok(())
}

fn expand(sql: &str, fixed: Fixed<'_>) -> Result<Vec<(Statement, Choice)>, template::Error> {
    let template = Template::parse(sql)?;
    let mut choices = template::choices([&template])?;
    choices.retain(|choice| fixed.is_none_or(|(name, at)| choice.agrees_with(name, at)));
    choices.into_iter().map(|choice| Ok((template.render(&choice)?, choice))).collect()
}

/// Statements that are timed together.
fn groups(statements: &[&str], fixed: Fixed<'_>) -> Fallible<Vec<(Body, Choice)>> {
    let expansions = statements.iter().map(|sql| expand(sql, fixed)).collect::<Result<_, _>>()?;
    let body = |group: Vec<(Statement, Choice)>| {
        let (statements, choices): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        (Body::Sql(statements), choices.into_iter().fold(Choice::default(), Choice::or))
    };
    Ok(query_file::zip(expansions).into_iter().map(body).collect())
}

#[cfg(feature = "workloads")]
fn workloads(properties: &super::Properties) -> Fallible<Vec<(Body, Choice)>> {
    use std::collections::BTreeMap;

    let in_file = crate::source::properties_file::parse(&properties.file_text)?.into_iter();
    let mut texts: BTreeMap<_, _> = in_file.map(|given| (given.name, given.value)).collect();
    texts.extend(properties.overrides.clone());
    let mut templates = BTreeMap::new();
    for (name, text) in texts {
        if marker::is_in(&name) {
            return Err(
                "a property's name cannot hold a `Subst` or `Sides`; only its value can".into()
            );
        }
        templates.insert(name, Template::parse(&text)?);
    }
    let workload = |choice| {
        let mut sides = crate::Sides::<BTreeMap<_, _>>::default();
        for (name, template) in &templates {
            for (role, value) in template.render(&choice)?.iter() {
                sides[role].insert(name.clone(), value.clone());
            }
        }
        Ok((Body::Workload(sides), choice))
    };
    template::choices(templates.values())?.into_iter().map(workload).collect()
}
