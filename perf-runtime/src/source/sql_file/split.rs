//! Where a file's statements begin and end.

use super::{Mistake, directive};
use crate::sql::{self, Kind, Token};

/// A piece of the file, with the line on which it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Located<'a> {
    pub text: &'a str,
    pub line: usize,
}

#[derive(Debug)]
pub struct Statement<'a> {
    /// From its first code to its last, without the semicolon.
    pub code: Located<'a>,
    /// Those before it, and those after some of its code on the same line.
    pub comments: Vec<Located<'a>>,
    /// Those inside it that start a line.
    pub inner_comments: Vec<Located<'a>>,
}

#[derive(Debug, Default)]
pub struct Script<'a> {
    pub statements: Vec<Statement<'a>>,
    /// The comments that belong to no statement.
    pub tail: Vec<Located<'a>>,
}

pub fn split(text: &str) -> Result<Script<'_>, Mistake> {
    let mut cursor = Cursor { text, at: 0, line: 1 };
    let mut script = Script::default();
    let mut last_line = 0;
    while let Some(token) = cursor.peek()? {
        if token.kind == Kind::Comment {
            let comment = Located { text: token.text, line: cursor.line };
            cursor.advance(token.text.len());
            let next = cursor.peek()?.filter(|next| next.kind != Kind::Comment && !next.is(";"));
            let trails = comment.line == last_line && (next.is_none() || cursor.line > last_line);
            match script.statements.last_mut() {
                Some(previous) if trails => previous.comments.push(comment),
                _ => script.tail.push(comment),
            }
        } else if token.is(";") {
            cursor.advance(1);
        } else {
            script.statements.push(statement(&mut cursor, std::mem::take(&mut script.tail))?);
            last_line = cursor.line;
        }
    }
    Ok(script)
}

/// Reads up to the statement's semicolon or the end of the file.
fn statement<'a>(
    cursor: &mut Cursor<'a>,
    mut comments: Vec<Located<'a>>,
) -> Result<Statement<'a>, Mistake> {
    let (start, line) = (cursor.at, cursor.line);
    let (mut end, mut last_line) = (start, line);
    let mut inner_comments = Vec::new();
    let mut insert = Insert::Unknown;
    while let Some(token) = cursor.peek()?.filter(|token| !token.is(";")) {
        if token.kind == Kind::Comment {
            let list = if cursor.line == last_line { &mut comments } else { &mut inner_comments };
            list.push(Located { text: token.text, line: cursor.line });
            cursor.advance(token.text.len());
            continue;
        }
        cursor.advance(token.text.len());
        (end, last_line) = (cursor.at, cursor.line);
        insert = insert.after(token);
        if insert == Insert::AtData {
            cursor.advance(data_length(&cursor.text[end..], token.text));
            end = cursor.at;
            break;
        }
    }
    Ok(Statement {
        code: Located { text: &cursor.text[start..end], line },
        comments,
        inner_comments,
    })
}

/// How far a statement has come towards `INSERT INTO t FORMAT CSV`, after which the text is data.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Insert {
    Unknown,
    AtTable,
    Inside { depth: usize },
    AtFormatName,
    AtData,
    NoData,
}

impl Insert {
    fn after(self, token: Token) -> Insert {
        use Insert::*;
        match self {
            Unknown if token.is("INSERT") => AtTable,
            AtTable if token.is_any(&["INTO", "TABLE"]) => AtTable,
            AtTable => Inside { depth: 0 },
            Inside { depth } if token.is("(") => Inside { depth: depth + 1 },
            Inside { depth } if token.is(")") => Inside { depth: depth.saturating_sub(1) },
            Inside { depth: 0 } if token.is(".") => AtTable,
            Inside { depth: 0 } if token.is("FORMAT") => AtFormatName,
            Inside { depth: 0 } if token.is_any(&["VALUES", "SELECT", "WITH", "FROM"]) => NoData,
            Inside { .. } => self,
            AtFormatName if !token.is("Values") => AtData,
            Unknown | AtFormatName | AtData | NoData => NoData,
        }
    }
}

/// Data is not SQL: quotes and `#` mean nothing in it. It ends at its semicolon, an empty line or
/// a comment that speaks to us.
fn data_length(text: &str, format: &str) -> usize {
    let is_json = format.to_ascii_uppercase().contains("JSON");
    let mut length = 0;
    let mut begun = false;
    for line in text.split_inclusive('\n') {
        if line.trim_start().starts_with("--") && directive::is_one(line.trim()) {
            break;
        }
        if let Some(at) = closing_semicolon(line, is_json) {
            return length + at;
        }
        let blank = line.trim_matches([' ', '\n']).is_empty();
        if blank && begun {
            break;
        }
        begun |= !blank;
        length += line.len();
    }
    text[..length].trim_end_matches('\n').len()
}

/// JSON has none outside its strings. In other data, only a comment may follow it on its line.
fn closing_semicolon(line: &str, is_json: bool) -> Option<usize> {
    if is_json {
        return sql::tokens(line).find(|token| token.is(";")).map(|token| token.offset);
    }
    line.match_indices(';').map(|(at, _)| at).find(|at| {
        let rest = line[at + 1..].trim();
        rest.is_empty() || rest.starts_with("-- ")
    })
}

struct Cursor<'a> {
    text: &'a str,
    at: usize,
    line: usize,
}

impl<'a> Cursor<'a> {
    /// Moves to the start of the next token.
    fn peek(&mut self) -> Result<Option<Token<'a>>, Mistake> {
        let Some(token) = sql::tokens(&self.text[self.at..]).next() else { return Ok(None) };
        self.advance(token.offset);
        if token.kind != Kind::Unclosed {
            return Ok(Some(token));
        }
        let closer = if token.text.starts_with("/*") { "*/" } else { &token.text[..1] };
        let message = format!(
            "a quote or comment that opens here is never closed; add {closer} here or where one is missing above"
        );
        Err(Mistake { line: self.line, message })
    }

    fn advance(&mut self, bytes: usize) {
        self.line += self.text[self.at..self.at + bytes].matches('\n').count();
        self.at += bytes;
    }
}
