//! A `.sql` file's queries as a load from several clients.

use perf_runtime::internal::outcome::{FailureKind, QueryOutcome, SampleKind, Verdict};

use crate::support::{Ran, Sandbox, Server};

/// A few rounds, in which no change is large enough for an alarm.
const BRIEF: &str = "--max-runs=2 --threshold=100000";
/// The sides differ in a setting that the queries can read.
const TOLD_APART: &str = "--reference-set=max_block_size=1000 --tested-set=max_block_size=2000";
const IS_TESTED: &str = "getSetting('max_block_size') = 2000";

fn run(sandbox: &Sandbox, sql: &str, options: &str) -> Ran {
    sandbox.write("q.sql", sql);
    Ran::of(sandbox.command(&["run", "q.sql"]).args(options.split_whitespace()))
}

fn load(sandbox: &Sandbox) -> QueryOutcome {
    sandbox.queries().pop().unwrap()
}

fn medians(load: &QueryOutcome) -> Vec<&str> {
    load.metrics.iter().filter_map(|metric| metric.name.strip_suffix(" p50")).collect()
}

#[test]
fn a_slower_query_is_named_in_every_output_and_the_rerun_is_the_same_load() {
    let sandbox = Sandbox::new();
    let sql = format!(
        "SELECT throwIf(1);
         SELECT sleep(0.01);
         SELECT sleep(if({IS_TESTED}, 0.3, 0)); -- chperf: name top users"
    );
    let options = format!("--concurrency=8 --queries-to-run=1,2 {TOLD_APART}");
    let ran = run(&sandbox, &sql, &options).expect_code(1).expect_text("slower (");
    let load = load(&sandbox);
    assert_eq!((load.index, &load.members[..]), (3, &[1, 2][..]));
    assert!(load.rerun.as_ref().unwrap().ends_with("--queries-to-run=1,2"), "{ran}");
    assert!(load.rerun.as_ref().unwrap().contains("--concurrency=8"), "{ran}");
    let not_run = &sandbox.report()["tests"][0]["not_run"];
    assert_eq!((not_run.as_array().unwrap().len(), &not_run[0]["index"]), (1, &0.into()));

    assert_eq!(medians(&load), ["query 1", "top users"]);
    let [throughput, median] = [&load.metrics[0], &load.metrics[4]];
    assert_eq!([throughput.verdict, median.verdict], [Verdict::Slower; 2], "{ran}");
    assert!(median.values.tested >= Some(300_000.0), "{median:?}");
    // The report holds both measurements' slices, and throughput follows from them.
    let samples = &load.sides.tested.samples;
    let alone = samples.iter().filter(|it| it.kind == SampleKind::Alone);
    let rates: Vec<_> = alone.map(|sample| (32.0 / sample.wall.as_secs_f64()).round()).collect();
    assert_eq!(rates, Vec::from_iter(throughput.slices.tested.iter().map(|rate| rate.round())));
    assert!(samples.iter().any(|sample| !sample.confirming && sample.cpu.is_some()));

    let files = ["report.md", "report.html", "junit.xml"];
    for output in files.map(|name| sandbox.read(&format!("out/{name}"))).iter().chain([&ran.stdout])
    {
        for name in ["load (clients=8)", "throughput", "query 1 p95", "top users p99"] {
            assert!(output.contains(name), "no {name} in {output}");
        }
    }
    let history = sandbox.chperf(&["history", "show", "q", "load", "--metric", "top users p50"]);
    history.expect_code(0).expect_text("load (clients=8)").expect_text("top users p50");
}

