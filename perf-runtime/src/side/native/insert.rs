//! An INSERT that carries its rows. Old servers leave those for the client to parse.

use itertools::Itertools;

use crate::sql::{self, Token};

/// Whether the rows are in the statement, or expected from the client, rather than selected.
pub fn takes_rows(statement: &str) -> bool {
    let calls_input = |(name, next): (Token, Token)| name.is("input") && next.is("(");
    source(statement).is_some()
        || sql::keyword(statement) == "INSERT"
            && sql::code(statement)
                .skip_while(|token| !token.is("FROM"))
                .tuple_windows()
                .any(calls_input)
}

/// `INSERT … VALUES (a), (b)` as `INSERT … SELECT a UNION ALL SELECT b`.
pub fn values_as_select(statement: &str) -> Option<String> {
    let start = source(statement)?.offset;
    let mut tokens = sql::code(&statement[start..]).skip_while(|token| token.is("FORMAT"));
    tokens.next().filter(|token| token.is("VALUES"))?;
    let (mut rows, mut depth, mut row_start) = (Vec::new(), 0_usize, 0);
    for token in tokens {
        let at = start + token.offset;
        match (token.text, depth) {
            ("(", 0) => (depth, row_start) = (1, at + 1),
            (")", 1) => {
                depth = 0;
                rows.push(&statement[row_start..at]);
            }
            ("," | ";", 0) => {}
            (_, 0) => return None,
            ("(", _) => depth += 1,
            (")", _) => depth -= 1,
            _ => {}
        }
    }
    let selects = rows.iter().map(|row| format!("SELECT {row}")).join(" UNION ALL ");
    (depth == 0 && !rows.is_empty()).then(|| format!("{}{selects}", &statement[..start]))
}

/// The VALUES or FORMAT that the rows follow.
fn source(statement: &str) -> Option<Token<'_>> {
    if sql::keyword(statement) != "INSERT" {
        return None;
    }
    let is_name = |before: &Token| before.is_any(&["INTO", "TABLE", "FUNCTION", "."]);
    let mut words = sql::top_level(statement).tuple_windows();
    let (_, word) = words.find(|(before, word)| {
        word.is_any(&["VALUES", "FORMAT", "SELECT", "WITH"]) && !is_name(before)
    })?;
    word.is_any(&["VALUES", "FORMAT"]).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_become_selects() {
        assert_eq!(
            values_as_select("insert into db.values (a, b) values (1, '),('), (f(2), [3]);")
                .unwrap(),
            "insert into db.values (a, b) SELECT 1, '),(' UNION ALL SELECT f(2), [3]"
        );
        assert_eq!(
            values_as_select("INSERT INTO t FORMAT Values (1)").unwrap(),
            "INSERT INTO t SELECT 1"
        );
    }

    #[test]
    fn what_is_not_whole_rows_is_left_alone() {
        for rest in ["VALUES", "VALUES (1), (2", "VALUES (1) x", "FORMAT TSV 1"] {
            let statement = format!("INSERT INTO t {rest}");
            assert!(takes_rows(&statement) && values_as_select(&statement).is_none(), "{rest}");
        }
        assert!(takes_rows("INSERT INTO t SELECT * FROM input('a UInt8') FORMAT CSV"));
        assert!(!takes_rows("INSERT INTO input (a) SELECT 1"));
        assert!(!takes_rows("INSERT INTO format SELECT * FROM values(1) FORMAT Null"));
    }
}
