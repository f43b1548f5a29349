//! Keeps results over time in three ClickHouse tables. They are on a server, or in a folder that
//! the embedded engine opens.

mod connection;
mod folder;
mod queue;
mod rows;
mod tables;
mod upload;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

pub use connection::History;
pub use rows::CLIENT_TIME;
pub use upload::Uploaded;

use crate::outcome::{Report, Status};
use crate::plan::Role;
use crate::runner::Signals;
use crate::side::{QueryError, Side, SideConfig, SideError, SideSpec};

pub type Result<T = (), E = HistoryError> = std::result::Result<T, E>;

/// Where history is kept.
#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    Off,
    Folder(PathBuf),
    Server(SideSpec),
}

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    /// The request cannot be met as it stands.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Broken(String),
}

impl From<QueryError> for HistoryError {
    fn from(cause: QueryError) -> HistoryError {
        HistoryError::Broken(cause.to_string())
    }
}

impl FromStr for Location {
    type Err = Box<dyn std::error::Error + Send + Sync>;

    fn from_str(text: &str) -> Result<Location, Self::Err> {
        match text {
            "" => Err("expected a folder, a server's URL or `off`".into()),
            "off" => Ok(Location::Off),
            _ if text.contains("://") => Ok(Location::Server(text.parse()?)),
            _ if is_address(text) => {
                Err("a server's URL starts with http[s]:// or tcp[s]://".into())
            }
            _ => Ok(Location::Folder(text.into())),
        }
    }
}

/// Whether the text is `[user:password@]host:port[/database]`, which must not name a folder.
pub fn is_address(text: &str) -> bool {
    text.split('/').next().is_some_and(|start| start.contains(':'))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Off => f.write_str("off"),
            Location::Folder(folder) => folder.display().fmt(f),
            Location::Server(server) => server.fmt(f),
        }
    }
}

/// Keeps a run that has just ended. A folder only queues it, so that no run waits for an engine.
pub async fn record(location: &Location, report: &Report) -> Result {
    match location {
        Location::Off => Ok(()),
        _ if report.tests.iter().all(|test| test.status == Status::Skipped) => Ok(()),
        Location::Folder(path) => folder::enqueue(path, report),
        Location::Server(_) => {
            let reports = std::slice::from_ref(report);
            History::create(location, async |history| history.upload(reports).await.map(drop)).await
        }
    }
}

impl History {
    /// Does `work` on the history, after creating any table that it lacks.
    pub async fn create(
        location: &Location,
        work: impl AsyncFnOnce(&mut History) -> Result,
    ) -> Result {
        with_history(location, true, work).await
    }

    /// Does `work` on a history that exists. Nothing is created on a server.
    pub async fn open(
        location: &Location,
        work: impl AsyncFnOnce(&mut History) -> Result,
    ) -> Result {
        match location {
            Location::Folder(path) if !folder::exists(path) => Err(absent(location)),
            _ => with_history(location, matches!(location, Location::Folder(_)), work).await,
        }
    }
}

async fn with_history(
    location: &Location,
    creates: bool,
    work: impl AsyncFnOnce(&mut History) -> Result,
) -> Result {
    let (mut config, mut _lock) = (SideConfig::default(), None);
    match location {
        Location::Off => {
            let why = "history is off; give --history a folder or a server's URL";
            return Err(HistoryError::Refused(why.into()));
        }
        Location::Folder(path) => {
            _lock = Some(folder::lock(path)?);
            config.data = Some(folder::engine_data(path));
            config.extra_config = folder::ENGINE_CONFIG.into();
        }
        Location::Server(spec) => config.spec = spec.clone(),
    }
    let (signals, mut started) = (Signals::watch(), None);
    let working = async {
        let side = started.insert(Side::start(Role::Tested, config).await.map_err(not_started)?);
        let mut history = History::connect(side, creates).await?.ok_or_else(|| absent(location))?;
        if let Location::Folder(path) = location {
            queue::upload(&mut history, path).await?;
        }
        let worked = work(&mut history).await;
        // Damage may be the reason why the work found nothing, so it comes first.
        match location {
            Location::Folder(_) => history.check_parts(location).await.and(worked),
            _ => worked,
        }
    };
    let worked = tokio::select! {
        worked = Box::pin(working) => worked,
        reason = signals.next_request() => Err(HistoryError::Broken(reason.into())),
    };
    if let Some(side) = started {
        side.stop().await;
    }
    worked
}

fn not_started(why: SideError) -> HistoryError {
    HistoryError::Broken(why.to_string().replace("PERF_TESTED_PASSWORD", "PERF_HISTORY_PASSWORD"))
}

fn absent(location: &Location) -> HistoryError {
    HistoryError::Refused(format!(
        "there is no history in {location}; run some tests, or say where it is with --history"
    ))
}
