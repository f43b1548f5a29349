//! The mistakes that only a plan with candidates can have.

use crate::plan::{Body, Plan, Problem, Requirement, Statement};

/// A wider table cannot be read, and each candidate costs a whole comparison.
const MAX_CANDIDATES: usize = 32;

/// Finds why a plan's candidates cannot be ranked, if it has any.
pub fn mistakes(plan: &Plan) -> Vec<Problem> {
    let candidates = &plan.candidates;
    let mut problems = Vec::new();
    let mut report = |origin: &Option<String>, message: &str| {
        problems.push(Problem { origin: origin.clone(), message: message.to_owned() });
    };
    if candidates.is_empty() {
        return problems;
    }
    if !(2..=MAX_CANDIDATES).contains(&candidates.len()) {
        report(&None, &format!("a ranking takes from 2 to {MAX_CANDIDATES} candidates"));
    }
    if plan.attributes.concurrency.is_some() || plan.attributes.rate.is_some() {
        report(&None, "a ranking times each query on its own; remove `concurrency` and `rate`");
    }
    if plan.requires.iter().any(|it| !matches!(it, Requirement::Table(_))) {
        report(&None, "a ranking cannot use S3, Keeper or Arrow Flight; compare two sides instead");
    }
    const SIDES: &str = "a ranking has candidates in place of two sides; remove `Sides`";
    let differs = |sql: &Statement| sql.reference != sql.tested;
    for candidate in candidates {
        for step in candidate.setup.iter().filter(|step| differs(&step.sql)) {
            report(&step.origin, SIDES);
        }
        for query in candidate.queries.iter().filter(|query| !query.disabled) {
            if query.statements().any(differs) {
                report(&query.origin, SIDES);
            } else if !matches!(query.body, Body::Sql(_)) || query.share.is_background() {
                report(&query.origin, "a ranking times only SQL queries, each on its own");
            } else if query.writes() && query.reset.is_empty() {
                let message = "this query writes, and the first candidate runs it more often than the others; give it a `reset` that undoes the write";
                report(&query.origin, message);
            }
        }
    }
    problems
}
