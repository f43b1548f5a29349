//! `chperf init`.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::on_each_version;
use crate::support::{Protocol, Ran, Sandbox, Server, Version, lock_versions, statuses};

/// `cargo test` in the crate that `init` wrote. The name must be one that no other test uses.
fn cargo_test(sandbox: &Sandbox, name: &str, args: &[&str]) -> Command {
    lock_versions(&sandbox.path(name));
    let mut cargo = sandbox.cargo(&sandbox.path(name), &["test"]);
    cargo.arg("--").args(args);
    cargo
}

fn plans(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    let ran = Ran::of(&mut cargo_test(sandbox, name, &["--print-plan"])).expect_code(0);
    assert!(!ran.says(&format!("`{name}` (lib")), "a warning in {ran}");
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_new_crate_runs_as_it_is() {
    let sandbox = Sandbox::new();
    sandbox.chperf(&["init", "fresh"]).expect_code(0).expect_text("cargo test");
    assert_eq!(plans(&sandbox, "fresh").len(), 2);
    Ran::of(&mut cargo_test(&sandbox, "fresh", &["--max-runs", "1"])).expect_code(0);
    assert_eq!(statuses(&sandbox.report()), ["sorting_key green", "totals green"]);
}

#[test]
fn a_feature_that_the_new_crate_lacks_is_named() {
    let sandbox = Sandbox::new();
    sandbox.chperf(&["init", "lean"]).expect_code(0);
    let refused = |body: &str, args: &[&str], feature: &str| {
        let test = format!("#[perf_test]\nfn one(t: &mut Test) {{ {body}; }}");
        sandbox.write("lean/src/example.rs", format!("use perf_runtime::prelude::*;\n{test}"));
        let fix = format!("add features = [\"{feature}\"] to perf-runtime in Cargo.toml");
        Ran::of(&mut cargo_test(&sandbox, "lean", args)).expect_code(101).expect_text(&fix);
    };
    // Nothing is sent to these addresses: the side is refused first.
    let select = r#"t.query(sql!("SELECT 1"))"#;
    refused(select, &["--reference=none", "--tested=tcp://127.0.0.1:9"], "native");
    refused(select, &["--reference=none", "--tested=https://127.0.0.1:9"], "tls");
    refused(r#"t.query(sql!("SELECT * FROM s3(perf_s3, filename = 'a')"))"#, &[], "s3");
    assert_eq!(statuses(&sandbox.report()), ["one red"]);
    refused("t.workload(Properties::new())", &[], "workloads");

    sandbox.write("lean/src/example.rs", "pub use perf_runtime::workload::Workload;");
    let ran = Ran::of(&mut cargo_test(&sandbox, "lean", &[]));
    ran.expect_code(101).expect_text("the `workloads` feature");
}

#[test]
fn no_file_is_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/Cargo.toml", "mine");
    sandbox.chperf(&["init", "mine"]).expect_code(2).expect_text("Cargo.toml exists");
    assert_eq!(sandbox.read("mine/Cargo.toml"), "mine");
    assert!(!sandbox.path("mine/src").exists());
}

#[test]
fn only_a_server_has_a_query_log() {
    let sandbox = Sandbox::new();
    let ran = sandbox.chperf(&["init", "new", "--from-query-log", "embedded"]);
    ran.expect_code(2).expect_text("name a running server");
    sandbox.chperf(&["init", "new", "--top", "3"]).expect_code(2).expect_text("--from-query-log");
    assert!(!sandbox.path("new").exists());
}

/// Each query, with the milliseconds that the log is then made to say that it took.
const LOGGED: [(&str, u32); 8] = [
    ("SELECT a FROM t WHERE b = 1", 300),
    ("SELECT a FROM t WHERE b = 2", 400),
    ("/* é */ SELECT '{x}\"#\\\\'\r\nFROM numbers(1)", 500),
    ("SELECT b AS cheap FROM t", 1),
    ("SELECT count() FROM system.parts", 9000),
    ("SELECT encrypt('aes-128-ecb', 'a', 'a secret key: 16') FROM t", 9000),
    ("WITH 1 AS one INSERT INTO t SELECT one, one", 9000),
    ("TRUNCATE TABLE t", 9000),
];

#[test]
fn the_costliest_selects_of_a_modern_server_become_tests() {
    let (sandbox, mut server) = (Sandbox::new(), Server::modern());
    server.query("CREATE DATABASE shop");
    server.query("CREATE TABLE shop.t (a UInt8, b UInt8) ENGINE = Memory");
    let failing = ("SELECT throwIf(1) FROM numbers(1)", 9000);
    for (sql, milliseconds) in LOGGED.into_iter().chain([failing]) {
        let url = format!("{}/?database=shop&log_comment={milliseconds}", server.http());
        let options = ["-sSf", "--noproxy", "*", "--data-raw", sql, &url];
        let ran = Ran::of(Command::new("curl").args(options));
        assert_eq!(ran.code == Some(0), sql != failing.0, "{sql}: {ran}");
    }
    for sql in [
        "SYSTEM FLUSH LOGS",
        "ALTER TABLE system.query_log UPDATE query_duration_ms = toUInt64OrZero(log_comment) \
         WHERE 1 SETTINGS mutations_sync = 1",
        "INSERT INTO system.query_log SELECT * REPLACE (now() - 8 * 86400 AS event_time, \
         9000 AS query_duration_ms) FROM system.query_log WHERE log_comment = '1'",
    ] {
        server.query(sql);
    }
    for (name, protocol) in [("recent", Protocol::Http), ("native", Protocol::Tcp)] {
        server.protocol = protocol;
        let url = server.url_as("reader");
        sandbox.chperf(&["init", name, "--from-query-log", &url, "--top=2"]).expect_code(0);
    }
    let source = |name| sandbox.read(&format!("{name}/src/query_log.rs"));
    let tests = |name| source(name).split_once("#[perf_test").unwrap().1.to_owned();
    assert_eq!(tests("native"), tests("recent"));

    let plans = plans(&sandbox, "recent");
    let queries: Vec<_> = plans.iter().map(|plan| &plan["queries"][0]["sql"][0]).collect();
    assert_eq!(
        queries,
        ["SELECT a FROM t WHERE b = 2", "/* é */ SELECT '{x}\"#\\\\'\r\nFROM numbers(1)"]
    );
    assert_eq!(plans[0]["setup"], json!(["USE `shop`"]));
    assert_eq!(plans[0]["requires"], json!([{"table": "shop.t"}]));
    assert!(sandbox.read("recent/src/query_log.rs").contains("Runs: 2; 0.7 s"));

    Ran::of(&mut cargo_test(&sandbox, "recent", &["--read-only", "--max-runs", "1"]))
        .expect_code(0);
    assert_eq!(statuses(&sandbox.report()), ["query_01 skipped", "query_02 green"]);
}

on_each_version!(a_real_log_is_only_read_and_its_queries_run);

fn a_real_log_is_only_read_and_its_queries_run(version: Version) {
    let (sandbox, server) = (Sandbox::new(), version.start());
    let name = &format!("logged_{version:?}").to_lowercase();
    let url = server.http().replace("//", "//guarded@");
    let init = || {
        let mut init = sandbox.command(&["init", name, "--from-query-log", &url]);
        Ran::of(init.env("PERF_PASSWORD", Server::PASSWORD))
    };
    // A modern server logs queries by default, so only an old one can lack the table.
    let why = if version == Version::Old { "shows no system.query_log" } else { "`log_queries`" };
    init().expect_code(3).expect_text(why);
    assert!(!sandbox.path(name).exists());

    server.query("CREATE TABLE t ENGINE = Memory AS SELECT number AS n FROM numbers(10)");
    for (seconds, literal) in [("0.0", "it\\'s"), ("0.3", "{b}")] {
        let sql = format!("SELECT sleep({seconds}), '{literal}' FROM t");
        let options = ["-sSf", "--noproxy", "*", "--data-raw", &sql];
        let logged = format!("{}/?log_queries=1", server.http());
        Ran::of(Command::new("curl").args(options).arg(logged)).expect_code(0);
    }
    let started = Instant::now();
    let logged = "SELECT count() FROM system.query_log WHERE query LIKE 'SELECT sleep%'";
    let has_log = || server.query("EXISTS TABLE system.query_log") == "1\n";
    while !has_log() || server.query(logged) != "4\n" {
        assert!(started.elapsed() < Duration::from_secs(120), "the log was not flushed");
        std::thread::sleep(Duration::from_millis(200));
    }
    let objects = || server.query("SELECT database, name FROM system.tables");
    let before = objects();
    init().expect_code(0).expect_text("may be private");
    assert!(!sandbox.read(&format!("{name}/src/query_log.rs")).contains(Server::PASSWORD));

    let sides = ["--read-only", "--reference", &server.http(), "--tested", &server.http()];
    Ran::of(cargo_test(&sandbox, name, &sides).args(["--max-runs", "1"])).expect_code(0);
    let report = sandbox.report();
    assert_eq!(statuses(&report), ["query_01 green"]);
    assert_eq!(report["tests"][0]["queries"][0]["text"], "SELECT sleep(0.3), '{b}' FROM t");
    assert_eq!(objects(), before);
}
