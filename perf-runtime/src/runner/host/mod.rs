//! A side for the length of a run: it is started, given a database, prepared, and closed.

pub mod checks;
pub mod cleanup;
mod error;
mod flush;
pub mod init;
mod journal;
pub mod mutations;
mod rerun;
mod scratch;
pub mod sizes;
mod start;

use std::time::Duration;

pub use error::HostError;
pub use flush::flush;
use journal::CleanupJournal;
use scratch::Scratch;
pub use start::start;

use super::abort::error;
use super::config::RunConfig;
use super::inventory::{Inventory, Scope};
use super::safety::Ownership;
use crate::outcome::Failure;
use crate::plan::{Role, Sides};
pub use crate::side::within;
use crate::side::{QueryError, Session, SessionConfig, Side, SideConfig};
use crate::sql::Object;

pub struct Host {
    pub side: Side,
    pub config: SideConfig,
    /// The database that tests run in.
    pub database: String,
    /// How long the server may take over one of our own statements.
    pub timeout: Duration,
    /// Whether `--init` left something besides tables that a restart would undo.
    pub init_is_volatile: bool,
    /// Whether `--init` has a `SYSTEM STOP`.
    init_stops_work: bool,
    /// The session for our own statements. No test's settings or `USE` reach it.
    admin: Session,
    /// The session of an `--init` that has not finished.
    loading: Option<Session>,
    scratch: Option<Scratch>,
    /// The table that we have made to learn a size.
    copy: Option<Object>,
    journal: CleanupJournal,
    prepared: bool,
}

pub fn present(hosts: &mut Sides<Option<Host>>) -> impl Iterator<Item = &mut Host> {
    hosts.iter_mut().filter_map(|(_, host)| host.as_mut())
}

impl Host {
    pub fn role(&self) -> Role {
        self.side.role()
    }

    pub fn is_ours(&self) -> bool {
        self.config.spec.is_ours()
    }

    /// Whether the side's data goes when its engine does.
    pub fn is_disposable(&self) -> bool {
        self.is_ours() && self.config.data.is_none()
    }

    pub fn ownership(&self) -> Ownership {
        match self.scratch {
            _ if self.config.read_only => Ownership::ReadOnly,
            _ if self.is_ours() => Ownership::OurServer,
            Some(_) => Ownership::OurDatabase,
            None => Ownership::TheirDatabase,
        }
    }

    pub async fn inventory(&mut self, scope: &Scope) -> Result<Inventory, HostError> {
        // The first try may only find out that the connection is gone.
        let mut taken = within(self.timeout, Inventory::take(&mut self.admin, scope)).await;
        if let Err(QueryError::Connection(_)) = taken {
            taken = within(self.timeout, Inventory::take(&mut self.admin, scope)).await;
        }
        taken.map_err(HostError::Inventory)
    }

    /// Runs one of our own statements, which must be safe to send twice.
    pub async fn execute(&mut self, sql: &str) -> Result<(), QueryError> {
        match within(self.timeout, self.admin.execute(sql)).await {
            Err(QueryError::Connection(_)) => within(self.timeout, self.admin.execute(sql)).await,
            ended => ended,
        }
    }

    pub async fn rows(&mut self, sql: &str) -> Result<Vec<Vec<String>>, QueryError> {
        within(self.timeout, self.admin.rows(sql)).await
    }

    /// Opens a session in the tests' database.
    pub async fn session(&self, config: SessionConfig) -> Result<Session, QueryError> {
        let database = Some(self.database.clone());
        within(self.timeout, self.side.session(SessionConfig { database, ..config })).await
    }

    /// Keeps other runs from taking the scratch database for abandoned during the next test.
    pub async fn renew_lease(&mut self, budget: Duration) -> Result<(), QueryError> {
        let Some(scratch) = &mut self.scratch else { return Ok(()) };
        within(self.timeout, scratch.renew(&mut self.admin, budget)).await
    }

    /// Writes the data of a side that we started to disk.
    pub async fn flush_disk(&self) {
        if let Some(folder) = self.side.data_folder() {
            flush(folder.to_owned()).await;
        }
    }

    pub async fn close(mut self, config: &RunConfig) -> Option<Failure> {
        let mut problem = self.side.crash().await;
        if let Some(mut session) = self.loading.take() {
            // This kills a statement that was abandoned, and would go on writing.
            _ = within(config.grace(), session.ready()).await;
            self.forget_uncreated().await;
        }
        if let Some(scratch) = self.scratch.take() {
            let ended = if config.keep_created_tables && !self.journal.kept.is_empty() {
                within(config.grace(), scratch.keep(&mut self.admin)).await
            } else {
                within(config.grace(), scratch.remove(&mut self.admin)).await
            };
            problem = ended.err().map(|why| {
                format!("the scratch database {} is left on the server: {why}", self.database)
            });
        }
        self.side.stop().await;
        problem.map(|problem| error(self.role(), problem))
    }

    /// The least that an inventory of this side covers.
    fn scope(&self) -> Scope {
        let databases = [self.database.clone()].into();
        Scope { whole_server: self.is_ours(), databases, ..Scope::default() }
    }
}
