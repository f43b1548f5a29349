//! What is on a server at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::plan::sql::{identifier, literal};
use crate::side::{QueryError, Session};

/// Ordered so that dropping in this order takes tables before their databases.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Object {
    /// A table, a view or a dictionary.
    Table {
        database: String,
        name: String,
    },
    Database(String),
    /// Something outside any database.
    Global(GlobalKind, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum GlobalKind {
    Function,
    NamedCollection,
    Workload,
    Resource,
    User,
    Role,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Inventory {
    /// With its engine, where it has one.
    pub objects: BTreeMap<Object, String>,
    /// The server would not list these.
    unlisted: BTreeSet<GlobalKind>,
}

/// What an inventory covers.
#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    /// The tables of every database that the server stores itself, besides its own.
    pub whole_server: bool,
    pub databases: BTreeSet<String>,
    pub kinds: BTreeSet<GlobalKind>,
}

/// Listing the tables of any other kind of database asks another service, which may never answer.
pub(super) const LOCAL_DATABASE_ENGINES: [&str; 5] =
    ["Atomic", "Ordinary", "Memory", "Lazy", "Overlay"];

impl GlobalKind {
    pub const ALL: [GlobalKind; 6] = {
        use GlobalKind::*;
        [Function, NamedCollection, Workload, Resource, User, Role]
    };

    pub fn keywords(self) -> &'static str {
        match self {
            GlobalKind::Function => "FUNCTION",
            GlobalKind::NamedCollection => "NAMED COLLECTION",
            GlobalKind::Workload => "WORKLOAD",
            GlobalKind::Resource => "RESOURCE",
            GlobalKind::User => "USER",
            GlobalKind::Role => "ROLE",
        }
    }

    fn listing(self) -> String {
        format!("SELECT name FROM system.{}s", self.keywords().to_lowercase().replace(' ', "_"))
    }
}

impl Object {
    pub fn table(database: &str, name: &str) -> Object {
        Object::Table { database: database.to_owned(), name: name.to_owned() }
    }

    /// The database that holds it.
    pub fn database(&self) -> Option<&str> {
        match self {
            Object::Table { database, .. } => Some(database),
            Object::Database(_) | Object::Global(..) => None,
        }
    }

    /// Whether the server makes and removes it by itself.
    pub fn is_internal(&self) -> bool {
        matches!(self, Object::Table { database, name } if is_system(database) || name.starts_with('.'))
    }

    pub fn drop_statement(&self, engine: &str) -> String {
        match self {
            Object::Table { database, name } => {
                let kind = if engine == "Dictionary" { "DICTIONARY" } else { "TABLE" };
                format!("DROP {kind} IF EXISTS {}.{}", identifier(database), identifier(name))
            }
            Object::Database(name) => format!("DROP DATABASE IF EXISTS {}", identifier(name)),
            Object::Global(kind, name) => {
                format!("DROP {} IF EXISTS {}", kind.keywords(), identifier(name))
            }
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Object::Table { database, name } => write!(f, "table {database}.{name}"),
            Object::Database(name) => write!(f, "database {name}"),
            Object::Global(kind, name) => write!(f, "{} {name}", kind.keywords().to_lowercase()),
        }
    }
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
        let mut databases = scope.databases.clone();
        let rows = session.rows("SELECT name, engine FROM system.databases").await?;
        for (name, engine) in rows.into_iter().flatten().tuples() {
            if scope.whole_server && LOCAL_DATABASE_ENGINES.contains(&&*engine) && !is_system(&name)
            {
                databases.insert(name.clone());
            }
            inventory.objects.insert(Object::Database(name), engine);
        }
        let tables = format!(
            "SELECT database, name, engine FROM system.tables WHERE database IN ({})",
            databases.iter().map(|name| literal(name)).join(", ")
        );
        for (database, name, engine) in session.rows(&tables).await?.into_iter().flatten().tuples()
        {
            inventory.objects.insert(Object::Table { database, name }, engine);
        }
        for &kind in &scope.kinds {
            match session.rows(&kind.listing()).await {
                Ok(rows) => inventory.objects.extend(
                    rows.into_iter()
                        .flatten()
                        .map(|name| (Object::Global(kind, name), String::new())),
                ),
                Err(QueryError::Server { .. }) => _ = inventory.unlisted.insert(kind),
                Err(error) => return Err(error),
            }
        }
        Ok(inventory)
    }

    pub fn has(&self, object: &Object) -> bool {
        self.objects.contains_key(object)
    }

    /// Whether it is there, or nothing proves that it is not.
    pub fn may_have(&self, object: &Object) -> bool {
        self.has(object)
            || matches!(object, Object::Global(kind, _) if self.unlisted.contains(kind))
    }

    /// What is here and was certainly not in `earlier`.
    pub fn since(&self, earlier: &Inventory) -> BTreeMap<Object, String> {
        let mut objects = self.objects.clone();
        objects.retain(|object, _| !earlier.may_have(object));
        objects
    }

    /// Something that a restart may empty or remove.
    pub fn volatile(&self) -> Option<&Object> {
        const DURABLE: [&str; 12] = [
            "MergeTree",
            "Log",
            "View",
            "File",
            "RocksDB",
            "Dictionary",
            "Merge",
            "Distributed",
            "Null",
            "S3",
            "URL",
            "GenerateRandom",
        ];
        let is_volatile = |object: &Object, engine: &str| match object {
            Object::Table { database, .. } => {
                let database = self.objects.get(&Object::Database(database.clone()));
                database.is_some_and(|engine| engine == "Memory")
                    || !DURABLE.iter().any(|family| engine.ends_with(family))
            }
            Object::Database(_) | Object::Global(..) => false,
        };
        let found = self.objects.iter().find(|(object, engine)| {
            !object.database().is_some_and(is_system) && is_volatile(object, engine)
        });
        found.map(|(object, _)| object)
    }
}

fn is_system(database: &str) -> bool {
    ["system", "information_schema", "INFORMATION_SCHEMA", "_temporary_and_external_tables"]
        .contains(&database)
}
