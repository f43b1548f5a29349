//! The statements of a test's function.

use itertools::Itertools;

use super::Copies;
use super::layout::{INDENT, Item, WIDTH, block};
use super::literal::string;
use super::parameters::Parameters;
use crate::model::{Action, Line, QueryBody, SetupKind, Template, Test};

pub(super) fn body(test: &Test, parameters: &mut Parameters, copies: &mut Copies) -> String {
    let statements = test.steps.iter().map(|step| {
        let mut item = Item::new(statement(&step.item.action, parameters, copies), &step.notes);
        // After a closing bracket, a comment would be far from what it explains.
        if item.code.contains('\n') {
            item.notes.above.extend(item.notes.beside.take().map(Line::Comment));
        }
        item
    });
    block(&statements.collect_vec(), ";", &test.closing, 1)
}

fn statement(action: &Action, parameters: &mut Parameters, copies: &mut Copies) -> String {
    let mut with_sql = |method: &str, sql: &Template| {
        call(&format!("t.{method}(sql!("), &string(&parameters.translate(&sql.text).0), "))")
    };
    match action {
        Action::Setup { kind, sql, do_not_check_in_pr } => {
            let method = match kind {
                SetupKind::Create => "create",
                SetupKind::Fill => "fill",
            };
            let exemption = do_not_check_in_pr.map(|it| format!(".do_not_check_in_pr({it})"));
            with_sql(method, sql) + &exemption.unwrap_or_default()
        }
        Action::Drop(sql) => with_sql("drop", sql),
        Action::Failpoint(failpoint) => {
            let verb = if failpoint.enable { "enable" } else { "disable" };
            format!("t.{verb}_failpoint({})", string(&failpoint.name))
        }
        Action::Query { body, disabled } => {
            let query = match body {
                QueryBody::Inline(sql) => with_sql("query", sql),
                QueryBody::Shell(script) => call("t.shell(", &string(script), ")"),
                QueryBody::File(source) => {
                    let (text, used) = parameters.translate(&source.text);
                    let arguments = [copies.add(source, "sql", text)].into_iter().chain(used);
                    call("t.query_file(sql_file!(", &arguments.format(", ").to_string(), "))")
                }
            };
            query + if *disabled { ".disabled()" } else { "" }
        }
    }
}

fn call(open: &str, arguments: &str, close: &str) -> String {
    let flat = format!("{open}{arguments}{close}");
    if flat.contains('\n') || INDENT.len() + flat.chars().count() + ";".len() > WIDTH {
        format!("{open}\n{INDENT}{INDENT}{arguments}\n{INDENT}{close}")
    } else {
        flat
    }
}
