//! Finds the tables that an existing object reads or writes, from its definition.
//!
//! The server cannot be asked for them: it forgets a dependency when the table is dropped, and
//! never knows those of `Merge`, `remote()` or a URL. Where the text is unclear, more are found.

use std::collections::BTreeSet;

use crate::sql::cursor::Cursor;
use crate::sql::{self, Object, Token, TokenKind};

#[derive(Debug, Default, PartialEq)]
pub struct References {
    pub tables: BTreeSet<Object>,
    pub patterns: Vec<TablePattern>,
}

/// The tables behind a `Merge` engine or a `merge()` function, as two regular expressions.
#[derive(Debug, PartialEq)]
pub struct TablePattern {
    pub database: String,
    pub name: String,
}

/// A regular expression that matches every definition that has a [`TablePattern`].
pub const HAS_PATTERN: &str = r"\b[mM]erge *\(|query=";

/// A regular expression that, with [`HAS_PATTERN`], matches every definition that names the table.
/// Only the last word of the name is sought, since the rest may be escaped.
pub fn may_name(table: &Object) -> String {
    let mut words = table.name().rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    match words.find(|word| !word.is_empty()) {
        Some(word) => format!(r"(\b|\\[a-z]+){word}\b"),
        None => ".".to_owned(),
    }
}

/// `database` is the one that holds the object.
pub fn references(definition: &str, database: &str) -> References {
    let mut found = References::default();
    found.read(definition, database);
    found
}

impl References {
    fn read(&mut self, sql: &str, database: &str) {
        let tokens: Vec<_> = sql::code(sql).collect();
        for (position, token) in tokens.iter().enumerate() {
            let mut next = Cursor { rest: &tokens[position + 1..], database };
            let follows = |words| position > 0 && tokens[position - 1].is_any(words);
            if token.kind == TokenKind::String {
                self.read_string(token, follows(&["QUERY", "INVALIDATE_QUERY", "WHERE"]), database);
            }
            if next.sees("(") {
                let is_source = follows(&["FROM", "JOIN"])
                    || follows(&["="]) && position > 1 && tokens[position - 2].is("ENGINE");
                self.read_call(token, is_source, next);
            } else if next.eat(".") {
                if let Some((holder, name)) = text(token).zip(next.rest.first().and_then(text)) {
                    self.add(&holder, &name, database);
                }
            } else if follows(&["FROM", "JOIN", "IN"]) {
                text(token).into_iter().for_each(|name| self.add("", &name, database));
            }
        }
    }

    /// A dictionary's source holds SQL in a string, and so does the URL of an HTTP interface.
    fn read_string(&mut self, token: &Token<'_>, is_sql: bool, database: &str) {
        let Some(string) = text(token) else { return };
        if is_sql {
            self.read(&string, database);
        } else if let Some((_, options)) = string.split_once('?') {
            let options: Vec<_> = form_urlencoded::parse(options.as_bytes()).collect();
            let option = |name| options.iter().find(|it| it.0 == name).map(|it| &*it.1);
            if let Some(query) = option("query") {
                self.read(query, option("database").unwrap_or(database));
            }
        }
    }

    /// `at` is at the arguments of a function or an engine.
    fn read_call(&mut self, function: &Token<'_>, is_source: bool, mut at: Cursor<'_>) {
        const NAMING_TABLES: [&str; 8] =
            ["dict", "joinGet", "remote", "cluster", "loop", "mysql", "postgresql", "mergeTree"];
        let names_table = NAMING_TABLES.iter().any(|family| function.text.starts_with(family));
        let is_source = is_source && !function.text.ends_with("MergeTree");
        if !is_source && !names_table && !function.is_any(&["merge", "CLICKHOUSE"]) {
            return;
        }
        let (database, arguments) = (at.database, at.arguments().unwrap_or_default());
        if function.is("merge") {
            return self.patterns.push(pattern(&arguments, database));
        }
        // A dictionary's source and a named collection have arguments with keys.
        let keyed = |keys: &[&str]| {
            let is_key = |token: &&Token<'_>| keys.iter().any(|key| token.names(key));
            arguments.iter().find_map(|argument| {
                let mut after_key = argument.rest.iter().skip_while(|it| !is_key(it)).skip(1);
                after_key.find(|token| !token.is("=")).and_then(text)
            })
        };
        if let Some(name) = keyed(&["TABLE"]) {
            self.add(&keyed(&["DB", "DATABASE"]).unwrap_or_default(), &name, database);
        }
        // Other arguments name a table first, after its database, or as `database.table`.
        let mut previous = Some(String::new());
        for value in arguments.iter().map(constant) {
            if let Some((holder, name)) = previous.as_ref().zip(value.as_ref()) {
                self.add(holder, name, database);
            }
            let named = value.as_ref().and_then(|value| sql::table_named(value, ""));
            self.tables.extend(named.filter(|table| table.database() != Some("")));
            previous = value;
        }
    }

    /// With no database, the server takes the object's own or `default`, depending on the engine.
    fn add(&mut self, holder: &str, name: &str, database: &str) {
        let holders = if holder.is_empty() { &[database, "default"][..] } else { &[holder] };
        self.tables.extend(holders.iter().map(|holder| Object::table(holder, name)));
    }
}

