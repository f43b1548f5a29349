//! Where a file's statements begin and end.

use super::Mistake;
use crate::plan::sql::{self, Kind, Token};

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
    /// Those before it, inside it, and after it on its last line.
    pub comments: Vec<Located<'a>>,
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
            match script.statements.last_mut() {
                Some(previous) if comment.line == last_line => previous.comments.push(comment),
                _ => script.tail.push(comment),
            }
            cursor.advance(token.text.len());
        } else if token.is(";") {
            cursor.advance(1);
        } else {
            let mut comments = std::mem::take(&mut script.tail);
            let code = statement(&mut cursor, &mut comments)?;
            script.statements.push(Statement { code, comments });
            last_line = cursor.line;
        }
    }
    Ok(script)
}

/// Reads up to the statement's semicolon or the end of the file.
fn statement<'a>(
    cursor: &mut Cursor<'a>,
    comments: &mut Vec<Located<'a>>,
) -> Result<Located<'a>, Mistake> {
    let (start, line) = (cursor.at, cursor.line);
    let mut end = start;
    let mut insert = Insert::Unknown;
    while let Some(token) = cursor.peek()?.filter(|token| !token.is(";")) {
        if token.kind == Kind::Comment {
            comments.push(Located { text: token.text, line: cursor.line });
            cursor.advance(token.text.len());
            continue;
        }
        cursor.advance(token.text.len());
        end = cursor.at;
        insert = insert.after(token);
        if insert == Insert::AtData {
            cursor.advance(data_length(&cursor.text[end..]));
            end = cursor.at;
            break;
        }
    }
    Ok(Located { text: &cursor.text[start..end], line })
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

/// Data is not SQL: quotes and `#` mean nothing in it. It ends at a semicolon that ends a line, or
/// at an empty line.
fn data_length(text: &str) -> usize {
    let mut length = 0;
    let mut begun = false;
    for line in text.split_inclusive('\n') {
        if let Some(data) = line.trim_end().strip_suffix(';') {
            return length + data.len();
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
