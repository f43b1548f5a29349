//! How our own work on a side fails.

use std::io;
use std::path::PathBuf;

use itertools::Itertools;

use crate::runner::quote;
use crate::side::{BrokenParts, QueryError, SideError};
use crate::sql::Object;

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error(transparent)]
    Side(#[from] SideError),
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error("{statement} failed: {reason}")]
    Statement { statement: String, reason: String },
    #[error("cannot list the server's tables: {0}")]
    Inventory(QueryError),
    #[error("cannot look for {0}: {1}")]
    Lookup(Object, QueryError),
    #[error(
        "cannot check whether the server's views and tables lead to the new tables: {0}; to go \
         without that check, pass --allow-change-existing and --allow-write-outside"
    )]
    Dependents(QueryError),
    #[error("cannot read {0}: {1}; remove it, and every table there counts as a dataset")]
    ReadJournal(PathBuf, io::Error),
    #[error(
        "--data is damaged. {0}\nGive an empty --data folder to load it anew, or remove those \
         folders to go on without their rows"
    )]
    Damaged(BrokenParts),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
    #[error(
        "cannot create a scratch database: {0}; name a database in the side's URL, or pass \
         --read-only"
    )]
    Scratch(QueryError),
    #[error("{}", .0.iter().map(|(it, why)| format!("cannot remove {it}: {why}")).join("\n"))]
    NotRemoved(Vec<(Object, QueryError)>),
    #[error(
        "the test moved data that was there before it, which may now be in {}; chperf has left \
         that alone, for you to move back",
        .0.iter().join(", ")
    )]
    MovedData(Vec<Object>),
    #[error("cannot start the engine again: {0}")]
    Restart(SideError),
    #[error("that lost {}", .0.iter().join(", "))]
    LostInRestart(Vec<Object>),
}

impl HostError {
    pub fn statement(sql: &str, origin: Option<&str>, reason: impl ToString) -> HostError {
        HostError::Statement { statement: quote(sql, origin), reason: reason.to_string() }
    }
}
