//! `--table-engine`: turns a test's MergeTree and Memory tables into Iceberg tables.

use std::collections::BTreeSet;

use itertools::Itertools;
use perf_runtime::internal::plan::{Body, Plan, Role, Statement};
use perf_runtime::internal::sql::{self, Cursor, Object, Token};

/// Writes are off by default, and a dropped table must not leave its files to the next test.
pub const SETTINGS: [&str; 3] = [
    "allow_insert_into_iceberg",
    "allow_experimental_iceberg_compaction",
    "iceberg_delete_data_on_drop",
];

const UNSUPPORTED_TYPES: [&str; 16] = [
    "AggregateFunction",
    "SimpleAggregateFunction",
    "JSON",
    "Object",
    "Dynamic",
    "Variant",
    "Nested",
    "Point",
    "Ring",
    "Polygon",
    "MultiPolygon",
    "LineString",
    "MultiLineString",
    "Interval",
    "Nothing",
    "QBit",
];
const DEFAULT_KINDS: [&str; 4] = ["DEFAULT", "MATERIALIZED", "ALIAS", "EPHEMERAL"];
const COLUMN_CLAUSES: [&str; 6] = ["CODEC", "TTL", "COMMENT", "SETTINGS", "STATISTICS", "PRIMARY"];
const TABLE_CLAUSES: [&str; 9] =
    ["PARTITION", "PRIMARY", "ORDER", "SAMPLE", "TTL", "SETTINGS", "COMMENT", "EMPTY", "AS"];

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum TableEngine {
    IcebergLocal,
    IcebergS3,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "--table-engine: an Iceberg table cannot have the column `{0}`; run this test without the \
     flag, or mark it <test iceberg=\"0\">"
)]
pub struct UnsupportedColumn(String);

impl TableEngine {
    pub fn name(self) -> &'static str {
        match self {
            TableEngine::IcebergLocal => "iceberg_local",
            TableEngine::IcebergS3 => "iceberg_s3",
        }
    }

    /// Rewrites the plan's statements, and returns how many of its tables are now Iceberg tables.
    pub fn rewrite(self, plan: &mut Plan) -> Result<usize, UnsupportedColumn> {
        let mut rewriter = Rewriter { engine: self, test: &plan.name, tables: BTreeSet::new() };
        for step in &mut plan.setup {
            let text = &step.sql[Role::Tested];
            let rewritten = rewriter.create(text)?.or_else(|| rewriter.update(text));
            replace(&mut step.sql, rewritten);
        }
        for query in &mut plan.queries {
            let Body::Sql(statements) = &mut query.body else { continue };
            for statement in statements {
                replace(statement, rewriter.update(&statement[Role::Tested]));
            }
        }
        Ok(rewriter.tables.len())
    }
}

/// An XML test has the same text on both sides.
fn replace(statement: &mut Statement, text: Option<String>) {
    if let Some(text) = text {
        *statement = Statement::from_fn(|_| text.clone());
    }
}

struct Rewriter<'a> {
    engine: TableEngine,
    test: &'a str,
    /// The tables rewritten so far. An unqualified one has an empty database.
    tables: BTreeSet<Object>,
}

