//! Something on a server that has a name, and can be created and dropped.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::sql::identifier;

/// The variants are sorted so that tables are dropped before their databases.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Object {
    /// A table, a view or a dictionary.
    Table {
        database: String,
        name: String,
    },
    Database(String),
    /// Something outside any database.
    Global(GlobalKind, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GlobalKind {
    Function,
    NamedCollection,
    Workload,
    Resource,
    User,
    Role,
}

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

    pub fn system_table(self) -> String {
        format!("system.{}s", self.keywords().to_lowercase().replace(' ', "_"))
    }
}

impl Object {
    pub fn table(database: &str, name: &str) -> Object {
        Object::Table { database: database.to_owned(), name: name.to_owned() }
    }

    /// Its name, without any database.
    pub fn name(&self) -> &str {
        let (Object::Table { name, .. } | Object::Database(name) | Object::Global(_, name)) = self;
        name
    }

    /// The database that holds it.
    pub fn database(&self) -> Option<&str> {
        match self {
            Object::Table { database, .. } => Some(database),
            Object::Database(_) | Object::Global(..) => None,
        }
    }

    /// Whether they are the same object, or one is the database that holds the other.
    pub fn overlaps(&self, other: &Object) -> bool {
        let holds = |outer: &Object, inner: &Object| matches!(outer, Object::Database(name) if inner.database() == Some(name));
        self == other || holds(self, other) || holds(other, self)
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

pub fn is_system(database: &str) -> bool {
    ["system", "information_schema", "INFORMATION_SCHEMA", "_temporary_and_external_tables"]
        .contains(&database)
}
