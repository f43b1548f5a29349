//! Reads keywords and names off the front of a statement.

use super::lexer::{Token, TokenKind, code};
use super::object::Object;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [Token<'a>],
    /// The current database, which holds any table whose name is unqualified.
    pub database: &'a str,
}

/// The table that `text` names, if the text is nothing but a name.
pub fn table_named(text: &str, database: &str) -> Option<Object> {
    let tokens: Vec<_> = code(text).collect();
    let mut cursor = Cursor { rest: &tokens, database };
    cursor.table().filter(|_| cursor.rest.is_empty())
}

impl<'a> Cursor<'a> {
    /// Whether these keywords or symbols, separated by spaces, come next.
    pub fn sees(&self, phrase: &str) -> bool {
        let mut tokens = self.rest.iter();
        phrase.split(' ').all(|word| tokens.next().is_some_and(|token| token.is(word)))
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        let seen = self.sees(phrase);
        if seen {
            self.rest = &self.rest[phrase.split(' ').count()..];
        }
        seen
    }

    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// A cursor after each occurrence of `phrase`, inside brackets too.
    pub fn after_each(self, phrase: &'a str) -> impl Iterator<Item = Cursor<'a>> {
        (0..self.rest.len()).filter_map(move |at| {
            let mut cursor = Cursor { rest: &self.rest[at..], ..self };
            cursor.eat(phrase).then_some(cursor)
        })
    }

    pub fn holds(self, phrase: &'a str) -> bool {
        self.after_each(phrase).next().is_some()
    }

    /// Moves to the first of `words` outside brackets, or to the end.
    pub fn skip_to(&mut self, words: &[&str]) {
        while self.rest.first().is_some_and(|token| !token.is_any(words)) {
            if self.arguments().is_none() {
                self.rest = &self.rest[1..];
            }
        }
    }

    /// The comma-separated items of the brackets that come next.
    pub fn arguments(&mut self) -> Option<Vec<Cursor<'a>>> {
        if !self.eat("(") {
            return None;
        }
        let (tokens, mut items, mut start, mut depth) = (self.rest, Vec::new(), 0, 0_usize);
        self.rest = &[];
        for (at, token) in tokens.iter().enumerate() {
            if depth == 0 && token.is_any(&[",", ")"]) {
                items.extend((at > start).then(|| Cursor { rest: &tokens[start..at], ..*self }));
                start = at + 1;
                if token.is(")") {
                    self.rest = &tokens[start..];
                    break;
                }
            } else if token.is("(") {
                depth += 1;
            } else if token.is(")") {
                depth -= 1;
            }
        }
        Some(items)
    }

    /// A bare or quoted name. One with an escape in it, or a `{parameter}`, is not understood.
    pub fn name(&mut self) -> Option<String> {
        self.text_of(&[TokenKind::Word, TokenKind::QuotedName])
    }

    /// A name, which as an engine's argument may also be a string.
    pub fn name_or_string(&mut self) -> Option<String> {
        self.text_of(&[TokenKind::Word, TokenKind::QuotedName, TokenKind::String])
    }

    pub fn table(&mut self) -> Option<Object> {
        let first = self.name()?;
        if !self.eat(".") {
            return Some(Object::table(self.database, &first));
        }
        let name = self.name()?;
        (!self.sees(".")).then(|| Object::table(&first, &name))
    }

    fn text_of(&mut self, kinds: &[TokenKind]) -> Option<String> {
        let (token, rest) =
            self.rest.split_first().filter(|(next, _)| kinds.contains(&next.kind))?;
        self.rest = rest;
        if token.kind == TokenKind::Word {
            return Some(token.text.to_owned());
        }
        let quote = token.text.chars().next().filter(|&quote| quote != '$')?;
        let inner = &token.text[1..token.text.len() - 1];
        (!inner.contains(['\\', quote])).then(|| inner.to_owned())
    }
}
