//! What the engine must know of a statement to get data in and out of libchdb.
//!
//! The library holds a whole result in memory, and cuts inline data at a blank line. It does
//! neither with `INTO OUTFILE` and `FROM INFILE`, so those clauses are added.

use crate::sql::{self, Kind, Token};

/// Offsets are in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    /// Its result is small, or goes elsewhere.
    Plain,
    /// It leaves something behind in its connection.
    Stateful,
    /// No statement, or more than one, which a server refuses.
    NotOne,
    Select {
        outfile_at: usize,
        format: Format,
    },
    /// Data follows at `data_at`. `Values` are safe inline.
    Insert {
        infile_at: usize,
        head_end: usize,
        data_at: usize,
        is_values: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Default,
    Null,
    Other,
}

/// `text` may stop anywhere within an INSERT's data.
pub(super) fn of(text: &str) -> Shape {
    let keyword = sql::keyword(text);
    if keyword == "INSERT"
        && let Some(insert) = insert(text)
    {
        return insert;
    }
    let code: Vec<_> = sql::code(text).collect();
    let end = code.iter().position(|token| token.is(";")).unwrap_or(code.len());
    if end == 0 || code[end..].iter().any(|token| !token.is(";")) {
        return Shape::NotOne;
    }
    match keyword.as_str() {
        "SELECT" | "WITH" | "FROM" if !sql::writes(text) => select(text, &code[..end]),
        "SET" | "USE" | "BEGIN" => Shape::Stateful,
        "CREATE" if code.iter().take(4).any(|token| token.is("TEMPORARY")) => Shape::Stateful,
        _ => Shape::Plain,
    }
}

fn select(text: &str, code: &[Token<'_>]) -> Shape {
    let Some(name) = sql::format_clause(text) else {
        return Shape::Select { outfile_at: end_of(code[code.len() - 1]), format: Format::Default };
    };
    let keyword = code.iter().rfind(|token| token.offset < name.offset);
    Shape::Select {
        outfile_at: keyword.map_or(0, |keyword| keyword.offset),
        format: if name.is("Null") { Format::Null } else { Format::Other },
    }
}

/// Absent for an INSERT that takes no data from its client.
fn insert(text: &str) -> Option<Shape> {
    let mut tokens = sql::top_level(text);
    let (mut infile_at, mut selects, mut is_name) = (None, false, false);
    while let Some(token) = tokens.next() {
        let was_name =
            std::mem::replace(&mut is_name, token.is_any(&["INTO", "TABLE", "FUNCTION", "."]));
        if was_name {
            continue;
        }
        if token.is_any(&["INFILE", ";"]) {
            return None;
        }
        if token.is_any(&["SETTINGS", "SELECT", "WITH", "FORMAT", "VALUES"]) {
            infile_at.get_or_insert(token.offset);
        }
        selects |= token.is_any(&["SELECT", "WITH"]);
        if token.is("VALUES") && !selects {
            let (head_end, data_at) = (token.offset, end_of(token));
            return Some(Shape::Insert {
                infile_at: infile_at?,
                head_end,
                data_at,
                is_values: true,
            });
        }
        if token.is("FORMAT") && (!selects || reads_input(&text[..token.offset])) {
            let name = tokens.next().filter(|name| name.kind == Kind::Word)?;
            // As the server does: blanks, and then at most one line break.
            let data = text[end_of(name)..].trim_start_matches([' ', '\t', '\x0c']);
            let data = data.strip_prefix('\r').unwrap_or(data);
            let data_at = text.len() - data.strip_prefix('\n').unwrap_or(data).len();
            let head_end = end_of(name);
            return Some(Shape::Insert {
                infile_at: infile_at?,
                head_end,
                data_at,
                is_values: false,
            });
        }
    }
    None
}

fn reads_input(text: &str) -> bool {
    use itertools::Itertools;
    sql::code(text).tuple_windows().any(|(name, bracket)| name.is("input") && bracket.is("("))
}

fn end_of(token: Token<'_>) -> usize {
    token.offset + token.text.len()
}

/// The statements of a client's `--query`. An INSERT's inline data lasts to the end of the text,
/// unless it is VALUES.
pub(super) fn split(mut text: &str) -> Vec<&str> {
    let mut statements = Vec::new();
    while sql::code(text).next().is_some() {
        let semicolon = sql::code(text).find(|token| token.is(";")).map(|token| token.offset);
        let has_data = sql::keyword(text) == "INSERT"
            && matches!(insert(text), Some(Shape::Insert { data_at, is_values: false, .. })
                if !text[data_at..].trim_start().starts_with(';'));
        let end = semicolon.filter(|_| !has_data).unwrap_or(text.len());
        statements.extend(sql::code(&text[..end]).next().map(|_| &text[..end]));
        text = text.get(end + 1..).unwrap_or_default();
    }
    statements
}

/// Whether this is an INSERT whose data is still to come.
pub(super) fn awaits_data(text: &str) -> bool {
    matches!(of(text), Shape::Insert { data_at, .. } if text[data_at..].trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `^` marks where a clause would be added, `|` where the data starts.
    fn marked(text: &str) -> String {
        match of(text) {
            Shape::Select { outfile_at: at, .. } => format!("{}^{}", &text[..at], &text[at..]),
            Shape::Insert { infile_at: at, data_at, .. } => {
                format!("{}^{}|{}", &text[..at], &text[at..data_at], &text[data_at..])
            }
            _ => text.to_owned(),
        }
    }

    #[test]
    fn clauses_go_where_the_grammar_has_them() {
        for expected in [
            "SELECT ';' SETTINGS a = 1^; -- FORMAT CSV",
            "(SELECT 1) ^FORMAT CSV SETTINGS a = 1",
            "SELECT 1 INTO OUTFILE 'x'",
            "INSERT INTO t (format) ^FORMAT CSV \r\n|\n'; a",
            "INSERT INTO db.values ^SETTINGS a = 1 VALUES| (1)",
            "INSERT INTO TABLE format ^SELECT x FROM input('x Int8') FORMAT TSV\n|1",
            "INSERT INTO t SELECT format('{}', 1) FROM values(1)",
            "INSERT INTO t FROM INFILE 'x' FORMAT CSV",
        ] {
            assert_eq!(marked(&expected.replace(['^', '|'], "")), expected);
        }
    }

    #[test]
    fn a_second_or_missing_statement_is_noticed() {
        assert_eq!(of("SELECT 1; DROP TABLE t"), Shape::NotOne);
        assert_eq!(of("INSERT INTO t SELECT 1; INSERT INTO t VALUES (1)"), Shape::NotOne);
        assert_eq!(of("-- SELECT 1"), Shape::NotOne);
        assert_eq!(of("DROP TABLE t;; -- done"), Shape::Plain);
    }

    #[test]
    fn a_script_is_split_but_not_its_data() {
        assert_eq!(
            split("SELECT ';';;INSERT INTO t VALUES (1);INSERT INTO t FORMAT CSV\na;b\n"),
            ["SELECT ';'", "INSERT INTO t VALUES (1)", "INSERT INTO t FORMAT CSV\na;b\n"]
        );
        assert_eq!(
            split("INSERT INTO t FORMAT CSV;SELECT 1; -- x"),
            ["INSERT INTO t FORMAT CSV", "SELECT 1"]
        );
    }
}
