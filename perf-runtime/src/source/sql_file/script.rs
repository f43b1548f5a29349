//! A file's statements, each with its line and the `chperf:` comments that belong to it.

use super::{Located, Mistake, Statement, console, directive};
use crate::sql::{self, Piece, Span};

#[derive(Debug, Default)]
pub struct Script<'a> {
    pub statements: Vec<Statement<'a>>,
    /// These comments belong to no statement.
    pub tail: Vec<Located<'a>>,
}

pub fn read(text: &str) -> Result<Script<'_>, Mistake> {
    let line_breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |offset| 1 + line_breaks.partition_point(|&at| at < offset);
    let mut script = Script::default();
    let mut last_line = 0;
    for piece in sql::split(text, data_length) {
        let span = match piece {
            Piece::Statement(span) => span,
            Piece::Comment(comment) => {
                let located = || Located { text: comment.text, line: line_of(comment.offset) };
                script.tail.extend(directive::is_directive(comment.text).then(located));
                continue;
            }
        };
        if let Some((offset, message)) = first_mistake(text, &span) {
            return Err(Mistake { line: line_of(offset), message });
        }
        let code = Located { text: span.text, line: line_of(span.offset) };
        if code.line > last_line {
            script.attach_trailing_comments(last_line);
        }
        let (mut comments, mut inner_comments) = (std::mem::take(&mut script.tail), Vec::new());
        for &(comment, code_end) in
            span.comments.iter().filter(|it| directive::is_directive(it.0.text))
        {
            let line = line_of(comment.offset);
            let list = if line == line_of(code_end) { &mut comments } else { &mut inner_comments };
            list.push(Located { text: comment.text, line });
        }
        script.statements.push(Statement { code, comments, inner_comments });
        last_line = line_of(span.end());
    }
    script.attach_trailing_comments(last_line);
    Ok(script)
}

impl Script<'_> {
    /// Gives the last statement the comments after its semicolon, on the line where it ends.
    fn attach_trailing_comments(&mut self, line: usize) {
        if let Some(last) = self.statements.last_mut() {
            last.comments.extend(self.tail.extract_if(.., |comment| comment.line == line));
        }
    }
}

/// The offset of the first sign that this is not one statement, and the message for it.
fn first_mistake(text: &str, span: &Span<'_>) -> Option<(usize, String)> {
    let console = console::find(span.code()).map(|(at, message)| (span.offset + at, message));
    let unended = sql::missing_semicolon(span.code()).map(|last| {
        let message = "a `;` is missing on this line, since another statement follows; end each statement with `;`";
        (span.offset + last.end(), message.to_owned())
    });
    let unclosed = span.unclosed.map(|token| {
        let closer = if token.text.starts_with("/*") { "*/" } else { &token.text[..1] };
        let message = format!(
            "a quote or comment that opens here is never closed; add {closer} here or where one is missing above"
        );
        (token.offset, message)
    });
    let in_data = statement_in_data(text, span).map(|offset| {
        let message = "this line looks like a statement, but would be stored as data of the INSERT above; end the data with `;`, or if this is data too, put an empty line and then `;` after the last row";
        (offset, message.to_owned())
    });
    [console, unended, unclosed, in_data].into_iter().flatten().min_by_key(|(offset, _)| *offset)
}

/// Data that ends at a `;` or with the file may have swallowed a statement. Data that is followed by
/// an empty line and more text was ended on purpose.
fn statement_in_data(text: &str, span: &Span<'_>) -> Option<usize> {
    let (mut offset, after) = (span.data_at?, &text[span.end()..]);
    if after.trim_start_matches(' ').starts_with("\n\n") && !after.trim_start().is_empty() {
        return None;
    }
    for line in text[offset..span.end()].split('\n') {
        if sql::looks_like_statement(line) {
            return Some(offset);
        }
        offset += line.len() + 1;
    }
    None
}

/// Data ends at its semicolon, at an empty line or at a `chperf:` comment.
fn data_length(format: &str, text: &str) -> usize {
    let is_json = format.to_ascii_uppercase().contains("JSON");
    let (mut length, mut has_begun) = (0, false);
    for line in text.split_inclusive('\n') {
        if line.trim_start().starts_with("--") && directive::is_directive(line.trim()) {
            break;
        }
        if let Some(at) = closing_semicolon(line, is_json) {
            return length + at;
        }
        let is_blank = line.trim_matches([' ', '\n']).is_empty();
        if is_blank && has_begun {
            break;
        }
        has_begun |= !is_blank;
        length += line.len();
    }
    text[..length].trim_end_matches('\n').len()
}

/// JSON has no semicolon outside its strings. In other data, only a comment may follow the closing
/// one on its line.
fn closing_semicolon(line: &str, is_json: bool) -> Option<usize> {
    let mut semicolons = line.match_indices(';').map(|(at, _)| at).peekable();
    if is_json && semicolons.peek().is_some() {
        return sql::tokens(line).find(|token| token.is(";")).map(|token| token.offset);
    }
    semicolons.find(|at| {
        let rest = line[at + 1..].trim_start();
        rest.is_empty() || rest.starts_with("-- ")
    })
}
