//! Finds each place where a query or a definition names a table, a dictionary or a function.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use perf_runtime::internal::sql::{self, GlobalKind, Object, Token};
use regex::Regex;

use crate::commands::capture::isolate;
use crate::commands::capture::syntax::{self, is_at};

#[derive(Debug, PartialEq)]
pub struct Reference {
    pub range: Range<usize>,
    pub objects: Vec<Object>,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Name,
    /// Columns are written `table.column`, so under another name it needs its old one as an alias.
    NameThatQualifies,
    String,
    /// The arguments of `Merge` or `merge()`.
    Pattern,
}

/// After a table in FROM, any other word is its alias.
const AFTER_A_TABLE: [&str; 15] = [
    "FINAL", "SAMPLE", "JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "ANY", "ALL", "ASOF",
    "SEMI", "ANTI", "GLOBAL", "ON",
];
/// A comma after one of these does not lead to another table.
const AFTER_THE_TABLES: [&str; 19] = [
    "WHERE",
    "PREWHERE",
    "GROUP",
    "ORDER",
    "LIMIT",
    "OFFSET",
    "HAVING",
    "WINDOW",
    "QUALIFY",
    "UNION",
    "EXCEPT",
    "INTERSECT",
    "SETTINGS",
    "FORMAT",
    "SELECT",
    "ARRAY",
    "USING",
    "PASTE",
    "WITH",
];

/// Where the reading stands within one pair of brackets.
#[derive(Clone, Copy, Default)]
struct Level {
    /// Elsewhere FROM belongs to a function such as `EXTRACT`.
    is_query: bool,
    is_among_tables: bool,
}

/// A name that only a table can have is returned even if it is not among `objects`.
pub fn find(text: &str, database: &str, objects: &BTreeSet<Object>) -> Vec<Reference> {
    let tokens = syntax::tokens(text);
    let (subqueries, positions) = (subquery_names(text), table_positions(&tokens));
    let qualifiers: BTreeSet<_> = (1..tokens.len())
        .filter(|&at| is_at(&tokens, at + 1, ".") && !tokens[at - 1].is("."))
        .filter_map(|at| syntax::name(&tokens[at]))
        .collect();
    let mut found = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let follows = |word| at > 0 && tokens[at - 1].is(word);
        let Some((table, length)) =
            syntax::table(&tokens[at..], database).filter(|_| !follows("."))
        else {
            continue;
        };
        let (is_call, is_source) = (is_at(&tokens, at + 1, "("), positions.contains(&at));
        if is_call && let Some(reference) = in_call(&tokens[at..], database, objects) {
            found.push(reference);
            continue;
        }
        let is_table = match length {
            1 if subqueries.contains(table.name()) => false,
            1 if is_source => !is_call || !isolate::is_local_table_function(token),
            1 => {
                follows("IN")
                    && !is_call
                    && !is_at(&tokens, at + 1, ".")
                    && objects.contains(&table)
            }
            _ => is_source || objects.contains(&table),
        };
        let has_alias = tokens.get(at + length).is_some_and(|next| {
            next.is("(")
                || next.name().is_some()
                    && !next.is_any(&AFTER_A_TABLE)
                    && !next.is_any(&AFTER_THE_TABLES)
        });
        let qualifies = is_source && !has_alias && qualifiers.contains(table.name());
        found.extend(is_table.then(|| Reference {
            range: syntax::span(&tokens[at..at + length]),
            objects: vec![table],
            form: if qualifies { Form::NameThatQualifies } else { Form::Name },
        }));
    }
    found
}

/// The names that WITH gives to subqueries.
pub fn subquery_names(text: &str) -> BTreeSet<String> {
    let defines = |(before, name, keyword, next): (Token, Token, Token, Token)| {
        let is_named = before.is_any(&["WITH", "RECURSIVE", ","]) && keyword.is("AS");
        syntax::name(&name).filter(|_| is_named && next.is_any(&["(", "MATERIALIZED"]))
    };
    sql::code(text).tuple_windows().filter_map(defines).collect()
}

