//! Just enough of ClickHouse's lexical rules to tell code from strings and comments.

mod clauses;
mod cursor;
mod effects;
mod limit;
mod object;
mod session_change;

use itertools::Itertools;

pub use self::clauses::{format_clause, limits_without_order, orders};
pub use self::cursor::table_named;
pub use self::effects::*;
pub use self::limit::unordered_limit;
pub use self::object::{GlobalKind, Object, is_system};
pub use self::session_change::{Change, change};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, a bare name or a number.
    Word,
    /// A name in backticks or double quotes.
    QuotedName,
    /// In single quotes, or a `$tag$…$tag$` heredoc.
    String,
    Comment,
    /// A quote or a block comment that the text ends inside.
    Unclosed,
    /// Any other single character.
    Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// In bytes, from the start of the text.
    pub offset: usize,
}

impl Token<'_> {
    /// Whether this is the given keyword, in any case, or the given symbol.
    pub fn is(&self, expected: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.text.eq_ignore_ascii_case(expected)
    }

    pub fn is_any(&self, expected: &[&str]) -> bool {
        expected.iter().any(|word| self.is(word))
    }

    /// Whether more must follow this token, so that a word after it is a name and not a keyword.
    pub fn needs_operand(&self) -> bool {
        const KEYWORDS: &str = "SELECT DISTINCT FROM JOIN ON USING PREWHERE WHERE BY HAVING QUALIFY \
            SETTINGS WITH AS AND OR NOT IN LIKE ILIKE BETWEEN CASE WHEN THEN ELSE INTERVAL UNION \
            EXCEPT INTERSECT INTO TO FOR TABLE COLUMN EXISTS";
        match self.kind {
            Kind::Symbol => !matches!(self.text, ")" | "]" | "}" | "*"),
            _ => KEYWORDS.split(' ').any(|keyword| self.is(keyword)),
        }
    }
}

/// Every token, comments included.
pub fn tokens(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let mut rest = sql;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(is_space);
        let offset = sql.len() - rest.len();
        let (kind, length) = first_token(rest)?;
        let (text, after) = rest.split_at(length);
        rest = after;
        Some(Token { kind, text, offset })
    })
}

/// Every token but comments.
pub fn code(sql: &str) -> impl Iterator<Item = Token<'_>> {
    tokens(sql).filter(|token| token.kind != Kind::Comment)
}

/// The code outside any brackets.
pub fn top_level(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let mut depth = 0_usize;
    code(sql).filter(move |token| {
        let outside = depth == 0;
        if token.is_any(&["(", "["]) {
            depth += 1;
        } else if token.is_any(&[")", "]"]) {
            depth = depth.saturating_sub(1);
        }
        outside && depth == 0
    })
}

/// The statement's first word, in capitals.
pub fn keyword(sql: &str) -> String {
    let first = code(sql).find(|token| token.kind == Kind::Word);
    first.map(|token| token.text.to_ascii_uppercase()).unwrap_or_default()
}

/// Whether the statement may change anything. One that is not known to only read counts as writing.
pub fn writes(sql: &str) -> bool {
    const READING: [&str; 8] =
        ["SELECT", "WITH", "FROM", "EXPLAIN", "SHOW", "DESCRIBE", "DESC", "EXISTS"];
    let keyword = keyword(sql);
    !READING.contains(&keyword.as_str())
        || (keyword != "EXPLAIN" && has_clause(sql, "INSERT", "INTO"))
        || has_clause(sql, "INTO", "OUTFILE")
}

/// `text` as a string literal.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

/// `name` as an identifier.
pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('\\', "\\\\").replace('`', "\\`"))
}

/// What a string or a quoted name stands for.
pub fn unquoted(quoted: &str) -> String {
    let inside = &quoted.as_bytes()[1..quoted.len() - 1];
    unescaped(inside, Some(quoted.as_bytes()[0]))
}

/// Undoes ClickHouse's backslash escapes, and the doubling of `quote`.
pub fn unescaped(text: &[u8], quote: Option<u8>) -> String {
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

fn has_clause(sql: &str, first: &str, second: &str) -> bool {
    top_level(sql).tuple_windows().any(|(a, b)| a.is(first) && b.is(second))
}

/// ClickHouse also skips the invisible characters that come with joined files and pasted text.
fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{180e}' | '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}')
}

fn first_token(text: &str) -> Option<(Kind, usize)> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let closed = |kind, end: Option<usize>| end.map_or((Kind::Unclosed, text.len()), |n| (kind, n));
    Some(match text.chars().next()? {
        '\'' => closed(Kind::String, quoted_length(text)),
        '"' | '`' => closed(Kind::QuotedName, quoted_length(text)),
        _ if text.starts_with("/*") => closed(Kind::Comment, block_comment_length(text)),
        _ if ["--", "#", "//"].iter().any(|start| text.starts_with(start)) => {
            (Kind::Comment, text.find('\n').unwrap_or(text.len()))
        }
        '$' => heredoc_length(text).map_or((Kind::Symbol, 1), |length| (Kind::String, length)),
        c if is_word(c) => {
            (Kind::Word, text.find(|c| !is_word(c) && c != '$').unwrap_or(text.len()))
        }
        c => (Kind::Symbol, c.len_utf8()),
    })
}

fn quoted_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let quote = bytes[0];
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' => at += 2,
            byte if byte == quote && bytes.get(at + 1) == Some(&quote) => at += 2,
            byte if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// Block comments nest.
fn block_comment_length(text: &str) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        match text.as_bytes().get(at..at + 2)? {
            b"/*" => (at, depth) = (at + 2, depth + 1),
            b"*/" => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    Some(at)
}

fn heredoc_length(text: &str) -> Option<usize> {
    let tag_end = 1 + text[1..].find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
    let tag = text.get(..=tag_end).filter(|tag| tag.ends_with('$'))?;
    Some(text[tag.len()..].find(tag)? + 2 * tag.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_comments_hide_what_they_hold() {
        let sql = "a 'b;''\\'' /* c /* d */ ; */ $x$ ; $x$ `e;` -- ;\n; 'f";
        let kinds: Vec<_> = tokens(sql).map(|token| token.kind).collect();
        use Kind::*;
        assert_eq!(kinds, [Word, String, Comment, String, QuotedName, Comment, Symbol, Unclosed]);
    }

    #[test]
    fn only_statements_known_to_read_do_not_write() {
        for sql in ["/* x */ select 'INSERT INTO'", "(SELECT 1)", "EXPLAIN INSERT INTO t SELECT 1"]
        {
            assert!(!writes(sql), "{sql}");
        }
        for sql in ["optimize table t", "WITH 1 AS x INSERT INTO t SELECT x", "UNDROP TABLE t"] {
            assert!(writes(sql), "{sql}");
        }
    }
}
