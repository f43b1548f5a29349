//! Notices where a statement starts although no semicolon ended the one before.

use itertools::Itertools;

use super::insert::insert;
use super::kind::{StatementKind, kind};
use super::lexer::{Token, TokenKind, code, top_level};

/// The last token of a statement that runs into another. There is none where the text is one line,
/// or may be one valid statement.
pub fn missing_semicolon(sql: &str) -> Option<Token<'_>> {
    sql.find('\n')?;
    let (first, kind) = (code(sql).next()?, kind(sql));
    // A GRANT lists the names of statements, and an unknown statement may be of another dialect.
    if first.is_any(&["GRANT", "REVOKE"]) || kind == StatementKind::Unknown {
        return None;
    }
    let mut awaits_select = match insert(sql) {
        Some(insert) => insert.data.is_none() || insert.select_at.is_some(),
        None => first.is_any(&["WITH", "FROM", "EXPLAIN", "DESC", "DESCRIBE"]),
    };
    // SET is also a clause of UPDATE and of a TTL.
    let may_hold_set = matches!(kind, StatementKind::Create | StatementKind::Alter);
    let mut before_with = None;
    for (earlier, previous, token, next) in
        std::iter::once(first).chain(top_level(sql)).tuple_windows()
    {
        if token.is_any(&["PARALLEL", "GRANT"]) {
            return None;
        }
        let starts_line = sql[previous.end()..token.offset].contains('\n');
        if !starts_line && !token.is_any(&["SELECT", "WITH", "FROM"]) {
            continue;
        }
        let follows_union = previous.is("ALL") && earlier.is_any(&["UNION", "EXCEPT", "INTERSECT"]);
        if follows_union || previous.needs_operand() || previous.is("QUERY") {
            awaits_select = token.is_any(&["WITH", "FROM"]) || awaits_select && !token.is("SELECT");
        } else if token.is("SELECT") {
            if !std::mem::take(&mut awaits_select) {
                return before_with.or(Some(previous));
            }
        } else if token.is("WITH") && !next.is_any(&["TOTALS", "ROLLUP", "CUBE", "FILL", "TIES"]) {
            before_with = Some(previous).filter(|_| !awaits_select);
        } else if starts_statement(token, next)
            && !(awaits_select || previous == first || may_hold_set && token.is("SET"))
        {
            return Some(previous);
        }
    }
    None
}

/// Whether a line of inline data looks like the start of a statement.
pub fn looks_like_statement(line: &str) -> bool {
    let mut tokens = code(line);
    let Some(first) = tokens.find(|token| !token.is("(")) else { return false };
    // A comma or a tab after the word makes it a field.
    if line[first.end()..].starts_with(|next: char| next == '\t' || !next.is_whitespace()) {
        return false;
    }
    first.is("SELECT")
        || first.is("WITH") && tokens.any(|token| token.is("SELECT"))
        || tokens.next().is_some_and(|second| starts_statement(first, second))
}

/// Whether these two words start a statement other than a SELECT, and are no clause of one.
fn starts_statement(first: Token<'_>, second: Token<'_>) -> bool {
    const OBJECTS: [&str; 8] =
        ["TABLE", "TABLES", "VIEW", "MATERIALIZED", "DICTIONARY", "DATABASE", "FUNCTION", "OR"];
    match first.text.to_ascii_uppercase().as_str() {
        "INSERT" => second.is("INTO"),
        "DELETE" => second.is("FROM"),
        "CREATE" | "ATTACH" | "DROP" | "TRUNCATE" | "DETACH" | "ALTER" | "OPTIMIZE" | "RENAME"
        | "EXCHANGE" | "CHECK" | "DESCRIBE" => second.is_any(&OBJECTS),
        "SYSTEM" | "SET" | "USE" | "SHOW" | "EXPLAIN" => {
            second.kind == TokenKind::Word && !second.is("FROM")
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_semicolon_is_missing_at_the_bar() {
        for marked in [
            "SELECT * FROM t GROUP BY ALL|\nSELECT 2",
            "SELECT f(x) FROM t\nWITH TOTALS| SELECT 2",
            "SELECT 1|\nWITH a AS (SELECT 1)\nSELECT 2",
            "CREATE TABLE t (x Int8) ORDER BY (x)|\n\nINSERT INTO t SELECT 1",
            "INSERT INTO t VALUES (1)|\nselect 1",
            "DROP TABLE t|\nCREATE OR REPLACE VIEW v AS SELECT 1",
            "SET a = 1|\nSET b = 2",
            "INSERT INTO t\nWITH 1 AS x\nSELECT x\nUNION\nALL\nWITH 2 AS y\nSELECT y",
            "WITH 1 AS x\nINSERT INTO t\nSELECT x",
            "CREATE VIEW v AS\nFROM t\nSELECT\n  show,\n  use x\nFROM\nsystem.one",
            "ALTER TABLE v MODIFY QUERY\nSELECT 1",
            "ALTER TABLE t MODIFY TTL d GROUP BY k\nSET x = max(x)",
            "EXPLAIN AST\nDROP TABLE t",
            "SHOW\nCREATE TABLE t",
            "GRANT ON CLUSTER c\nSELECT ON t TO u",
            "DROP TABLE t PARALLEL WITH INSERT INTO u\nSELECT 1",
        ] {
            let sql = marked.replace('|', "");
            assert_eq!(missing_semicolon(&sql).map(|last| last.end()), marked.find('|'), "{sql}");
        }
    }
}
