//! Evidence, expectations and the reset step, on real engines.

use perf_runtime::internal::dsl::declared;
use perf_runtime::internal::measure::Rules;
use perf_runtime::internal::outcome::{Evidence, QueryOutcome, Status, TestOutcome, Verdict};
use perf_runtime::internal::runner::{RunConfig, Runner};
use perf_runtime::internal::side::{SideConfig, use_engine_program};
use perf_runtime::internal::stats::{Rounds, find};
use perf_runtime::prelude::*;

use crate::on_each_server;
use crate::support::{Sandbox, Server};

/// Runs a test that this file declares, on two embedded engines.
fn run(name: &str, rules: Rules) -> TestOutcome {
    use_engine_program(env!("CARGO_BIN_EXE_chperf"));
    let test = declared().into_iter().find(|test| test.name == name).expect("a declared test");
    let plan = test.plan().unwrap();
    let config = RunConfig { reference: Some(SideConfig::default()), rules, ..Default::default() };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let mut runner = Runner::new(config);
        let outcome = runner.run(&plan, &mut |_| {}).await;
        assert_eq!(runner.finish().await, []);
        assert_eq!(outcome.failures, []);
        outcome
    })
}

fn runs(count: usize) -> Rules {
    Rules { runs: Some(count), max_runs: Some(count), ..Rules::default() }
}

fn failures(query: &QueryOutcome) -> Vec<&str> {
    query.failures.iter().map(|failure| failure.message.as_str()).collect()
}

#[perf_test(settings(max_threads = 1))]
fn growing(t: &mut Test) {
    t.create(sql!("CREATE TABLE log ENGINE = Memory AS SELECT 0 AS x"));
    t.query(sql!("INSERT INTO log SELECT max(sleepEachRow(0.2)) FROM log"));
    t.query(sql!("INSERT INTO log SELECT throwIf(count() != 0) FROM log"))
        .reset(sql!("TRUNCATE TABLE log"));
    t.drop(sql!("DROP TABLE IF EXISTS log"));
}

#[test]
fn an_insert_that_slows_the_next_gets_a_warning_and_a_reset_gives_each_run_the_same_start() {
    let test = run("growing", runs(5));
    let warnings = &test.queries[0].warnings;
    assert!(warnings.iter().any(|text| text.contains("give it a reset step")), "{warnings:?}");
    assert_eq!((failures(&test.queries[1]), test.queries[1].runs), (vec![], 5));
}

#[perf_test(settings(max_threads = 1))]
fn hungry(t: &mut Test) {
    let kept = Sides { reference: 1_000_000, tested: 3_000_000 };
    t.query(sql!("SELECT length(groupArray({kept})(number)) FROM numbers(3000000)"))
        .expect_max_peak_memory_ratio(1.5)
        .expect_max_rows_read_ratio(1.0);
    t.query(sql!("SELECT length(groupArray(number)) FROM numbers(3000000)"))
        .expect_max_peak_memory_ratio(1.5);
}

#[test]
fn three_times_the_memory_is_red_at_a_limit_of_one_and_a_half() {
    let test = run("hungry", runs(2));
    assert_eq!(test.status, Status::Red);
    let missed = failures(&test.queries[0]);
    assert!(matches!(missed[..], [only] if only.contains("peak memory")), "{missed:?}");
    assert_eq!(failures(&test.queries[1]), [""; 0]);
}

#[perf_test]
fn answers(t: &mut Test) {
    let rows = Sides { reference: 10, tested: 9 };
    let order = Sides { reference: "ASC", tested: "DESC" };
    t.query(sql!("SELECT number FROM numbers({rows})"));
    t.query(sql!("SELECT sum(number) FROM numbers({rows}) FORMAT Null"));
    t.query(sql!("SELECT number FROM numbers(5) ORDER BY number {order}"));
    t.query(sql!("SELECT * FROM (SELECT number FROM numbers(5) ORDER BY number {order})"));
    t.query(sql!("SELECT generateUUIDv4()"));
    t.query(sql!("SELECT generateUUIDv4()")).expect_same_result();
}

