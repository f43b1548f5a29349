//! Checks the stages around the timing, on the embedded engine.

use super::checkpoint::{Checkpoint, Decision};
use super::live::Live;
use super::{CREATE_T, list, no_table, run, throw_unless, xml};
use crate::support::{Sandbox, statuses};

#[test]
fn a_query_that_errors_is_red_in_every_output_and_the_others_are_measured() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sql", "SELECT throwIf(1, concat('plan', 'ted')); SELECT 1");
    run(&sandbox, &["t.sql"]).expect_code(3).expect_text("red").expect_text("planted");
    let report = sandbox.report();
    assert_eq!(statuses(&report), ["t red"]);
    let queries = list(&report["tests"][0]["queries"]);
    assert!(list(&queries[0]["sides"]["tested"]["samples"]).is_empty());
    assert_eq!(queries[1]["runs"], 2);
    for name in ["report.md", "report.html", "junit.xml"] {
        assert!(sandbox.read(&format!("out/{name}")).contains("planted"), "{name}");
    }
}

#[test]
fn a_misspelt_setting_is_named_with_its_side_before_any_setup() {
    let (sandbox, gate) = (Sandbox::new(), Checkpoint::gate());
    let (setup, query) = (gate.visit("setup"), gate.visit("query"));
    sandbox.write("t.sql", format!("SET max_thraeds = 1;\n-- chperf: setup\n{setup};\n{query}"));
    let mut live = Live::start(&sandbox, &["t.sql"]);
    live.finish(&gate).expect_code(3).expect_text("max_thraeds").expect_text("tested side");
    assert!(live.seen.is_empty(), "{:?}", live.seen);
    assert_eq!(sandbox.report()["tests"][0]["not_run"][0]["reason"], "setup_failed");
}

#[test]
fn a_server_that_does_not_answer_is_an_error_and_three_are_refused_before_any_sql() {
    let (sandbox, deaf) = (Sandbox::new(), Checkpoint::gate());
    sandbox.write("a.sql", "SELECT 1");
    sandbox.write("b.sql", "SELECT 1");
    let two = ["a.sql", "b.sql", "--reference", &deaf.url, "--tested", &deaf.url];
    Live::start(&sandbox, &two).watch(&deaf, |_, _| Decision::Cut).expect_code(3);
    assert_eq!(statuses(&sandbox.report()), ["a red", "b skipped"]);

    let third = format!("{}/third", deaf.url);
    let mut three = Live::start(&sandbox, &[&two[..], &["--tested", &third]].concat());
    three.watch(&deaf, |_, _| Decision::Cut).expect_code(2).expect_text("--tested");
    assert!(three.seen.is_empty());
}

#[test]
fn a_missing_dataset_is_a_named_skip_until_init_loads_it_once() {
    let sandbox = Sandbox::new();
    let test = format!(
        "<test><preconditions><table_exists>hits</table_exists></preconditions>\
         <query>{}</query></test>",
        throw_unless("(SELECT count() FROM hits) = 1")
    );
    sandbox.write("suite/a.xml", &test);
    sandbox.write("suite/b.xml", &test);
    run(&sandbox, &["suite"]).expect_code(0).expect_text("no table hits").expect_text("--init");
    assert_eq!(statuses(&sandbox.report()), ["a skipped", "b skipped"]);
    run(&sandbox, &["suite", "--strict"]).expect_code(1);
    assert_eq!(statuses(&sandbox.report()), ["a red", "b red"]);

    let load = "CREATE TABLE IF NOT EXISTS hits (x UInt8) ENGINE = Log; INSERT INTO hits SELECT 1";
    sandbox.write("load.sql", load);
    for is_repeat in [false, true] {
        let ran = run(&sandbox, &["suite", "--init", "load.sql", "--data", "data"]).expect_code(0);
        assert_eq!(statuses(&sandbox.report()), ["a green", "b green"]);
        assert_eq!(ran.says("--init has already run"), is_repeat, "{ran}");
    }
}

#[test]
fn a_failed_init_names_its_line_and_no_test_passes() {
    let sandbox = Sandbox::new();
    sandbox.write("load.sql", "SELECT 1;\nINSERT INTO absent SELECT 1");
    sandbox.write("suite/a.sql", "SELECT 1");
    sandbox.write("suite/b.sql", "SELECT 1");
    run(&sandbox, &["suite", "--init", "load.sql"]).expect_code(3).expect_text("load.sql:2");
    assert_eq!(statuses(&sandbox.report()), ["a red", "b skipped"]);
}

#[test]
fn a_test_cannot_drop_a_dataset() {
    let sandbox = Sandbox::new();
    sandbox.write("load.sql", CREATE_T);
    sandbox.write("suite/a.xml", xml(&[("query", "SELECT 1"), ("drop_query", "DROP TABLE t")]));
    sandbox.write("suite/b.sql", "SELECT x FROM t");
    let ran = run(&sandbox, &["suite", "--init", "load.sql"]);
    ran.expect_code(2).expect_text("--allow-change-existing");
    assert_eq!(statuses(&sandbox.report()), ["a red", "b green"]);
}

