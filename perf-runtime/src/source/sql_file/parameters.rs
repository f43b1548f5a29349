//! ClickHouse's own `{name:Type}` parameters.

use itertools::Itertools;

use crate::plan::{Body, Plan, Problem, Problems, Role};
use crate::sql::{self, StatementKind, Token, TokenKind};

/// Finds the parameters that have no value, once the options have added theirs.
pub fn check_parameters(plan: &Plan) -> Result<(), Problems> {
    let mut problems = Vec::new();
    // In CREATE VIEW, they are the view's own parameters.
    let is_create = |text| sql::kind(text) == StatementKind::Create;
    for (role, text, origin) in statements(plan) {
        let values = plan.parameters_on(role);
        for name in names(text).filter(|&it| !values.contains_key(it) && !is_create(text)) {
            let message = format!(
                "the parameter `{name}` has no value; pass `--param {name}=VALUE`, or write `-- chperf: param {name} = VALUE` in the file"
            );
            problems.push(Problem { origin: origin.clone(), message });
        }
    }
    Problems::check(problems)
}

pub fn uses_parameter(plan: &Plan, name: &str) -> bool {
    statements(plan).flat_map(|(_, text, _)| names(text)).contains(&name)
}

/// The SQL that either side runs, with its origin.
fn statements(plan: &Plan) -> impl Iterator<Item = (Role, &str, &Option<String>)> {
    let steps = plan.setup.iter().chain(&plan.teardown).map(|step| (&step.sql, &step.origin));
    let queries = plan.queries.iter().filter(|query| !query.disabled).flat_map(|query| {
        let timed = if let Body::Sql(timed) = &query.body { timed.as_slice() } else { &[] };
        query.reset.iter().chain(timed).map(|sql| (sql, &query.origin))
    });
    let all = steps.chain(queries);
    all.flat_map(|(sql, origin)| sql.iter().map(move |(role, text)| (role, text.as_str(), origin)))
}

fn names(statement: &str) -> impl Iterator<Item = &str> {
    sql::parameters(if statement.contains('{') { sql::without_data(statement) } else { "" })
}

/// Reads the value in a `param` comment. A string literal is unquoted, and a final `;` is dropped.
pub fn value(text: &str) -> String {
    let text = text.strip_suffix(';').map_or(text, str::trim_end);
    let is_whole_string = |token: Token| token.kind == TokenKind::String && token.text == text;
    if text.starts_with('\'') && sql::code(text).next().is_some_and(is_whole_string) {
        sql::unquoted(text)
    } else {
        text.to_owned()
    }
}
