//! What the embedded engine and its parent agree on beyond ClickHouse's HTTP interface.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// This URL parameter asks the engine to format the result and throw it away.
pub const DISCARD: &str = "chperf_discard";
/// This URL parameter asks for the statement's `Usage` as JSON in place of its result.
pub const INSPECT: &str = "chperf_inspect";
/// This URL parameter gives the statement's time limit in seconds to an engine with one session,
/// which could not take a `KILL QUERY` while the statement runs.
pub const LIMIT: &str = "chperf_limit";
/// This statement only brings an engine with one session into the state that the request asks for.
pub const ENTER_SESSION: &str = "SELECT 'chperf enters the session'";
/// The statement that ends the engine.
pub const SHUT_DOWN: &str = "SYSTEM SHUTDOWN";

/// What the program is told, in a file beside the link by which it is started: unlike a command
/// line, other users cannot read that.
#[derive(Default, Serialize, Deserialize)]
pub struct Launch {
    /// What `server` and `local` load.
    pub library: Option<Library>,
    /// The data folder of `server`.
    pub data: PathBuf,
    /// The file to which the standard error of `server` goes.
    pub log: PathBuf,
    /// The URL, with its user, to which `client` connects.
    pub server: String,
    pub password: String,
}

/// A fetched ClickHouse, ready to be loaded.
#[derive(Clone, Serialize, Deserialize)]
pub struct Library {
    /// A libchdb, or the folder of an unpacked wheel.
    pub path: PathBuf,
    /// The interpreter that loads a wheel.
    pub python: Option<PathBuf>,
    pub has_one_session: bool,
    pub forgets_default_database: bool,
}

impl Library {
    pub fn libchdb(path: PathBuf) -> Library {
        Library { path, python: None, has_one_session: false, forgets_default_database: false }
    }
}
