//! Small edits to a statement, made at its tokens so that the rest keeps its layout.

use std::ops::Range;

use perf_runtime::internal::sql::{self, Object, Token, TokenKind};

/// A range of a statement, and the text that takes its place.
pub type Edit = (Range<usize>, String);

/// An edit inside an earlier one is left out.
pub fn edited(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut result, mut done) = (String::new(), 0);
    for (range, replacement) in edits {
        if range.start >= done {
            result.extend([&text[done..range.start], &replacement]);
            done = range.end;
        }
    }
    result + &text[done..]
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    sql::code(text).collect()
}

/// A comment may hold a secret, or something that would be read as a `chperf:` directive.
pub fn without_comments(text: &str) -> String {
    let is_noise = |token: &Token| token.kind == TokenKind::Comment;
    let comments = sql::tokens(text).filter(is_noise).map(|it| (span(&[it]), " ".to_owned()));
    let code = edited(text, comments.collect());
    code.trim().trim_end_matches(|c: char| c == ';' || c.is_whitespace()).to_owned()
}

/// The statement with `?` for each string, which makes it safe to quote.
pub fn without_strings(text: &str) -> String {
    let text = without_comments(text);
    let is_string = |it: &Token| matches!(it.kind, TokenKind::String | TokenKind::Unclosed);
    let strings = sql::code(&text).filter(is_string).map(|it| (span(&[it]), "?".to_owned()));
    edited(&text, strings.collect())
}

pub fn span(tokens: &[Token<'_>]) -> Range<usize> {
    tokens.first().zip(tokens.last()).map_or(0..0, |(first, last)| first.offset..last.end())
}

pub fn is_at(tokens: &[Token<'_>], at: usize, word: &str) -> bool {
    tokens.get(at).is_some_and(|token| token.is(word))
}

/// What a bare or quoted name stands for.
pub fn name(token: &Token<'_>) -> Option<String> {
    match token.kind {
        TokenKind::Word => Some(token.text.to_owned()),
        TokenKind::QuotedName => Some(sql::unquoted(token.text)),
        _ => None,
    }
}

pub fn string(token: &Token<'_>) -> Option<String> {
    let is_quoted = token.kind == TokenKind::String && token.text.starts_with('\'');
    is_quoted.then(|| sql::unquoted(token.text))
}

/// An engine's argument, which is a name or a string. The current database has an empty name.
pub fn constant(argument: &[Token<'_>]) -> Option<String> {
    match argument {
        [only] => name(only).or_else(|| string(only)),
        [function, _, _] if function.is("currentDatabase") => Some(String::new()),
        _ => None,
    }
}

/// The table whose name starts the tokens, and how many of them the name takes.
pub fn table(tokens: &[Token<'_>], database: &str) -> Option<(Object, usize)> {
    let first = name(tokens.first()?)?;
    match tokens.get(2).and_then(name).filter(|_| is_at(tokens, 1, ".")) {
        Some(second) => Some((Object::table(&first, &second), 3)),
        None => Some((Object::table(database, &first), 1)),
    }
}

/// The table in arguments such as `db, t`, `'db', 't'`, `db.t` and `'db.t'`.
pub fn table_in_arguments(arguments: &[&[Token<'_>]], database: &str) -> Option<Object> {
    let (first, second) = (*arguments.first()?, arguments.get(1).and_then(|it| constant(it)));
    match (constant(first), second) {
        (Some(holder), Some(name)) if !holder.contains('.') => {
            Some(Object::table(if holder.is_empty() { database } else { &holder }, &name))
        }
        (Some(whole), _) => {
            sql::table_named(&whole, database).or_else(|| Some(Object::table(database, &whole)))
        }
        (None, _) => table(first, database).filter(|it| it.1 == first.len()).map(|it| it.0),
    }
}

/// The name as an identifier, in quotes only where it needs them.
pub fn quoted(name: &str) -> String {
    const KEYWORDS: [&str; 6] = ["all", "distinct", "from", "select", "table", "values"];
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !KEYWORDS.contains(&name.to_ascii_lowercase().as_str());
    if is_plain { name.to_owned() } else { sql::identifier(name) }
}

pub fn qualified(object: &Object) -> String {
    match object.database() {
        Some(database) => format!("{}.{}", quoted(database), quoted(object.name())),
        None => quoted(object.name()),
    }
}

pub fn split_at_commas<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut depths = sql::with_depth(tokens.iter().copied());
    let is_separator = |token: &Token| depths.next().is_some_and(|it| it.0 == 0) && token.is(",");
    tokens.split(is_separator).filter(|item| !item.is_empty()).collect()
}

/// The brackets that start the tokens, with all that they hold.
pub fn brackets<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    tokens.first().filter(|first| first.is("("))?;
    let length = sql::with_depth(tokens.iter().copied()).skip(1).position(|it| it.0 == 0)?;
    Some(&tokens[..length + 2])
}

/// The comma-separated items in the brackets that start the tokens.
pub fn arguments<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    brackets(tokens).map(|all| split_at_commas(&all[1..all.len() - 1])).unwrap_or_default()
}

/// The range of the call whose name starts the tokens.
pub fn call_span(tokens: &[Token<'_>]) -> Range<usize> {
    span(&tokens[..1 + brackets(&tokens[1..]).map_or(0, <[_]>::len)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_read_from_arguments_in_any_spelling() {
        for call in
            ["(a, t)", "('a', 't', rand())", "(a.t)", "('a.t', 'key')", "('', `t`)", "('t')"]
        {
            let tokens = tokens(call);
            let table = table_in_arguments(&arguments(&tokens), "a");
            assert_eq!(table, Some(Object::table("a", "t")), "{call}");
        }
    }

    #[test]
    fn comments_and_strings_are_removed_whole() {
        let text = "/* token=1 */ SELECT '--', $$x$$ -- chperf: setup\nFROM t; ";
        assert_eq!(without_strings(text), "SELECT ?, ?  \nFROM t");
    }
}
