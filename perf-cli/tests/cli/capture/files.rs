//! A capture from a schema and a log export.

use std::fs;
use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{all_text, assert_holds, plan, run};
use crate::support::{Ran, Sandbox, Server, checkout};

const TABLE: &str = "CREATE TABLE t (id UInt64) ENGINE = ReplicatedMergeTree ORDER BY id;";

fn fixture(name: &str) -> String {
    checkout().join("perf-cli/tests/cli/capture").join(name).display().to_string()
}

fn capture(sandbox: &Sandbox, schema: &str, log: &str, out: &str) -> Command {
    sandbox.command(&[
        "capture",
        "--schema",
        schema,
        "--query-log",
        log,
        "--out",
        out,
        "--rows=20000",
    ])
}

fn write_log(sandbox: &Sandbox, rows: impl IntoIterator<Item = Value>) {
    sandbox.write("log.jsonl", rows.into_iter().map(|row| format!("{row}\n")).collect::<String>());
}

#[test]
fn a_dump_and_a_log_give_a_folder_that_runs() {
    let sandbox = Sandbox::new();
    let (schema, log) = (fixture("shop/schema.sql"), fixture("shop/query_log.jsonl"));
    Ran::of(&mut capture(&sandbox, &schema, &log, "shop")).expect_code(0).expect_text("20 of 20");
    let readme = sandbox.read("shop/README.md");
    for rewrite in ["became ReplacingMergeTree", "the TTL is removed", "storage_policy", "now()"] {
        assert!(readme.contains(rewrite), "{rewrite}: {readme}");
    }
    let plan = plan(&sandbox, "shop");
    assert_eq!(plan["settings"], json!({"max_threads": "4", "session_timezone": "UTC"}));
    // A query's name quotes its text as it was logged.
    let queries = plan["queries"].as_array().unwrap().iter().map(|query| &query["sql"]);
    for sql in queries.chain([&plan["setup"]]).map(Value::to_string) {
        assert!(
            sql.contains("SELECT") && !sql.contains("analytics") && !sql.contains("now()"),
            "{sql}"
        );
    }

    let filled = ["(SELECT count() FROM events) = 20000", "(SELECT sum(n) FROM daily) = 20000"];
    assert_holds(&sandbox, "shop", &filled, &["--reference=none"]);
    assert_eq!(sandbox.queries().len(), 22);
}

#[test]
fn migrations_lose_every_secret_and_every_other_host() {
    let (sandbox, other_host) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = other_host.local_addr().unwrap().port().to_string();
    for file in fs::read_dir(fixture("migrations")).unwrap().map(Result::unwrap) {
        let text = fs::read_to_string(file.path()).unwrap().replace("$PORT", &port);
        sandbox.write(&format!("migrations/{}", file.file_name().display()), text);
    }
    let settings =
        json!({"max_threads": "2", "param_n": "5", "readonly": "1", "format_schema": "SECRET"});
    let row = |query| json!({"query": query, "current_database": "web", "Settings": settings});
    write_log(&sandbox, sandbox.read("migrations/queries.txt").lines().map(row));

    let ran = Ran::of(&mut capture(&sandbox, "migrations", "log.jsonl", "web")).expect_code(0);
    let written = all_text(&sandbox.path("web"));
    for text in ["SECRET", "127.0.0.1", "unused", "consumer"] {
        assert!(!written.contains(text) && !ran.says(text), "{text} in {ran}\n{written}");
    }
    for reason in [
        "web.missing is not in the schema",
        "web.partner cannot be captured: it calls remote()",
        "it calls s3()",
        "pass --param absent=VALUE",
        "2_changes.up.sql:7: ALTER TABLE clicks_local DROP COLUMN absent is not applied",
    ] {
        assert!(written.contains(reason) && ran.says(reason), "{reason} in {ran}");
    }
    assert!(written.contains("ENGINE = ReplacingMergeTree(at)\nORDER BY (ttl, id)"), "{written}");

    run(&sandbox, "web", &[]);
    assert_eq!(sandbox.queries().len(), 7);
    other_host.set_nonblocking(true).unwrap();
    assert!(other_host.accept().is_err(), "the other host was reached");
}

#[test]
fn runs_are_grouped_and_keep_their_database_settings_and_parameters() {
    let sandbox = Sandbox::new();
    // This is how `clickhouse client` prints SHOW CREATE by default.
    let printed = |name| format!("CREATE TABLE {name}.t\\n(\\n`id` UInt64\\n)\\nENGINE = Log\n");
    sandbox.write("schema.sql", ["a", "b"].map(printed).concat());
    let rows = [
        ("SELECT 1 FROM t WHERE id = 1", "a", 400, json!({})),
        ("SELECT 1 FROM t WHERE id = 2", "a", 500, json!({"max_threads": "1", "final": "1"})),
        ("SELECT 1 FROM t WHERE id = 3", "b", 700, json!({"max_threads": "1"})),
        ("SELECT {p:UInt8} FROM a.t", "b", 600, json!({"max_threads": "1", "param_p": "1"})),
        ("SELECT {p:UInt8} FROM b.t", "b", 500, json!({"max_threads": "1", "param_p": "2"})),
        ("SELECT id AS rare FROM t", "a", 20, json!({})),
        ("INSERT INTO t SELECT id FROM t", "a", 9000, json!({})),
        ("SELECT count() FROM system.parts", "a", 9000, json!({})),
    ];
    let logged = rows.into_iter().flat_map(|(query, database, time, settings)| {
        ["QueryStart", "QueryFinish"].map(|kind| {
            json!({"type": kind, "query": query, "current_database": database,
                   "query_duration_ms": time, "Settings": settings})
        })
    });
    write_log(&sandbox, logged);
    Ran::of(&mut capture(&sandbox, "schema.sql", "log.jsonl", "out/w")).expect_code(0);
    let plan = plan(&sandbox, "out/w");
    let queries = plan["queries"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(queries.iter().map(|query| &query["sql"][0])),
        [
            "SELECT 1 FROM a_t WHERE id = 2\nSETTINGS final = 1",
            "SELECT 1 FROM b_t WHERE id = 3",
            "SELECT {p:UInt8} FROM a_t",
            "SELECT {p_3:UInt8} FROM b_t",
        ]
    );
    assert_eq!(queries[0]["weight"], 2);
    assert_eq!(plan["settings"]["max_threads"], "1");
    assert_eq!(plan["parameters"], json!({"p": "1", "p_3": "2"}));
}

