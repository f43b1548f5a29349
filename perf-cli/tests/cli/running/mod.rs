//! Tests of the runner: what is red, what is refused, and what is left afterwards.

#[cfg(target_os = "linux")]
mod aborts;
mod checkpoint;
mod confirmation;
mod data;
#[cfg(target_os = "linux")]
mod disk;
#[cfg(target_os = "linux")]
mod faults;
mod generated;
mod live;
mod mutations;
#[cfg(target_os = "linux")]
mod out;
mod overrides;
mod safety;
mod server;
#[cfg(target_os = "linux")]
mod signals;
mod stages;
mod statuses;

use serde_json::Value;

use crate::support::{Ran, Sandbox};

/// These flags mark the reference, for [`IS_REFERENCE`].
const MARK_REFERENCE: [&str; 2] = ["--reference-set", "max_block_size=1111"];
const IS_REFERENCE: &str = "(getSetting('max_block_size') = 1111)";
/// This query runs until it is killed, and uses no CPU.
const HANG: &str = "SELECT count() FROM system.numbers WHERE sleep(0.05) = 0";
const CREATE_T: &str = "CREATE TABLE t ENGINE = Log AS SELECT 1 AS x";
const GREEN_REPORT: &str = r#"{"format": 1, "runs": [],
    "tests": [{"name": "earlier", "status": "green", "teardown": "complete", "queries": []}]}"#;

/// Builds an XML test. Each part is an element's start tag and its text.
fn xml(parts: &[(&str, &str)]) -> String {
    let element = |(tag, text): &(&str, &str)| {
        format!("<{tag}><![CDATA[{text}]]></{}>", tag.split(' ').next().unwrap())
    };
    format!("<test>{}</test>", parts.iter().map(element).collect::<String>())
}

/// Runs `chperf run` with too few runs to find a change.
fn run(sandbox: &Sandbox, args: &[&str]) -> Ran {
    Ran::of(sandbox.command(&["run", "--max-runs", "2"]).args(args))
}

/// Returns a query that fails unless `condition` holds.
fn throw_unless(condition: &str) -> String {
    format!("SELECT throwIf(NOT ({condition}))")
}

fn no_table(name: &str) -> String {
    throw_unless(&format!("(SELECT count() FROM system.tables WHERE name = '{name}') = 0"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}
