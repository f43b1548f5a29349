//! `USE` and `SET`, which we follow ourselves so that they outlast a connection.

use super::lexer::{Token, TokenKind, code};
use super::quoting::unquoted;

/// A statement that changes the session instead of the server.
#[derive(Debug, PartialEq)]
pub enum Change {
    Use(String),
    /// A setting without a value goes back to its default.
    Set(Vec<(String, Option<String>)>),
}

/// A statement that cannot be read as a change is left for the server to refuse.
pub fn change(text: &str) -> Option<Change> {
    let mut code = code(text);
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

/// Whether the statement is known to mean the same in any current database.
pub fn ignores_database(text: &str) -> bool {
    let words: Vec<_> = code(text).filter(|word| !word.is_any(&["IF", "EXISTS"])).collect();
    match words[..] {
        [verb, object, ..] if object.is("DATABASE") => verb.is_any(&["CREATE", "DROP"]),
        [verb, _, _, dot, ..] if verb.is("DROP") && dot.is(".") => {
            !words.iter().any(|word| word.is(","))
        }
        _ => false,
    }
}

fn assignment(text: &str, tokens: &[Token<'_>]) -> Option<(String, Option<String>)> {
    // Two words in a row are the next statement, after a missing semicolon.
    if tokens
        .windows(2)
        .any(|pair| pair[0].kind != TokenKind::Symbol && pair[1].kind == TokenKind::Word)
    {
        return None;
    }
    let value = match tokens.get(1..)? {
        [] => Some("1".to_owned()),
        [equals, ..] if !equals.is("=") || tokens.iter().any(|token| token.is(";")) => return None,
        [_, value] if value.is("DEFAULT") => None,
        [_, value] if value.text.starts_with('\'') && value.kind == TokenKind::String => {
            Some(unquoted(value.text))
        }
        [_, first, ..] => {
            let last = tokens.last()?;
            Some(text[first.offset..last.end()].to_owned())
        }
        [_] => return None,
    };
    Some((name(tokens[0])?, value))
}

fn name(token: Token<'_>) -> Option<String> {
    match token.kind {
        TokenKind::Word => Some(token.text.to_owned()),
        TokenKind::QuotedName => Some(unquoted(token.text)),
        _ => None,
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
        for text in [
            "SELECT 1",
            "SET ROLE admin",
            "SET",
            "SET a =",
            "SET a = 1; SELECT 2",
            "USE",
            "SET a = 1\nSELECT 2",
        ] {
            assert_eq!(change(text), None, "{text}");
        }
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
