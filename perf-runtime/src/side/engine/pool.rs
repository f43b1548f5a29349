//! The engine's connections to libchdb, kept ready so that a statement costs one call.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::connection::{Connection, Connector};
use crate::sql;

/// libchdb makes its own query ids, so a connection is told apart in `system.processes` by its
/// value of this setting, which means nothing without a native port.
pub(super) const TAG_SETTING: &str = "idle_connection_timeout";

/// This is above the number of workers of any workload.
const MAX_IDLE: usize = 1024;
/// Idle connections of this many different setups are kept.
const MAX_SETUPS: usize = 16;
const SESSION_TIMEOUT: Duration = Duration::from_secs(60);

/// The statements that put a new connection into the state that a request asks for.
#[derive(Clone, Default, PartialEq)]
pub(super) struct SessionSetup(Vec<String>);

impl SessionSetup {
    /// Of two values for one setting the first counts.
    pub fn new(database: Option<&str>, settings: &[(String, String)]) -> SessionSetup {
        let settings = settings.iter().unique_by(|(name, _)| name);
        // Once `readonly` is set, nothing else may be.
        let settings = settings.sorted_by_key(|(name, _)| (name == "readonly", name));
        let settings = settings
            .map(|(name, value)| format!("{} = {}", sql::identifier(name), sql::literal(value)))
            .join(", ");
        // A statement for each setting would cost more than a short query does.
        let settings = (!settings.is_empty()).then(|| format!("SET {settings}"));
        let database = database.map(|name| format!("USE {}", sql::identifier(name)));
        SessionSetup(database.into_iter().chain(settings).collect())
    }
}

pub(super) struct PooledConnection {
    pub connection: Connection,
    pub tag: u64,
    setup: SessionSetup,
}

impl PooledConnection {
    fn run(&mut self, statements: &[String]) -> Result<(), String> {
        statements
            .iter()
            .try_for_each(|sql| self.connection.query(sql.as_bytes(), "Null", None).map(drop))
    }
}

/// What a `session_id` stands for.
#[derive(Default)]
pub(super) struct Session {
    /// This is `None` after an error.
    pub pooled: Option<PooledConnection>,
    /// Its `SET` and `USE` statements, to bring a new connection to the same state.
    pub history: Vec<String>,
}

pub(super) struct Pool {
    connector: Connector,
    /// ClickHouse shuts down with its last connection, so this one is never used.
    keep_alive: Mutex<Option<Connection>>,
    /// The most recently used is last.
    idle: Mutex<Vec<PooledConnection>>,
    sessions: Mutex<HashMap<String, (Session, Instant)>>,
    next_tag: AtomicU64,
}

impl Pool {
    pub fn new(connector: Connector) -> Result<Pool, String> {
        Ok(Pool {
            keep_alive: Mutex::new(Some(connector.connect()?)),
            connector,
            idle: Mutex::default(),
            sessions: Mutex::default(),
            next_tag: AtomicU64::new(1_000_000),
        })
    }

    pub fn has_one_session(&self) -> bool {
        matches!(self.connector, Connector::OneSession(_))
    }

    /// A connection in the state of `setup`, and then of the session.
    pub fn take(
        &self,
        setup: &SessionSetup,
        session: Option<&mut Session>,
    ) -> Result<PooledConnection, String> {
        let Some(session) = session else { return self.take_idle(setup) };
        let Some(mut pooled) = session.pooled.take() else {
            let mut pooled = self.take_idle(setup)?;
            return pooled.run(&session.history).map(|()| pooled);
        };
        if pooled.setup != *setup {
            pooled.run(&setup.0)?;
            pooled.setup = setup.clone();
        }
        Ok(pooled)
    }

    /// The connection must still be in the state that its setup put it in.
    pub fn give_back(&self, pooled: PooledConnection) {
        let mut idle = self.idle.lock().unwrap();
        if idle.len() < MAX_IDLE {
            idle.push(pooled);
        }
    }

    /// The result of a statement of our own, as TabSeparated.
    pub fn ask(&self, sql: &str) -> Result<String, String> {
        let mut pooled = self.take_idle(&SessionSetup::default())?;
        let output = pooled.connection.query(sql.as_bytes(), "TabSeparated", None)?;
        self.give_back(pooled);
        Ok(String::from_utf8_lossy(&output.bytes).into_owned())
    }

    pub fn take_session(&self, id: &str) -> Session {
        let mut sessions = self.sessions.lock().unwrap();
        sessions.retain(|_, (_, used)| used.elapsed() < SESSION_TIMEOUT);
        sessions.remove(id).map(|(session, _)| session).unwrap_or_default()
    }

    pub fn keep_session(&self, id: String, session: Session) {
        self.sessions.lock().unwrap().insert(id, (session, Instant::now()));
    }

    /// Shuts ClickHouse down, unless a statement is still running.
    pub fn close(&self) {
        self.sessions.lock().unwrap().clear();
        self.idle.lock().unwrap().clear();
        self.keep_alive.lock().unwrap().take();
    }

    fn take_idle(&self, setup: &SessionSetup) -> Result<PooledConnection, String> {
        let mut idle = self.idle.lock().unwrap();
        if let Some(at) = idle.iter().rposition(|pooled| pooled.setup == *setup) {
            return Ok(idle.remove(at));
        }
        let recent = idle.iter().rev().map(|pooled| &pooled.setup.0).unique().take(MAX_SETUPS);
        let recent: Vec<_> = recent.cloned().collect();
        let old: Vec<_> = idle.extract_if(.., |pooled| !recent.contains(&pooled.setup.0)).collect();
        drop((idle, old));

        let tag = self.next_tag.fetch_add(1, Ordering::Relaxed);
        let connection = self.connector.connect()?;
        let mut pooled = PooledConnection { connection, tag, setup: setup.clone() };
        if !self.has_one_session() {
            pooled.run(&[format!("SET {TAG_SETTING} = {tag}")])?;
        }
        pooled.run(&setup.0).map(|()| pooled)
    }
}
