//! Lists the objects that are on a server at one moment.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::side::{QueryError, Session};
use crate::sql::{GlobalKind, LOCAL_DATABASE_ENGINES, Object, identifier, is_system, literal};

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// Each object maps to its engine, or to an empty string if it has none.
    pub objects: BTreeMap<Object, String>,
    /// The server refused to list these kinds.
    pub unlisted: BTreeSet<GlobalKind>,
    /// These tables exist but are in no list. Only tables that were asked about are here.
    pub detached: BTreeSet<Object>,
}

/// What an inventory covers.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Whether to list the tables of every database but the system ones.
    pub whole_server: bool,
    pub databases: BTreeSet<String>,
    pub kinds: BTreeSet<GlobalKind>,
}

impl Scope {
    pub fn cover(&mut self, object: &Object) {
        match object {
            Object::Table { database, .. } => _ = self.databases.insert(database.clone()),
            Object::Global(kind, _) => _ = self.kinds.insert(*kind),
            Object::Database(_) => {}
        }
    }
}

impl Inventory {
    pub async fn take(session: &mut Session, scope: &Scope) -> Result<Inventory, QueryError> {
        let mut inventory = Inventory::default();
        let mut databases = Vec::new();
        for [name, engine] in list(session, ["name", "engine"], "system.databases").await? {
            let is_wanted =
                scope.databases.contains(&name) || scope.whole_server && !is_system(&name);
            if is_wanted && lists_its_tables(&engine) {
                databases.push(literal(&name));
            }
            inventory.objects.insert(Object::Database(name), engine);
        }
        if !databases.is_empty() {
            let tables = format!("system.tables WHERE database IN ({})", databases.join(", "));
            let listed = list(session, ["database", "name", "engine"], &tables).await?;
            for [database, name, engine] in listed {
                inventory.objects.insert(Object::Table { database, name }, engine);
            }
        }
        for &kind in &scope.kinds {
            match list(session, ["name"], &kind.system_table()).await {
                Ok(names) => {
                    let objects = names.into_iter().map(|[name]| Object::Global(kind, name));
                    inventory.objects.extend(objects.map(|object| (object, String::new())));
                }
                Err(QueryError::Server { .. }) => _ = inventory.unlisted.insert(kind),
                Err(error) => return Err(error),
            }
        }
        Ok(inventory)
    }

    /// An old server lets a new table take over the files of a detached one of the same name.
    pub async fn ask_if_detached(
        &mut self,
        session: &mut Session,
        object: &Object,
    ) -> Result<(), QueryError> {
        let Object::Table { database, name } = object else { return Ok(()) };
        if self.may_have(object) || !self.has(&Object::Database(database.clone())) {
            return Ok(());
        }
        let sql = format!("SHOW CREATE {}.{}", identifier(database), identifier(name));
        match session.rows(&sql).await {
            Ok(rows) if !rows.is_empty() => _ = self.detached.insert(object.clone()),
            Ok(_) | Err(QueryError::Server { .. }) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// The databases whose tables can be listed, other than the system's own.
    pub fn listed_databases(&self) -> impl Iterator<Item = &str> {
        self.objects.iter().filter_map(|(object, engine)| match object {
            Object::Database(name) if lists_its_tables(engine) && !is_system(name) => Some(&**name),
            _ => None,
        })
    }

    pub fn has(&self, object: &Object) -> bool {
        self.objects.contains_key(object)
    }

    /// Whether the object exists, or may exist because the inventory could not list it.
    pub fn may_have(&self, object: &Object) -> bool {
        let is_unlisted = match object {
            Object::Table { database, .. } => {
                let engine = self.objects.get(&Object::Database(database.clone()));
                engine.is_some_and(|engine| !lists_its_tables(engine))
            }
            Object::Database(_) => false,
            Object::Global(kind, _) => self.unlisted.contains(kind),
        };
        is_unlisted || self.has(object) || self.detached.contains(object)
    }

    /// Returns what is here and was certainly not in `earlier`.
    pub fn since(&self, earlier: &Inventory) -> BTreeMap<Object, String> {
        let mut objects = self.objects.clone();
        objects.retain(|object, _| !earlier.may_have(object));
        objects
    }

    /// Finds a table that a restart may empty or remove.
    pub fn volatile(&self) -> Option<&Object> {
        const DURABLE: &str = "MergeTree Log View File RocksDB Dictionary Merge Distributed Null \
                               S3 URL Iceberg IcebergLocal GenerateRandom";
        let is_volatile = |object: &Object, engine: &str| match object {
            Object::Table { database, .. } => {
                let database = self.objects.get(&Object::Database(database.clone()));
                database.is_some_and(|engine| engine == "Memory")
                    || !DURABLE.split(' ').any(|family| engine.ends_with(family))
            }
            Object::Database(_) | Object::Global(..) => false,
        };
        let found = self.objects.iter().find(|(object, engine)| {
            !object.database().is_some_and(is_system) && is_volatile(object, engine)
        });
        found.map(|(object, _)| object)
    }
}

/// A database of any other engine asks another service, which may never answer, or keeps its tables hidden.
fn lists_its_tables(engine: &str) -> bool {
    LOCAL_DATABASE_ENGINES.contains(&engine) || ["Replicated", "Shared"].contains(&engine)
}

/// Reads the rows of `source` as one value. A setting such as `limit` would silently cut a result
/// of many rows, and a table that a list leaves out is no longer protected.
pub async fn list<const N: usize>(
    session: &mut Session,
    columns: [&str; N],
    source: &str,
) -> Result<Vec<[String; N]>, QueryError> {
    let row = columns.iter().map(|column| format!("hex({column}), ','")).join(", ");
    let sql = format!(
        "SELECT concat('=', arrayStringConcat(groupArray(listed))) \
         FROM (SELECT concat({row}) AS listed FROM {source} UNION ALL SELECT '' AS listed)"
    );
    let answer = session.rows(&sql).await?.concat().concat();
    decode(&answer).ok_or_else(|| QueryError::Server {
        code: None,
        message:
            "the list came back cut short; connect as a user whose profile has no setting that \
                  trims results, such as `offset`"
                .to_owned(),
    })
}

fn decode<const N: usize>(answer: &str) -> Option<Vec<[String; N]>> {
    let text = |hex: &str| {
        let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let bytes: Option<Vec<_>> = (0..hex.len()).step_by(2).map(byte).collect();
        Some(String::from_utf8_lossy(&bytes?).into_owned())
    };
    let values: Option<Vec<_>> =
        answer.strip_prefix('=')?.split_terminator(',').map(text).collect();
    values?.chunks(N).map(|row| row.to_vec().try_into().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_list_is_told_from_a_missing_or_broken_one() {
        assert_eq!(decode("=2C09,,"), Some(vec![[",\t".to_owned(), String::new()]]));
        assert_eq!(decode::<2>("="), Some(Vec::new()));
        for answer in ["", "=61,", "=6,61,"] {
            assert_eq!(decode::<2>(answer), None, "{answer}");
        }
    }
}