#[test]
fn every_format_of_a_real_log_gives_the_same_queries() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    sandbox.write("schema.sql", TABLE);
    server.query("CREATE TABLE t (id UInt64) ENGINE = Memory");
    server.query("SELECT 'é\\t\"', now()\nFROM t WHERE id = 7 SETTINGS max_block_size = 99");
    let with_setting = format!("{}/?max_threads=3&query=SELECT+max(id)+FROM+t", server.http());
    let curl = || {
        let mut curl = sandbox.program("curl");
        curl.args(["-sSf", "--noproxy", "*"]);
        curl
    };
    Ran::of(curl().arg(with_setting)).expect_code(0);
    server.query("SYSTEM FLUSH LOGS");
    let mut all = Vec::new();
    for (format, file) in [
        ("JSONEachRow", "log [1].json"),
        ("CSVWithNames", "log.csv"),
        ("TSVWithNamesAndTypes", "log.tsv"),
        ("Parquet", "log.parquet"),
        ("Native", "log"),
    ] {
        let export = format!("SELECT * FROM system.query_log FORMAT {format}");
        Ran::of(curl().args(["-o", file, "--data-raw", &export, &server.http()])).expect_code(0);
        Ran::of(capture(&sandbox, "schema.sql", file, format).arg("--coverage=100")).expect_code(0);
        all.push(sandbox.read(&format!("{format}/queries.sql")));
    }
    assert!(all[0].contains("FROM t\nSETTINGS max_threads = 3;"), "{}", all[0]);
    assert!(all[0].contains("SELECT 'é\\t\"', toDateTime('2"), "{}", all[0]);
    assert!(all.iter().all(|queries| *queries == all[0]), "{all:#?}");
}

#[test]
fn bad_input_is_named_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("schema.sql", TABLE);
    sandbox.write("mine/notes.txt", "mine");
    let refused = |log: &str, out, why| {
        sandbox.write("log.jsonl", log);
        Ran::of(&mut capture(&sandbox, "schema.sql", "log.jsonl", out))
            .expect_code(2)
            .expect_text(why);
    };
    let good = "{\"query\": \"SELECT id FROM t\", \"query_duration_ms\": 1}\n";
    refused(good, "mine", "mine exists, and is never replaced");
    refused(
        "{\"sql\": \"SELECT id FROM t\"}",
        "new",
        "log.jsonl: there is no column `query`, only sql",
    );
    refused(&good.replace("1}", "\"1,5\"}"), "new", "query_duration_ms is not a plain number");
    refused(&format!("{good}{{\"query\": \"SELECT"), "new", "ClickHouse cannot read this log");
    refused(&good.replace("FROM t", "FROM u"), "new", "default.u is not in the schema");
    assert_eq!(all_text(&sandbox.path("mine")), "mine");
    assert_eq!(fs::read_dir(sandbox.root()).unwrap().count(), 3);
}

#[test]
fn a_stopped_capture_leaves_nothing() {
    let sandbox = Sandbox::new();
    let (schema, log) = (fixture("shop/schema.sql"), fixture("shop/query_log.jsonl"));
    let mut child = capture(&sandbox, &schema, &log, "shop").spawn().unwrap();
    let (started, entries) = (Instant::now(), || fs::read_dir(sandbox.root()).unwrap().count());
    while entries() == 0 {
        assert!(started.elapsed() < Duration::from_secs(60), "the capture did not begin");
        std::thread::sleep(Duration::from_millis(1));
    }
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_eq!(entries(), 0);
}

#[test]
fn only_the_reference_may_lack_a_captured_setting() {
    let sandbox = Sandbox::new();
    sandbox.write("w/schema.sql", "");
    sandbox.write("w/data.sql", "");
    let set = "SET query_plan_merge_expression_into_join = 1";
    sandbox.write("w/queries.sql", format!("-- chperf: captured sample\n{set};\nSELECT 1"));
    run(&sandbox, "w", &["--reference=embedded:26.5"]).expect_text("the reference has no setting");
    let downgrade = sandbox.chperf(&["run", "w", "--tested=embedded:26.5", "--history=off"]);
    downgrade.expect_code(3).expect_text("settings failed on the tested side");
}

#[test]
fn a_schema_for_a_cluster_gets_a_hint() {
    let sandbox = Sandbox::new();
    sandbox.write("schema.sql", TABLE);
    sandbox.write("test.sql", format!("{TABLE}\nSELECT 1"));
    sandbox.write("query.sql", "SELECT 1");
    for (args, file) in [
        (&["run", "schema.sql"][..], "schema.sql"),
        (&["run", "test.sql"], "test.sql"),
        (&["run", "query.sql", "--init=schema.sql", "--reference=none"], "schema.sql"),
    ] {
        sandbox.chperf(args).expect_text(&format!("`chperf capture --schema {file} --query-log"));
    }
}
