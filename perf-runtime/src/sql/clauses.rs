//! The clauses and parameters of a query.

use std::ops::Range;

use itertools::Itertools;

use super::insert::insert;
use super::kind::{StatementKind, kind, writes};
use super::lexer::{Token, TokenKind, code, top_level, with_depth};

/// Whether the query's result has a defined order. An ORDER BY in a subquery, in a window or after
/// UNION, EXCEPT or INTERSECT gives it none: ClickHouse applies the last to one branch only.
pub fn orders(sql: &str) -> bool {
    let tokens: Vec<_> = outer_query(sql).collect();
    // `* EXCEPT (column)` is no set operator, so the operator is told by the query after it.
    let is_set_operator = |token: &Token| {
        let mut rest =
            code(&sql[token.end()..]).skip_while(|it| it.is_any(&["ALL", "DISTINCT", "("]));
        token.is_any(&["UNION", "EXCEPT", "INTERSECT"])
            && rest.next().is_some_and(|next| next.is_any(&["SELECT", "WITH", "FROM"]))
    };
    tokens.iter().tuple_windows().any(|(order, by)| order.is("ORDER") && by.is("BY"))
        && !tokens.iter().any(is_set_operator)
}

/// Where the statement's own LIMIT clause stands, if no ORDER BY goes with it, so that the server
/// chooses the rows. The range covers OFFSET and LIMIT BY too.
pub fn unordered_limit(sql: &str) -> Option<Range<usize>> {
    let tokens: Vec<_> = outer_query(sql).filter(|token| !token.is_any(&["(", ")"])).collect();
    let is_limit = |at: &usize| {
        // A column may be called `limit` too, but no number follows it then.
        let is_count = |text: &str| text.starts_with(|c: char| c.is_ascii_digit() || c == '{');
        tokens[*at].is("LIMIT") && tokens.get(at + 1).is_some_and(|next| is_count(next.text))
    };
    let is_unordered = |at: &usize| {
        let select = tokens[..*at].iter().rev().take_while(|token| !token.is("SELECT"));
        !select.tuple_windows().any(|(by, order)| order.is("ORDER") && by.is("BY"))
    };
    let at = (0..tokens.len()).filter(is_limit).find(is_unordered)?;
    let start = tokens[at].offset;
    let followers = ["SETTINGS", "FORMAT", "INTO", "UNION", "EXCEPT", "INTERSECT", ";"];
    let mut depth = 0;
    let clause = code(&sql[start..]).take_while(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth > 0 || depth == 0 && !token.is_any(&followers)
    });
    Some(start..start + clause.last()?.end())
}

/// The name in the statement's FORMAT clause.
pub fn format_clause(sql: &str) -> Option<Token<'_>> {
    let tokens = top_level(sql).map(Some).chain([None]);
    tokens.tuple_windows().find_map(|(previous, keyword, name, next)| {
        let name = name.filter(|name| name.name().is_some() && !name.is_any(&["ASC", "DESC"]))?;
        // A column may be called `format` too, but more of the query follows it then.
        let is_last = next.is_none_or(|next| next.is_any(&["SETTINGS", ";"]));
        (keyword?.is("FORMAT") && is_last && !previous?.is(".")).then_some(name)
    })
}

/// The range of the statement's FORMAT clause, keyword and name.
pub fn format_range(sql: &str) -> Option<Range<usize>> {
    let name = format_clause(sql)?;
    Some(code(&sql[..name.offset]).last()?.offset..name.end())
}

/// The statement's SELECT, which may be an INSERT's, without any FORMAT clause.
pub fn select_of(statement: &str) -> Option<String> {
    let start = match insert(statement) {
        Some(insert) => insert.select_at?,
        None => (kind(statement) == StatementKind::Select).then_some(0)?,
    };
    let mut select = statement[start..].to_owned();
    if let Some(range) = format_range(&select) {
        select.replace_range(range, "");
    }
    Some(select).filter(|select| !writes(select))
}

