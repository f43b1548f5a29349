//! Checks the teardown after each way in which a test can be aborted, on the embedded engine.

use std::time::Duration;

use perf_runtime::internal::outcome::{Status, Teardown};
use perf_runtime::internal::runner::{Event, RunConfig, Runner};
use perf_runtime::internal::side::use_engine_program;
use perf_runtime::internal::source::sql_file;
use rustix::process::{Signal, kill_process};

use super::checkpoint::{Checkpoint, Decision};
use super::live::{Live, expect_no_engines, temporary_files};
use super::{CREATE_T, HANG, list, no_table, throw_unless, xml};
use crate::support::{Sandbox, statuses};

const SUITE: [&str; 3] = ["suite", "--max-runs", "2"];

/// Writes three tests. The second makes a table, goes through `middle`, and visits `teardown`.
fn suite(middle: &[(&str, &str)], gate: &Checkpoint) -> Sandbox {
    let sandbox = Sandbox::new();
    let teardown = after_setup(&gate.visit("teardown"));
    let ending = [("drop_query", teardown.as_str()), ("drop_query", "DROP TABLE t")];
    sandbox.write("suite/a.sql", "SELECT 1");
    sandbox.write("suite/b.xml", xml(&[&[("create_query", CREATE_T)], middle, &ending].concat()));
    sandbox.write("suite/c.sql", no_table("t"));
    sandbox
}

fn limit_queries(sandbox: &Sandbox, seconds: u8) {
    let root = format!("<test max_query_seconds='{seconds}'>");
    sandbox.write("suite/b.xml", sandbox.read("suite/b.xml").replace("<test>", &root));
}

/// As a drop query, this fails at once when it is run before setup.
fn after_setup(query: &str) -> String {
    format!("SELECT x FROM t WHERE x IN ({query})")
}

fn hang_after(visit: &str) -> String {
    format!("{HANG} AND ({visit})")
}

#[track_caller]
fn expect_torn_down(sandbox: &Sandbox, live: &Live, last: &str) {
    let report = sandbox.report();
    assert_eq!(statuses(&report), ["a green", "b red", last], "{report:#}");
    assert_eq!(report["tests"][1]["teardown"], "complete");
    assert_eq!(live.count("teardown"), 2, "{report:#}");
    assert_eq!(temporary_files(sandbox), [""; 0]);
    expect_no_engines(sandbox);
}

#[test]
fn a_failed_setup_is_torn_down() {
    let gate = Checkpoint::gate();
    let sandbox = suite(&[("fill_query", "SELECT throwIf(1)"), ("query", "SELECT 1")], &gate);
    let mut live = Live::start(&sandbox, &SUITE);
    live.finish(&gate).expect_code(3);
    expect_torn_down(&sandbox, &live, "c green");
}

#[test]
fn a_time_limit_holds_where_the_test_lifts_the_servers_own() {
    let gate = Checkpoint::gate();
    let sandbox = suite(&[("query", &format!("{HANG} SETTINGS max_execution_time = 0"))], &gate);
    limit_queries(&sandbox, 1);
    let mut live = Live::start(&sandbox, &SUITE);
    live.finish(&gate).expect_code(3).expect_text("timed out");
    expect_torn_down(&sandbox, &live, "c green");
}

#[test]
fn a_hanging_test_ends_with_its_budget_and_keeps_what_it_measured() {
    let gate = Checkpoint::gate();
    let sandbox = suite(&[("query", "SELECT 1"), ("query", HANG)], &gate);
    let mut live = Live::start(&sandbox, &[&SUITE[..], &["--test-budget", "5"]].concat());
    live.finish(&gate).expect_code(3).expect_text("budget of 5s");
    expect_torn_down(&sandbox, &live, "c green");
    let test = &sandbox.report()["tests"][1];
    assert_eq!(test["failures"][0]["exit_status"], 124);
    assert_eq!(list(&test["not_run"]).last().unwrap()["reason"], "stopped");
}