#[test]
fn both_sides_run_the_same_weighted_queries_and_background_inserts() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    let sql = "-- chperf: concurrency 3
        SET max_block_size = 777;
        CREATE TABLE t (x UInt64) ENGINE = MergeTree ORDER BY x;
        CREATE TABLE resets (x UInt64) ENGINE = Memory;
        INSERT INTO resets VALUES (1); -- chperf: reset
        SELECT count() FROM t; -- chperf: weight 3
        SELECT throwIf(getSetting('max_block_size') != {size:UInt32}), sleep(0.02);
        INSERT INTO t SELECT count() FROM t; -- chperf: background every 4";
    let databases = ["one", "other"].map(|name| {
        server.query(&format!("CREATE DATABASE {name}"));
        format!("{}/{name}", server.http())
    });
    let [reference, tested] = databases;
    let options = format!(
        "{BRIEF} --no-inspect --keep-created-tables --param size=777 --reference {reference} --tested {tested}"
    );
    run(&sandbox, sql, &options).expect_code(0);
    assert_eq!(medians(&load(&sandbox)), ["query 0", "query 1", "query 2"]);

    server.query("SYSTEM FLUSH LOGS");
    for database in ["one", "other"] {
        // There were three slices of twelve queries, after one run of each query on its own.
        let runs = server.query(&format!(
            "SELECT count() FROM system.query_log WHERE type = 'QueryFinish' AND current_database = '{database}' \
             AND query_id LIKE 'q.query%.load%' GROUP BY extract(query_id, 'query.') AS query ORDER BY query"
        ));
        assert_eq!(runs, "27\n9\n9\n");
        let rows = format!(
            "SELECT arraySort(groupArray(x)), (SELECT count() FROM {database}.resets) FROM {database}.t"
        );
        assert_eq!(server.query(&rows), "[0,1,2,3,4,5,6,7,8,9]\t4\n");
    }
}

#[test]
fn a_query_that_fails_only_beside_others_is_named() {
    let sandbox = Sandbox::new();
    let sql = format!(
        "CREATE TABLE t (x UInt8) ENGINE = Memory;
         INSERT INTO t VALUES (1); -- chperf: background every 2
         SELECT sleep(0.1);
         SELECT throwIf({IS_TESTED} AND (SELECT count() FROM system.processes) > 2, 'crowded');"
    );
    let alone = run(&sandbox, &sql, &format!("--concurrency=0 {BRIEF} {TOLD_APART}"));
    alone.expect_code(0);
    assert_eq!(Vec::from_iter(sandbox.queries().iter().map(|query| query.index)), [1, 2]);

    let ran = run(&sandbox, &sql, &format!("--concurrency=8 {BRIEF} {TOLD_APART}")).expect_code(3);
    ran.expect_text("error on the tested side: query 2: ").expect_text("crowded");
    assert_eq!(load(&sandbox).verdict, Verdict::Error);
}

#[test]
fn a_query_past_its_time_limit_ends_the_load() {
    let sandbox = Sandbox::new();
    let options = "--concurrency=2 --max-query-seconds=0.02 --reference=none --no-inspect";
    let ran = run(&sandbox, "SELECT sleep(0.1)", options).expect_code(3);
    ran.expect_text("query 0: a timed run timed out");
    assert_eq!(load(&sandbox).failures[0].kind, FailureKind::Timeout);
    assert_eq!(sandbox.report()["tests"][0]["teardown"], "complete");
}

#[test]
fn each_querys_result_and_expectations_are_checked() {
    let sandbox = Sandbox::new();
    let sql = format!(
        "SELECT {IS_TESTED};
         -- chperf: expect max_rows_read 10
         SELECT sum(number) FROM numbers(1000);
         -- chperf: expect max_time 5ms
         SELECT sleep(0.01);
         -- chperf: expect max_time 1h
         -- chperf: expect same_result
         SELECT 1"
    );
    let options = format!("--concurrency=4 --compare-results {BRIEF} {TOLD_APART}");
    let ran = run(&sandbox, &sql, &options).expect_code(1);
    let failures = load(&sandbox).failures;
    let starts = [
        "query 0: the results",
        "query 1: expected at most 10 rows",
        "query 2: expected at most 5ms",
    ];
    assert_eq!(failures.len(), starts.len(), "{ran}");
    for (failure, start) in failures.iter().zip(starts) {
        assert!(failure.message.starts_with(start), "{ran}");
    }
}

#[test]
fn a_query_that_the_reference_cannot_run_is_left_out_and_said_to_be() {
    let sandbox = Sandbox::new();
    let sql = format!("SELECT 1; SELECT throwIf(NOT ({IS_TESTED}))");
    let options = format!("--concurrency=2 --strict {BRIEF} {TOLD_APART}");
    run(&sandbox, &sql, &options).expect_code(1).expect_text("query 1: it is left out of the load");
    assert_eq!(medians(&load(&sandbox)), ["query 0"]);

    run(&sandbox, &sql, &format!("{options} --queries-to-run=1")).expect_code(1);
    let load = load(&sandbox);
    assert_eq!((load.verdict, medians(&load)), (Verdict::Partial, vec!["query 1"]));
}

