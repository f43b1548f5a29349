//! Classifies a statement by its first keywords.

use itertools::Itertools;

use super::lexer::{code, top_level};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatementKind {
    Select,
    /// EXPLAIN, SHOW, DESCRIBE or EXISTS.
    Describe,
    /// CHECK reads a table, but may set its broken parts aside.
    Check,
    Insert,
    /// CREATE or ATTACH.
    Create,
    /// DROP, TRUNCATE or DETACH.
    Drop,
    /// ALTER, OPTIMIZE, SYSTEM, or another statement that changes what exists.
    Alter,
    Set,
    Use,
    Transaction,
    Unknown,
}

impl StatementKind {
    /// Whether it changes the session, and nothing on the server.
    pub fn is_set_or_use(self) -> bool {
        matches!(self, StatementKind::Set | StatementKind::Use)
    }
}

pub fn kind(sql: &str) -> StatementKind {
    use StatementKind::*;
    match keyword(sql).as_str() {
        "WITH" if has_clause(sql, "INSERT", "INTO") => Insert,
        "SELECT" | "WITH" | "FROM" => Select,
        "EXPLAIN" | "SHOW" | "DESCRIBE" | "DESC" | "EXISTS" => Describe,
        "CHECK" => Check,
        "INSERT" => Insert,
        "CREATE" | "ATTACH" => Create,
        "DROP" | "TRUNCATE" | "DETACH" => Drop,
        "ALTER" | "OPTIMIZE" | "UPDATE" | "DELETE" | "RENAME" | "EXCHANGE" | "REPLACE"
        | "UNDROP" | "SYSTEM" | "GRANT" | "REVOKE" | "KILL" | "BACKUP" | "RESTORE" => Alter,
        "SET" => Set,
        "USE" => Use,
        "BEGIN" | "COMMIT" | "ROLLBACK" => Transaction,
        _ => Unknown,
    }
}

/// Whether the statement may change anything. One that is not known to only read counts as writing.
pub fn writes(sql: &str) -> bool {
    !matches!(kind(sql), StatementKind::Select | StatementKind::Describe)
        || has_outfile(sql)
        || has_clause(sql, "INSERT", "INTO") && opens_tables(sql)
}

pub fn has_outfile(sql: &str) -> bool {
    has_clause(sql, "INTO", "OUTFILE")
}

/// EXPLAIN PIPELINE, unlike any other, opens an INSERT's table for writing, which can empty a file.
fn opens_tables(sql: &str) -> bool {
    keyword(sql) != "EXPLAIN" || has_clause(sql, "EXPLAIN", "PIPELINE")
}

/// Whether it creates a table or view that lasts only as long as its connection.
pub fn creates_temporary(sql: &str) -> bool {
    let mut words = code(sql).filter(|token| !token.is_any(&["OR", "REPLACE"]));
    words.next().is_some_and(|it| it.is("CREATE"))
        && words.next().is_some_and(|it| it.is("TEMPORARY"))
}

/// The statement's first token after any opening brackets, in capitals.
fn keyword(sql: &str) -> String {
    let first = code(sql).find(|token| !token.is("("));
    first.map(|token| token.text.to_ascii_uppercase()).unwrap_or_default()
}

fn has_clause(sql: &str, first: &str, second: &str) -> bool {
    top_level(sql).tuple_windows().any(|(a, b)| a.is(first) && b.is(second))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_statements_known_to_read_do_not_write() {
        for sql in ["/* x */ select 'INSERT INTO'", "(SELECT 1)", "EXPLAIN INSERT INTO t SELECT 1"]
        {
            assert!(!writes(sql), "{sql}");
        }
        for sql in [
            "optimize table t",
            "WITH 1 AS x INSERT INTO t SELECT x",
            "UNDROP TABLE t",
            "EXPLAIN PIPELINE graph = 1 INSERT INTO t SELECT 1",
            "SHOW TABLES INTO OUTFILE 'f'",
            "SHOW TABLES PARALLEL WITH INSERT INTO t SELECT 1",
            "@select",
        ] {
            assert!(writes(sql), "{sql}");
        }
    }
}