#[test]
fn a_test_that_outlasts_its_budget_and_the_grace_is_killed() {
    let gate = Checkpoint::gate();
    let sandbox = suite(&[("query", HANG), ("drop_query", &after_setup(HANG))], &gate);
    let limits = ["--test-budget", "5", "--stop-grace", "1", "--reference", "none"];
    Live::start(&sandbox, &[&SUITE[..], &limits].concat()).finish(&gate).expect_code(3);
    let report = sandbox.report();
    assert_eq!(statuses(&report), ["a green", "b red", "c skipped"]);
    let failures = list(&report["tests"][1]["failures"]);
    assert_eq!(failures.iter().map(|it| &it["exit_status"]).collect::<Vec<_>>(), [124, 137]);
    expect_no_engines(&sandbox);
}

#[test]
fn a_signal_in_setup_or_in_a_query_tears_down_and_stops_the_batch() {
    for (signal, name, tag) in
        [(Signal::INT, "SIGINT", "fill_query"), (Signal::TERM, "SIGTERM", "query")]
    {
        let gate = Checkpoint::gate();
        let hang = hang_after(&gate.visit("hang"));
        let sandbox = suite(&[("query", "SELECT 1"), (tag, &hang)], &gate);
        let mut live = Live::start(&sandbox, &SUITE);
        live.pause_at(&gate, "hang").decide(Decision::Pass);
        live.signal(signal);
        live.finish(&gate).expect_code(3).expect_text(&format!("stopped by {name}"));
        expect_torn_down(&sandbox, &live, "c skipped");
        let measured = list(&sandbox.report()["tests"][1]["queries"]).len();
        assert_eq!(measured, usize::from(tag == "query"));
    }
}

#[test]
fn a_teardown_that_hangs_is_killed_after_the_grace_or_by_a_second_signal() {
    for (grace, message) in [("1", "1s after it was asked to stop"), ("600", "a second signal")] {
        let gate = Checkpoint::gate();
        let hang = after_setup(&hang_after(&gate.visit("hang")));
        let sandbox = suite(&[("query", "SELECT 1"), ("drop_query", &hang)], &gate);
        let mut live = Live::start(&sandbox, &[&SUITE[..], &["--stop-grace", grace]].concat());
        live.pause_at(&gate, "hang").decide(Decision::Pass);
        live.signal(Signal::TERM);
        if grace == "600" {
            std::thread::sleep(Duration::from_secs(3));
            live.signal(Signal::INT);
        }
        live.finish(&gate).expect_code(3).expect_text(message);
        let report = sandbox.report();
        assert_eq!(statuses(&report), ["a green", "b red", "c skipped"]);
        let test = &report["tests"][1];
        assert_eq!(test["teardown"], "incomplete");
        assert_eq!(test["failures"][0]["exit_status"], 137);
        assert_eq!(test["queries"][0]["runs"], 2);
        assert_eq!(temporary_files(&sandbox), [""; 0]);
    }
}

#[test]
fn a_panic_is_red_and_is_followed_by_teardown() {
    let sandbox = Sandbox::new();
    let torn_down = sandbox.path("torn-down.tsv");
    let test = format!(
        "{CREATE_T};\nSELECT 1;\n-- chperf: teardown\n\
         INSERT INTO FUNCTION file('{}') SELECT x FROM t;\nDROP TABLE t",
        torn_down.display()
    );
    let plan = sql_file::read(&sandbox.write("t.sql", test)).unwrap();
    use_engine_program(env!("CARGO_BIN_EXE_chperf"));
    let mut has_begun = false;
    let mut observe = |event: Event<'_>| {
        has_begun |= matches!(event, Event::QueryStarted { .. });
        assert!(!has_begun, "planted");
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let outcome = runtime.block_on(async {
        let mut runner = Runner::new(RunConfig::default());
        let outcome = runner.run(&plan, &mut observe).await;
        assert_eq!(runner.finish().await, []);
        outcome
    });
    assert_eq!((outcome.status, outcome.teardown), (Status::Red, Teardown::Complete));
    assert_eq!(outcome.failures[0].message, "chperf panicked: planted");
    assert_eq!(sandbox.read("torn-down.tsv"), "1\n");
}

