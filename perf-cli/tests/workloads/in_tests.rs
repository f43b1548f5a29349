//! The tests of [`suite`](crate::suite), run as `cargo test` would.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::program;
use crate::support::{Ran, Sandbox, Server};

const FAILED: i32 = 101;
const USERS_TABLE: &str = "CREATE TABLE usertable ENGINE = Log AS SELECT 'mine' AS ycsb_key";

fn test(sandbox: &Sandbox, words: &str) -> Ran {
    Ran::of(&mut program(sandbox, "suite", words))
}

fn first_query(sandbox: &Sandbox) -> Value {
    sandbox.report()["tests"][0]["queries"][0].take()
}

fn metric_names(query: &Value) -> Vec<&str> {
    let metrics = query["metrics"].as_array().unwrap();
    metrics.iter().map(|metric| metric["name"].as_str().unwrap()).collect()
}

/// Both sides in the database that holds the user's table.
fn in_users_database(server: &Server) -> String {
    server.query(USERS_TABLE);
    format!("--reference {0}/default --tested {0}/default", server.http())
}

#[track_caller]
fn assert_only_users_table(server: &Server) {
    let tables = server.query("SELECT name FROM system.tables WHERE database != 'system'");
    assert_eq!(tables.trim(), "usertable");
    assert_eq!(server.query("SELECT * FROM usertable").trim(), "mine");
}

pub fn a_worse_schema_is_slower_in_every_report() {
    let sandbox = Sandbox::new();
    let ran = test(&sandbox, "worse_schema").expect_code(FAILED);
    let query = first_query(&sandbox);
    assert_eq!([&query["verdict"], &query["confirmation"]], ["slower", "confirmed"], "{ran}");
    assert_eq!(metric_names(&query), ["throughput", "READ p50", "READ p75"]);
    let throughput = &query["metrics"][0]["values"];
    assert!(throughput["tested"].as_f64() < throughput["reference"].as_f64(), "{throughput}");

    let files =
        ["report.md", "report.html", "junit.xml"].map(|name| sandbox.read(&format!("out/{name}")));
    for report in files.iter().chain([&ran.stdout]) {
        for metric in query["metrics"].as_array().unwrap() {
            let (_, after) = report.split_once(metric["name"].as_str().unwrap()).expect(report);
            let change = metric["change"].as_f64().expect("a change");
            // Throughput is stored as time per operation, and shown as operations per second.
            let change =
                if metric["unit"] == "ops/s" { 1.0 / (1.0 + change) - 1.0 } else { change };
            let shown = perf_runtime::internal::report::units::change(change);
            assert!(after.contains(&shown), "no {shown} in {report}");
        }
    }
}

pub fn both_sides_get_the_same_operations_in_alternating_slices() {
    let sandbox = Sandbox::new();
    test(&sandbox, "journal").expect_code(0).expect_text("allows only 4 slices of 2 operations");
    let journal = sandbox.read("journal");
    let entries: Vec<_> = journal.lines().map(|line| line.split_once(' ').unwrap()).collect();
    // For each number of workers: the prewarm, then four rounds.
    let order: String = entries.iter().map(|(side, _)| *side).collect();
    assert_eq!(order, "RRTT RRTT TTRR RRTT TTRR".replace(' ', "").repeat(2));
    for round in entries.chunks(4) {
        let drawn = |at: usize| std::collections::BTreeSet::from([round[at].1, round[at + 1].1]);
        assert_eq!((drawn(0).len(), drawn(0)), (2, drawn(2)));
    }
    let queries = &sandbox.report()["tests"][0]["queries"];
    assert_eq!([&queries[0]["values"]["workers"], &queries[1]["values"]["workers"]], ["1", "2"]);
    assert!(metric_names(&queries[1]).contains(&"OWN p99"));
}