/// The SELECT that an EXPLAIN statement is about.
pub fn explained(statement: &str) -> Option<&str> {
    let mut tokens = code(statement);
    tokens.next().filter(|first| first.is("EXPLAIN"))?;
    let start = tokens.find(|token| token.is_any(&["SELECT", "WITH", "FROM", "(", "INSERT"]))?;
    Some(&statement[start.offset..]).filter(|_| !start.is("INSERT"))
}

/// The names in ClickHouse's own `{name:Type}` parameters.
pub fn parameters(sql: &str) -> impl Iterator<Item = &str> {
    let is_name = |token: &Token| {
        token.kind == TokenKind::Word && !token.text.starts_with(|c: char| c.is_ascii_digit())
    };
    code(sql).tuple_windows().filter_map(move |(brace, name, colon, kind)| {
        (brace.is("{") && is_name(&name) && colon.is(":") && is_name(&kind)).then_some(name.text)
    })
}

/// The code outside subqueries and other brackets, even if the whole query is in brackets.
fn outer_query(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let enclosing = code(sql).take_while(|token| token.is("(")).count();
    with_depth(code(sql)).filter(move |(depth, _)| *depth <= enclosing).map(|(_, token)| token)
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
    fn only_the_statements_own_limit_counts() {
        let count = |sql: &'static str| unordered_limit(sql).map(|clause| &sql[clause]);
        assert_eq!(count("SELECT 1 LIMIT 25 FORMAT Null"), Some("LIMIT 25"));
        assert_eq!(count("(SELECT 1 LIMIT 2 OFFSET 1)"), Some("LIMIT 2 OFFSET 1"));
        assert_eq!(count("SELECT 1 LIMIT 1 BY f(1) LIMIT 3 -- x"), Some("LIMIT 1 BY f(1) LIMIT 3"));
        assert_eq!(count("SELECT 1 LIMIT {n:UInt8};"), Some("LIMIT {n:UInt8}"));
        assert_eq!(count("SELECT 1 ORDER BY 1 LIMIT 5"), None);
        assert_eq!(count("SELECT 1 UNION ALL SELECT 2 ORDER BY 1 LIMIT 5"), None);
        assert_eq!(count("SELECT limit FROM (SELECT 1 AS limit LIMIT 5)"), None);
    }

    #[test]
    fn only_what_reads_has_a_select() {
        for (statement, expected) in [
            ("SELECT 'FORMAT Null' FORMAT Null", Some("SELECT 'FORMAT Null' ")),
            ("SELECT 1 FORMAT /* x */ Null SETTINGS a = 1", Some("SELECT 1  SETTINGS a = 1")),
            ("(SELECT 1) UNION ALL SELECT 2", Some("(SELECT 1) UNION ALL SELECT 2")),
            ("INSERT INTO t (a) WITH 1 AS x SELECT x", Some("WITH 1 AS x SELECT x")),
            ("INSERT INTO t FORMAT CSV select", None),
            ("WITH 1 AS x INSERT INTO t SELECT x", None),
            ("SELECT 1 INTO OUTFILE 'f'", None),
            ("ALTER TABLE t DELETE WHERE a IN (SELECT 1)", None),
        ] {
            assert_eq!(select_of(statement).as_deref(), expected, "{statement}");
        }
    }

    #[test]
    fn a_format_clause_is_told_from_a_column_or_a_function() {
        let name = |sql| format_clause(sql).map(|token| token.text);
        assert_eq!(name("SELECT 1 FORMAT Null SETTINGS a = 1"), Some("Null"));
        assert_eq!(name("SELECT 1 FORMAT `Null`"), Some("`Null`"));
        assert_eq!(name("SELECT format FROM t format TSV;"), Some("TSV"));
        assert_eq!(name("SELECT format('{}', 1) x"), None);
        assert_eq!(name("SELECT format FROM t ORDER BY format DESC"), None);
    }
}