#[test]
fn a_crashed_engine_is_red_with_its_log_and_the_next_test_gets_a_new_one() {
    for data in [&[][..], &["--data", "data"]] {
        let gate = Checkpoint::gate();
        let sandbox = suite(&[("query", &gate.visit("query")), ("query", "SELECT 1")], &gate);
        sandbox.write("load.sql", "CREATE TABLE dataset ENGINE = Log AS SELECT 1 AS x");
        sandbox.write("suite/c.sql", format!("{}; SELECT x FROM dataset", no_table("t")));
        let mut live = Live::start(&sandbox, &[&SUITE[..], &["--init", "load.sql"], data].concat());
        let _held = live.pause_at(&gate, "query");
        for engine in live.engines() {
            let log = format!("/proc/{}/fd/2", engine.as_raw_nonzero());
            std::fs::write(log, "planted last words").unwrap();
            kill_process(engine, Signal::KILL).unwrap();
        }
        live.finish(&gate).expect_code(3).expect_text("SIGKILL").expect_text("planted last words");
        let report = sandbox.report();
        assert_eq!(statuses(&report), ["a green", "b red", "c green"], "{report:#}");
        assert_eq!(report["tests"][1]["not_run"][0]["reason"], "stopped");
    }
}

#[test]
fn an_engine_whose_query_outlives_its_kill_does_not_reach_the_next_test() {
    let gate = Checkpoint::gate();
    let sandbox = suite(&[("query", &gate.visit("silence"))], &gate);
    let runaways = "SELECT count() FROM system.processes WHERE is_cancelled";
    sandbox.write("suite/c.sql", throw_unless(&format!("({runaways}) = 0")));
    limit_queries(&sandbox, 3);
    let hold =
        |_: &Live, name: &str| if name == "silence" { Decision::Hold } else { Decision::Pass };
    let mut live = Live::start(&sandbox, &[&SUITE[..], &["--reference", "none"]].concat());
    live.watch(&gate, hold).expect_code(3).expect_text("after KILL QUERY");
    assert_eq!(statuses(&sandbox.report()), ["a green", "b red", "c green"]);
}

#[test]
fn a_later_run_removes_what_a_killed_one_left_and_nothing_of_a_live_one() {
    let (gate, idle) = (Checkpoint::gate(), Checkpoint::gate());
    let sandbox = suite(&[("query", &gate.visit("query"))], &gate);
    sandbox.write("load.sql", "CREATE TABLE dataset ENGINE = Log AS SELECT 1 AS x");
    sandbox.write("later.sql", format!("{}; SELECT x FROM dataset", no_table("t")));
    let later = |more: &[&str]| {
        let args = ["later.sql", "--max-runs", "0", "--lock", "other-lock", "--out", "other-out"];
        Live::start(&sandbox, &[&args[..], more].concat()).finish(&idle)
    };
    let options = ["--init", "load.sql", "--data", "data"];
    let mut live = Live::start(&sandbox, &[&SUITE[..], &options].concat());
    let _held = live.pause_at(&gate, "query");
    let folders = temporary_files(&sandbox);
    assert_eq!(folders.len(), 2);
    later(&["--data", "data"]).expect_code(3).expect_text("in use by another run");
    assert_eq!(temporary_files(&sandbox), folders);

    drop(live);
    expect_no_engines(&sandbox);
    later(&["--data", "data"]).expect_code(0).expect_text("default.t, which a killed run left");
    assert_eq!(temporary_files(&sandbox), [""; 0]);
}
