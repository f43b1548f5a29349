//! A connection to ClickHouse, whether that is in this process or in Python.

use std::path::Path;
use std::time::Duration;

use super::chdb;
use super::host::{self, Options, Reply};
use super::one_session::{self, OneSession};
use crate::side::protocol::Library;

pub(super) enum Connector {
    Libchdb(&'static chdb::Library, Vec<String>),
    Wheel(host::Host),
    OneSession(OneSession),
}

pub(super) enum Connection {
    Libchdb(chdb::Connection),
    Wheel(host::Connection),
    OneSession(one_session::Connection),
}

impl Connector {
    /// For a wheel, Python must have been started on `folder`.
    pub fn new(library: &Library, options: &Options, folder: &Path) -> Result<Connector, String> {
        if library.python.is_none() {
            let path = format!("--path={}", options.data.display());
            let config = options.config.iter().map(|it| format!("--config-file={}", it.display()));
            let arguments = [path].into_iter().chain(config).collect();
            return Ok(Connector::Libchdb(chdb::Library::load(&library.path)?, arguments));
        }
        let host =
            host::Host::attach(folder).map_err(|why| format!("cannot reach Python: {why}"))?;
        Ok(match library.has_one_session {
            true => Connector::OneSession(OneSession::new(host)),
            false => Connector::Wheel(host),
        })
    }

    pub fn connect(&self) -> Result<Connection, String> {
        match self {
            Connector::Libchdb(library, arguments) => {
                library.connect(arguments).map(Connection::Libchdb)
            }
            Connector::Wheel(host) => host.connect().map(Connection::Wheel),
            Connector::OneSession(session) => session.connect().map(Connection::OneSession),
        }
    }
}

impl Connection {
    /// The whole result is held in memory. Only a release with one session needs `limit`.
    pub fn query(
        &mut self,
        sql: &[u8],
        format: &str,
        limit: Option<Duration>,
    ) -> Result<Reply, String> {
        match self {
            Connection::Libchdb(connection) => {
                let output = connection.query(sql, format)?;
                Ok(Reply { bytes: output.bytes().to_vec(), summary: output.summary() })
            }
            Connection::Wheel(connection) => connection.query(sql, format),
            Connection::OneSession(connection) => connection.query(sql, format, limit),
        }
    }

    /// Keeps a query running, and idle, while `work` is done.
    pub fn while_running<T>(&mut self, work: impl FnOnce() -> T) -> Result<T, String> {
        match self {
            Connection::Libchdb(connection) => connection.while_running(work),
            Connection::Wheel(connection) => connection.while_running(work),
            Connection::OneSession(_) => Err("this release runs one statement at a time".into()),
        }
    }
}
