//! A timed run must not inherit the work of the run before it.

use crate::support::{Ran, Sandbox};

/// No index helps this filter, so only the query condition cache can skip a granule.
const SCAN: &str = "
    CREATE TABLE t ENGINE = MergeTree ORDER BY tuple() AS SELECT cityHash64(number) AS x FROM numbers(500000);
    SELECT count() FROM t WHERE x % 1000000007 = 5";
const WARNING: &str = "far less work than the first run";

fn run(sandbox: &Sandbox, sql: &str, flags: &[&str]) -> Ran {
    sandbox.write("q.sql", sql);
    Ran::of(sandbox.command(&["run", "q.sql", "--max-runs", "2"]).args(flags)).expect_code(0)
}

/// The rows that each side read in its last timed run.
fn rows_read(sandbox: &Sandbox) -> [u64; 2] {
    let sides = sandbox.queries().remove(0).sides;
    [sides.reference, sides.tested].map(|side| side.samples.last().unwrap().rows_read.unwrap())
}

#[test]
fn the_query_condition_cache_is_off_and_every_report_says_so() {
    let sandbox = Sandbox::new();
    let said = "switched off the query condition cache";
    let ran = run(&sandbox, SCAN, &[]).expect_text(said);
    assert!(!ran.says(WARNING), "{ran}");
    assert_eq!(rows_read(&sandbox), [500_000, 500_000]);
    for file in ["out/report.md", "out/report.html", "out/junit.xml"] {
        assert!(sandbox.read(file).contains(said), "{file}");
    }
    let side = &sandbox.report()["runs"][0]["sides"]["tested"];
    assert_eq!(side["timing_settings"]["use_query_condition_cache"], "0");
}

#[test]
fn a_test_a_query_or_a_side_that_names_the_cache_gets_it_with_a_warning() {
    let sandbox = Sandbox::new();
    let on = "use_query_condition_cache=1";
    for (sql, flags, expected) in [
        (format!("SET {on}; {SCAN}"), &[][..], [0, 0]),
        (format!("{SCAN} SETTINGS {on}"), &[], [0, 0]),
        (SCAN.to_owned(), &["--tested-set", on], [500_000, 0]),
    ] {
        run(&sandbox, &sql, flags).expect_text(WARNING);
        assert_eq!(rows_read(&sandbox), expected, "{sql}");
    }
}

#[test]
fn code_is_compiled_by_the_first_run_and_shell_queries_have_the_same_settings() {
    let sandbox = Sandbox::new();
    // A script that spells out a setting's name would be left to set it itself.
    let check = "SELECT throwIf(getSetting('use_query_' || 'condition_cache') \
                 OR getSetting('min_count_' || 'to_compile_expression'))";
    let script = format!(
        r#"$CLICKHOUSE_CLIENT --query "{check}"; $CLICKHOUSE_CURL "$CLICKHOUSE_URL" --data-binary "{check}""#
    );
    sandbox.write(
        "t.xml",
        format!(r#"<test><query>{check}</query><query type="shell">{script}</query></test>"#),
    );
    sandbox.chperf(&["run", "t.xml", "--max-runs", "0"]).expect_code(0);
    assert_eq!(sandbox.queries().len(), 2);
}
