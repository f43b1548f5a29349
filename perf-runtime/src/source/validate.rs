//! The mistakes that only a whole plan shows.

use std::collections::{HashMap, HashSet};

use crate::plan::{
    Body, Expectation, Limit, MAX_BACKGROUND_INTERVAL, MAX_CLIENTS, Plan, Problem, Problems, Query,
    RATES, Share, Statement,
};
use crate::sql;

/// Finds every reason why this test cannot run as declared, without an engine.
pub fn validate(plan: &Plan) -> Result<(), Problems> {
    let mut problems = Vec::new();
    let mut report = |origin: &Option<String>, message: Option<String>| {
        problems.extend(message.map(|message| Problem { origin: origin.clone(), message }));
    };
    for message in whole_test_mistakes(plan) {
        report(&None, Some(message.to_owned()));
    }
    report(&None, load_mistake(plan));
    let has_shell = plan.queries.iter().any(|query| matches!(query.body, Body::Shell(_)));
    for step in plan.setup.iter().chain(&plan.teardown) {
        report(&step.origin, statement_mistake(&step.sql));
        if has_shell && step.do_not_check_in_pr.is_some() {
            let message = "`do_not_check_in_pr` cannot be used in a test with a shell query, which needs both sides; move one of them to a test of its own";
            report(&step.origin, Some(message.to_owned()));
        }
    }
    for query in &plan.queries {
        report(&query.origin, body_mistake(&query.body));
        report(&query.origin, share_mistake(query));
        for statement in &query.reset {
            report(&query.origin, statement_mistake(statement));
        }
        for &expectation in &query.expectations {
            report(&query.origin, expectation_mistake(query, expectation).map(str::to_owned));
        }
    }
    problems.extend(name_clashes(&plan.queries));
    problems.extend(super::validate_ranking::mistakes(plan));
    Problems::check(problems)
}

fn whole_test_mistakes(plan: &Plan) -> impl Iterator<Item = &'static str> {
    let attributes = &plan.attributes;
    let is_fraction = |change: f64| change.is_finite() && change >= 0.0;
    let checks = [
        (plan.queries.is_empty(), "the test has no query to time; add one"),
        (
            attributes.max_query_time.is_some_and(|limit| limit.is_zero()),
            "`max_query_seconds` must be above zero",
        ),
        (
            attributes.max_ignored_relative_change.is_some_and(|change| !is_fraction(change)),
            "`max_ignored_relative_change` must be a fraction that is not negative, such as 0.2",
        ),
        (
            plan.failpoints.iter().any(|failpoint| !is_bare_name(&failpoint.name)),
            "a failpoint's name must consist of letters, digits and underscores",
        ),
        (
            plan.parameters.keys().any(|name| !is_bare_name(name)),
            "a parameter's name must consist of letters, digits and underscores",
        ),
    ];
    checks.into_iter().filter_map(|(wrong, message)| wrong.then_some(message))
}

fn load_mistake(plan: &Plan) -> Option<String> {
    let is_for_clients =
        |query: &Query| matches!(query.body, Body::Sql(_)) && !query.share.is_background();
    let (concurrency, rate) = (plan.attributes.concurrency, plan.attributes.rate);
    let is_load = concurrency.is_some()
        || rate.is_some()
        || plan.queries.iter().any(|query| query.share.is_background());
    if concurrency.is_some_and(|clients| !(1..=MAX_CLIENTS).contains(&clients)) {
        Some(format!("`concurrency` must be from 1 to {MAX_CLIENTS} clients"))
    } else if rate.is_some_and(|rate| !RATES.contains(&rate)) {
        Some(format!("`rate` must be from {} to {} queries a second", RATES.start(), RATES.end()))
    } else if is_load && !plan.queries.iter().any(is_for_clients) {
        Some("a load needs a SQL query that is not in the background; add one".to_owned())
    } else {
        None
    }
}

fn share_mistake(query: &Query) -> Option<String> {
    match (&query.body, query.share) {
        (_, Share::DEFAULT) => None,
        (Body::Shell(_) | Body::Workload(_), _) => {
            Some("only a SQL query can have a weight, or run in the background".to_owned())
        }
        (_, Share::Weight(0)) => {
            Some("a weight must be above zero; to leave a query out, disable it".to_owned())
        }
        (_, Share::Background { every }) if !(1..=MAX_BACKGROUND_INTERVAL).contains(&every) => {
            Some(format!(
                "a background statement must run every 1 to {MAX_BACKGROUND_INTERVAL} queries"
            ))
        }
        _ => None,
    }
}

fn is_bare_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn body_mistake(body: &Body) -> Option<String> {
    match body {
        Body::Sql(statements) => statements.iter().find_map(statement_mistake),
        Body::Shell(script) if script.trim().is_empty() => {
            Some("the shell script is empty; write one or remove the query".to_owned())
        }
        Body::Shell(_) | Body::Workload(_) | Body::Load(_) => None,
    }
}

