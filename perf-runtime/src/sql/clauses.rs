//! The ORDER BY, LIMIT and FORMAT clauses of a query.

use super::{Kind, Token, code, top_level};

/// Whether the query's result has a defined order. An ORDER BY in a subquery, in a window or after
/// UNION, EXCEPT or INTERSECT gives it none: ClickHouse applies the last to one branch only.
pub fn orders(sql: &str) -> bool {
    let tokens: Vec<_> = code(sql).collect();
    let enclosing = tokens.iter().take_while(|token| token.is("(")).count();
    let (mut depth, mut is_ordered) = (0_usize, false);
    for (at, token) in tokens.iter().enumerate() {
        depth = (depth + usize::from(token.is("("))).saturating_sub(usize::from(token.is(")")));
        if depth <= enclosing {
            if is_set_operator(&tokens, at) {
                return false;
            }
            is_ordered |= is_order_by(&tokens[at..]);
        }
    }
    is_ordered
}

/// Whether some SELECT in the statement keeps only some of its rows and has no ORDER BY of its own,
/// so that it may keep other rows on each run.
pub fn limits_without_order(sql: &str) -> bool {
    #[derive(Default)]
    struct Select {
        has_begun: bool,
        has_limit: bool,
        is_ordered: bool,
    }
    let tokens: Vec<_> = code(sql).collect();
    let (mut select, mut outer) = (Select::default(), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        if token.is("(") {
            outer.push(std::mem::take(&mut select));
        } else if token.is(")") || is_set_operator(&tokens, at) {
            if select.has_limit && !select.is_ordered {
                return true;
            }
            select = token.is(")").then(|| outer.pop()).flatten().unwrap_or_default();
        } else {
            select.has_limit |= select.has_begun && is_limit(&tokens, at);
            select.has_begun |= token.is("SELECT");
            select.is_ordered |= is_order_by(&tokens[at..]);
        }
    }
    select.has_limit && !select.is_ordered
}

/// The name in the statement's FORMAT clause.
pub fn format_clause(sql: &str) -> Option<Token<'_>> {
    let words: Vec<_> = top_level(sql).collect();
    (0..words.len()).find_map(|at| {
        let name =
            words.get(at + 1).filter(|name| words[at].is("FORMAT") && name.kind == Kind::Word)?;
        // A column may be called `format` too, but is then followed by more of the query.
        let ends = words.get(at + 2).is_none_or(|next| next.is_any(&["SETTINGS", ";"]));
        let adjacent = code(&sql[words[at].offset..]).nth(1)?.text == name.text;
        let is_column = name.is_any(&["ASC", "DESC"]) || at > 0 && words[at - 1].is(".");
        (ends && adjacent && !is_column).then_some(*name)
    })
}

fn is_order_by(tokens: &[Token<'_>]) -> bool {
    matches!(tokens, [order, by, ..] if order.is("ORDER") && by.is("BY"))
}

/// The operator is told by the query that follows it, since `* EXCEPT (column)` is none.
fn is_set_operator(tokens: &[Token<'_>], at: usize) -> bool {
    let mut rest = tokens[at + 1..].iter().skip_while(|it| it.is_any(&["ALL", "DISTINCT", "("]));
    tokens[at].is_any(&["UNION", "EXCEPT", "INTERSECT"])
        && rest.next().is_some_and(|next| next.is_any(&["SELECT", "WITH", "FROM"]))
}

/// `limit`, `offset` and `top` are also common names of columns.
fn is_limit(tokens: &[Token<'_>], at: usize) -> bool {
    let [previous, token, next, ..] = tokens[at - 1..] else { return false };
    let is_count = next.is_any(&["(", "{"]) || next.text.starts_with(|c: char| c.is_ascii_digit());
    match token.text.to_ascii_uppercase().as_str() {
        "LIMIT" | "OFFSET" => is_count || !previous.needs_operand() && !previous.is("*"),
        "TOP" => is_count && previous.is_any(&["SELECT", "DISTINCT", "ALL"]),
        "FETCH" => next.is_any(&["FIRST", "NEXT"]),
        // This is another spelling of LIMIT 1 BY.
        "DISTINCT" => next.is("ON"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_order_by_of_the_whole_result_orders_it() {
        for sql in [
            "SELECT 1 order by 1",
            "((SELECT x FROM t ORDER BY x)) FORMAT Null",
            "SELECT * EXCEPT (a) FROM (SELECT 1 a, 2 b UNION ALL SELECT 3, 4) ORDER BY b",
        ] {
            assert!(orders(sql), "{sql}");
        }
        for sql in [
            "SELECT sum(x) OVER (ORDER BY x) FROM (SELECT 1 x ORDER BY x)",
            "(SELECT * FROM (SELECT 1 x ORDER BY x))",
            "SELECT 1 UNION ALL SELECT 2 ORDER BY 1",
            "(SELECT 1 ORDER BY 1) EXCEPT (SELECT 2)",
            "(SELECT 1 ORDER BY 1 INTERSECT DISTINCT WITH 2 AS x SELECT x)",
        ] {
            assert!(!orders(sql), "{sql}");
        }
    }

    #[test]
    fn a_limit_needs_an_order_by_in_its_own_select() {
        for sql in [
            "SELECT * FROM t limit n",
            "SELECT * FROM t LIMIT 1 BY x",
            "SELECT * FROM t OFFSET {n:UInt8}",
            "SELECT * FROM t FETCH FIRST 1 ROW ONLY",
            "SELECT TOP 3 x FROM t",
            "SELECT DISTINCT ON (x) x, y FROM t",
            "SELECT sum(x) OVER (ORDER BY x) FROM (SELECT x FROM t ORDER BY x) LIMIT 1",
            "WITH c AS (SELECT x FROM t LIMIT 1) SELECT * FROM c ORDER BY x",
            "SELECT x FROM t LIMIT 1 UNION ALL SELECT x FROM t ORDER BY x",
            "SELECT x FROM t ORDER BY x UNION ALL SELECT x FROM t LIMIT 1",
        ] {
            assert!(limits_without_order(sql), "{sql}");
        }
        for sql in [
            "SELECT * FROM (SELECT x FROM t ORDER BY x LIMIT 1 BY y LIMIT 2 OFFSET 1)",
            "SELECT TOP (3) f(x) FROM t ORDER BY x",
            "SELECT top, limit, t.offset, 2 * offset, 'LIMIT 1' FROM t WHERE offset > 1",
            "SHOW TABLES LIMIT 1",
        ] {
            assert!(!limits_without_order(sql), "{sql}");
        }
    }

    #[test]
    fn a_format_clause_is_told_from_a_column_or_a_function() {
        let name = |sql| format_clause(sql).map(|token| token.text);
        assert_eq!(name("SELECT 1 FORMAT Null SETTINGS a = 1"), Some("Null"));
        assert_eq!(name("SELECT format FROM t format TSV;"), Some("TSV"));
        assert_eq!(name("SELECT format('{}', 1) x"), None);
        assert_eq!(name("SELECT format FROM t ORDER BY format DESC"), None);
    }
}