pub fn a_load_runs_each_sides_text_and_leaves_other_kinds_of_query_alone() {
    let sandbox = Sandbox::new();
    let ran = test(&sandbox, "mixed_load --max-runs=2").expect_code(0);
    ran.expect_text("measured on their own: query 2, 3");
    let queries = sandbox.queries();
    assert_eq!(Vec::from_iter(queries.iter().map(|query| query.index)), [2, 3, 5]);
    let load = &queries[2];
    assert_eq!((load.values["clients"].as_str(), load.values["rate"].as_str()), ("2", "80"));
    assert!(load.text.starts_with("-- chperf: weight 2\n"), "{}", load.text);
    let medians = load.metrics.iter().filter_map(|metric| metric.name.strip_suffix(" p50"));
    assert_eq!(Vec::from_iter(medians), ["scan (limit=1)", "scan (limit=2)", "query 4"]);
}

pub fn a_workload_runs_sql_on_the_tests_tables() {
    let sandbox = Sandbox::new();
    test(&sandbox, "own_tables --method=duet --max-runs=4").expect_code(0);
    let query = first_query(&sandbox);
    assert_eq!(metric_names(&query), ["throughput", "COUNT p50", "ORDER p50"]);
    assert_eq!(query["sides"]["tested"]["samples"].as_array().unwrap().len(), 5);
}

pub fn a_workload_writes_only_to_tables_that_the_checks_have_seen() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    server.query("CREATE DATABASE shop");
    server.query("CREATE TABLE shop.orders (id UInt64) ENGINE = Memory");
    for (index, remedy) in [(0, "--allow-change-existing"), (1, "`written_tables`")] {
        let words = format!(
            "users_tables --queries-to-run={index} --reference=none --tested {}/shop",
            server.http()
        );
        test(&sandbox, &words).expect_code(FAILED).expect_text(remedy);
    }
    assert_eq!(server.query("SELECT count() FROM shop.orders"), "0\n");
}

pub fn a_failed_call_is_red_on_its_side() {
    let sandbox = Sandbox::new();
    test(&sandbox, "missing_records").expect_code(FAILED).expect_text("returned NOT_FOUND");
    let query = first_query(&sandbox);
    assert_eq!([&query["verdict"], &query["failures"][0]["side"]], ["error", "tested"]);
}

pub fn a_bad_property_is_refused_before_an_engine_starts() {
    let ran = test(&Sandbox::new(), "bad_property --tested embedded:./absent.so");
    ran.expect_code(FAILED)
        .expect_text("suite.rs:")
        .expect_text("`requestdistribution` is \"zipf\"");
}

pub fn a_users_table_of_the_same_name_is_left_alone() {
    let (sandbox, server) = (Sandbox::new(), Server::start());
    let ran = test(&sandbox, &format!("plain {}", in_users_database(&server))).expect_code(0);
    ran.expect_text("a workload makes its own table");
    assert!(metric_names(&first_query(&sandbox)).contains(&"UPDATE p50"));
    test(&sandbox, &format!("plain --reference none --tested {}", server.tcp())).expect_code(0);
    assert_eq!(first_query(&sandbox)["verdict"], "partial");
    assert_only_users_table(&server);
}

pub fn what_is_not_allowed_on_a_server_is_refused() {
    let (sandbox, server) = (Sandbox::new(), Server::start());
    let sides = in_users_database(&server);
    for (words, remedy) in [
        ("writes_elsewhere", "pass --allow-change-existing"),
        ("plain --read-only", "leave out --read-only"),
    ] {
        test(&sandbox, &format!("{words} {sides}")).expect_code(FAILED).expect_text(remedy);
    }
    assert_only_users_table(&server);
}

pub fn an_interrupt_leaves_no_table() {
    let (sandbox, server) = (Sandbox::new(), Server::start());
    let mut command =
        program(&sandbox, "suite", &format!("endless {}", in_users_database(&server)));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while !sandbox.path("journal").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    let test = &sandbox.report()["tests"][0];
    assert_eq!([&test["status"], &test["teardown"]], ["red", "complete"], "{ran}");
    assert_only_users_table(&server);
}
