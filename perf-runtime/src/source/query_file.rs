//! The statements of a `<query file="…">`, before substitution.
//!
//! The XML format fixes these rules, and query indexes depend on them. They are simpler than
//! ClickHouse's own in [`crate::sql`]: comments do not nest, and there are no heredocs.

use super::text::is_space;

/// A query file's statements by where they go, each in the file's order and not yet trimmed.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct QueryFile<'a> {
    /// CREATE and ALTER, for the end of the test's setup unless the query is disabled.
    pub setup: Vec<&'a str>,
    /// The rest, to be expanded one by one and then given to [`zip`].
    pub timed: Vec<&'a str>,
    /// DROP and TRUNCATE, for the end of the test's teardown unless the query is disabled.
    pub teardown: Vec<&'a str>,
}

pub fn split(text: &str) -> QueryFile<'_> {
    let mut file = QueryFile::default();
    for statement in statements(text).into_iter().filter(|text| !code(text).is_empty()) {
        match keyword(statement).to_uppercase().as_str() {
            "CREATE" | "ALTER" => file.setup.push(statement),
            "DROP" | "TRUNCATE" => file.teardown.push(statement),
            _ => file.timed.push(statement),
        }
    }
    file
}

/// Makes the n-th query of the n-th expansion of every statement, until one of them runs out.
pub fn zip<T>(expansions: Vec<Vec<T>>) -> Vec<Vec<T>> {
    let queries = expansions.iter().map(Vec::len).min().unwrap_or(0);
    let mut statements: Vec<_> = expansions.into_iter().map(Vec::into_iter).collect();
    (0..queries).map(|_| statements.iter_mut().flat_map(Iterator::next).collect()).collect()
}

fn statements(text: &str) -> Vec<&str> {
    let bytes = text.as_bytes();
    let mut found = Vec::new();
    // A quote that is unclosed here is unclosed later too. Remembering that keeps the scan linear.
    let mut unclosed = Vec::new();
    let (mut start, mut at) = (0, 0);
    while let Some(&byte) = bytes.get(at) {
        let length = match byte {
            b';' => {
                found.push(&text[start..at]);
                start = at + 1;
                Some(1)
            }
            _ if unclosed.contains(&byte) => Some(1),
            b'\'' | b'"' | b'`' => quoted_length(&bytes[at..]),
            b'-' | b'#' | b'/' if starts_comment(&text[at..]) => comment_length(&text[at..]),
            _ => Some(1),
        };
        if length.is_none() {
            unclosed.push(byte);
        }
        at += length.unwrap_or(1);
    }
    found.push(&text[start..]);
    found
}

fn keyword(statement: &str) -> &str {
    code(statement).split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}

/// The statement without the white space and comments before it.
fn code(statement: &str) -> &str {
    let mut rest = statement.trim_start_matches(is_space);
    while let Some(length) = starts_comment(rest).then(|| comment_length(rest)).flatten() {
        rest = rest[length..].trim_start_matches(is_space);
    }
    rest
}

fn starts_comment(text: &str) -> bool {
    ["--", "#", "/*"].iter().any(|start| text.starts_with(start))
}

fn comment_length(text: &str) -> Option<usize> {
    match text.strip_prefix("/*") {
        Some(inside) => inside.find("*/").map(|length| length + "/**/".len()),
        None => Some(text.find('\n').unwrap_or(text.len())),
    }
}

fn quoted_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    while *bytes.get(at)? != bytes[0] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_go_where_their_first_word_says() {
        let file =
            split("/* a; */ create x; # b;\nSELECT ';\\';', `;`;\n-- c\nDrop x; INSERT é;\n");
        assert_eq!(file.setup, ["/* a; */ create x"]);
        assert_eq!(file.timed, [" # b;\nSELECT ';\\';', `;`", " INSERT é"]);
        assert_eq!(file.teardown, ["\n-- c\nDrop x"]);
    }

    #[test]
    fn a_comment_alone_is_no_statement() {
        assert_eq!(split("/* a */; SELECT 1; -- the end\n").timed, [" SELECT 1"]);
    }

    #[test]
    fn what_is_never_closed_hides_nothing() {
        assert_eq!(split("a ' b; c /* d; e").timed, ["a ' b", " c /* d", " e"]);
    }

    #[test]
    fn zipping_stops_at_the_shortest() {
        assert_eq!(zip(vec![vec![1, 2, 3], vec![4, 5]]), [[1, 4], [2, 5]]);
        assert!(zip::<u8>(Vec::new()).is_empty());
    }
}
