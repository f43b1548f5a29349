//! Results over time, in three ClickHouse tables: in a folder, through the embedded engine, or on a
//! server.

mod folder;
mod read;
mod render;
mod rows;
mod series;
mod shifts;
mod store;
mod tables;
mod upload;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

pub use read::Selection;
pub use render::{Scale, View};
pub use store::History;
pub use upload::Uploaded;

use crate::outcome::{Report, Status};
use crate::side::SideSpec;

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

impl HistoryError {
    fn broken(cause: impl fmt::Display) -> HistoryError {
        HistoryError::Broken(cause.to_string())
    }
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Location, String> {
        match text {
            "" => Err("expected a folder, a server's URL or `off`".into()),
            "off" => Ok(Location::Off),
            _ if text.contains("://") => {
                text.parse::<SideSpec>().map(Location::Server).map_err(|error| error.to_string())
            }
            _ if is_address(text) => {
                Err("a server's URL starts with http[s]:// or tcp[s]://".into())
            }
            _ => Ok(Location::Folder(text.into())),
        }
    }
}

/// Whether it is `[user:password@]host:port[/database]`, which must not become a folder's name.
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
pub async fn record(location: &Location, report: &Report) -> Result<(), HistoryError> {
    match location {
        Location::Off => Ok(()),
        _ if report.tests.iter().all(|test| test.status == Status::Skipped) => Ok(()),
        Location::Folder(path) => folder::enqueue(path, report),
        Location::Server(_) => {
            History::create(location, async |history| history.upload(report).await.map(drop)).await
        }
    }
}
