//! ClickHouse's lexical rules, as far as they tell code from strings and comments.

use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A keyword, a bare name or a number.
    Word,
    /// A name in backticks or double quotes.
    QuotedName,
    /// A string in single quotes, or a `$tag$…$tag$` heredoc.
    String,
    Comment,
    /// A quote or a block comment that is still open at the end of the text.
    Unclosed,
    /// Any other single character.
    Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    /// The number of bytes before it.
    pub offset: usize,
}

impl<'a> Token<'a> {
    /// Whether this is the given keyword, in any case, or the given symbol.
    pub fn is(&self, expected: &str) -> bool {
        // Any other kind of token starts with a quote or a comment marker, and cannot be equal.
        self.text.len() == expected.len() && self.text.eq_ignore_ascii_case(expected)
    }

    pub fn is_any(&self, expected: &[&str]) -> bool {
        expected.iter().any(|word| self.is(word))
    }

    /// The text of a word, or what stands between the quotes of a name.
    pub fn name(&self) -> Option<&'a str> {
        match self.kind {
            TokenKind::Word => Some(self.text),
            TokenKind::QuotedName => Some(&self.text[1..self.text.len() - 1]),
            _ => None,
        }
    }

    /// Whether this is the given name, in any case. The server prints some formats in quotes.
    pub fn names(&self, expected: &str) -> bool {
        self.name().is_some_and(|name| name.eq_ignore_ascii_case(expected))
    }

    pub fn end(&self) -> usize {
        self.offset + self.text.len()
    }

    /// Whether more must follow this token, so that a word after it is a name and not a keyword.
    pub fn needs_operand(&self) -> bool {
        if self.kind != TokenKind::Word {
            return self.kind == TokenKind::Symbol && !matches!(self.text, ")" | "]" | "}" | "*");
        }
        match self.text.to_ascii_uppercase().as_str() {
            // These start or continue a clause.
            "SELECT" | "DISTINCT" | "FROM" | "JOIN" | "ON" | "USING" | "WHERE" | "BY" => true,
            "PREWHERE" | "HAVING" | "QUALIFY" | "SETTINGS" | "WITH" | "AS" => true,
            // These are operators.
            "AND" | "OR" | "NOT" | "IN" | "LIKE" | "ILIKE" | "BETWEEN" | "INTERVAL" => true,
            "CASE" | "WHEN" | "THEN" | "ELSE" | "UNION" | "EXCEPT" | "INTERSECT" => true,
            // A name follows these.
            "INTO" | "TO" | "FOR" | "TABLE" | "COLUMN" | "EXISTS" => true,
            _ => false,
        }
    }
}

/// An iterator over the tokens of a text, comments included.
pub struct Lexer<'a> {
    text: &'a str,
    /// The next token is sought from this offset.
    pub position: usize,
    /// The last offset of each `$tag$`. Without it, each unmatched tag would cost a search to the
    /// end of the text.
    last_tags: Option<HashMap<&'a str, usize>>,
}

pub fn tokens(sql: &str) -> Lexer<'_> {
    Lexer { text: sql, position: 0, last_tags: None }
}

/// Every token but comments.
pub fn code(sql: &str) -> impl Iterator<Item = Token<'_>> {
    tokens(sql).filter(|token| !matches!(token.kind, TokenKind::Comment))
}

/// The code outside any brackets, and the outermost brackets themselves.
pub fn top_level(sql: &str) -> impl Iterator<Item = Token<'_>> {
    with_depth(code(sql)).filter(|(depth, _)| *depth == 0).map(|(_, token)| token)
}

/// Pairs each token with the number of brackets around it. A bracket is outside its own pair.
pub fn with_depth<'a>(
    tokens: impl Iterator<Item = Token<'a>>,
) -> impl Iterator<Item = (usize, Token<'a>)> {
    let mut depth = 0_usize;
    tokens.map(move |token| {
        let before = depth;
        match token.text.as_bytes() {
            b"(" | b"[" => depth += 1,
            b")" | b"]" => depth = depth.saturating_sub(1),
            _ => {}
        }
        (depth.min(before), token)
    })
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        use TokenKind::*;
        self.position += span(&self.text[self.position..], is_space);
        let (offset, rest) = (self.position, &self.text[self.position..]);
        let closed =
            |kind, length: Option<usize>| length.map_or((Unclosed, rest.len()), |n| (kind, n));
        let (kind, length) = match rest.as_bytes() {
            [] => return None,
            [b'\'', ..] => closed(String, quoted_length(rest)),
            [b'"' | b'`', ..] => closed(QuotedName, quoted_length(rest)),
            [b'/', b'*', ..] => closed(Comment, block_comment_length(rest)),
            [b'-', b'-', ..] | [b'/', b'/', ..] | [b'#', ..] => {
                (Comment, rest.find('\n').unwrap_or(rest.len()))
            }
            [b'$', ..] => self.heredoc_length().map_or((Symbol, 1), |length| (String, length)),
            _ => match span(rest, |c| c.is_alphanumeric() || c == '_' || c == '$') {
                0 => (Symbol, rest.chars().next()?.len_utf8()),
                length => (Word, length),
            },
        };
        self.position += length;
        Some(Token { kind, text: &rest[..length], offset })
    }
}

impl Lexer<'_> {
    fn heredoc_length(&mut self) -> Option<usize> {
        let text = self.text;
        let tag = heredoc_tag(&text[self.position..])?;
        let last_tags = self.last_tags.get_or_insert_with(|| {
            let dollars = text.match_indices('$');
            dollars.filter_map(|(at, _)| Some((heredoc_tag(&text[at..])?, at))).collect()
        });
        let body = self.position + tag.len();
        if last_tags[tag] < body {
            return None;
        }
        Some(text[body..].find(tag)? + 2 * tag.len())
    }
}

/// The `$tag$` at the start of a text that starts with `$`.
fn heredoc_tag(text: &str) -> Option<&str> {
    let end = 1 + span(&text[1..], |c| c.is_ascii_alphanumeric() || c == '_');
    text[end..].starts_with('$').then(|| &text[..=end])
}

/// The length of the run of matching characters that starts the text. A debug build, which
/// `cargo test` makes, runs this several times as fast as `str::find`.
fn span(text: &str, matches: impl Fn(char) -> bool) -> usize {
    let (bytes, mut length) = (text.as_bytes(), 0);
    while length < bytes.len() && bytes[length] < 0x80 {
        if !matches(bytes[length] as char) {
            return length;
        }
        length += 1;
    }
    text[length..].find(|c| !matches(c)).map_or(text.len(), |more| length + more)
}

/// ClickHouse also skips the invisible characters that come with joined files and pasted text.
fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{180e}' | '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}')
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

#[cfg(test)]
mod tests {
    use super::TokenKind::*;
    use super::*;

    fn kinds(sql: &str) -> Vec<TokenKind> {
        tokens(sql).map(|token| token.kind).collect()
    }

    #[test]
    fn strings_and_comments_hide_what_they_hold() {
        let sql = "a 'b;''\\'' /* c /* d */ ; */ $x$ ; $x$ `e;` -- ;\n; 'f";
        assert_eq!(
            kinds(sql),
            [Word, String, Comment, String, QuotedName, Comment, Symbol, Unclosed]
        );
    }

    #[test]
    fn a_tag_without_a_later_twin_opens_no_heredoc() {
        assert_eq!(kinds("$a$a$ $$$$ $b$;$b$ $b$"), [Symbol, Word, String, String, Symbol, Word]);
    }
}
