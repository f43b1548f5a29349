//! `chperf capture`, and running what it writes.

mod files;
mod server;

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Ran, Sandbox};

/// Every file of a folder, as one text.
fn all_text(folder: &Path) -> String {
    let text = |entry: std::io::Result<fs::DirEntry>| match entry.unwrap().path() {
        path if path.is_dir() => all_text(&path),
        path => fs::read_to_string(path).unwrap(),
    };
    fs::read_dir(folder).unwrap().map(text).collect()
}

fn plan(sandbox: &Sandbox, folder: &str) -> Value {
    serde_json::from_str(&sandbox.chperf(&["plan", folder]).expect_code(0).stdout).unwrap()
}

/// Runs each query once on both sides, which compares their results.
fn run(sandbox: &Sandbox, folder: &str, options: &[&str]) -> Ran {
    let once = ["--max-runs=1", "--no-confirm", "--no-inspect", "--history=off"];
    Ran::of(sandbox.command(&["run", folder]).args(once).args(options)).expect_code(0)
}

/// The run is red unless each of these holds on the folder's data.
fn assert_holds(sandbox: &Sandbox, folder: &str, conditions: &[&str], options: &[&str]) {
    let file = format!("{folder}/queries.sql");
    let checks = conditions.iter().map(|condition| format!("SELECT throwIf(NOT ({condition}));\n"));
    sandbox.write(&file, sandbox.read(&file) + &checks.collect::<String>());
    run(sandbox, folder, options);
}
