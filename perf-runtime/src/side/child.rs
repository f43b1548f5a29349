//! Starts child processes without the passwords in our environment.

use std::ffi::OsStr;
use std::process::Command;

/// These variables may hold a server's password, which a child could print.
const SECRET_VARIABLES: [&str; 7] = [
    "PERF_HISTORY",
    "PERF_HISTORY_PASSWORD",
    "PERF_PASSWORD",
    "PERF_REFERENCE",
    "PERF_REFERENCE_PASSWORD",
    "PERF_TESTED",
    "PERF_TESTED_PASSWORD",
];

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in SECRET_VARIABLES {
        command.env_remove(name);
    }
    super::proxy::pass_on(&mut command);
    command
}
