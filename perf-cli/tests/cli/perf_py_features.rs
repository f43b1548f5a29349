//! `chperf perf-py`: result digests, Iceberg tables and allocation profiles, on a modern server.

use crate::perf_py::{column, rows};
use crate::support::{Ran, Sandbox, Server, Version};

/// One run of each query of `test`.
fn run(test: &str, servers: &[&Server], args: &[&str]) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("t.xml", test);
    let mut command = sandbox.command(&["perf-py", "t.xml", "--host", "127.0.0.1", "--port"]);
    command.args(servers.iter().map(|server| server.tcp_port.to_string()));
    command.args(["--min-runs=1", "--cap=1", "--cap-fast=1", "--jemalloc-purge=disabled"]);
    Ran::of(command.args(args))
}

#[test]
fn results_are_digested_and_a_mismatch_is_no_failure() {
    let servers = [Server::modern(), Server::modern()];
    for (server, n) in servers.iter().zip([2, 3]) {
        server.query(&format!("CREATE VIEW v AS SELECT {n} AS n"));
    }
    let queries = [
        // The same rows in another order, with floats that differ in the tenth digit.
        "SELECT arrayJoin(if(n = 2, [1, 2], [2, 1])), [1.5 + n / 1e10] FROM v",
        "SELECT arrayJoin(range(n)) FROM v",
        "SELECT toString(1.5 + n / 1e10) FROM v",
        "SELECT n FROM v FORMAT Null SETTINGS max_threads = 1; -- the end",
        "SELECT n FROM v LIMIT 1",
        "SELECT number FROM numbers(200001)",
        "SELECT n, throwIf(query_id LIKE '%.result') FROM v, (SELECT queryID() AS query_id) AS q",
        "INSERT INTO FUNCTION null('n UInt8') SELECT n FROM v",
    ];
    let queries = queries.map(|query| format!("<query>{query}</query>")).concat();
    let ran = run(&format!("<test>{queries}</test>"), &servers.each_ref(), &["--runs=9"]);
    let ran = ran.expect_code(0);
    assert_eq!(column(&ran, "result-digest", 0).concat(), "0011223344", "{ran}");
    assert_eq!(rows(&ran, "result-digest")[0][2..], rows(&ran, "result-digest")[1][2..]);
    assert_eq!(rows(&ran, "result-mismatch"), [["1", "2", "3"], ["2", "1", "1"], ["3", "1", "1"]]);
    assert_eq!(column(&ran, "result-digest-skipped", 0), ["6", "6"]);
    assert_eq!(rows(&ran, "query").len(), 16, "--runs is ignored beside --min-runs");

    let random =
        "<test><fill_query>SELECT rand()</fill_query><query>SELECT * FROM v</query></test>";
    let ran = run(random, &servers.each_ref(), &[]).expect_code(0);
    assert_eq!([rows(&ran, "result-digest").len(), rows(&ran, "result-mismatch").len()], [2, 0]);
}

#[test]
fn a_test_runs_on_iceberg_tables() {
    // The listener allows only files under its working folder.
    let server = Server::new(Version::Modern, "<user_files_path>.</user_files_path>", "");
    let run = |test: &str| run(test, &[&server], &["--table-engine=iceberg_local"]);
    let test = "<test><create_query>CREATE TABLE t (k UInt64 CODEC(ZSTD), s LowCardinality(String),
          INDEX i k TYPE minmax) ENGINE = MergeTree PARTITION BY k % 2 ORDER BY k</create_query>
        <fill_query>INSERT INTO t SELECT number, 'a' FROM numbers(4)</fill_query>
        <fill_query>UPDATE t SET s = 'b' WHERE k = 3</fill_query>
        <query>SELECT throwIf(sumIf(k, s = 'a') != 3 OR count() != 4) FROM t</query>
        <query>SELECT throwIf(any(engine) != 'IcebergLocal') FROM system.tables WHERE name = 't'</query>
        <drop_query>DROP TABLE IF EXISTS t SYNC</drop_query></test>";
    let ran = run(test).expect_code(0);
    assert_eq!(rows(&ran, "table-engine"), [["iceberg_local", "1"]]);
    assert_eq!(column(&ran, "median", 0), ["0", "1"]);

    run(&test.replace("<test>", "<test iceberg='0'>")).expect_code(0).expect_text("opts out");
    run("<test><query>SELECT 1</query></test>").expect_code(0).expect_text("skipped\tTest creates");
    run(&test.replace("UInt64", "JSON")).expect_code(1).expect_text("the column `k JSON");
}

#[test]
fn a_profile_run_samples_allocations_and_stops_at_the_profile_time() {
    let trace_log = "<trace_log><database>system</database><table>trace_log</table></trace_log>";
    let server = Server::new(Version::Modern, trace_log, "");
    server.query("SYSTEM FLUSH LOGS");
    server.query("CREATE TABLE IF NOT EXISTS system.trace_log (x UInt8) ENGINE = Memory");
    let sampled = "getSetting('memory_profiler_sample_probability') > 0 \
                   AND getSetting('jemalloc_enable_profiler')";
    let test = format!("<test><query>SELECT sleep(if({sampled}, 2, 0))</query></test>");
    let ran = run(&test, &[&server], &["--profile-all-queries", "--profile-seconds=0.2"]);
    let ran = ran.expect_code(0);
    assert_eq!(rows(&ran, "profile-timeout"), [["0", "t.query0.profile0", "0", "0.2"]], "{ran}");
    assert_eq!(rows(&ran, "profile"), rows(&ran, "profile-timeout"));
}
