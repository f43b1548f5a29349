//! Writes settings as SQL, and adds them to the definition of a MergeTree table.

use itertools::Itertools;

use super::kind::{StatementKind, kind};
use super::lexer::{Token, TokenKind, top_level};
use super::quoting::{identifier, literal};

/// `a = 1, b = 'x'`, as it follows SET or SETTINGS.
pub fn assignments<'a>(settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let assignment = |(name, value): (&str, &str)| {
        let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_number = value.parse::<u64>().is_ok_and(|number| number.to_string() == value);
        let name = if is_bare { name.to_owned() } else { identifier(name) };
        format!("{name} = {}", if is_number { value.to_owned() } else { literal(value) })
    };
    settings.into_iter().map(assignment).join(", ")
}

/// Adds those of the settings that the statement does not name itself. Returns `None` unless it
/// creates a MergeTree table.
pub fn with_table_settings(sql: &str, settings: &[(&str, &str)]) -> Option<String> {
    if kind(sql) != StatementKind::Create {
        return None;
    }
    let tokens = top_level(sql).collect_vec();
    let is_dictionary = tokens.iter().take(4).any(|token| token.is("DICTIONARY"));
    let storage = storage_clauses(&tokens).filter(|_| !is_dictionary)?;
    let is_named = |name: &str| storage.windows(2).any(|it| it[0].names(name) && it[1].is("="));
    let added = assignments(settings.iter().copied().filter(|(name, _)| !is_named(name)));
    let own = storage.windows(3).find(|it| it[0].is("SETTINGS") && it[2].is("="));
    let (at, text) = match own {
        _ if added.is_empty() => (0, added),
        Some(clause) => (clause[0].end(), format!(" {added},")),
        None => (storage.last()?.end(), format!(" SETTINGS {added}")),
    };
    Some([&sql[..at], &text, &sql[at..]].concat())
}

/// The tokens from ENGINE to the end of the table's settings. With no ENGINE, ORDER BY or PRIMARY
/// KEY stands for the default one, which is a MergeTree.
fn storage_clauses<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let follows = |at: usize, words: &[&str]| tokens.get(at + 1).is_some_and(|it| it.is_any(words));
    let is_query = |at: usize| tokens[at].is("AS") && follows(at, &["SELECT", "WITH", "FROM", "("]);
    let mut head = (0..tokens.len()).take_while(|&at| !is_query(at));
    let start = head.find(|&at| {
        tokens[at].is("ENGINE") && !tokens[at - 1].needs_operand()
            || tokens[at].is_any(&["ORDER", "PRIMARY"]) && follows(at, &["BY", "KEY"])
    })?;
    let engine = tokens[start + 1..].iter().find(|token| !token.is("="))?;
    if tokens[start].is("ENGINE") && !engine.name()?.ends_with("MergeTree") {
        return None;
    }
    let is_end = |&at: &usize| {
        let is_text = tokens.get(at + 1).is_some_and(|next| next.kind == TokenKind::String);
        tokens[at].is_any(&["AS", ";"])
            || tokens[at].is("COMMENT") && is_text
            || tokens[at].is_any(&["EMPTY", "POPULATE", "CLONE"]) && follows(at, &["AS"])
    };
    Some(&tokens[start..(start..tokens.len()).find(is_end).unwrap_or(tokens.len())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_go_at_the_end_of_the_storage_clauses() {
        for expected in [
            "CREATE TABLE t (a Int8) ENGINE = MergeTree ORDER BY (a)< SETTINGS x = 1, y = 'b'> -- c",
            "CREATE TABLE t (comment Int8) ORDER BY comment< SETTINGS x = 1, y = 'b'> COMMENT 'c'",
            "CREATE TABLE t ENGINE SummingMergeTree(a) ORDER BY a SETTINGS< y = 'b',> x = 2",
            "CREATE TABLE t ENGINE = MergeTree ORDER BY a< SETTINGS x = 1, y = 'b'> AS SELECT 1 a SETTINGS x = 3",
            "CREATE TABLE t AS u ENGINE = MergeTree ORDER BY settings< SETTINGS x = 1, y = 'b'>",
            "CREATE MATERIALIZED VIEW v ENGINE = MergeTree ORDER BY a< SETTINGS x = 1, y = 'b'> POPULATE AS SELECT a FROM t",
        ] {
            let (before, _, after) = expected.split(['<', '>']).collect_tuple().unwrap();
            let added = with_table_settings(&[before, after].concat(), &[("x", "1"), ("y", "b")]);
            assert_eq!(added, Some(expected.replace(['<', '>'], "")));
        }
    }

    #[test]
    fn other_statements_take_none() {
        for sql in [
            "CREATE TABLE t (a Int8) ENGINE = Memory",
            "CREATE TABLE t (a Int8) ENGINE = EmbeddedRocksDB PRIMARY KEY a",
            "CREATE VIEW v AS SELECT a FROM t ORDER BY a",
            "CREATE DICTIONARY d (a UInt64) PRIMARY KEY a SOURCE(NULL()) LAYOUT(FLAT()) LIFETIME(0)",
            "INSERT INTO t SELECT a FROM u ORDER BY a",
        ] {
            assert_eq!(with_table_settings(sql, &[("x", "1")]), None, "{sql}");
        }
    }

    #[test]
    fn only_a_plain_number_goes_without_quotes() {
        let settings = [("a", "10"), ("b", "010"), ("c d", "it's")];
        assert_eq!(assignments(settings), r"a = 10, b = '010', `c d` = 'it\'s'");
    }
}