impl Rewriter<'_> {
    /// Returns `None` for a statement that stays as it is.
    fn create(&mut self, text: &str) -> Result<Option<String>, UnsupportedColumn> {
        let tokens = sql::code(text).filter(|token| !token.is(";")).collect_vec();
        let mut cursor = Cursor { rest: &tokens, database: "" };
        if !cursor.eat_any(&["CREATE TABLE", "CREATE OR REPLACE TABLE"]) {
            return Ok(None);
        }
        cursor.eat("IF NOT EXISTS");
        let Some(table) = cursor.table() else { return Ok(None) };
        let mut parts = vec![source(text, &tokens[..tokens.len() - cursor.rest.len()]).to_owned()];
        let columns = list(&mut cursor);

        let (before_source, mut after_source) = (cursor.rest, cursor);
        let is_copy = after_source.eat("AS") && !after_source.eat_any(&["SELECT", "WITH"]);
        let original = after_source.table().filter(|_| is_copy);
        if original.is_some() {
            cursor = after_source;
        }
        let copy = source(text, &before_source[..before_source.len() - cursor.rest.len()]);
        cursor.skip_to(&["ENGINE", "AS"]);
        let is_rewritten = if cursor.eat_any(&["ENGINE =", "ENGINE"]) {
            cursor.name().is_some_and(|name| name == "Memory" || name.ends_with("MergeTree"))
        } else {
            // A copy would otherwise share the files of the Iceberg table that it copies.
            original.is_some_and(|original| self.tables.contains(&original))
        };
        if !is_rewritten {
            return Ok(None);
        }

        if let Some(columns) = columns {
            let columns = columns.iter().filter(|tokens| is_column(tokens));
            let columns: Vec<_> = columns.map(|tokens| column(text, tokens)).try_collect()?;
            parts.push(format!("({})", columns.join(", ")));
        }
        parts.extend([copy.to_owned(), format!("ENGINE = {}", self.engine_of(&table))]);
        let (mut clauses, mut query) = (cursor, cursor);
        query.skip_to(&["AS"]);
        clauses.rest = &clauses.rest[..clauses.rest.len() - query.rest.len()];
        parts.extend(sort_order(text, clauses));
        parts.extend(clauses.rest.last().filter(|last| last.is("EMPTY")).map(|_| "EMPTY".into()));
        parts.push(source(text, query.rest).to_owned());
        self.tables.insert(table);
        Ok(Some(parts.iter().filter(|part| !part.is_empty()).join(" ")))
    }

    /// Iceberg tables have no lightweight UPDATE, so one becomes a mutation.
    fn update(&self, text: &str) -> Option<String> {
        sql::code(text).next().filter(|first| first.is("UPDATE"))?;
        let tokens = sql::code(text).skip(1).collect_vec();
        let mut cursor = Cursor { rest: &tokens, database: "" };
        cursor.table().filter(|table| self.tables.contains(table))?;
        let table = source(text, &tokens[..tokens.len() - cursor.rest.len()]);
        let is_plain = cursor.eat("SET");
        is_plain.then(|| format!("ALTER TABLE {table} UPDATE {}", source(text, cursor.rest)))
    }

    fn engine_of(&self, table: &Object) -> String {
        let name = table.database().into_iter().filter(|it| !it.is_empty()).chain([table.name()]);
        let is_odd = |c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c);
        let name = name.collect_vec().join(".").replace(is_odd, "_");
        let path = format!("perf_iceberg/{}/{name}/", self.test);
        match self.engine {
            TableEngine::IcebergLocal => format!(
                "IcebergLocal(concat(getServerSetting('user_files_path'), {}))",
                sql::literal(&format!("/{path}"))
            ),
            TableEngine::IcebergS3 => {
                format!("IcebergS3(perf_s3, filename = {})", sql::literal(&path))
            }
        }
    }
}

/// The leading plain columns of the sorting key, which are all that Iceberg can sort by.
fn sort_order(text: &str, mut clauses: Cursor<'_>) -> Option<String> {
    clauses.skip_to(&["ORDER"]);
    clauses.eat("ORDER BY").then_some(())?;
    if clauses.sees("tuple (") {
        clauses.eat("tuple");
    }
    let key = list(&mut clauses).unwrap_or_else(|| vec![until(clauses.rest, &TABLE_CLAUSES)]);
    let is_plain = |tokens: &&&[Token<'_>]| match tokens {
        [name] => is_identifier(name),
        [name, direction] => is_identifier(name) && direction.is_any(&["ASC", "DESC"]),
        _ => false,
    };
    let columns = key.iter().take_while(is_plain).map(|tokens| source(text, tokens)).collect_vec();
    match columns[..] {
        [] => None,
        [column] => Some(format!("ORDER BY {column}")),
        _ => Some(format!("ORDER BY ({})", columns.join(", "))),
    }
}

