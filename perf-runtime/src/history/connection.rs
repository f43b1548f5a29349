//! Connects to the history tables, and runs statements on them.

use std::time::Duration;

use super::tables::{FORMAT, Table};
use super::{HistoryError, Location, Result};
use crate::side::{BrokenParts, QueryError, Request, Session, SessionConfig, Side, within};
use crate::sql::{self, identifier, literal};

const DEFAULT_DATABASE: &str = "chperf_history";
const TIMEOUT: Duration = Duration::from_secs(300);

pub struct History {
    pub(super) session: Session,
}

impl History {
    /// Connects to the history's database. Every table that exists is checked before any is
    /// created, and none is created unless `creates` is set. Returns `None` if one is then missing.
    pub(super) async fn connect(side: &Side, creates: bool) -> Result<Option<History>> {
        let session = within(TIMEOUT, side.session(SessionConfig::default())).await?;
        let (mut history, named) = (History { session }, side.spec().database());
        let database = named.unwrap_or(DEFAULT_DATABASE);
        let mut missing = Vec::new();
        for table in Table::ALL {
            if !history.holds(database, table).await? {
                missing.push(table);
            }
        }
        if !missing.is_empty() && !creates {
            return Ok(None);
        }
        if !missing.is_empty() && named.is_none() {
            history.execute(&format!("CREATE DATABASE IF NOT EXISTS {DEFAULT_DATABASE}")).await?;
        }
        history.execute(&format!("USE {}", identifier(database))).await?;
        for table in missing {
            history.execute(&table.create()).await?;
        }
        Ok(Some(history))
    }

    /// Hands over the result of a reading statement, in chunks of TabSeparated.
    pub async fn query(&mut self, sql: &str, chunk: &mut (dyn FnMut(&[u8]) + Send)) -> Result {
        if sql::writes(sql) || sql::single_statement(sql).is_none() {
            let why = "only one statement, and one that reads, can be run on history";
            return Err(HistoryError::Refused(why.into()));
        }
        let id = format!("history.{:x}", rand::random::<u64>());
        let request = Request { sql, id: &id, limit: TIMEOUT, format: "TabSeparated" };
        self.session.stream_tsv(request, chunk).await.map_err(|why| match why {
            QueryError::Server { .. } => HistoryError::Refused(why.to_string()),
            _ => why.into(),
        })
    }

    /// Returns a small result, with each value as text.
    pub async fn rows(&mut self, sql: &str) -> Result<Vec<Vec<String>>> {
        Ok(within(TIMEOUT, self.session.rows(sql)).await?)
    }

    pub(super) async fn execute(&mut self, sql: &str) -> Result {
        Ok(within(TIMEOUT, self.session.execute(sql)).await?)
    }

    pub(super) async fn broken_parts(&mut self) -> Result<Option<BrokenParts>> {
        Ok(within(TIMEOUT, BrokenParts::find(&mut self.session)).await?)
    }

    /// Fails if the engine has started without some of the rows.
    pub(super) async fn check_parts(&mut self, location: &Location) -> Result {
        let Some(parts) = self.broken_parts().await? else {
            return Ok(());
        };
        Err(HistoryError::Broken(format!(
            "the history in {location} is damaged, so runs are missing. {parts}\nRestore the \
             history from a backup, or remove those folders and repeat `chperf history upload` \
             for the reports that you still have"
        )))
    }

    /// Returns whether the table exists. One of that name that this release cannot use is an error.
    async fn holds(&mut self, database: &str, table: Table) -> Result<bool> {
        let name = table.name();
        let columns = format!(
            "SELECT name FROM system.columns WHERE database = {} AND table = '{name}'",
            literal(database)
        );
        let columns = self.rows(&columns).await?.concat();
        if columns.is_empty() {
            return Ok(false);
        }
        let has = |wanted: &str| columns.iter().any(|column| column == wanted);
        if has("format_version") {
            let newer = format!(
                "SELECT format_version FROM {}.{name} WHERE format_version > {FORMAT} LIMIT 1",
                identifier(database)
            );
            if let Some(version) = self.rows(&newer).await?.concat().first() {
                return Err(HistoryError::Refused(format!(
                    "{database}.{name} holds history of format {version}, and this release knows \
                     format {FORMAT}; upgrade chperf"
                )));
            }
        }
        match table.columns().find(|(column, _)| !has(column)) {
            None => Ok(true),
            Some((column, _)) => Err(HistoryError::Refused(format!(
                "{database}.{name} is not a history table, as it has no column {column}; it was \
                 left alone. Name another database at the end of the history URL"
            ))),
        }
    }
}
