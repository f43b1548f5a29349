//! What a session must understand of the statements and results that pass through it.

use crate::plan::sql::{self, Kind, Token};

/// A statement that changes the session instead of the server.
#[derive(Debug, PartialEq)]
pub(super) enum Change {
    Use(String),
    /// A setting without a value goes back to its default.
    Set(Vec<(String, Option<String>)>),
}

/// What cannot be read as one is left for the server to refuse.
pub(super) fn change(text: &str) -> Option<Change> {
    let mut code = sql::code(text);
    let first = code.next().filter(|first| first.is_any(&["USE", "SET"]))?;
    let mut rest: Vec<_> = code.collect();
    while rest.pop_if(|last| last.is(";")).is_some() {}
    if first.is("USE") {
        return match rest[..] {
            [database] => name(database),
            [keyword, database] if keyword.is("DATABASE") => name(database),
            _ => None,
        }
        .map(Change::Use);
    }
    let mut depth = 0;
    let assignments = rest.split(|token| {
        depth += i32::from(token.is_any(&["(", "[", "{"]));
        depth -= i32::from(token.is_any(&[")", "]", "}"]));
        depth == 0 && token.is(",")
    });
    assignments.map(|tokens| assignment(text, tokens)).collect::<Option<_>>().map(Change::Set)
}

fn assignment(text: &str, tokens: &[Token<'_>]) -> Option<(String, Option<String>)> {
    let value = match tokens.get(1..)? {
        [] => Some("1".to_owned()),
        [equals, ..] if !equals.is("=") || tokens.iter().any(|token| token.is(";")) => return None,
        [_, value] if value.is("DEFAULT") => None,
        [_, value] if value.text.starts_with('\'') && value.kind == Kind::String => {
            Some(unquoted(value.text))
        }
        [_, first, ..] => {
            let last = tokens.last()?;
            Some(text[first.offset..last.offset + last.text.len()].to_owned())
        }
        [_] => return None,
    };
    Some((name(tokens[0])?, value))
}

fn name(token: Token<'_>) -> Option<String> {
    match token.kind {
        Kind::Word => Some(token.text.to_owned()),
        Kind::QuotedName => Some(unquoted(token.text)),
        _ => None,
    }
}

fn unquoted(quoted: &str) -> String {
    let inside = &quoted.as_bytes()[1..quoted.len() - 1];
    unescaped(inside, Some(quoted.as_bytes()[0]))
}

/// Undoes ClickHouse's backslash escapes, and the doubling of `quote`.
fn unescaped(text: &[u8], quote: Option<u8>) -> String {
    let (mut plain, mut rest) = (Vec::with_capacity(text.len()), text);
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    loop {
        let (byte, length) = match rest {
            [] => return String::from_utf8_lossy(&plain).into_owned(),
            [b'\\', b'x', high, low, ..] => match hex(high).zip(hex(low)) {
                Some((high, low)) => ((high * 16 + low) as u8, 4),
                None => (b'\\', 1),
            },
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b'0', ..] => (0, 2),
            [b'\\', b'b', ..] => (8, 2),
            [b'\\', b'f', ..] => (12, 2),
            [b'\\', byte @ (b'\\' | b'\'' | b'"' | b'`'), ..] => (*byte, 2),
            [byte, next, ..] if Some(*byte) == quote && byte == next => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        plain.push(byte);
        rest = &rest[length..];
    }
}

/// The values of a TabSeparated result. NULL stays `\N`.
pub(super) fn rows(result: &[u8]) -> Vec<Vec<String>> {
    let lines = result.split_inclusive(|byte| *byte == b'\n');
    let values = |line: &[u8]| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.split(|byte| *byte == b'\t').map(|value| unescaped(value, None)).collect()
    };
    lines.map(values).collect()
}

/// Whether the statement is known to mean the same in any current database.
pub(super) fn ignores_database(text: &str) -> bool {
    let words: Vec<_> = sql::code(text).filter(|word| !word.is_any(&["IF", "EXISTS"])).collect();
    match words[..] {
        [verb, object, ..] if object.is("DATABASE") => verb.is_any(&["CREATE", "DROP"]),
        [verb, _, _, dot, ..] if verb.is("DROP") && dot.is(".") => {
            !words.iter().any(|word| word.is(","))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn use_and_set_are_read() {
        assert_eq!(change("/* x */ use `a``b`;"), Some(Change::Use("a`b".into())));
        let expected =
            [("a", Some("-1.5")), ("b", Some("it's, \n")), ("c", None), ("d", Some("{1:2, 3:4}"))]
                .map(|(name, value)| (name.to_owned(), value.map(str::to_owned)));
        let text = r"SET a = -1.5, b = 'it''s, \n', c = default, d = {1:2, 3:4} -- why";
        assert_eq!(change(text), Some(Change::Set(expected.into())));
    }

    #[test]
    fn anything_else_is_left_to_the_server() {
        for text in ["SELECT 1", "SET ROLE admin", "SET", "SET a =", "SET a = 1; SELECT 2", "USE"] {
            assert_eq!(change(text), None, "{text}");
        }
    }

    #[test]
    fn results_are_unescaped() {
        assert_eq!(rows(b"a\\tb\t\\N\n\n\\\\n''\n"), [&["a\tb", "\\N"][..], &[""], &["\\n''"]]);
        assert!(rows(b"").is_empty());
    }

    #[test]
    fn an_unqualified_name_needs_its_database() {
        for text in ["DROP TABLE IF EXISTS a.b", "create database if not exists a"] {
            assert!(ignores_database(text), "{text}");
        }
        for text in ["DROP TABLE IF EXISTS b", "DROP TABLE a.b, c", "CREATE TABLE a.b AS c"] {
            assert!(!ignores_database(text), "{text}");
        }
    }
}