fn pattern(arguments: &[Cursor<'_>], own_database: &str) -> TablePattern {
    const ANY: &str = ".";
    let escaped = |name: &str| -> String {
        let escape = |c: char| (c.is_ascii_punctuation() && c != '_').then_some('\\');
        name.chars().flat_map(|c| escape(c).into_iter().chain([c])).collect()
    };
    let mut first = arguments.first().copied().filter(|_| arguments.len() > 1);
    let database = match first.as_mut() {
        Some(call) if call.sees("REGEXP (") => {
            call.eat("REGEXP");
            call.arguments().and_then(|arguments| constant(arguments.first()?))
        }
        name => name.map_or(Some(String::new()), |name| constant(name)).map(|name| {
            match name.is_empty() {
                true => format!("^({}|default)$", escaped(own_database)),
                false => format!("^{}$", escaped(&name)),
            }
        }),
    };
    let or_any = |it: Option<String>| it.filter(|it| !it.is_empty()).unwrap_or(ANY.to_owned());
    TablePattern { database: or_any(database), name: or_any(arguments.last().and_then(constant)) }
}

/// The value of an argument that is one name or string. The current database has an empty name.
fn constant(argument: &Cursor<'_>) -> Option<String> {
    match argument.rest {
        [only] => text(only),
        [_, _, _] if argument.sees("currentDatabase ( )") => Some(String::new()),
        _ => None,
    }
}

/// What a name or a string stands for.
pub(super) fn text(token: &Token<'_>) -> Option<String> {
    match token.kind {
        TokenKind::Word => Some(token.text.to_owned()),
        TokenKind::QuotedName | TokenKind::String if !token.text.starts_with('$') => {
            Some(sql::unquoted(token.text))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_it(definition: &str) -> bool {
        references(definition, "u").tables.contains(&Object::table("u", "t"))
    }

    #[test]
    fn a_table_is_found_however_a_definition_names_it() {
        for definition in [
            "CREATE MATERIALIZED VIEW u.v TO u.t AS SELECT 1",
            "CREATE MATERIALIZED VIEW u.v REFRESH EVERY 1 DAY DEPENDS ON u.t AS SELECT 1",
            "CREATE VIEW u.v AS SELECT 1 FROM a JOIN `u`.`t` USING x",
            "CREATE VIEW u.v AS SELECT x IN t",
            "CREATE VIEW u.v AS SELECT * FROM loop(t)",
            "CREATE VIEW u.v AS SELECT * FROM a, cluster('c', 'u.t')",
            "CREATE VIEW u.v AS SELECT * FROM remote(peers, database = 'u', `table` = 't')",
            "CREATE VIEW u.v AS SELECT joinGet('u.t', 'y', 1)",
            "CREATE TABLE u.a (x UInt8) ENGINE = MergeTree ORDER BY x TTL d WHERE dictHas('t', x)",
            "CREATE TABLE u.a (x UInt8) AS remote('h', u, t)",
            "CREATE TABLE u.a (x UInt8) ENGINE = Alias('t')",
            "CREATE TABLE u.a (x UInt8) ENGINE = Distributed('c', '', 't')",
            "CREATE TABLE u.a (x UInt8) ENGINE = MySQL('localhost:9004', 'u', 't', 'me', '[HIDDEN]')",
            "CREATE TABLE u.a (x UInt8) ENGINE = URL('http://h/?database=u&query=FROM+%74', 'TSV')",
            "CREATE DICTIONARY u.d (x UInt8) SOURCE(CLICKHOUSE(TABLE t))",
            r"CREATE DICTIONARY u.d (x UInt8) SOURCE(CLICKHOUSE(QUERY 'SELECT \'a\' FROM\nt'))",
        ] {
            assert!(names_it(definition), "{definition}");
        }
    }

    #[test]
    fn a_column_a_value_or_a_table_elsewhere_is_not_taken_for_it() {
        for definition in [
            "CREATE TABLE u.a (t Enum8('t' = 1), b Tuple(t UInt8)) ENGINE = ReplacingMergeTree(t)",
            "CREATE TABLE u.a (x UInt8) ENGINE = Buffer('other', 't', 1) COMMENT 'was FROM u.t'",
            "CREATE VIEW u.v AS SELECT t, sum(t), 't' FROM other.t AS t JOIN a ON t = 't'",
            "CREATE DICTIONARY u.d (t UInt8) SOURCE(CLICKHOUSE(TABLE 't' DB 'other'))",
        ] {
            assert!(!names_it(definition), "{definition}");
        }
    }

    #[test]
    fn a_pattern_that_is_no_constant_covers_everything() {
        for (source, database, name) in [
            (r"Merge('a.b', '^t\\d')", r"^a\.b$", r"^t\d"),
            ("merge(REGEXP('^a'), concat('t', '1'))", "^a", "."),
            ("merge('t')", "^(u|default)$", "t"),
            ("merge(currentDatabase(), '')", "^(u|default)$", "."),
            ("merge(lower('A'), 't')", ".", "t"),
        ] {
            let expected = TablePattern { database: database.into(), name: name.into() };
            assert_eq!(references(source, "u").patterns, [expected]);
        }
    }
}