fn statement_mistake(statement: &Statement) -> Option<String> {
    statement.iter().find_map(|(role, text)| {
        if sql::code(text).next().is_none() {
            let side = if statement.reference == statement.tested {
                String::new()
            } else {
                format!(" on the {role} side")
            };
            return Some(format!("a statement is empty or only a comment{side}; write one or remove it"));
        }
        sql::creates_temporary(text).then(|| {
            "a temporary table is lost whenever the connection is renewed; create an ordinary table and drop it in teardown".to_owned()
        })
    })
}

fn expectation_mistake(query: &Query, expectation: Expectation) -> Option<&'static str> {
    use Expectation::*;
    match (&query.body, expectation) {
        (
            _,
            Speedup(factor)
            | MaxRowsRead(Limit::TimesReference(factor))
            | MaxPeakMemory(Limit::TimesReference(factor)),
        ) if !(factor.is_finite() && factor > 0.0) => {
            Some("an expectation's factor must be a number above zero")
        }
        (_, MaxTime(limit)) if limit.is_zero() => Some("an expected time must be above zero"),
        (Body::Shell(_) | Body::Workload(_), SameResult | MaxRowsRead(_) | MaxPeakMemory(_)) => {
            Some(
                "results, rows read and memory are known only for SQL queries; expect a time or a speed-up here",
            )
        }
        (Body::Sql(statements), SameResult) if statements.iter().all(writes) => Some(
            "a statement that writes has no result to compare; expect the same result of a SELECT",
        ),
        _ => None,
    }
}

fn writes(statement: &Statement) -> bool {
    statement.iter().any(|(_, text)| sql::writes(text))
}

/// History tells named queries apart by name and values, so only one template may bear a name.
fn name_clashes(queries: &[Query]) -> Vec<Problem> {
    let mut first_origins = HashMap::new();
    let mut seen = HashSet::new();
    let mut problems = Vec::new();
    for query in queries {
        let Some(name) = &query.name else { continue };
        let first_origin = *first_origins.entry(name).or_insert(&query.origin);
        let message = if name.trim().is_empty() {
            "a query's name is empty; write one or remove it".to_owned()
        } else if !seen.insert((name, &query.values)) || *first_origin != query.origin {
            format!("two queries are named `{name}`; rename one, or remove a repeated value")
        } else {
            continue;
        };
        problems.push(Problem { origin: query.origin.clone(), message });
    }
    problems
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::*;
    use crate::plan::{Sides, Step};

    fn select(text: &str) -> Query {
        Query::new(Body::Sql(vec![Sides::both(text.to_owned())]))
    }

    fn step(text: &str) -> Step {
        Step { sql: Sides::both(text.to_owned()), ..Step::default() }
    }

    fn messages(setup: Vec<Step>, queries: Vec<Query>) -> String {
        let plan = Plan { setup, queries, ..Plan::default() };
        validate(&plan).err().map(|problems| problems.to_string()).unwrap_or_default()
    }

    #[test]
    fn a_test_needs_a_query_with_code_in_it() {
        assert!(messages(vec![], vec![]).contains("no query"));
        assert!(messages(vec![], vec![select("-- the end")]).contains("only a comment"));
    }

    #[test]
    fn temporary_tables_are_refused_but_that_name_is_not() {
        let of = |sql| messages(vec![step(sql)], vec![select("SELECT 1")]);
        assert!(of("/**/ create or replace temporary table t (x UInt8)").contains("temporary"));
        assert_eq!(of("CREATE TABLE temporary (x UInt8)"), "");
    }

    #[test]
    fn the_reference_cannot_drop_out_beside_a_shell_query() {
        let step = Step { do_not_check_in_pr: NonZeroU32::new(7), ..step("CREATE TABLE t") };
        assert_eq!(messages(vec![step.clone()], vec![select("SELECT 1")]), "");
        let shell = Query::new(Body::Shell("true".into()));
        assert!(messages(vec![step], vec![shell]).contains("`do_not_check_in_pr` cannot"));
    }

    #[test]
    fn only_expansions_of_one_template_share_a_name() {
        let named = |value: &str, origin: &str| Query {
            name: Some("q".into()),
            values: [("x".to_owned(), value.to_owned())].into(),
            origin: Some(origin.into()),
            ..select("SELECT 1")
        };
        assert_eq!(messages(vec![], vec![named("1", "a:1"), named("2", "a:1")]), "");
        assert!(messages(vec![], vec![named("1", "a:1"), named("1", "a:1")]).contains("named `q`"));
        assert!(messages(vec![], vec![named("1", "a:1"), named("2", "a:2")]).starts_with("a:2: "));
    }

    #[test]
    fn expectations_must_be_able_to_hold() {
        let of = |query, expectation| {
            messages(vec![], vec![Query { expectations: vec![expectation], ..query }])
        };
        let shell = Query::new(Body::Shell("true".into()));
        assert_eq!(of(shell.clone(), Expectation::Speedup(2.0)), "");
        assert!(of(shell, Expectation::SameResult).contains("only for SQL"));
        assert!(of(select("OPTIMIZE TABLE t"), Expectation::SameResult).contains("no result"));
        assert!(of(select("SELECT 1"), Expectation::Speedup(f64::NAN)).contains("above zero"));
    }
}
