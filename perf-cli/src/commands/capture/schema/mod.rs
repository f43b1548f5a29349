//! The definitions of a server or of a dump, made local.

mod alter;
mod catalog;
mod clauses;
mod columns;
pub mod dump;
pub mod fetch;
mod local;
mod names;
mod references;
pub mod replay;

pub use self::catalog::Catalog;
pub use self::names::{Created, Schema};
pub use self::references::most_read_database;

/// Each SQL function's name and definition.
const FUNCTIONS: &str = "SELECT name, create_query FROM system.functions WHERE create_query != ''";
