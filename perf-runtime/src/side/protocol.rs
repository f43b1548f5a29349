//! What the embedded engine and its parent agree on beyond ClickHouse's HTTP interface.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// This URL parameter asks the engine to format the result and throw it away.
pub const DISCARD: &str = "chperf_discard";
/// This URL parameter asks for the statement's `Usage` as JSON in place of its result.
pub const INSPECT: &str = "chperf_inspect";
/// The statement that ends the engine.
pub const SHUT_DOWN: &str = "SYSTEM SHUTDOWN";

/// What the program is told, in a file beside the link by which it is started: unlike a command
/// line, other users cannot read that.
#[derive(Default, Serialize, Deserialize)]
pub struct Launch {
    /// The libchdb that `server` and `local` load.
    pub library: Option<PathBuf>,
    /// The data folder of `server`.
    pub data: PathBuf,
    /// The URL, with its user, to which `client` connects.
    pub server: String,
    pub password: String,
}