fn is_identifier(token: &Token<'_>) -> bool {
    token.name().is_some() && !token.text.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether it is no index, projection, constraint or key. A column may be called `index` too.
fn is_column(tokens: &[Token<'_>]) -> bool {
    let has = |words: &[&str]| tokens.iter().skip(1).any(|token| token.is_any(words));
    match tokens[0].text.to_ascii_uppercase().as_str() {
        "INDEX" => !has(&["TYPE"]),
        "PROJECTION" => !has(&["SELECT", "INDEX"]),
        "CONSTRAINT" => !has(&["CHECK", "ASSUME"]),
        "PRIMARY" => !has(&["KEY"]),
        _ => true,
    }
}

/// Keeps the name, the widened type, NULL and DEFAULT.
fn column(text: &str, tokens: &[Token<'_>]) -> Result<String, UnsupportedColumn> {
    let unsupported = || UnsupportedColumn(source(text, tokens).to_owned());
    let (name, rest) = tokens.split_at(1);
    let mut cursor = Cursor { rest: until(rest, &COLUMN_CLAUSES), database: "" };
    let mut parts = vec![source(text, name).to_owned()];
    if cursor.rest.first().is_some_and(|first| !first.is_any(&DEFAULT_KINDS)) {
        parts.push(widened(text, &mut cursor).ok_or_else(unsupported)?);
    }
    let mut default = cursor;
    default.skip_to(&DEFAULT_KINDS);
    if !default.rest.is_empty() && !default.sees("DEFAULT") {
        return Err(unsupported());
    }
    parts.extend((!cursor.rest.is_empty()).then(|| source(text, cursor.rest).to_owned()));
    Ok(parts.join(" "))
}

/// Reads a type, and returns the nearest one that Iceberg can store, if there is any.
fn widened(text: &str, cursor: &mut Cursor<'_>) -> Option<String> {
    let all = cursor.rest;
    let name = cursor.name().filter(|name| !UNSUPPORTED_TYPES.contains(&name.as_str()))?;
    let arguments = list(cursor).unwrap_or_default();
    let element = |tokens: &&[Token<'_>]| {
        // An element of a named tuple starts with its name.
        let (label, rest) = tokens.split_at(tokens.get(1).is_some_and(|it| !it.is("(")).into());
        let kind = widened(text, &mut Cursor { rest, database: "" })?;
        Some(format!("{} {kind}", source(text, label)).trim_start().to_owned())
    };
    let elements = || Some(arguments.iter().map(element).collect::<Option<Vec<_>>>()?.join(", "));
    Some(match name.as_str() {
        "UInt8" | "UInt16" | "Int8" | "Int16" | "Bool" => "Int32".into(),
        "UInt64" => "Int64".into(),
        "IPv4" => "UInt32".into(),
        "IPv6" | "Enum" | "Enum8" | "Enum16" | "FixedString" => "String".into(),
        "Int128" | "UInt128" | "Int256" | "UInt256" => "Decimal(38, 0)".into(),
        "DateTime64" => match arguments.get(1) {
            Some(zone) => format!("DateTime64(6, {})", source(text, zone)),
            None => "DateTime64(6)".into(),
        },
        "LowCardinality" => elements()?,
        "Nullable" | "Array" | "Map" | "Tuple" => format!("{name}({})", elements()?),
        _ => source(text, &all[..all.len() - cursor.rest.len()]).to_owned(),
    })
}

/// Reads the items in the brackets that come next. A comma inside an array literal parts none.
fn list<'a>(cursor: &mut Cursor<'a>) -> Option<Vec<&'a [Token<'a>]>> {
    let all = cursor.rest;
    cursor.arguments()?;
    let inside = all.get(1..all.len() - cursor.rest.len() - 1)?;
    let mut depths = sql::with_depth(inside.iter().copied()).map(|(depth, _)| depth);
    let items = inside.split(|token| depths.next() == Some(0) && token.is(","));
    Some(items.filter(|item| !item.is_empty()).collect())
}

/// The tokens before the first of `keywords` outside brackets. An operand is no keyword.
fn until<'a>(tokens: &'a [Token<'a>], keywords: &[&str]) -> &'a [Token<'a>] {
    let mut pairs = sql::with_depth(tokens.iter().copied()).tuple_windows();
    let last = pairs.position(|((_, before), (depth, token))| {
        depth == 0 && token.is_any(keywords) && !before.needs_operand() && !before.is("DEFAULT")
    });
    last.map_or(tokens, |last| &tokens[..=last])
}

fn source<'a>(text: &'a str, tokens: &[Token<'_>]) -> &'a str {
    tokens.first().zip(tokens.last()).map_or("", |(first, last)| &text[first.offset..last.end()])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each statement after the rewrite, with `$name` for the engine of the table `name`.
    fn rewritten(statements: &[&str]) -> Result<Vec<String>, UnsupportedColumn> {
        let engine = TableEngine::IcebergS3;
        let mut rewriter = Rewriter { engine, test: "t", tables: BTreeSet::new() };
        let rewrite = |text: &&str| {
            let new = rewriter.create(text)?.or_else(|| rewriter.update(text));
            let new = new.unwrap_or((*text).to_owned());
            let start = "ENGINE = IcebergS3(perf_s3, filename = 'perf_iceberg/t/";
            Ok(new.replace(start, "$").replace("/')", ""))
        };
        statements.iter().map(rewrite).collect()
    }

    #[test]
    fn a_table_keeps_what_iceberg_has() {
        for (given, expected) in [
            (
                "create table if not exists d.a (k UInt64 CODEC(Delta, ZSTD), index UInt8 NULL, \
                 INDEX i k TYPE minmax, PROJECTION p (SELECT k), PRIMARY KEY (k)) \
                 engine ReplacingMergeTree(k) partition by k % 2 order by (k, index DESC, -k, k) \
                 settings index_granularity = 8;",
                "create table if not exists d.a (k Int64, index Int32 NULL) $d.a \
                 ORDER BY (k, index DESC)",
            ),
            (
                "CREATE TABLE `a b` (v Array(UInt8) DEFAULT [1, 2] COMMENT 'x', n DEFAULT ttl + 1, \
                 m Map(LowCardinality(String), Tuple(e Enum8('a' = 1), DateTime64(3, 'UTC'))), \
                 d Decimal(9, 2)) ENGINE = Memory",
                "CREATE TABLE `a b` (v Array(Int32) DEFAULT [1, 2], n DEFAULT ttl + 1, \
                 m Map(String, Tuple(e String, DateTime64(6, 'UTC'))), d Decimal(9, 2)) $a_b",
            ),
            (
                "CREATE TABLE a ENGINE = MergeTree ORDER BY tuple() AS SELECT 1 AS x ORDER BY x",
                "CREATE TABLE a $a AS SELECT 1 AS x ORDER BY x",
            ),
            (
                "CREATE TABLE a ENGINE = MergeTree() ORDER BY comment TTL d EMPTY AS SELECT 1",
                "CREATE TABLE a $a ORDER BY comment EMPTY AS SELECT 1",
            ),
            ("CREATE TABLE a AS b ENGINE = MergeTree ORDER BY f(x)", "CREATE TABLE a AS b $a"),
        ] {
            assert_eq!(rewritten(&[given]).unwrap(), [expected]);
        }
    }

    #[test]
    fn only_copies_and_updates_of_rewritten_tables_follow_them() {
        let others = [
            "CREATE TABLE c AS hits",
            "CREATE TABLE d (j JSON) ENGINE = Null",
            "CREATE TABLE e AS SELECT 1 AS ENGINE",
            "CREATE TABLE f (",
            "UPDATE c SET x = 1 WHERE 1",
        ];
        let own = [
            "CREATE TABLE a (x Date) ENGINE = Memory",
            "CREATE TABLE b AS a",
            "UPDATE b SET x = 1",
        ];
        let all = rewritten(&[&own[..], &others].concat()).unwrap();
        assert_eq!(all[1..3], ["CREATE TABLE b AS a $b", "ALTER TABLE b UPDATE x = 1"]);
        assert_eq!(all[3..], others);
    }

    #[test]
    fn a_column_that_iceberg_cannot_store_is_named() {
        for column in
            ["s Array(AggregateFunction(sum, UInt8))", "m UInt8 MATERIALIZED 1", "a ALIAS k"]
        {
            let create = format!("CREATE TABLE a (k Date, {column}) ENGINE = Memory");
            assert_eq!(rewritten(&[&create]).unwrap_err().0, column);
        }
    }
}
