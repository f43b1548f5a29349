//! An open connection to the history tables.

use std::path::Path;
use std::time::Duration;

use super::tables::{FORMAT, Table};
use super::{HistoryError, Location, folder};
use crate::plan::Role;
use crate::side::{QueryError, Request, Session, SessionConfig, Side, SideConfig};
use crate::sql::{self, identifier, literal};

const DEFAULT_DATABASE: &str = "chperf_history";
const PATIENCE: Duration = Duration::from_secs(300);

pub struct History {
    session: Session,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum IfAbsent {
    Create,
    Refuse,
}

impl History {
    /// Does `work` on the history, once it has every table.
    pub async fn create(
        location: &Location,
        work: impl AsyncFnOnce(&mut History) -> Result<(), HistoryError>,
    ) -> Result<(), HistoryError> {
        History::connect(location, IfAbsent::Create, work).await
    }

    /// Does `work` on history that exists. Nothing is created on a server.
    pub async fn open(
        location: &Location,
        work: impl AsyncFnOnce(&mut History) -> Result<(), HistoryError>,
    ) -> Result<(), HistoryError> {
        match location {
            Location::Folder(path) if !folder::exists(path) => Err(absent(location)),
            Location::Folder(_) => History::create(location, work).await,
            _ => History::connect(location, IfAbsent::Refuse, work).await,
        }
    }

    /// Hands over the result of a reading statement, in chunks of TabSeparated.
    pub async fn query(
        &mut self,
        sql: &str,
        chunk: &mut (dyn FnMut(&[u8]) + Send),
    ) -> Result<(), HistoryError> {
        if sql::writes(sql) || sql::single_statement(sql).is_none() {
            let why = "only one statement, and one that reads, can be run on history";
            return Err(HistoryError::Refused(why.into()));
        }
        let id = format!("history.{:x}", rand::random::<u64>());
        let request = Request { sql, id: &id, limit: PATIENCE, format: "TabSeparated" };
        self.session.stream_tsv(request, chunk).await.map_err(|why| match why {
            QueryError::Server { .. } => HistoryError::Refused(why.to_string()),
            _ => HistoryError::broken(why),
        })
    }

    pub(super) async fn rows(&mut self, sql: &str) -> Result<Vec<Vec<String>>, HistoryError> {
        patiently(self.session.rows(sql)).await
    }

    pub(super) async fn execute(&mut self, sql: &str) -> Result<(), HistoryError> {
        patiently(self.session.execute(sql)).await
    }

    /// Whether an INSERT's rows reach the server as a SELECT each, under the limits of a query.
    pub(super) fn inserts_by_select(&self) -> bool {
        self.session.side().inserts_by_select()
    }

    async fn connect(
        location: &Location,
        if_absent: IfAbsent,
        work: impl AsyncFnOnce(&mut History) -> Result<(), HistoryError>,
    ) -> Result<(), HistoryError> {
        let (config, _lock) = match location {
            Location::Off => {
                let why = "history is off; give --history a folder or a server's URL";
                return Err(HistoryError::Refused(why.into()));
            }
            Location::Folder(path) => {
                let data = Some(folder::engine_data(path));
                (SideConfig { data, ..SideConfig::default() }, Some(folder::lock(path)?))
            }
            Location::Server(spec) => {
                (SideConfig { spec: spec.clone(), ..SideConfig::default() }, None)
            }
        };
        let side = Side::start(Role::Tested, config).await.map_err(|why| {
            let why = why.to_string().replace("PERF_TESTED_PASSWORD", "PERF_HISTORY_PASSWORD");
            HistoryError::Broken(why)
        })?;
        let worked = async {
            let session = patiently(side.session(SessionConfig::default())).await?;
            let mut history = History { session };
            history.enter_database(location, if_absent).await?;
            if let Location::Folder(path) = location {
                history.take_queue(path).await?;
            }
            work(&mut history).await
        };
        let worked = worked.await;
        side.stop().await;
        worked
    }

    /// Checks every table that exists before it creates any.
    async fn enter_database(
        &mut self,
        location: &Location,
        if_absent: IfAbsent,
    ) -> Result<(), HistoryError> {
        let named = self.session.side().spec().database().map(str::to_owned);
        let database = named.as_deref().unwrap_or(DEFAULT_DATABASE);
        let mut missing = Vec::new();
        for table in Table::ALL {
            if !self.holds(database, table).await? {
                missing.push(table);
            }
        }
        if !missing.is_empty() && if_absent == IfAbsent::Refuse {
            return Err(absent(location));
        }
        if !missing.is_empty() && named.is_none() {
            self.execute(&format!("CREATE DATABASE IF NOT EXISTS {DEFAULT_DATABASE}")).await?;
        }
        self.execute(&format!("USE {}", identifier(database))).await?;
        for table in missing {
            self.execute(&table.create()).await?;
        }
        Ok(())
    }

    /// Whether the table exists. One of that name that this release cannot use is an error.
    async fn holds(&mut self, database: &str, table: Table) -> Result<bool, HistoryError> {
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

    async fn take_queue(&mut self, path: &Path) -> Result<(), HistoryError> {
        for file in folder::queued(path)? {
            let report = crate::store::read(&file).map_err(|error| {
                HistoryError::Broken(format!("{error}\nmove that file away to go on without it"))
            })?;
            self.upload(&report).await?;
            folder::dequeue(&file)?;
        }
        Ok(())
    }
}

fn absent(location: &Location) -> HistoryError {
    HistoryError::Refused(format!(
        "there is no history in {location}; run some tests, or say where it is with --history"
    ))
}

async fn patiently<T>(
    work: impl Future<Output = Result<T, QueryError>>,
) -> Result<T, HistoryError> {
    let done = tokio::time::timeout(PATIENCE, work).await;
    done.unwrap_or(Err(QueryError::Timeout(PATIENCE))).map_err(HistoryError::broken)
}
