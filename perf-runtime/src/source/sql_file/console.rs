//! Recognises text that was copied from a console or written for another SQL tool.

use crate::sql::{self, Token, TokenKind};

/// The offset of the first such text in a statement, and the message for it.
pub fn find(statement: &str) -> Option<(usize, String)> {
    let mut previous = None::<Token>;
    sql::code(statement).find_map(|token| {
        let before = previous.replace(token);
        let rest = &statement[token.offset..];
        let starts_line = before.is_none_or(|it| statement[it.end()..token.offset].contains('\n'));
        let line = if starts_line { rest.lines().next()?.trim_end() } else { "" };
        if line.is_empty() && !matches!(token.kind, TokenKind::Symbol) {
            return None;
        }
        let is_separator = || {
            line.eq_ignore_ascii_case("GO") && before.is_none_or(|it| !it.needs_operand())
        };
        let message = if token.is("\\") {
            "a backslash command such as `\\G` belongs to a console, and is not SQL; remove it, and end the statement with `;`"
        } else if is_separator() {
            "this line separates statements in another SQL tool; remove it, and end each statement with `;`"
        } else if line.starts_with('@') && !line.starts_with("@@") {
            "a line that starts with `@` is a command of another SQL tool; remove it, and for a variable write `SET param_NAME = VALUE;` and `{NAME:Type}`"
        } else if rest.starts_with(":)") || is_output(token, line) {
            "this line has the prompt or the output of a console; keep only the statements, and end each with `;`"
        } else {
            return None;
        };
        Some((token.offset, message.to_owned()))
    })
}

/// Whether `clickhouse client` printed this. `line` is empty unless the token starts it.
fn is_output(token: Token<'_>, line: &str) -> bool {
    let is_table_border = token.text.starts_with(|c| ('\u{2500}'..='\u{257f}').contains(&c));
    let after_count = line.trim_start_matches(|c: char| c.is_ascii_digit());
    is_table_border
        || line == "Ok."
        || line.starts_with("Query id:")
        || after_count.starts_with(" row in set")
        || after_count.starts_with(" rows in set")
}
