//! A change is measured again before it turns a run red.

use std::num::NonZeroU32;
use std::time::Duration;

use perf_runtime::internal::outcome::{Confirmation, FailureKind, Teardown, Verdict};
use perf_runtime::internal::plan::{Body, Expectation, Plan, Query, Sides, Step};
use perf_runtime::internal::runner::{RunConfig, Runner};
use perf_runtime::internal::side::{SideConfig, use_engine_program};
use serde_json::Value;

use super::checkpoint::Decision;
use super::live::Live;
use super::server::proxy_to;
use super::{CREATE_T, IS_REFERENCE, MARK_REFERENCE, list, throw_unless, xml};
use crate::on_each_server;
use crate::support::{Ran, Sandbox, Server, statuses};

/// Returns a query that is far slower on the tested side while `condition` holds.
fn slow_while(condition: &str) -> String {
    format!("SELECT sleep(if(NOT {IS_REFERENCE} AND {condition}, 0.2, 0))")
}

/// Runs `t.xml`, and returns the outcome of its first query.
fn measure(sandbox: &Sandbox, args: &[&str], code: i32) -> Value {
    let mut command = sandbox.command(&["run", "t.xml", "--method", "paired"]);
    Ran::of(command.args(args).args(MARK_REFERENCE)).expect_code(code);
    sandbox.report()["tests"][0]["queries"][0].clone()
}

fn was_measured_again(query: &Value) -> bool {
    list(&query["sides"]["tested"]["samples"]).iter().any(|sample| sample["confirming"] == true)
}

#[test]
fn a_process_that_is_slower_until_restarted_is_cleared() {
    let sandbox = Sandbox::new();
    // Only the process that ran --init has inserted a row.
    sandbox.write("init.sql", "CREATE TABLE dataset ENGINE = Log AS SELECT 1 AS x");
    let is_first = "(SELECT count() FROM system.events WHERE event = 'InsertedRows')";
    sandbox.write("t.xml", xml(&[("query", &slow_while(is_first))]));
    let query = measure(&sandbox, &["--init", "init.sql", "--threshold", "100"], 0);
    assert_eq!(query["confirmation"], "cleared", "{query:#}");
    assert!(was_measured_again(&query));
}

#[test]
fn a_regression_is_confirmed_on_tables_that_a_restart_would_have_emptied() {
    let sandbox = Sandbox::new();
    let test = xml(&[
        ("create_query", "CREATE TABLE t ENGINE = Memory AS SELECT 1 AS x"),
        ("query", &slow_while("(SELECT count() = 1 FROM t)")),
        ("drop_query", "DROP TABLE t"),
    ]);
    sandbox.write("t.xml", test);
    let query = measure(&sandbox, &[], 1);
    assert_eq!([&query["verdict"], &query["confirmation"]], ["slower", "confirmed"]);
}

#[test]
fn a_setup_that_adds_to_a_dataset_is_not_run_twice() {
    let sandbox = Sandbox::new();
    sandbox.write("init.sql", "CREATE TABLE dataset (x UInt8) ENGINE = MergeTree ORDER BY x");
    let holds_one_row = throw_unless("(SELECT count() FROM dataset) = 1");
    let test = xml(&[
        ("fill_query", "INSERT INTO dataset VALUES (1)"),
        ("query", &slow_while(&format!("({holds_one_row}) = 0"))),
    ]);
    sandbox.write("t.xml", test);
    assert_eq!(measure(&sandbox, &["--init", "init.sql"], 1)["confirmation"], "confirmed");
}

#[test]
fn engines_are_not_restarted_where_that_would_lose_a_dataset() {
    let sandbox = Sandbox::new();
    sandbox.write("init.sql", "CREATE TABLE dataset ENGINE = Memory AS SELECT 1 AS x");
    sandbox.write("t.xml", xml(&[("query", &slow_while("(SELECT count() FROM dataset)"))]));
    assert_eq!(measure(&sandbox, &["--init", "init.sql"], 1)["confirmation"], "unconfirmed");
    assert!(sandbox.read("out/report.json").contains("may empty table default.dataset"));
}

#[tokio::test]
async fn a_missed_limit_is_confirmed_without_a_reference_that_dropped_out() {
    use_engine_program(env!("CARGO_BIN_EXE_chperf"));
    let pr_number = NonZeroU32::new(7);
    let sql = Sides { reference: "SELECT throwIf(1, 'too old')", tested: CREATE_T };
    let step = Step { sql: sql.map(str::to_owned), do_not_check_in_pr: pr_number, origin: None };
    let mut query = Query::new(Body::Sql(vec![Sides::both("SELECT sleep(0.05) FROM t".into())]));
    query.expectations.push(Expectation::MaxTime(Duration::from_millis(1)));
    let plan = Plan { setup: vec![step], queries: vec![query], ..Plan::default() };
    let reference = Some(SideConfig::default());
    let mut runner = Runner::new(RunConfig { reference, pr_number, ..RunConfig::default() });
    let test = runner.run(&plan, &mut |_| {}).await;
    assert_eq!(runner.finish().await, []);

    assert_eq!((&test.failures[..], test.teardown), (&[][..], Teardown::Complete));
    let query = &test.queries[0];
    assert_eq!(query.verdict, Verdict::Partial);
    assert_eq!(query.confirmation, Some(Confirmation::Confirmed));
    assert_eq!(query.failures[0].kind, FailureKind::Expectation);
    assert!(query.partial_reason.as_ref().unwrap().contains("too old"), "{query:?}");
}

#[test]
fn a_nightly_slowdown_is_green_and_measured_once() {
    let sandbox = Sandbox::new();
    sandbox.write("t.xml", xml(&[("query", &slow_while("1"))]));
    let query = measure(&sandbox, &["--nightly"], 0);
    assert_eq!([&query["verdict"], &query["confirmation"]], ["slower", "skipped"]);
    assert!(!was_measured_again(&query));
}

on_each_server!(on_a_server_that_is_not_ours_a_change_is_unconfirmed);

fn on_a_server_that_is_not_ours_a_change_is_unconfirmed(server: Server) {
    let sandbox = Sandbox::new();
    let slow = proxy_to(&server);
    sandbox.write("t.sql", "SELECT 'timed'");
    let args = ["t.sql", "--reference", &server.url(), "--tested", &slow.url, "--no-inspect"];
    let ran = Live::start(&sandbox, &args).watch(&slow, |_, request| {
        if request.contains("'timed'") {
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        Decision::Pass
    });
    ran.expect_code(1).expect_text("unconfirmed");
    let report = sandbox.report();
    assert_eq!(statuses(&report), ["t red"]);
    assert_eq!(report["tests"][0]["queries"][0]["confirmation"], "unconfirmed");
    assert!(was_measured_again(&report["tests"][0]["queries"][0]));
}
