//! Verdicts on CPU time, rows read, bytes read and peak memory, and what an `unsure` says.

use perf_runtime::internal::outcome::{Confirmation, MeasureKind, MeasureVerdict, Verdict};

use crate::support::{Ran, Sandbox};

/// The reference has 1000 for this, and the tested side 3000.
const SIZE: &str = "getSetting('max_query_size')";

fn run(sandbox: &Sandbox, sql: &str, flags: &str) -> Ran {
    sandbox.write("q.sql", sql.replace("SIZE", SIZE));
    let sides = ["--reference-set", "max_query_size=1000", "--tested-set", "max_query_size=3000"];
    Ran::of(sandbox.command(&["run", "q.sql"]).args(sides).args(flags.split(' ')))
}

#[test]
fn a_measure_that_moved_is_in_every_output_and_red_only_under_its_own_flag() {
    let (sandbox, sql) = (Sandbox::new(), "SELECT sum(number) FROM numbers(SIZE)");
    run(&sandbox, sql, "--max-runs 2 --fail-on memory,cpu")
        .expect_code(0)
        .expect_text("· rows read")
        .expect_text("1 not slower but using more resources");
    let measures = &sandbox.report()["tests"][0]["queries"][0]["measures"];
    assert_eq!(
        measures["rows_read"].to_string(),
        r#"{"reference":1000,"tested":3000,"verdict":"more"}"#
    );
    assert_eq!(
        [&measures["bytes_read"]["verdict"], &measures["peak_memory"]["verdict"]],
        ["more", "same"]
    );
    assert!(measures["cpu"]["tested"].as_f64().unwrap() > 0.0);
    for file in ["out/report.md", "out/report.html", "out/junit.xml"] {
        let text = sandbox.read(file);
        assert!(text.contains("rows read") && text.contains("3,000"), "{file}");
    }

    run(&sandbox, sql, "--max-runs 2 --no-inspect --fail-on rows-read").expect_code(1);
    run(&sandbox, sql, "--fail-on rows")
        .expect_code(2)
        .expect_text("expected any of cpu, rows-read");
}

#[test]
fn more_cpu_time_behind_the_same_wait_is_red_under_its_flag() {
    let sandbox = Sandbox::new();
    let sql = "SELECT sleep(0.2), (SELECT sum(sipHash64(number)) FROM numbers(intDiv(SIZE * SIZE * SIZE, 30000)))";
    // The threshold leaves the wall time a wide margin, and CPU time is several times as much.
    run(&sandbox, sql, "--threshold 100 --fail-on cpu").expect_code(1).expect_text("--fail-on cpu");
    let query = sandbox.queries().remove(0);
    assert_ne!(query.verdict, Verdict::Slower);
    assert_eq!(query.measures[&MeasureKind::Cpu].verdict, MeasureVerdict::More);
}

#[test]
fn a_measure_that_grows_in_one_process_only_is_cleared() {
    let sandbox = Sandbox::new();
    // Only the processes that ran --init have inserted a row.
    sandbox.write("init.sql", "CREATE TABLE dataset ENGINE = Log AS SELECT 1 AS x");
    let is_first =
        "assumeNotNull((SELECT count() FROM system.events WHERE event = 'InsertedRows'))";
    let sql = format!("SELECT sum(number) FROM numbers(100000 + 100 * SIZE * {is_first})");
    run(&sandbox, &sql, "--init init.sql --max-runs 2 --fail-on rows-read").expect_code(0);
    assert_eq!(sandbox.queries()[0].confirmation, Some(Confirmation::Cleared));
}

#[test]
fn a_cap_on_runs_that_hides_a_large_slowdown_gets_a_warning() {
    let sandbox = Sandbox::new();
    let sql = "SELECT sleep(if(SIZE = 3000, 0.5, 0))";
    run(&sandbox, sql, "--max-runs 2")
        .expect_code(0)
        .expect_text("unsure: --max-runs 2 ended the measuring")
        .expect_text("times slower, but --max-runs 2");
}

#[test]
fn a_limit_on_time_that_the_runs_cannot_decide_is_a_warning() {
    let sandbox = Sandbox::new();
    let sql = "SELECT sleep(if(SIZE = 3000, 0.5, 0)); -- chperf: expect max_time_ratio 1.03";
    run(&sandbox, sql, "--max-runs 1").expect_code(0).expect_text("expected at most 1.03×");
}
