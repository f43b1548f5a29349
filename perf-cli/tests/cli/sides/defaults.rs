//! The defaults that chperf gives to writes on a modern server, and the caches that it finds there.

use crate::support::{Protocol, Ran, Sandbox, Server, Version};

fn run(sandbox: &Sandbox, url: &str, sql: &str, flags: &[&str]) -> Ran {
    sandbox.write("q.sql", sql);
    let mut run = sandbox.command(&["run", "q.sql", "--max-runs=2", "--no-inspect"]);
    Ran::of(run.args(["--reference=none", "--tested", url]).args(flags))
}

#[test]
fn an_insert_is_asynchronous_only_if_the_test_asks_and_the_report_says_so() {
    const INSERT: &str = "CREATE TABLE t (x UInt8) ENGINE = MergeTree ORDER BY x;
                          INSERT INTO t VALUES (1); -- chperf: name one row
                          DROP TABLE t";
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    assert_eq!(server.query("SELECT getSetting('async_insert')"), "true\n");
    // This server has no queue, so the setting that each INSERT had is read from its log.
    let asynchronous = || {
        server.query("SYSTEM FLUSH LOGS");
        server.query(
            "SELECT countIf(Settings['async_insert'] != '0'), count() FROM system.query_log \
             WHERE query_kind = 'Insert' AND type = 'QueryFinish'",
        )
    };
    for url in [server.http(), server.tcp()] {
        run(&sandbox, &url, INSERT, &[]).expect_code(0).expect_text("and async_insert, except");
    }
    assert_eq!(asynchronous(), "0\t6\n");
    run(&sandbox, &server.http(), &format!("SET async_insert = 1; {INSERT}"), &[]).expect_code(0);
    run(&sandbox, &server.tcp(), INSERT, &["--tested-set", "async_insert=1"]).expect_code(0);
    assert_eq!(asynchronous(), "6\t12\n");
}

#[test]
fn a_dropped_table_is_gone_at_once_whoever_drops_it() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    let test = "CREATE TABLE by_the_test (x UInt8) ENGINE = MergeTree ORDER BY x;
                CREATE TABLE by_chperf AS by_the_test;
                SELECT 1;
                DROP TABLE by_the_test";
    let lingering = || server.query("SELECT table FROM system.dropped_tables");
    for url in [server.http(), server.tcp()] {
        run(&sandbox, &url, test, &[]).expect_code(0);
        assert_eq!(lingering(), "");
    }
    let by_default = ["--tested-set", "database_atomic_wait_for_drop_and_detach_synchronously=0"];
    run(&sandbox, &server.http(), test, &by_default).expect_code(0);
    assert!(lingering().contains("by_the_test\n") && lingering().contains("by_chperf\n"));
}

#[test]
fn a_cache_never_stays_on_in_silence() {
    let (sandbox, mut server) = (Sandbox::new(), Server::modern());
    for protocol in [Protocol::Http, Protocol::Tcp] {
        server.protocol = protocol;
        let ran = run(&sandbox, &server.url_as("reader"), "SELECT 1", &["--read-only"]);
        ran.expect_code(0).expect_text("may not switch off the query condition cache");
    }
    // This lets the server tell its version, but not list the caches' settings.
    let server = Server::new(Version::Modern, "", "<max_result_rows>3</max_result_rows>");
    let ran = run(&sandbox, &server.http(), "SELECT 1", &["--read-only"]).expect_code(3);
    ran.expect_text("cannot read system.settings").expect_text("TOO_MANY_ROWS");
}