#[test]
fn a_target_rate_caps_throughput_and_the_wait_for_a_client_counts_as_latency() {
    let sandbox = Sandbox::new();
    sandbox.write("perf.toml", "concurrency = 1\nrate = 40\n");
    let sql = format!("SELECT sleep(if({IS_TESTED}, 0.1, 0))");
    let ran = run(&sandbox, &sql, &format!("{BRIEF} {TOLD_APART}")).expect_code(0);
    ran.expect_text("tested: the target of 40 operations a second was missed");
    let load = load(&sandbox);
    assert_eq!(load.values["rate"], "40");
    let [throughput, median] = [0, 1].map(|at| load.metrics[at].values.map(Option::unwrap));
    assert!(throughput.reference <= 40.001 && throughput.tested < 12.0, "{throughput:?}");
    assert!(median.tested > 300_000.0, "{median:?}");
}

#[test]
fn a_background_insert_into_a_users_table_is_refused() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    server.query("CREATE DATABASE shop");
    server.query("CREATE TABLE shop.orders (id UInt8) ENGINE = Memory");
    let sql = "SELECT count() FROM orders;
               INSERT INTO orders VALUES (1); -- chperf: background every 2";
    let options = format!("{BRIEF} --reference=none --tested={}/shop", server.tcp());
    // Selecting the other query does not hide the insert.
    let ran = run(&sandbox, sql, &format!("{options} --queries-to-run=0")).expect_code(2);
    ran.expect_text("q.sql:2").expect_text("--allow-change-existing");
    assert_eq!(server.query("SELECT count() FROM shop.orders"), "0\n");

    run(&sandbox, sql, &format!("{options} --allow-change-existing --no-inspect")).expect_code(0);
    assert_eq!(load(&sandbox).verdict, Verdict::Partial);
    assert_eq!(server.query("SELECT count() FROM shop.orders"), "7\n");
}

#[test]
#[ignore = "needs Python, and chDB's wheel of 25.8"]
fn an_engine_that_runs_one_query_at_a_time_gets_no_verdict() {
    let sandbox = Sandbox::new();
    for (sides, code, verdict) in [
        ("--reference=embedded:25.8", 0, Verdict::Partial),
        ("--reference=none --tested=embedded:25.8", 2, Verdict::Error),
    ] {
        let ran = run(&sandbox, "SELECT 1", &format!("--concurrency=2 {BRIEF} {sides}"));
        ran.expect_code(code).expect_text("embedded:25.8 runs one query at a time");
        assert_eq!(load(&sandbox).verdict, verdict);
    }
}

#[test]
fn bad_numbers_are_refused_before_an_engine_starts() {
    let sandbox = Sandbox::new();
    for (sql, option, message) in [
        ("SELECT 1", "--concurrency=1025", "up to 1024"),
        ("SELECT 1", "--rate=fast", "expected queries a second"),
        ("-- chperf: concurrency 0\nSELECT 1", "", "`concurrency` must be from 1 to 1024"),
        ("-- chperf: concurrency eight\nSELECT 1", "", "as in `concurrency 8`"),
        (
            "-- chperf: rate 1\nSELECT 1;\n-- chperf: rate 2\nSELECT 2",
            "",
            "q.sql:4: `concurrency` and `rate` hold",
        ),
        ("-- chperf: rate 0.001\nSELECT 1", "", "`rate` must be from 0.01"),
        ("SELECT 1; -- chperf: weight 0", "", "q.sql:1: a weight must be above zero"),
        ("SELECT 1; -- chperf: weight 0.5", "", "a whole number"),
        ("SELECT 1;\nSELECT 2; -- chperf: background every 2s", "", "once for every 20 queries"),
        ("SELECT 1;\nSELECT 2; -- chperf: background every 0", "", "every 1 to 10000 queries"),
        ("SELECT 1; -- chperf: background every 2", "", "not in the background"),
    ] {
        let options = format!("{option} --tested=embedded:./absent.so");
        run(&sandbox, sql, &options).expect_code(2).expect_text(message);
    }
}
