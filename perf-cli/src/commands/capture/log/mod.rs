//! The costliest distinct SELECTs of a query log, on a server or in files.

mod files;
mod ranking;

use std::collections::BTreeMap;

pub use self::files::of_files;
use self::ranking::{Table, rank};
use super::error::CaptureError;
use super::server::{Server, TIME_LIMIT};

#[derive(Debug, Default)]
pub struct Log {
    /// The one with the most time in total comes first.
    pub queries: Vec<LoggedQuery>,
    /// These two count every SELECT, also those that are not in `queries`.
    pub distinct: u64,
    pub total_milliseconds: u64,
}

/// Queries that differ only in their literals.
#[derive(Debug)]
pub struct LoggedQuery {
    /// A hash of its database and of its text without the literals.
    pub key: u64,
    /// The text and the settings are those of the slowest run.
    pub text: String,
    pub settings: BTreeMap<String, String>,
    pub runs: u64,
    /// A run counts for at least a millisecond.
    pub total_milliseconds: u64,
    /// When it last ran, as `2026-12-26 10:00:00`.
    pub last_run: Option<String>,
    /// Old servers log neither the current database nor the tables.
    pub database: Option<String>,
    /// Each as `database.table`.
    pub tables: Vec<String>,
}

impl LoggedQuery {
    /// Whether the text is as long as the default of `log_queries_cut_to_length`.
    pub fn is_cut(&self) -> bool {
        self.text.len() >= 99_990
    }

    pub fn reads_temporary_table(&self) -> bool {
        self.tables.iter().any(|name| name.starts_with("_temporary_and_external_tables."))
    }
}

/// Reads somewhat more than `top` queries, since the caller will find that some are of no use.
fn candidates(top: u16) -> u16 {
    2 * top + 20
}

pub async fn of_server(server: &mut Server, top: u16, days: u16) -> Result<Log, CaptureError> {
    const LOG: &str = "system.query_log";
    let columns =
        "SELECT name FROM system.columns WHERE database = 'system' AND table = 'query_log'";
    let columns = server.read(LOG, columns).await?.concat();
    if columns.is_empty() {
        return Err(CaptureError::NoLog(server.name()));
    }
    let runs = Table { name: LOG, columns: &columns, is_export: false }.runs();
    let runs = format!(
        "{runs} AND event_date >= today() - {days} AND event_time >= now() - {days} * 86400"
    );
    let log = rank(&mut server.session, &runs, candidates(top), Some(TIME_LIMIT)).await;
    let log = log.map_err(|cause| server.unreadable(LOG, cause))?;
    if log.queries.is_empty() {
        return Err(CaptureError::EmptyLog { server: server.name(), days });
    }
    Ok(log)
}
