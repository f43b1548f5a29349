//! Finds the objects on a server that read or write tables which do not exist yet.
//!
//! A view outlasts the table that it reads, and `Merge` takes in every table that matches. A test
//! that creates such a table would feed the user's object, or be fed by it and drop the rows.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::inventory::{Inventory, list};
use crate::side::{QueryError, Session};
use crate::sql::{self, Object, TablePattern, literal};

/// This many names fit in the default `max_query_size`.
const NAMES_IN_A_QUERY: usize = 500;

/// Each new table or database, with the objects that lead to it.
pub type Dependents = BTreeMap<Object, BTreeSet<Object>>;

/// `scratch` is a database whose name nobody else knows, and whose objects are nobody's.
pub async fn find(
    session: &mut Session,
    server: &Inventory,
    new: &BTreeSet<&Object>,
    scratch: Option<&str>,
) -> Result<Dependents, QueryError> {
    let mut found = Dependents::new();
    for [database, name, definition] in definitions(session, server, new, scratch).await? {
        let references = sql::references(&definition, &database);
        let mut reached = Vec::new();
        for table in references.tables {
            // RENAME DATABASE brings tables that no statement names.
            let holder = table.database().map(|name| Object::Database(name.to_owned()));
            reached.extend(holder.into_iter().chain([table]).filter(|it| new.contains(it)));
        }
        for pattern in &references.patterns {
            reached.extend(matching(session, pattern, new).await?);
        }
        for object in reached {
            found.entry(object).or_default().insert(Object::table(&database, &name));
        }
    }
    Ok(found)
}

/// The server leaves out most definitions that cannot matter, since it may have very many.
async fn definitions(
    session: &mut Session,
    server: &Inventory,
    new: &BTreeSet<&Object>,
    scratch: Option<&str>,
) -> Result<Vec<[String; 3]>, QueryError> {
    let databases = server.listed_databases().filter(|name| Some(*name) != scratch);
    let databases = databases.map(literal).join(", ");
    if new.is_empty() || databases.is_empty() {
        return Ok(Vec::new());
    }
    let known = new.iter().filter(|object| scratch.is_none() || object.database() != scratch);
    let names = known.map(|object| sql::may_name(object)).collect_vec();
    let has = |pattern: &str| format!("match(create_table_query, {})", literal(pattern));
    let condition = match names.len() {
        0 => format!("engine NOT LIKE '%MergeTree' AND {}", has(sql::HAS_PATTERN)),
        1..=NAMES_IN_A_QUERY => has(&format!("{}|{}", sql::HAS_PATTERN, names.join("|"))),
        _ => "1".to_owned(),
    };
    let tables = format!("system.tables WHERE database IN ({databases}) AND {condition}");
    list(session, ["database", "name", "create_table_query"], &tables).await
}

/// The server applies the pattern, so that it means exactly what it means to `Merge`.
async fn matching(
    session: &mut Session,
    pattern: &TablePattern,
    new: &BTreeSet<&Object>,
) -> Result<Vec<Object>, QueryError> {
    let tables = new.iter().filter_map(|table| Some((table.database()?, table.name())));
    let mut found = Vec::new();
    for tables in tables.collect_vec().chunks(NAMES_IN_A_QUERY) {
        let pairs =
            tables.iter().map(|(holder, name)| format!("[{}, {}]", literal(holder), literal(name)));
        let source = format!(
            "(SELECT arrayJoin([{}]) AS pair) WHERE match(pair[1], {}) AND match(pair[2], {})",
            pairs.format(", "),
            literal(&pattern.database),
            literal(&pattern.name)
        );
        match list(session, ["pair[1]", "pair[2]"], &source).await {
            Ok(rows) => found.extend(rows.iter().map(|[holder, name]| Object::table(holder, name))),
            // The code is CANNOT_COMPILE_REGEXP. An object with such a pattern reads nothing.
            Err(QueryError::Server { code: Some(427), .. }) => {}
            Err(why) => return Err(why),
        }
    }
    Ok(found)
}