#[test]
fn careless_drop_queries_still_leave_a_clean_side_for_a_second_run() {
    let sandbox = Sandbox::new();
    let (create, query) = (("create_query", CREATE_T), ("query", "SELECT x FROM t"));
    let dictionary = "CREATE DICTIONARY d (x UInt64) PRIMARY KEY x \
                      SOURCE(CLICKHOUSE(TABLE 't')) LAYOUT(FLAT()) LIFETIME(0)";
    let out_of_order = [
        create,
        ("create_query", dictionary),
        query,
        ("drop_query", "DROP TABLE t"),
        ("drop_query", "DROP DICTIONARY d"),
    ];
    sandbox.write("suite/a.xml", xml(&[create, query]));
    sandbox.write("suite/b.xml", xml(&[create, query, ("drop_query", "DROP TABLE tt")]));
    sandbox.write("suite/c.xml", xml(&out_of_order));
    sandbox.write("suite/d.sql", format!("{}; {}", no_table("t"), no_table("d")));
    for _ in 0..2 {
        run(&sandbox, &["suite", "--data", "data"]).expect_code(0);
        let report = sandbox.report();
        let warnings = |test: usize| report["tests"][test]["warnings"].to_string();
        assert!(warnings(0).contains("no drop query removes table default.t"), "{report:#}");
        assert!(warnings(1).contains("is the name mistyped?"), "{report:#}");
        assert_eq!(warnings(2), "[]");
    }
}

#[test]
fn kept_tables_can_be_used_again_and_then_made_anew() {
    let sandbox = Sandbox::new();
    let test = |value: u8| {
        xml(&[
            ("create_query", "CREATE DATABASE d"),
            ("create_query", "USE d"),
            ("create_query", &format!("CREATE TABLE t ENGINE = Log AS SELECT {value} AS x")),
            ("query", "SELECT throwIf(x != 1, 'made anew') FROM t"),
            ("drop_query", "DROP DATABASE IF EXISTS d"),
        ])
    };
    let with = |flag| run(&sandbox, &["t.xml", "--data", "data", flag]);
    sandbox.write("t.xml", test(1));
    with("--keep-created-tables").expect_code(0);
    sandbox.write("t.xml", test(2));
    with("--use-existing-tables").expect_code(0);
    with("--use-existing-tables=false").expect_code(3).expect_text("Exception: made anew");
    with("--use-existing-tables").expect_code(3).expect_text("UNKNOWN_DATABASE");
}

#[test]
fn failpoints_and_stopped_merges_end_with_their_test() {
    let sandbox = Sandbox::new();
    let enabled = |count: u8| {
        throw_unless(&format!("(SELECT count() FROM system.fail_points WHERE enabled) = {count}"))
    };
    let failing = [
        ("failpoint action='enable'", "dummy_failpoint"),
        ("create_query", &enabled(1)),
        ("query", "SELECT throwIf(1)"),
    ];
    let merging = [
        ("create_query", "CREATE TABLE t ENGINE = MergeTree ORDER BY x AS SELECT 1 AS x"),
        ("query", &enabled(0)),
        // This fails while merges are stopped.
        ("drop_query", "OPTIMIZE TABLE t FINAL"),
        ("drop_query", "DROP TABLE t"),
    ];
    sandbox.write("suite/a.xml", xml(&failing));
    sandbox.write("suite/b.xml", xml(&merging));
    run(&sandbox, &["suite", "--stop-merges"]).expect_code(3);
    let report = sandbox.report();
    assert_eq!(statuses(&report), ["a red", "b green"]);
    assert_eq!(report["tests"][0]["queries"][0]["verdict"], "error");
}

#[test]
fn the_allocator_is_purged_after_setup_unless_that_is_disabled() {
    let sandbox = Sandbox::new();
    let purges = "(SELECT count() FROM system.events WHERE event = 'MemoryAllocatorPurge')";
    sandbox.write("t.sql", throw_unless(purges));
    run(&sandbox, &["t.sql"]).expect_code(0);
    run(&sandbox, &["t.sql", "--jemalloc-purge", "disabled"]).expect_code(3);
}

#[test]
fn a_sample_of_the_queries_runs_and_the_rest_are_listed() {
    let sandbox = Sandbox::new();
    let queries = "<query>SELECT 1</query>".repeat(3);
    sandbox.write("suite/all.xml", format!("<test run_all_queries='1'>{queries}</test>"));
    sandbox.write("suite/some.xml", format!("<test>{queries}</test>"));
    for (flag, expected) in [("--soft-max-queries=false", [1, 1]), ("--soft-max-queries", [3, 1])] {
        run(&sandbox, &["suite", "--max-queries", "1", flag]).expect_code(0);
        for (test, measured) in list(&sandbox.report()["tests"]).iter().zip(expected) {
            assert_eq!(list(&test["queries"]).len(), measured);
            let reasons: Vec<_> = list(&test["not_run"]).iter().map(|it| &it["reason"]).collect();
            assert_eq!(reasons, vec!["unsampled"; 3 - measured]);
        }
    }
}

#[test]
fn settings_that_cache_or_trim_results_do_not_reach_our_own_look_ups() {
    let sandbox = Sandbox::new();
    let test = xml(&[("create_query", CREATE_T), ("query", "SELECT x FROM t")]);
    let cached = "<test><settings><use_query_cache>1</use_query_cache></settings>";
    sandbox.write("t.xml", test.replace("<test>", cached));
    for setting in ["use_query_cache=1", "offset=1", "max_result_bytes=50"] {
        let ran =
            run(&sandbox, &["t.xml", "--reference=none", "--data=d", "--tested-set", setting]);
        ran.expect_code(0).expect_text("no drop query removes table default.t");
    }
}
