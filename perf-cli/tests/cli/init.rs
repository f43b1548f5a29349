//! `chperf init`.

use std::process::Command;
use std::time::{Duration, Instant};

use perf_runtime::internal::plan::Role;
use perf_runtime::internal::side::{SessionConfig, Side, SideConfig, use_engine_program};
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, Server, lock_versions, statuses};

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

/// The embedded engine keeps no log, so it is given a table with a recent server's columns.
const RECENT_LOG: &str = r##"
CREATE TABLE system.query_log (
    query String, query_duration_ms UInt64, tables Array(LowCardinality(String)),
    type Enum8('QueryStart' = 1, 'QueryFinish' = 2, 'ExceptionWhileProcessing' = 4) DEFAULT 2,
    event_time DateTime DEFAULT now(), event_date Date DEFAULT event_time,
    current_database LowCardinality(String) DEFAULT 'shop', is_initial_query UInt8 DEFAULT 1,
    databases Array(LowCardinality(String)) DEFAULT arrayMap(t -> splitByChar('.', t)[1], tables),
    normalized_query_hash UInt64 DEFAULT normalizedQueryHash(query), query_id String
) ENGINE = Memory;
INSERT INTO system.query_log (query, query_duration_ms, tables) VALUES
    ('SELECT a FROM t WHERE b = 1', 300, ['shop.t']),
    ('SELECT a FROM t WHERE b = 2', 400, ['shop.t']),
    ('/* é */ SELECT \'{x}"#\\\\\'\r\nFROM numbers(1)', 500, ['_table_function.numbers']),
    ('SELECT cheap FROM t', 1, ['shop.t']),
    ('SELECT * FROM system.parts', 9000, ['system.parts']),
    ('SELECT * FROM s3(\'a\', \'[HIDDEN]\')', 9000, ['_table_function.s3']),
    ('WITH 1 AS a INSERT INTO t SELECT a', 9000, ['shop.t']),
    ('DROP TABLE t', 9000, ['shop.t']);
INSERT INTO system.query_log (query, query_duration_ms, tables, type, event_time) VALUES
    ('SELECT failed FROM t', 9000, ['shop.t'], 4, now()),
    ('SELECT old FROM t', 9000, ['shop.t'], 2, now() - 8 * 86400)"##;

#[tokio::test]
async fn the_costliest_selects_of_a_recent_server_become_tests() {
    let sandbox = Sandbox::new();
    use_engine_program(env!("CARGO_BIN_EXE_chperf"));
    let side = Side::start(Role::Tested, SideConfig::default()).await.unwrap();
    let mut session = side.session(SessionConfig::default()).await.unwrap();
    for statement in RECENT_LOG.split(";\n") {
        session.execute(statement).await.unwrap();
    }
    // A shell query is the one place that is told where the engine listens.
    let script = format!(
        r#"cd {:?}; PERF_TESTED_PASSWORD=$(sed 's/.*password //' "$CURL_HOME/netrc") \
           {:?} init recent --from-query-log "$CLICKHOUSE_URL" --top 2"#,
        sandbox.root(),
        env!("CARGO_BIN_EXE_chperf"),
    );
    side.shell(&script, "default", Duration::from_secs(120)).await.unwrap();
    side.stop().await;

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

#[test]
#[ignore = "needs Debian's clickhouse-server"]
fn a_real_log_is_only_read_and_its_queries_run() {
    let (sandbox, server) = (Sandbox::new(), Server::start());
    let url = server.http().replace("//", "//guarded@");
    let init = || {
        let mut init = sandbox.command(&["init", "logged", "--from-query-log", &url]);
        Ran::of(init.env("PERF_PASSWORD", Server::PASSWORD))
    };
    init().expect_code(3).expect_text("shows no system.query_log");
    assert!(!sandbox.path("logged").exists());

    server.query("CREATE TABLE t ENGINE = Memory AS SELECT number AS n FROM numbers(10)");
    for (seconds, literal) in [("0.0", "it\\'s"), ("0.3", "{b}")] {
        let sql = format!("SELECT sleep({seconds}), '{literal}' FROM t");
        let options = ["-sSf", "--noproxy", "*", "--data-raw", &sql];
        let logged = format!("{}/?log_queries=1", server.http());
        Ran::of(Command::new("curl").args(options).arg(logged)).expect_code(0);
    }
    let started = Instant::now();
    let has_log = || server.query("EXISTS TABLE system.query_log") == "1\n";
    while !has_log() || server.query("SELECT count() FROM system.query_log") != "4\n" {
        assert!(started.elapsed() < Duration::from_secs(120), "the log was not flushed");
        std::thread::sleep(Duration::from_millis(200));
    }
    let objects = || server.query("SELECT database, name FROM system.tables");
    let before = objects();
    init().expect_code(0).expect_text("may be private");
    assert!(!sandbox.read("logged/src/query_log.rs").contains(Server::PASSWORD));

    let sides = ["--read-only", "--reference", &server.http(), "--tested", &server.http()];
    Ran::of(cargo_test(&sandbox, "logged", &sides).args(["--max-runs", "1"])).expect_code(0);
    let report = sandbox.report();
    assert_eq!(statuses(&report), ["query_01 green"]);
    assert_eq!(report["tests"][0]["queries"][0]["text"], "SELECT sleep(0.3), '{b}' FROM t");
    assert_eq!(objects(), before);
}
