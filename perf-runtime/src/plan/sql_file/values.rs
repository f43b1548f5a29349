//! The settings and parameters in a file's statements.

use itertools::Itertools;

use crate::plan::sql::{self, Kind, Token};

/// The pairs of `SET a = 1, b = 'x'`, with strings unquoted. `None` for any other statement, such
/// as `SET ROLE`.
pub fn assignments(statement: &str) -> Option<Vec<(&str, String)>> {
    let tokens: Vec<_> = sql::code(statement).collect();
    let mut depth = 0;
    let separates = |token: &Token| {
        depth +=
            i32::from(token.is_any(&["(", "[", "{"])) - i32::from(token.is_any(&[")", "]", "}"]));
        depth == 0 && token.is(",")
    };
    let (_, list) = tokens.split_first().filter(|(first, _)| first.is("SET"))?;
    let mut pairs = Vec::new();
    for pair in list.split(separates) {
        let [name, equals, value @ ..] = pair else { return None };
        let (first, last) = (value.first()?, value.last()?);
        let is_code = |token: &Token| token.kind == Kind::Word;
        // Two words in a row are the next statement, after a missing semicolon.
        let runs_on =
            value.iter().tuple_windows().any(|(a, b)| a.kind != Kind::Symbol && is_code(b));
        if !is_code(name) || !equals.is("=") || runs_on {
            return None;
        }
        let text = &statement[first.offset..last.offset + last.text.len()];
        pairs.push((name.text, unquoted(text)));
    }
    Some(pairs)
}

/// The names in the statement's `{name:Type}` parameters.
pub fn parameters(statement: &str) -> impl Iterator<Item = &str> {
    sql::code(statement).tuple_windows().filter_map(|(brace, name, colon, kind)| {
        let is_word = |token: &Token| {
            token.kind == Kind::Word && !token.text.starts_with(|c: char| c.is_ascii_digit())
        };
        (brace.is("{") && is_word(&name) && colon.is(":") && is_word(&kind)).then_some(name.text)
    })
}

/// What a string literal stands for; any other text as it is.
pub fn unquoted(text: &str) -> String {
    let is_string = sql::code(text)
        .next()
        .is_some_and(|token| token.kind == Kind::String && token.text == text);
    let inside = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    let Some(inside) = inside.filter(|_| is_string) else { return text.to_owned() };
    let mut value = String::new();
    let mut characters = inside.chars();
    while let Some(c) = characters.next() {
        let escaped = if c == '\\' || c == '\'' { characters.next() } else { None };
        match escaped {
            None => value.push(c),
            Some('n') => value.push('\n'),
            Some('t') => value.push('\t'),
            Some('r') => value.push('\r'),
            Some('0') => value.push('\0'),
            Some(quote @ ('\\' | '\'' | '"' | '`')) => value.push(quote),
            // ClickHouse keeps the backslash of `\%` and the like.
            Some(other) => value.extend([c, other]),
        }
    }
    value
}
