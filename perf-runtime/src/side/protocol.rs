//! What the embedded engine and its parent agree on beyond ClickHouse's HTTP interface.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// In a URL: format the result, and throw it away.
pub const DISCARD: &str = "chperf_discard";
/// In a URL: answer with the statement's `Usage` as JSON in place of its result.
pub const INSPECT: &str = "chperf_inspect";
/// In a URL: like `param_`, which our client would move into a form.
pub const PARAMETER: &str = "chperf_param_";
/// The statement that ends the engine.
pub const SHUT_DOWN: &str = "SYSTEM SHUTDOWN";

/// What the program is told, in a file beside the link by which it is started: unlike a command
/// line, other users cannot read that.
#[derive(Default, Serialize, Deserialize)]
pub struct Launch {
    /// For `server` and `local`.
    pub library: Option<PathBuf>,
    /// For `server`.
    pub data: PathBuf,
    /// For `client`: the server's URL with its user.
    pub server: String,
    pub password: String,
}