/// The indexes of the tokens at which a table is due.
fn table_positions(tokens: &[Token<'_>]) -> BTreeSet<usize> {
    let (mut outer, mut level, mut positions) = (Vec::new(), Level::default(), BTreeSet::new());
    for (at, token) in tokens.iter().enumerate() {
        let follows = |words| at > 0 && tokens[at - 1].is_any(words);
        if token.is_any(&["(", "["]) {
            outer.push(std::mem::take(&mut level));
        } else if token.is_any(&[")", "]"]) {
            level = outer.pop().unwrap_or_default();
        } else if follows(&[".", "AS"]) && !token.is_any(&["SELECT", "WITH"]) {
            // A column or an alias may have a keyword for its name.
        } else if token.is("FROM")
            && (level.is_query || at == 0)
            && !follows(&["DISTINCT", "FILL", "SELECT", ","])
            || token.is("JOIN") && level.is_query && !follows(&["ARRAY"])
            || token.is(",") && level.is_among_tables
        {
            level = Level { is_query: true, is_among_tables: true };
            positions.insert(at + 1);
        } else if token.is_any(&AFTER_THE_TABLES) && !positions.contains(&at) {
            level =
                Level { is_query: level.is_query || token.is("SELECT"), is_among_tables: false };
        }
    }
    positions
}

/// The tokens start with the name of a function or an engine.
fn in_call(tokens: &[Token<'_>], database: &str, objects: &BTreeSet<Object>) -> Option<Reference> {
    let name = syntax::name(&tokens[0])?;
    let reference =
        |tokens, objects, form| Some(Reference { range: syntax::span(tokens), objects, form });
    let function = Object::Global(GlobalKind::Function, name.clone());
    if objects.contains(&function) {
        return reference(&tokens[..1], vec![function], Form::Name);
    }
    if tokens[0].is("merge") {
        let call = syntax::brackets(&tokens[1..])?;
        let text = tokens[..=call.len()].iter().map(|token| token.text).join(" ");
        let pattern = sql::references(&text, database).patterns.pop()?;
        let is_covered = |it: &&Object| {
            it.database().is_some_and(|holder| matches(&pattern.database, holder))
                && matches(&pattern.name, it.name())
        };
        return reference(
            call,
            objects.iter().filter(is_covered).cloned().collect(),
            Form::Pattern,
        );
    }
    let names_one =
        ["dictGet", "dictHas", "dictIsIn", "joinGet"].iter().any(|it| name.starts_with(it));
    (names_one || name == "dictionary").then_some(())?;
    let first = *syntax::arguments(&tokens[1..]).first()?;
    reference(first, vec![syntax::table_in_arguments(&[first], database)?], Form::String)
}

pub fn matches(pattern: &str, name: &str) -> bool {
    Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(name))
}

/// The database whose tables the queries name most often. Each comes with its current database.
pub fn most_read_database<'a>(queries: impl Iterator<Item = (&'a str, &'a str)>) -> Option<String> {
    let references = queries.flat_map(|(text, database)| find(text, database, &BTreeSet::new()));
    let databases =
        references.flat_map(|it| it.objects).filter_map(|it| it.database().map(str::to_owned));
    let counts = databases.filter(|name| !name.is_empty() && !sql::is_system(name)).counts();
    counts.into_iter().max_by_key(|(name, count)| (*count, name.clone())).map(|(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_are_told_from_columns_aliases_and_subqueries() {
        let objects = ["t", "u"].map(|name| Object::table("db", name)).into();
        for (text, expected) in [
            ("SELECT t, t.u, 't' FROM t, db.u AS t WHERE x IN u ORDER BY t, u", "t db.u u"),
            (
                "SELECT EXTRACT(DAY FROM t), db.t.x FROM (SELECT 1 FROM `db`.t) a, gone",
                "db.t `db`.t gone",
            ),
            ("WITH t AS (SELECT 1 FROM db.t) SELECT 1 FROM t ARRAY JOIN u, v", "db.t"),
            ("SELECT dictGet('db.t', 'u', 1) FROM numbers(1) JOIN u USING a, b", "'db.t' u"),
            ("SELECT x IS DISTINCT FROM u FROM t ORDER BY x WITH FILL FROM u", "t"),
            ("FROM merge('^[tu]') SELECT t, u", "('^[tu]')"),
        ] {
            let found = find(text, "db", &objects);
            assert_eq!(found.into_iter().map(|it| &text[it.range]).join(" "), expected, "{text}");
        }
    }
}
