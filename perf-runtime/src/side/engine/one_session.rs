//! Makes many sessions out of the only one that the wheels of 24.8 and 25.8 have.
//!
//! A connection here is a list of `SET` and `USE` statements. Before it runs a statement, the real
//! session is brought to the state that this list leads to. Statements run one at a time.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::chdb;
use super::host::{self, Host, Reply};
use crate::side::protocol;
use crate::sql::{self, Change};

const LIMIT_SETTING: &str = "max_execution_time";
/// ClickHouse's limit comes just after the client's, which decides what is a timeout.
const LIMIT_MARGIN: Duration = Duration::from_millis(200);
/// This is under the time for which a client waits for a kill, so that our message is the one seen.
const KILL_WAIT: Duration = Duration::from_secs(8);

pub(super) struct OneSession {
    host: Host,
    /// The real connection closes with the last of ours.
    shared: Mutex<Weak<Shared>>,
}

pub(super) struct Connection {
    shared: Arc<Shared>,
    changes: Vec<String>,
}

struct Shared {
    state: Mutex<State>,
    /// The number of statements that have ended.
    ended: AtomicU64,
}

struct State {
    connection: host::Connection,
    /// The settings that `clickhouse local` starts with, which `DEFAULT` does not bring back.
    initial: Vec<(String, String)>,
    /// The statements that led to the present state, and the settings that they name.
    changes: Vec<String>,
    names: Vec<String>,
    limit: Option<Duration>,
}

impl OneSession {
    pub fn new(host: Host) -> OneSession {
        OneSession { host, shared: Mutex::default() }
    }

    pub fn connect(&self) -> Result<Connection, String> {
        let mut known = self.shared.lock().unwrap();
        let shared = match known.upgrade() {
            Some(shared) => shared,
            None => {
                let state = Mutex::new(State::of(self.host.connect()?)?);
                Arc::new(Shared { state, ended: AtomicU64::new(0) })
            }
        };
        *known = Arc::downgrade(&shared);
        Ok(Connection { shared, changes: Vec::new() })
    }
}

impl Connection {
    pub fn query(
        &mut self,
        sql: &[u8],
        format: &str,
        limit: Option<Duration>,
    ) -> Result<Reply, String> {
        if sql.starts_with(b"KILL QUERY") {
            self.shared.wait_for_statement_or_exit();
        }
        let mut state = self.shared.state.lock().unwrap();
        let reply = state.run(&mut self.changes, sql, format, limit);
        self.shared.ended.fetch_add(1, Ordering::Relaxed);
        reply
    }
}

impl Shared {
    /// The only way to stop a statement that outlasts its limit is to end the process.
    fn wait_for_statement_or_exit(&self) {
        let (started, ended) = (Instant::now(), self.ended.load(Ordering::Relaxed));
        while self.state.try_lock().is_err() && self.ended.load(Ordering::Relaxed) == ended {
            if started.elapsed() > KILL_WAIT {
                eprintln!(
                    "chperf ended the process: this release cannot kill a query, and one was still \
                     running {KILL_WAIT:?} after KILL QUERY"
                );
                chdb::exit(1);
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl State {
    fn of(mut connection: host::Connection) -> Result<State, String> {
        // The configuration of 24.8 gives the database that it starts in another name.
        for sql in ["CREATE DATABASE IF NOT EXISTS default ENGINE = Atomic", "USE default"] {
            connection.query(sql.as_bytes(), "Null")?;
        }
        let changed = b"SELECT name, value FROM system.settings WHERE changed";
        let rows = sql::tsv_rows(&connection.query(changed, "TabSeparated")?.bytes);
        let initial = rows.into_iter().filter_map(|row| row.into_iter().collect_tuple()).collect();
        Ok(State { connection, initial, changes: Vec::new(), names: Vec::new(), limit: None })
    }

    fn run(
        &mut self,
        changes: &mut Vec<String>,
        sql: &[u8],
        format: &str,
        limit: Option<Duration>,
    ) -> Result<Reply, String> {
        if !changes.starts_with(&self.changes) {
            self.reset()?;
        }
        changes[self.changes.len()..].iter().try_for_each(|sql| self.change(sql))?;
        if let Ok(text) = str::from_utf8(sql)
            && sql::change(text).is_some()
        {
            self.change(text)?;
            changes.push(text.to_owned());
            return Ok(Reply::default());
        }
        self.set_limit(limit);
        if sql == protocol::ENTER_SESSION.as_bytes() {
            return Ok(Reply::default());
        }
        self.connection.query(sql, format)
    }

    fn change(&mut self, sql: &str) -> Result<(), String> {
        self.set_limit(None);
        self.execute(sql)?;
        self.changes.push(sql.to_owned());
        if let Some(Change::Set(assignments)) = sql::change(sql) {
            // A parameter cannot be taken back.
            let names = assignments.into_iter().map(|(name, _)| name);
            self.names.extend(names.filter(|name| !name.starts_with("param_")));
        }
        Ok(())
    }

    fn reset(&mut self) -> Result<(), String> {
        // These come first: two would refuse the rest, and `DEFAULT` does not undo the third.
        for (name, value) in
            [("readonly", "DEFAULT"), ("dialect", "'clickhouse'"), ("compatibility", "''")]
        {
            if self.names.iter().any(|changed| changed == name) {
                self.execute(&format!("SET {name} = {value}"))?;
            }
        }
        let names = self.names.iter().map(String::as_str).chain([LIMIT_SETTING]).unique();
        let assignments = names.map(|name| {
            let initial = self.initial.iter().find(|(initial, _)| initial == name);
            let value = initial.map_or("DEFAULT".to_owned(), |(_, value)| sql::literal(value));
            format!("{} = {value}", sql::identifier(name))
        });
        self.execute(&format!("SET {}", assignments.format(", ")))?;
        self.execute("USE default")?;
        (self.changes, self.names, self.limit) = Default::default();
        Ok(())
    }

    /// A session's own limit stays, and `readonly = 1` refuses ours. A kill then ends the process.
    fn set_limit(&mut self, limit: Option<Duration>) {
        if limit == self.limit || self.names.iter().any(|name| name == LIMIT_SETTING) {
            return;
        }
        let seconds = limit.map(|limit| limit.saturating_add(LIMIT_MARGIN).as_secs_f64().min(1e9));
        let value = seconds.map_or("DEFAULT".to_owned(), |seconds| seconds.to_string());
        _ = self.execute(&format!("SET {LIMIT_SETTING} = {value}"));
        self.limit = limit;
    }

    fn execute(&mut self, sql: &str) -> Result<(), String> {
        self.connection.query(sql.as_bytes(), "Null").map(drop)
    }
}
