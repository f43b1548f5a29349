//! Splits a script into statements.

use itertools::Itertools;

use super::insert::read_insert;
use super::lexer::{Token, TokenKind, tokens};

pub enum Piece<'a> {
    /// A comment between statements.
    Comment(Token<'a>),
    Statement(Span<'a>),
}

/// A statement within a script. Offsets are in bytes from the start of the script.
pub struct Span<'a> {
    /// It runs from the first code to the last, without the semicolon.
    pub text: &'a str,
    pub offset: usize,
    /// The start of any inline data that is not SQL.
    pub data_at: Option<usize>,
    /// Each comment before the semicolon, with the end of the code that precedes it.
    pub comments: Vec<(Token<'a>, usize)>,
    pub unclosed: Option<Token<'a>>,
}

/// Only the caller knows where data such as CSV ends. `data_length` is given the name of the format
/// and all the text after it.
pub fn split(
    script: &str,
    data_length: fn(&str, &str) -> usize,
) -> impl Iterator<Item = Piece<'_>> {
    let mut lexer = tokens(script);
    std::iter::from_fn(move || {
        let first = lexer.find(|token| !token.is(";"))?;
        if first.kind == TokenKind::Comment {
            return Some(Piece::Comment(first));
        }
        let (mut last, mut comments) = (first, Vec::new());
        let mut code = lexer.by_ref().take_while(|token| !token.is(";")).fuse().filter(|&token| {
            let is_code = !matches!(token.kind, TokenKind::Comment);
            if is_code {
                last = token
            } else {
                comments.push((token, last.end()))
            }
            is_code
        });
        let insert = first.is("INSERT").then(|| read_insert(script, first, &mut code));
        let data = insert.and_then(|insert| insert.data).filter(|data| !data.is_values());
        if data.is_none() {
            code.for_each(drop);
        }
        let mut end = last.end();
        if let Some(data) = data {
            end += data_length(data.format.text, &script[end..]);
            lexer.position = end;
        }
        Some(Piece::Statement(Span {
            text: &script[first.offset..end],
            offset: first.offset,
            data_at: data.map(|data| data.start.min(end)),
            comments,
            unclosed: (last.kind == TokenKind::Unclosed).then_some(last),
        }))
    })
}

/// The statements of a text in which inline data lasts to the end, as it does in a request.
pub fn statements(script: &str) -> impl Iterator<Item = Span<'_>> {
    let to_the_end =
        |_: &str, data: &str| if data.trim_start().starts_with(';') { 0 } else { data.len() };
    split(script, to_the_end).filter_map(|piece| match piece {
        Piece::Statement(statement) => Some(statement),
        Piece::Comment(_) => None,
    })
}

/// The statement, if the text holds exactly one.
pub fn single_statement(sql: &str) -> Option<Span<'_>> {
    statements(sql).exactly_one().ok()
}

impl Span<'_> {
    pub fn end(&self) -> usize {
        self.offset + self.text.len()
    }

    /// The part of the text that can be read as SQL.
    pub fn code(&self) -> &str {
        self.data_at.map_or(self.text, |at| &self.text[..at - self.offset])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_split_but_not_its_data() {
        let texts = |script| statements(script).map(|statement| statement.text).collect_vec();
        assert_eq!(
            texts("SELECT ';';;INSERT INTO t VALUES (1);INSERT INTO t FORMAT CSV\na;b\n"),
            ["SELECT ';'", "INSERT INTO t VALUES (1)", "INSERT INTO t FORMAT CSV\na;b\n"]
        );
        assert_eq!(
            texts("INSERT INTO t FORMAT CSV;SELECT 1; -- x"),
            ["INSERT INTO t FORMAT CSV", "SELECT 1"]
        );
    }
}
