//! The table that a workload's records are kept in.

use std::fmt;

use super::Result;
use super::hash::fnv;
use super::job::Job;
use crate::side::{QueryError, Session};
use crate::sql::{identifier, literal};

/// An alias column, which takes no room, marks a table as ours and holds a hash of its definition.
const MARKER_COLUMN: &str = "made_by_chperf";
const NOT_IMPLEMENTED: u32 = 48;

/// `Display` quotes it for SQL.
#[derive(Clone)]
pub struct Table {
    /// The default is the session's database.
    pub database: Option<String>,
    pub name: String,
}

/// Who created a table.
#[derive(Debug, PartialEq, Eq)]
pub enum Creator {
    ThisJob,
    /// A workload created it, but with other columns or another engine.
    AnotherJob {
        engine: String,
    },
    User,
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(database) = &self.database {
            write!(f, "{}.", identifier(database))?;
        }
        f.write_str(&identifier(&self.name))
    }
}

impl Table {
    /// The statement leaves an existing table alone, since another loader may just have made it.
    pub fn create_statement(&self, job: &Job) -> String {
        let ((columns, engine), marker) = (job.db.schema(), marker(job));
        let columns = format!("{columns}, {MARKER_COLUMN} String ALIAS {marker}");
        format!("CREATE TABLE IF NOT EXISTS {self} ({columns}) ENGINE = {engine}")
    }

    pub fn drop_statement(&self) -> String {
        format!("DROP TABLE IF EXISTS {self}")
    }

    /// Returns `None` if there is no such table.
    pub async fn creator(&self, session: &mut Session, job: &Job) -> Result<Option<Creator>> {
        let database = literal(self.database.as_deref().unwrap_or(session.database()));
        let name = literal(&self.name);
        let find = format!(
            "SELECT engine_full, create_table_query FROM system.tables \
             WHERE database = {database} AND name = {name}"
        );
        let rows = session.rows(&find).await?;
        let Some([engine, definition]) = rows.first().map(Vec::as_slice) else { return Ok(None) };
        Ok(Some(match definition {
            _ if definition.contains(&marker(job)) => Creator::ThisJob,
            _ if definition.contains(MARKER_COLUMN) => {
                Creator::AnotherJob { engine: engine.clone() }
            }
            _ => Creator::User,
        }))
    }

    /// Merges what the load left, where the engine can, so that both sides start alike.
    pub async fn optimize(&self, session: &mut Session) -> Result {
        match session.execute(&format!("OPTIMIZE TABLE {self} FINAL")).await {
            Err(QueryError::Server { code: Some(NOT_IMPLEMENTED), .. }) => Ok(()),
            ended => Ok(ended?),
        }
    }
}

fn marker(job: &Job) -> String {
    let (columns, engine) = job.db.schema();
    format!("'{:016x}'", fnv(format!("{columns}\n{engine}").as_bytes()))
}
