//! An INSERT that carries its rows. Old servers leave those for the client to parse.

use itertools::Itertools;

use crate::sql;

/// Whether the rows are in the statement, or expected from the client, rather than selected.
pub fn takes_rows(statement: &str) -> bool {
    sql::insert(statement)
        .is_some_and(|insert| insert.select_at.is_none() || insert.input.is_some())
}

/// `INSERT … VALUES (a), (b)` as `INSERT … SELECT a UNION ALL SELECT b`.
pub fn values_as_select(statement: &str) -> Option<String> {
    let insert = sql::insert(statement).filter(|insert| insert.input.is_none())?;
    let data = insert.data.filter(|data| data.is_values())?;
    let (head, values) = (&statement[..data.keyword.offset], &statement[data.start..]);
    let (mut rows, mut row_start) = (Vec::new(), None);
    for token in sql::top_level(values) {
        match token.text {
            "(" => row_start = Some(token.end()),
            ")" => rows.push(&values[row_start.take()?..token.offset]),
            "," | ";" => {}
            _ => return None,
        }
    }
    let selects = rows.iter().map(|row| format!("SELECT {row}")).join(" UNION ALL ");
    (row_start.is_none() && !rows.is_empty()).then(|| format!("{head}{selects}"))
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