#[test]
fn a_wrong_answer_is_red_and_row_order_counts_only_where_the_query_orders() {
    let test = run("answers", Rules { compare_results: true, ..runs(1) });
    let expected = [
        Some("10 rows on the reference, 9 on the tested side"),
        Some("other values"),
        Some("another order"),
        None,
        None,
        Some("make the query deterministic"),
    ];
    assert_eq!(test.queries.len(), expected.len());
    for (query, expected) in test.queries.iter().zip(expected) {
        match (&failures(query)[..], expected) {
            ([], None) => {}
            ([found], Some(expected)) if found.contains(expected) => {}
            (found, _) => panic!("{}: {found:?}", query.text),
        }
    }
}

#[test]
fn an_insert_is_slower_if_only_its_merges_are_and_the_report_holds_enough_to_show_that() {
    let sandbox = Sandbox::new();
    // The index is built only in merges, and its expression is costly only on the tested side.
    sandbox.write(
        "t.sql",
        "CREATE TABLE t (id UInt64, work UInt16, \
             INDEX costly arraySum(arrayMap(x -> sipHash64(x, id), range(work))) TYPE minmax) \
         ENGINE = MergeTree ORDER BY id;\n\
         -- chperf: query\n\
         INSERT INTO t SELECT rand64(), getSetting('min_insert_block_size_rows') - 1000000 \
         FROM numbers(1000) SETTINGS materialize_skip_indexes_on_insert = 0;",
    );
    let rows = |rows| format!("min_insert_block_size_rows={rows}");
    let (reference, tested) = (rows(1_000_001), rows(1_000_300));
    let ran =
        sandbox.chperf(&["run", "t.sql", "--reference-set", &reference, "--tested-set", &tested]);
    ran.expect_code(1).expect_text("· of which merges");

    let insert = &sandbox.queries()[0];
    assert_eq!(insert.verdict, Verdict::Slower);
    assert!(insert.sides.tested.merges > insert.sides.reference.merges, "{insert:?}");
    let again = find(&Rounds::of_each_pair(&insert.sides), insert.threshold);
    assert_eq!((again.judgement.verdict, Some(again.evidence)), (insert.verdict, insert.evidence));
    assert!((again.judgement.change.unwrap() - insert.change.unwrap()).abs() < 1e-4);
}

#[test]
fn auto_says_why_a_query_did_not_share_a_core() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.sql",
        "-- chperf: query\nINSERT INTO FUNCTION file('f.csv') SELECT 1;\nSELECT 1;",
    );
    let ran = sandbox.chperf(&["run", "t.sql", "--max-runs", "4"]);
    assert!(!ran.expect_code(0).says("share a core"));
    let page = sandbox.read("out/report.html");
    assert!(page.contains("did not share a core, because both sides might write"));
}

#[perf_test]
fn asleep(t: &mut Test) {
    let seconds = Sides { reference: "0", tested: "0.2" };
    t.query(sql!("SELECT sleep({seconds})"));
}

#[test]
fn a_wait_that_costs_no_cpu_time_is_found_and_named() {
    let query = &run("asleep", Rules::default()).queries[0];
    assert_eq!((query.verdict, query.evidence), (Verdict::Slower, Some(Evidence::Waiting)));
}

on_each_server!(one_setting_on_one_server_gives_a_verdict_with_that_setting_and_the_rows_read);

fn one_setting_on_one_server_gives_a_verdict_with_that_setting_and_the_rows_read(server: Server) {
    let sandbox = Sandbox::new();
    // Each block sleeps, and reading stops with the block that passes the limit.
    sandbox.write(
        "q.sql",
        "SELECT sleep(0.02) FROM system.numbers LIMIT 1000 \
         SETTINGS max_block_size = 100, read_overflow_mode = 'break'",
    );
    let url = server.url();
    let sides = ["--reference", &url, "--tested", &url, "--reference-set", "max_rows_to_read=50"];
    sandbox.chperf(&[&["run", "q.sql"], &sides[..]].concat()).expect_code(1);
    let report = sandbox.report();
    let query = &report["tests"][0]["queries"][0];
    assert_eq!(query["verdict"], "slower");
    assert_eq!(query["confirmation"], "unconfirmed");
    assert_eq!(report["runs"][0]["sides"]["reference"]["settings"]["max_rows_to_read"], "50");
    assert_eq!(query["sides"]["tested"]["usage"]["rows_read"], 1000);
    assert!(query["sides"]["reference"]["usage"]["rows_read"].as_u64().unwrap() < 1000);
}
