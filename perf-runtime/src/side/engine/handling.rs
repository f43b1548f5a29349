//! What the engine must know of a statement to get data in and out of libchdb.
//!
//! The library holds a whole result in memory, and cuts inline data at a blank line. It does
//! neither with `INTO OUTFILE` and `FROM INFILE`, so those clauses are added.

use crate::sql::{self, StatementKind};

/// Offsets are in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Handling {
    /// Its result is small, or goes elsewhere.
    Plain,
    /// It has an INTO OUTFILE clause of its own.
    Outfile,
    /// It leaves something behind in its connection.
    Stateful,
    /// The text holds no statement or several, which a server refuses.
    NotOneStatement,
    Select {
        outfile_at: usize,
        format: Format,
    },
    /// Data follows at `data_at`. It is safe inline only after the keyword VALUES.
    Insert {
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
pub(super) fn of(text: &str) -> Handling {
    if let Some(data) = sql::insert(text).and_then(|insert| insert.data) {
        return Handling::Insert { data_at: data.start, is_values: data.keyword.is("VALUES") };
    }
    let Some(statement) = sql::single_statement(text) else { return Handling::NotOneStatement };
    match sql::kind(text) {
        StatementKind::Select if !sql::writes(text) => {
            let format = match sql::format_clause(text) {
                None => Format::Default,
                Some(name) if name.names("Null") => Format::Null,
                Some(_) => Format::Other,
            };
            let outfile_at = sql::format_range(text).map_or(statement.end(), |range| range.start);
            Handling::Select { outfile_at, format }
        }
        StatementKind::Set | StatementKind::Use | StatementKind::Transaction => Handling::Stateful,
        _ if sql::creates_temporary(text) => Handling::Stateful,
        _ if sql::has_outfile(text) => Handling::Outfile,
        _ => Handling::Plain,
    }
}

/// The part of an INSERT before its data, changed to read that data from a file.
pub(super) fn reading_file(head: &str, path: &str) -> Option<String> {
    let insert = sql::insert(head)?;
    let (keyword_at, format) = insert.data.map(|data| (data.keyword.offset, data.format))?;
    let path = sql::literal(path);
    Some(match insert.input {
        // The library gives `input()` no rows, even from a file, and reports no error.
        Some([name, bracket]) => {
            let (before, after) = (&head[..name.offset], &head[bracket.end()..keyword_at]);
            let comma = if sql::code(after).next()?.is(")") { "" } else { ", " };
            format!("{before}file({path}, {}{comma}{after}", sql::literal(format.name()?))
        }
        None => {
            let (table, clauses) = head[..keyword_at].split_at(insert.clauses_at);
            let format = if format.is("VALUES") { "Values" } else { format.text };
            format!("{table} FROM INFILE {path} {clauses}FORMAT {format}")
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outfile_goes_at_the_caret() {
        for marked in [
            "SELECT ';' SETTINGS a = 1^; -- FORMAT CSV",
            "(SELECT 1) ^FORMAT CSV SETTINGS a = 1",
            "SELECT 1 INTO OUTFILE 'x'",
        ] {
            let found = match of(&marked.replace('^', "")) {
                Handling::Select { outfile_at, .. } => Some(outfile_at),
                _ => None,
            };
            assert_eq!(found, marked.find('^'), "{marked}");
        }
    }

    #[test]
    fn an_insert_reads_its_data_from_a_file() {
        for (head, expected) in [
            ("t (format) FORMAT CSV", "t (format)  FROM INFILE 'f' FORMAT CSV"),
            (
                "db.values SETTINGS a = 1 VALUES",
                "db.values  FROM INFILE 'f' SETTINGS a = 1 FORMAT Values",
            ),
            (
                "TABLE format SELECT x FROM input('x Int8') FORMAT TSV",
                "TABLE format SELECT x FROM file('f', 'TSV', 'x Int8') ",
            ),
        ] {
            let changed = reading_file(&format!("INSERT INTO {head}"), "f");
            assert_eq!(changed, Some(format!("INSERT INTO {expected}")));
        }
    }

    #[test]
    fn a_second_or_missing_statement_is_noticed() {
        assert_eq!(of("SELECT 1; DROP TABLE t"), Handling::NotOneStatement);
        assert_eq!(
            of("INSERT INTO t SELECT 1; INSERT INTO t VALUES (1)"),
            Handling::NotOneStatement
        );
        assert_eq!(of("-- SELECT 1"), Handling::NotOneStatement);
        assert_eq!(of("DROP TABLE t;; -- done"), Handling::Plain);
    }
}
