//! Logged queries as Rust tests.

use perf_runtime::internal::sql;
use xml_import::rust_string;

use super::query_log;
use crate::commands::capture::log::LoggedQuery;

pub const COMMAND: &str = "cargo test -- --read-only --reference URL --tested URL";

/// A test for each query, so that one whose tables are absent is skipped alone.
pub fn module(queries: &[LoggedQuery], days: u16) -> String {
    let tests: String = (1..).zip(queries).map(|(rank, query)| test(rank, query)).collect();
    format!(
        "//! The costliest SELECTs of {days} days of a query log. Their literals may be private.\n\
         //! Run them on two servers that hold the data:\n//!\n//!     {COMMAND}\n\n\
         use perf_runtime::prelude::*;\n{tests}"
    )
}

fn test(rank: u16, query: &LoggedQuery) -> String {
    let tables: Vec<_> =
        query.tables.iter().map(|name| format!("table = {}", rust_string(name))).collect();
    let options = if tables.is_empty() {
        String::new()
    } else {
        format!("(requires({}))", tables.join(", "))
    };
    let switch = query_log::database(query).map(|name| format!("USE {}", sql::identifier(name)));
    let setup = switch.map(|switch| call("create", &switch)).unwrap_or_default();
    let (runs, seconds) = (query.runs, query.total_milliseconds as f64 / 1000.0);
    format!(
        "\n/// Runs: {runs}; {seconds:.1} s in total.\n#[perf_test{options}]\n\
         fn query_{rank:02}(t: &mut Test) {{\n{setup}{}}}\n",
        call("query", &query.text)
    )
}

pub fn call(method: &str, statement: &str) -> String {
    format!("    t.{method}(sql!({}));\n", rust_string(&template(statement)))
}

pub fn template(statement: &str) -> String {
    statement.replace('{', "{{").replace('}', "}}")
}
