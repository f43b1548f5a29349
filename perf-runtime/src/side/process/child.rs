//! How a child process is begun.

use std::ffi::OsStr;
use std::process::Command;

/// Those that may hold a server's password, which a child could print.
const SECRET_VARIABLES: [&str; 7] = [
    "PERF_HISTORY",
    "PERF_HISTORY_PASSWORD",
    "PERF_PASSWORD",
    "PERF_REFERENCE",
    "PERF_REFERENCE_PASSWORD",
    "PERF_TESTED",
    "PERF_TESTED_PASSWORD",
];

/// With our environment, less the passwords.
pub(in crate::side) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in SECRET_VARIABLES {
        command.env_remove(name);
    }
    command
}
