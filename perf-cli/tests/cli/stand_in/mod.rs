//! Generated data: that of `chperf capture`, and the `hits` tables.

mod hits;

use itertools::Itertools;
use serde_json::json;

use crate::support::{Sandbox, Server};

/// Each query runs once, and is then asked whether it found a row.
const ONCE: [&str; 3] = ["--max-runs=0", "--no-inspect", "--history=off"];

fn write_log<'a>(sandbox: &Sandbox, queries: impl IntoIterator<Item = &'a str>) {
    let row = |query: &str| {
        json!({
            "type": "QueryFinish",
            "event_time": "2026-12-26 10:00:00",
            "query_duration_ms": 100,
            "current_database": "default",
            "query": query.trim_end_matches(';'),
        })
    };
    sandbox.write("log.jsonl", queries.into_iter().map(row).join("\n"));
}

fn capture(sandbox: &Sandbox, source: &str, out: &str, more: &[&str]) -> String {
    let common = ["capture", source, "--query-log=log.jsonl", "--coverage=100", "--out", out];
    sandbox.chperf(&[&common, more].concat()).expect_code(0);
    sandbox.read(&format!("{out}/data.sql"))
}

fn unmatched(sandbox: &Sandbox) -> Vec<String> {
    let queries = sandbox.queries().into_iter();
    queries.filter(|query| query.matched_rows != Some(true)).map(|query| query.text).collect()
}

#[test]
fn every_query_finds_rows_in_data_from_types_keys_and_literals_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("schema.sql", include_str!("schema.sql"));
    let queries = include_str!("queries.sql").lines().skip(1);
    write_log(&sandbox, queries.clone());
    let data = capture(&sandbox, "--schema=schema.sql", "parcels", &["--rows=5000"]);
    assert_eq!(data, capture(&sandbox, "--schema=schema.sql", "again", &["--rows=5000"]));

    // The results are compared, so both releases must also make the same rows.
    let run = [&["run", "parcels", "--reference=embedded:24.8"], &ONCE[..]].concat();
    sandbox.chperf(&run).expect_code(0).expect_text("parcels ran on stand-in data");
    assert_eq!(sandbox.queries().len(), queries.count());
    assert_eq!(unmatched(&sandbox), [""; 0]);
}

#[test]
fn statistics_shape_the_data_and_no_value_leaves_the_server() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    server.query(
        "CREATE TABLE default.staff ENGINE = MergeTree ORDER BY badge AS SELECT 7310519 + number AS badge, \
         concat('Quentin', toString(number % 40)) AS person, if(number % 5 < 3, 'day', 'graveyard') AS shift, \
         if(number % 4 = 0, NULL, 918273) AS pay, toDate('2011-03-17') + number % 90 AS hired, \
         map('vault', 'Zanzibar') AS notes FROM numbers(40000)",
    );
    server.query(
        "CREATE TABLE default.doors ENGINE = MergeTree ORDER BY badge \
         AS SELECT 7310519 + number * 2 AS badge FROM numbers(4000)",
    );
    let absent = "SELECT count() FROM staff WHERE person = 'nobody'";
    let computed = "SELECT count() FROM staff WHERE badge = 7310000 + 519";
    let joined = "SELECT count() FROM staff JOIN doors USING badge WHERE shift = 'day'";
    write_log(&sandbox, [absent, computed, joined]);
    let data = capture(&sandbox, &server.url(), "staff", &["--rows=20000"]);
    for value in
        ["7310519", "7350518", "Quentin", "graveyard", "918273", "2011-", "vault", "Zanzibar"]
    {
        assert!(!data.contains(value), "{value} is in {data}");
    }
    assert_ne!(data, capture(&sandbox, &server.url(), "other", &["--rows=20000", "--seed=1"]));

    let shape = "SELECT throwIf(NOT (count() = 20000 AND (SELECT count() FROM doors) = 2000 \
        AND uniqExact(person) = 40 AND abs(avg(shift = 'day') - 0.6) < 0.02 \
        AND abs(avg(pay IS NULL) - 0.25) < 0.02 AND toYear(min(hired)) = 2011)) FROM staff;";
    sandbox.write("staff/queries.sql", sandbox.read("staff/queries.sql") + shape);
    let run = [&["run", "staff", "--reference=none"], &ONCE[..]].concat();
    sandbox.chperf(&run).expect_code(0).expect_text("this query matched no rows");
    // A filter that finds nothing on the server finds nothing here.
    assert!(matches!(&unmatched(&sandbox)[..], [only] if only.contains("nobody")));
}
