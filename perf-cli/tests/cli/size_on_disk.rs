//! The size on disk of a test's tables.

use serde_json::Value;

use crate::support::{Ran, Sandbox, Server};

/// Each row is there three times until it is merged. Only the tested side has long texts.
const TABLE: &str = "\
CREATE TABLE t (id UInt64, text String) ENGINE = ReplacingMergeTree ORDER BY id
SETTINGS min_bytes_for_wide_part = 0;
SYSTEM STOP MERGES t;";
const FILL: &str = "INSERT INTO t SELECT number, \
    randomPrintableASCII(intDiv(getSetting('max_query_size'), 100)) FROM numbers(20000);";
/// It fails if the table's parts have been merged.
const QUERY: &str = "SELECT throwIf(count() != 60000) FROM t;";

fn run(sandbox: &Sandbox, flags: &[&str]) -> Ran {
    let sides = ["--reference-set=max_query_size=1000", "--tested-set=max_query_size=3000"];
    Ran::of(sandbox.command(&["run", "q.sql", "--max-runs=1"]).args(sides).args(flags))
}

fn disk(sandbox: &Sandbox) -> Value {
    sandbox.report()["tests"][0]["measures"]["disk"].take()
}

#[test]
fn the_size_is_that_of_merged_tables_and_is_red_only_under_its_flag() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", [TABLE, FILL, FILL, FILL, QUERY, "DROP TABLE t"].join("\n"));
    let ran = run(&sandbox, &[]).expect_code(0);
    assert!(!ran.says("warning"), "{ran}");
    let size = disk(&sandbox);
    assert_eq!(size["verdict"], "more");
    // The texts of 20,000 rows take 600,000 bytes, and those of the unmerged rows three times that.
    assert!((600_000..900_000).contains(&size["tested"].as_u64().unwrap()), "{size}");
    assert_eq!(sandbox.report()["tests"][0]["storage"]["columns"][0]["name"], "t.text");
    let files =
        ["report.md", "report.html", "junit.xml"].map(|it| sandbox.read(&format!("out/{it}")));
    for text in files.iter().chain([&ran.stdout]) {
        assert!(text.contains("size on disk") && text.contains("t.text"), "{text}");
    }
    run(&sandbox, &["--fail-on=disk"]).expect_code(1).expect_text("--fail-on disk does not accept");
    run(&sandbox, &["--fail-on=disk", "--tested-set=max_query_size=1000"]).expect_code(0);
    assert_eq!(disk(&sandbox)["verdict"], "same");
}

#[test]
fn the_size_is_taken_before_a_query_that_writes_and_leaves_the_parts_as_they_are() {
    let sandbox = Sandbox::new();
    sandbox.write("init.sql", [TABLE, FILL, FILL, FILL].join("\n"));
    sandbox.write("q.sql", [QUERY, "-- chperf: query", FILL].join("\n"));
    run(&sandbox, &["--init=init.sql", "--no-confirm"]).expect_code(0);
    assert!(disk(&sandbox)["tested"].as_u64().unwrap() < 900_000, "{}", disk(&sandbox));

    sandbox.write("q.sql", "CREATE VIEW v AS SELECT * FROM t; SELECT count() FROM v");
    run(&sandbox, &["--init=init.sql", "--fail-on=disk"]).expect_code(1);

    sandbox.write("q.sql", "SELECT 1");
    run(&sandbox, &["--fail-on=disk"]).expect_code(0).expect_text("checked nothing");
}

#[test]
fn tables_in_the_users_database_are_only_read() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    for (database, length) in [("old", 10), ("new", 30)] {
        server.query(&format!("CREATE DATABASE {database}"));
        let fill = format!(
            "INSERT INTO t SELECT number, randomPrintableASCII({length}) FROM numbers(20000);"
        );
        for sql in [TABLE, &fill, &fill, &fill].concat().split_terminator(';') {
            let sql = sql.replace(" t ", &format!(" {database}.t "));
            server.query(&sql.replace("MERGES t", &format!("MERGES {database}.t")));
        }
    }
    let parts = || {
        server.query(
            "SELECT database, table, name FROM system.parts \
                                 WHERE database != 'system' ORDER BY ALL",
        )
    };
    let before = parts();
    sandbox.write("q.sql", QUERY);
    let [reference, tested] = ["old", "new"].map(|name| format!("{}/{name}", server.url()));
    let flags = ["--reference", &reference, "--tested", &tested, "--fail-on=disk"];
    run(&sandbox, &flags).expect_code(0).expect_text("--fail-on disk cannot be checked");
    assert_eq!(disk(&sandbox)["verdict"], "unsure");
    assert_eq!(parts(), before);
}
