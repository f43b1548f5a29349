//! The definitions on a server that some queries may need.
//!
//! Any word of a query or of a definition may be a name. That finds too much, which costs only
//! time: [`super::references`] decides what goes into the folder.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use perf_runtime::internal::harness::warn;
use perf_runtime::internal::plan::{Sides, Step};
use perf_runtime::internal::side::QueryError;
use perf_runtime::internal::sql::{self, GlobalKind, Object};

use super::clauses::Create;
use super::references::{self, matches};
use crate::commands::capture::error::CaptureError;
use crate::commands::capture::server::Server;
use crate::commands::capture::syntax;

/// Each query comes with its current database.
pub async fn definitions(
    server: &mut Server,
    queries: impl Iterator<Item = (&str, &str)>,
) -> Result<Vec<Step>, CaptureError> {
    let databases =
        server.read("system.databases", "SELECT name, engine FROM system.databases").await?;
    let mut unread: Vec<(String, String)> = databases.into_iter().flatten().tuples().collect();
    unread.retain(|(name, _)| !sql::is_system(name));
    let mut named = BTreeSet::new();
    // Old servers have no SQL functions.
    let functions = server.rows(super::FUNCTIONS).await.unwrap_or_default().into_iter().flatten();
    let function = |(name, sql)| (Object::Global(GlobalKind::Function, name), sql);
    let mut unused: BTreeMap<_, String> = functions.tuples().map(function).collect();

    let mut texts: Vec<_> = queries.map(|(text, at)| (text.to_owned(), at.to_owned())).collect();
    let (mut words, mut patterns, mut steps) = (BTreeSet::new(), Vec::new(), Vec::new());
    while !texts.is_empty() {
        for (text, database) in texts.drain(..) {
            words.extend(words_of(&text));
            patterns.extend(sql::references(&text, &database).patterns);
            let references = references::find(&text, &database, &BTreeSet::new());
            let tables = references.into_iter().flat_map(|reference| reference.objects);
            named.extend(tables.filter_map(|table| table.database().map(str::to_owned)));
            words.insert(database);
        }
        let may_hold = |(name, engine): &mut (String, String)| {
            // To list the tables of any other database, the server asks another system.
            let is_local = sql::LOCAL_DATABASE_ENGINES.contains(&engine.as_str())
                || ["Replicated", "Shared"].contains(&engine.as_str());
            if !is_local {
                return named.contains(name);
            }
            words.contains(name) || patterns.iter().any(|it| matches(&it.database, name))
        };
        for (database, _) in unread.extract_if(.., may_hold).collect_vec() {
            match tables(server, &database).await {
                Err(lost @ CaptureError::Server { cause: QueryError::Connection(_), .. }) => {
                    return Err(lost);
                }
                Err(why) => warn(format_args!("the database {database} is left out: {why}")),
                Ok(found) => unused.extend(found),
            }
        }
        let is_wanted = |object: &Object, definition: &str| {
            let is_covered = |database| {
                patterns
                    .iter()
                    .any(|it| matches(&it.database, database) && matches(&it.name, object.name()))
            };
            words.contains(object.name())
                || object.database().is_some_and(is_covered)
                || target(definition).is_some_and(|table| words.contains(table.name()))
        };
        let wanted = unused.iter().filter(|(object, sql)| is_wanted(object, sql));
        for object in wanted.map(|(object, _)| object.clone()).collect_vec() {
            let definition = unused.remove(&object).unwrap_or_default();
            texts.push((definition.clone(), object.database().unwrap_or_default().to_owned()));
            steps.push(Step { sql: Sides::both(definition), ..Step::default() });
        }
    }
    // What is found later is needed earlier.
    steps.reverse();
    Ok(steps)
}

async fn tables(
    server: &mut Server,
    database: &str,
) -> Result<Vec<(Object, String)>, CaptureError> {
    let query = format!(
        "SELECT name, create_table_query FROM system.tables \
         WHERE database = {} AND substring(name, 1, 1) != '.'",
        sql::literal(database)
    );
    let rows = server.read("system.tables", &query).await?.into_iter().flatten();
    Ok(rows.tuples().map(|(name, sql)| (Object::table(database, &name), sql)).collect())
}

fn target(definition: &str) -> Option<Object> {
    definition.starts_with("CREATE MATERIALIZED").then_some(())?;
    Create::read(&syntax::tokens(definition), "")?.target("")
}

fn words_of(text: &str) -> Vec<String> {
    let whole = sql::code(text).filter_map(|token| syntax::constant(&[token]));
    let with_parts = |whole: String| {
        let parts = whole.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned);
        parts.chain([whole.clone()]).collect_vec()
    };
    whole.flat_map(with_parts).collect()
}
