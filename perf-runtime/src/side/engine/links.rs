//! The engine's connections to libchdb, kept ready so that a statement costs one call.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::chdb::{Connection, Library};
use crate::sql;

/// libchdb makes its own query ids, so a connection is told apart in `system.processes` by its
/// value of this setting, which means nothing without a native port.
pub(super) const TAG_SETTING: &str = "idle_connection_timeout";

/// More than any workload's workers.
const MOST_IDLE: usize = 1024;
/// Idle connections of this many different preludes are kept.
const MOST_PRELUDES: usize = 16;
const SESSION_TIMEOUT: Duration = Duration::from_secs(60);

/// The statements that put a new connection into the state that a request asks for.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Prelude(Vec<String>);

impl Prelude {
    /// Of two values for one setting the first counts.
    pub fn new(database: Option<&str>, settings: &[(String, String)]) -> Prelude {
        let settings = settings.iter().unique_by(|(name, _)| name);
        // Once `readonly` is set, nothing else may be.
        let settings = settings.sorted_by_key(|(name, _)| (name == "readonly", name));
        let settings = settings.map(|(name, value)| {
            format!("SET {} = {}", sql::identifier(name), sql::literal(value))
        });
        let database = database.map(|name| format!("USE {}", sql::identifier(name)));
        Prelude(database.into_iter().chain(settings).collect())
    }
}

pub(super) struct Link {
    pub connection: Connection,
    pub tag: u64,
    prelude: Prelude,
}

impl Link {
    fn run(&mut self, statements: &[String]) -> Result<(), String> {
        statements
            .iter()
            .try_for_each(|sql| self.connection.query(sql.as_bytes(), "Null").map(drop))
    }
}

/// What a `session_id` stands for.
#[derive(Default)]
pub(super) struct Session {
    /// Absent after an error.
    pub link: Option<Link>,
    /// Its `SET` and `USE` statements, to bring a new link to the same state.
    pub history: Vec<String>,
}

pub(super) struct Links {
    library: &'static Library,
    arguments: Vec<String>,
    /// ClickHouse shuts down with its last connection, so this one is never used.
    anchor: Mutex<Option<Connection>>,
    /// The most recently used is last.
    idle: Mutex<Vec<Link>>,
    sessions: Mutex<HashMap<String, (Session, Instant)>>,
    next_tag: AtomicU64,
}

impl Links {
    pub fn new(library: &'static Library, arguments: Vec<String>) -> Result<Links, String> {
        Ok(Links {
            anchor: Mutex::new(Some(library.connect(&arguments)?)),
            library,
            arguments,
            idle: Mutex::default(),
            sessions: Mutex::default(),
            next_tag: AtomicU64::new(1_000_000),
        })
    }

    /// A link in the state of `prelude`, and then of the session.
    pub fn take(&self, prelude: &Prelude, session: Option<&mut Session>) -> Result<Link, String> {
        let Some(session) = session else { return self.take_idle(prelude) };
        let Some(mut link) = session.link.take() else {
            let mut link = self.take_idle(prelude)?;
            return link.run(&session.history).map(|()| link);
        };
        if link.prelude != *prelude {
            link.run(&prelude.0)?;
            link.prelude = prelude.clone();
        }
        Ok(link)
    }

    /// Only for a link that is still in the state of its prelude.
    pub fn give_back(&self, link: Link) {
        let mut idle = self.idle.lock().unwrap();
        if idle.len() < MOST_IDLE {
            idle.push(link);
        }
    }

    /// The result of a statement of our own, as TabSeparated.
    pub fn ask(&self, sql: &str) -> Result<String, String> {
        let mut link = self.take_idle(&Prelude::default())?;
        let output = link.connection.query(sql.as_bytes(), "TabSeparated")?;
        self.give_back(link);
        Ok(String::from_utf8_lossy(output.bytes()).into_owned())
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
        self.anchor.lock().unwrap().take();
    }

    fn take_idle(&self, prelude: &Prelude) -> Result<Link, String> {
        let mut idle = self.idle.lock().unwrap();
        if let Some(at) = idle.iter().rposition(|link| link.prelude == *prelude) {
            return Ok(idle.remove(at));
        }
        let recent = idle.iter().rev().map(|link| &link.prelude.0).unique().take(MOST_PRELUDES);
        let recent: Vec<_> = recent.cloned().collect();
        let old: Vec<_> = idle.extract_if(.., |link| !recent.contains(&link.prelude.0)).collect();
        drop((idle, old));

        let tag = self.next_tag.fetch_add(1, Ordering::Relaxed);
        let connection = self.library.connect(&self.arguments)?;
        let mut link = Link { connection, tag, prelude: prelude.clone() };
        link.run(&[format!("SET {TAG_SETTING} = {tag}")])?;
        link.run(&prelude.0).map(|()| link)
    }
}
