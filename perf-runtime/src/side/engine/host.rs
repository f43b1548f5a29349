//! Starts the Python process that hosts a wheel, and talks to it. `host.py` is the other end.

use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use super::AnyError;
use super::chdb::{self, Summary};
use crate::side::protocol::Library;

/// The socket is named from inside its folder, since a socket's path may have only 100 bytes.
const SOCKET: &str = "python.socket";

const QUERY: u8 = b'Q';
const HOLD: u8 = b'H';
const RELEASE: u8 = b'R';

/// What ClickHouse is started with.
pub(super) struct Options {
    pub data: PathBuf,
    /// Only a server has one.
    pub config: Option<PathBuf>,
}

/// The result of a statement that succeeded.
#[derive(Default)]
pub(super) struct Reply {
    pub bytes: Vec<u8>,
    pub summary: Summary,
}

/// The command that starts Python in the present working directory. This process moves to the
/// private `folder`.
pub(super) fn command(
    python: &Path,
    wheel: &Library,
    options: &Options,
    folder: &Path,
) -> Result<Command, AnyError> {
    let script = folder.join("host.py");
    fs::write(&script, include_str!("host.py"))?;
    let mut command = Command::new(python);
    // Neither the user's packages nor PYTHON… variables can change what is measured.
    command.args(["-I", "-S"]).args([&script, &wheel.path]);
    command.arg(connection_string(wheel, options)?).current_dir(env::current_dir()?);

    env::set_current_dir(folder)?;
    // An earlier process may have left one.
    _ = fs::remove_file(SOCKET);
    command.stdin(OwnedFd::from(UnixListener::bind(SOCKET)?));
    Ok(command)
}

/// chDB reads `PATH?NAME=VALUE&NAME`, and has no escapes.
fn connection_string(wheel: &Library, options: &Options) -> Result<String, AnyError> {
    let without = |path: &Path, mark: char| match path.to_string_lossy().contains(mark) {
        true => {
            Err(format!("a wheel cannot use {}; choose a folder with no `{mark}`", path.display()))
        }
        false => Ok(path.display().to_string()),
    };
    let mut text = without(&std::path::absolute(&options.data)?, '?')?;
    if let Some(config) = &options.config {
        text += &format!("?config-file={}", without(config, '&')?);
        if wheel.has_one_session {
            text += "&memory-usage";
        }
    }
    Ok(text)
}

pub(super) struct Host {
    /// Python ends when this closes.
    _lifeline: UnixStream,
}

impl Host {
    pub fn attach(folder: &Path) -> io::Result<Host> {
        env::set_current_dir(folder)?;
        Ok(Host { _lifeline: UnixStream::connect(SOCKET)? })
    }

    pub fn connect(&self) -> Result<Connection, String> {
        let stream = UnixStream::connect(SOCKET).unwrap_or_else(|why| end_with_python(why));
        let mut connection = Connection(BufReader::new(stream));
        connection.receive().unwrap_or_else(|why| end_with_python(why)).map(|_| connection)
    }
}

/// After a statement fails, the next may return that one's rows: drop the connection.
pub(super) struct Connection(BufReader<UnixStream>);

impl Connection {
    /// The whole result is held in memory.
    pub fn query(&mut self, sql: &[u8], format: &str) -> Result<Reply, String> {
        self.call(QUERY, sql, format)
    }

    /// Keeps a query running, and idle, while `work` is done.
    pub fn while_running<T>(&mut self, work: impl FnOnce() -> T) -> Result<T, String> {
        self.call(HOLD, b"SELECT 1", "TabSeparated")?;
        let done = work();
        self.call(RELEASE, b"", "").map(|_| done)
    }

    fn call(&mut self, action: u8, sql: &[u8], format: &str) -> Result<Reply, String> {
        let [format_length, sql_length] =
            [format.len(), sql.len()].map(|n| (n as u64).to_le_bytes());
        let request = [&[action][..], &format_length, &sql_length, format.as_bytes(), sql].concat();
        let sent = self.0.get_mut().write_all(&request);
        sent.and_then(|()| self.receive()).unwrap_or_else(|why| end_with_python(why))
    }

    fn receive(&mut self) -> io::Result<Result<Reply, String>> {
        let mut head = [[0; 8]; 5];
        self.0.read_exact(head.as_flattened_mut())?;
        let [failed, nanoseconds, rows, bytes_read, length] = head.map(i64::from_le_bytes);
        let mut bytes = vec![0; length as usize];
        self.0.read_exact(&mut bytes)?;
        if failed != 0 {
            return Ok(Err(String::from_utf8_lossy(&bytes).into_owned()));
        }
        let summary = Summary {
            elapsed: Duration::from_nanos(nanoseconds as u64),
            rows_read: rows.try_into().ok(),
            bytes_read: bytes_read.try_into().ok(),
        };
        Ok(Ok(Reply { bytes, summary }))
    }
}

impl Drop for Connection {
    /// Waits until Python has closed its connection, since the last one saves ClickHouse's data.
    fn drop(&mut self) {
        _ = self.0.get_ref().shutdown(Shutdown::Write);
        _ = self.0.read(&mut [0]);
    }
}

/// If ClickHouse has died, our clients must lose their connections, as they do with libchdb.
fn end_with_python(why: io::Error) -> ! {
    eprintln!("The Python process that runs ClickHouse does not answer: {why}");
    chdb::exit(1)
}
