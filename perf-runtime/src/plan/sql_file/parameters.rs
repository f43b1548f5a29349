//! ClickHouse's own `{name:Type}` parameters.

use itertools::Itertools;

use crate::plan::sql::{self, Kind, Token};
use crate::plan::{Plan, Problem, Problems, Role};

/// Finds the parameters that have no value, once the options have added theirs.
pub fn check_parameters(plan: &Plan) -> Result<(), Problems> {
    let steps = plan.setup.iter().chain(&plan.teardown);
    let mut statements: Vec<_> =
        steps.map(|step| (step.sql.tested.clone(), &step.origin)).collect();
    for query in plan.queries.iter().filter(|query| !query.disabled) {
        statements.extend(query.reset.iter().map(|sql| (sql.tested.clone(), &query.origin)));
        statements.push((query.text(Role::Tested), &query.origin));
    }
    let mut problems = Vec::new();
    // In CREATE VIEW, they are the view's own parameters.
    for (text, origin) in statements.into_iter().filter(|(text, _)| sql::keyword(text) != "CREATE")
    {
        for name in names(&text).filter(|&name| !plan.parameters.contains_key(name)) {
            let message = format!(
                "the parameter `{name}` has no value; pass `--param {name}=VALUE`, or write `-- chperf: param {name} = VALUE` in the file"
            );
            problems.push(Problem { origin: origin.clone(), message });
        }
    }
    Problems::check(problems)
}

fn names(statement: &str) -> impl Iterator<Item = &str> {
    let inserts = sql::keyword(statement) == "INSERT";
    let before_data =
        sql::code(statement).take_while(move |token| !(inserts && token.is("FORMAT")));
    before_data.tuple_windows().filter_map(|(brace, name, colon, kind)| {
        let is_word = |token: &Token| {
            token.kind == Kind::Word && !token.text.starts_with(|c: char| c.is_ascii_digit())
        };
        (brace.is("{") && is_word(&name) && colon.is(":") && is_word(&kind)).then_some(name.text)
    })
}

/// A value as a comment gives it: a string literal, or any other text as it is.
pub fn value(text: &str) -> String {
    let is_whole_string = |token: Token| token.kind == Kind::String && token.text == text;
    if text.starts_with('\'') && sql::code(text).next().is_some_and(is_whole_string) {
        sql::unquoted(text)
    } else {
        text.to_owned()
    }
}
