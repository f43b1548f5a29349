//! A ClickHouse to run on: embedded, a binary that we start, or a server over HTTP or TCP.
#![allow(unused)]

pub mod libraries;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::outcome::{SideInfo, Usage};
use crate::plan::Role;

/// `--reference` or `--tested`. `Display` and `Debug` leave the password out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SideSpec {}

impl std::str::FromStr for SideSpec {
    type Err = SideError;
    fn from_str(text: &str) -> Result<Self, SideError> {
        todo!()
    }
}
impl std::fmt::Display for SideSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}
impl SideSpec {
    /// Whether we start it, and so may do anything to it.
    pub fn is_ours(&self) -> bool {
        todo!()
    }
    pub fn is_embedded(&self) -> bool {
        todo!()
    }
    /// The database that a URL names.
    pub fn database(&self) -> Option<&str> {
        todo!()
    }
    /// Supplies the password where the URL has none.
    pub fn with_password(self, password: &str) -> Self {
        todo!()
    }
}

#[derive(Clone, Debug, Default)]
pub struct SideConfig {
    pub spec: SideSpec,
    /// For every session on this side; they beat a session's own.
    pub settings: BTreeMap<String, String>,
    /// Where a side that we start keeps its data; a temporary folder otherwise.
    pub data: Option<PathBuf>,
    /// Have the server refuse every write.
    pub read_only: bool,
    /// Children of the root of the configuration file of a side that we start.
    pub extra_config: String,
    /// For shell queries on a server that is not ours.
    pub binary: Option<PathBuf>,
    pub http_port: Option<u16>,
    pub tcp_port: Option<u16>,
}

/// A side could not be named, fetched, started or reached.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SideError(String);

#[derive(Clone, Debug, thiserror::Error)]
pub enum QueryError {
    /// Server code 159, a server that did not answer in time, or a shell query's expired limit.
    #[error("timed out after {0:?}")]
    Timeout(Duration),
    #[error("{message}")]
    Server { code: Option<u32>, message: String },
    /// The connection failed, so the statement may or may not have run.
    #[error("{0}")]
    Connection(String),
    #[error("{0}")]
    Shell(String),
}

/// A handle, cheap to clone and `Send + Sync`.
#[derive(Clone)]
pub struct Side {}

impl Side {
    pub async fn start(role: Role, config: SideConfig) -> Result<Side, SideError> {
        todo!()
    }
    pub fn role(&self) -> Role {
        todo!()
    }
    pub fn spec(&self) -> &SideSpec {
        todo!()
    }
    pub fn info(&self) -> SideInfo {
        todo!()
    }
    /// The engine's process, if we started it. It changes with a restart.
    pub fn pid(&self) -> Option<u32> {
        todo!()
    }
    /// Connects, applies the settings and proves them with a trivial query.
    pub async fn session(&self, config: SessionConfig) -> Result<Session, QueryError> {
        todo!()
    }
    /// A new process on the same data. Open sessions reconnect by themselves.
    pub async fn restart(&self) -> Result<(), SideError> {
        todo!()
    }
    /// If our process has died: how, with the end of its log.
    pub async fn crash(&self) -> Option<String> {
        todo!()
    }
    /// Dropping the future kills the script's process group.
    pub async fn shell(
        &self,
        script: &str,
        database: &str,
        limit: Duration,
    ) -> Result<Duration, QueryError> {
        todo!()
    }
    pub async fn stop(&self) {
        todo!()
    }
}

#[derive(Clone, Debug, Default)]
pub struct SessionConfig {
    /// The server's default if absent.
    pub database: Option<String>,
    pub settings: BTreeMap<String, String>,
    /// Values for `{name:Type}`.
    pub parameters: BTreeMap<String, String>,
}

/// One run of one statement.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub sql: &'a str,
    pub id: &'a str,
    /// Holds whatever the session or the statement sets `max_execution_time` to.
    pub limit: Duration,
    /// Used where the statement has no FORMAT clause.
    pub format: &'a str,
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// From sending to the last byte; no connecting and no retry is in it.
    pub wall: Duration,
    pub server_time: Option<Duration>,
}

/// A connection whose settings, `USE` and `SET` outlast errors, reconnects and restarts.
/// Its futures are `Send`, and may be dropped: `ready` then kills what was running.
pub struct Session {}

impl Session {
    pub fn side(&self) -> &Side {
        todo!()
    }
    /// What it was opened with, and the database after any `USE`.
    pub fn config(&self) -> SessionConfig {
        todo!()
    }
    pub fn database(&self) -> &str {
        todo!()
    }
    /// Kills an abandoned statement and reconnects, if either is needed. Every call does this
    /// first; call it yourself to keep that work out of something that you time.
    pub async fn ready(&mut self) -> Result<(), QueryError> {
        todo!()
    }
    /// With no time limit of ours; any result is discarded.
    pub async fn execute(&mut self, sql: &str) -> Result<(), QueryError> {
        todo!()
    }
    /// A small result, each value as text.
    pub async fn rows(&mut self, sql: &str) -> Result<Vec<Vec<String>>, QueryError> {
        todo!()
    }
    /// The result is streamed and discarded.
    pub async fn timed(&mut self, request: Request<'_>) -> Result<Timing, QueryError> {
        todo!()
    }
    /// Runs it once to learn what it uses, at whatever cost to its timing.
    pub async fn inspect(&mut self, request: Request<'_>) -> Result<Usage, QueryError> {
        todo!()
    }
    /// Hands over the result in chunks of TabSeparated (`request.format` is not used).
    pub async fn stream_tsv(
        &mut self,
        request: Request<'_>,
        chunk: &mut (dyn FnMut(&[u8]) + Send),
    ) -> Result<(), QueryError> {
        todo!()
    }
}

/// The first call in every `main`: if this process was started as an embedded engine, or as its
/// `client` or `local`, this does that job and exits.
pub fn serve_if_engine() {}
