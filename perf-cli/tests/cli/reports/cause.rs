//! The cause of a change.

use super::{Outputs, WITHOUT_THE_KEY};
use crate::run::{SLEEPS_BY_SETTING, TESTED_IS_SLOWER};
use crate::support::{Ran, Sandbox, Server, Version};

#[test]
fn a_side_that_cannot_use_the_primary_key_shows_in_rows_read_and_the_plan() {
    let run = &*WITHOUT_THE_KEY;
    let query = &run.json["tests"][0]["queries"][0];
    assert_eq!(query["verdict"], "slower", "{}", run.terminal);
    for (side, rows) in [("reference", 8192), ("tested", 4_000_000)] {
        let usage = &query["sides"][side]["usage"];
        assert_eq!(usage["rows_read"], rows);
        assert!(usage["peak_memory"].as_u64() > Some(0) && usage["server_time"].is_f64());
    }
    for output in [&run.terminal, &run.html, &run.markdown, &run.junit] {
        assert!(output.contains("rows read 8,192 → 4,000,000"), "{output}");
        assert!(output.contains("the plans differ"), "{output}");
    }
    let marked = |tag: &str, text: &str| {
        let mut lines = run.html.split(tag).skip(1).filter_map(|rest| rest.lines().next());
        lines.any(|line| line.contains(text))
    };
    assert!(marked("<del>", "Granules: 1/489") && marked("<ins>", "Granules: 489/489"));
    let moved = run.html.split_once("events that moved most").unwrap().1;
    assert!(moved.split_once("</table>").unwrap().0.contains("SelectedRows"));
    assert!(run.html.contains("no flame graph: the embedded engine has no system.trace_log"));
}

#[test]
fn a_join_that_became_a_cross_join_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "q.sql",
        "CREATE TABLE a ENGINE = MergeTree ORDER BY n AS SELECT number AS n FROM numbers(50);
         CREATE TABLE b ENGINE = MergeTree ORDER BY () AS SELECT toNullable(number) AS n FROM numbers(90);
         SELECT count(), version() FROM (SELECT * FROM a JOIN b ON 1) WHERE n = b.n",
    );
    // The results differ, which asks for a cause whatever the timings are.
    let run = ["run", "q.sql", "--compare-results", "--max-runs=2", "--no-confirm"];
    let sides = ["--reference=embedded:26.5", "--tested=embedded:26.7"];
    let ran = sandbox.chperf(&[&run[..], &sides].concat());
    ran.expect_text("the plans differ: join INNER → CROSS");
}

#[test]
fn releases_that_lay_out_explain_differently_still_have_the_same_plan() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", SLEEPS_BY_SETTING);
    let run =
        ["run", "q.sql", "--reference=embedded:26.5", "--tested=embedded:26.7", "--no-confirm"];
    let run = Outputs::of(&sandbox, &[&run[..], &TESTED_IS_SLOWER].concat());
    let plans = &run.json["tests"][0]["queries"][0]["cause"]["plans"];
    assert!(plans["tested"].as_str().is_some_and(|plan| plan.contains("ReadFrom")), "{plans}");
    assert_eq!(plans["reference"], plans["tested"]);
}

/// No engine at hand has a profiler, so a table with the log's columns stands in for the log: the
/// reset step writes what a profiler would, in profiled runs and in the others.
#[test]
fn a_profile_counts_the_stacks_of_its_own_runs() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "q.sql",
        "CREATE TABLE system.trace_log (event_date Date, event_time_microseconds DateTime64(6),
             trace_type Enum8('Real' = 0, 'CPU' = 1, 'Memory' = 2), query_id String,
             trace Array(UInt64)) ENGINE = Memory;
         -- chperf: reset
         INSERT INTO system.trace_log SELECT today(), now64(6), arrayJoin(['CPU', 'Memory']),
             arrayJoin(['q.query0.profile0', 'q.query0.run0', 'q.query1.profile0']), [2, 1];
         SELECT 1;
         DROP TABLE system.trace_log;",
    );
    let profile = ["--profile-all-queries", "--profile-seconds=0.1"];
    let run = Outputs::of(&sandbox, &[&["run", "q.sql", "--max-runs=2"][..], &profile].concat());
    assert_eq!(run.code, Some(0), "{}", run.terminal);
    let query = &run.json["tests"][0]["queries"][0];
    for side in ["reference", "tested"] {
        let samples = query["sides"][side]["samples"].as_array().unwrap();
        let runs = samples.iter().filter(|sample| sample["kind"] == "profile").count();
        let expected = serde_json::json!({ "CPU;[unknown];[unknown]": runs });
        assert_eq!(query["cause"]["stacks"][side], expected, "{}", query["cause"]);
    }
    assert_eq!(run.html.matches("<iframe").count(), 3);
}

#[test]
fn a_modern_server_gives_plans_and_events_and_its_own_trace_log_can_be_read() {
    let server =
        Server::new(Version::Modern, "<trace_log><table>trace_log</table></trace_log>", "");
    for url in [server.http(), server.tcp()] {
        let sandbox = Sandbox::new();
        // The results differ, which asks for a cause whatever the timings are. The profiled runs
        // throw unless they have the test's SET.
        sandbox.write(
            "q.sql",
            "CREATE TABLE t ENGINE = MergeTree ORDER BY k AS SELECT number AS k FROM numbers(81920);
             SET log_comment = 'set';
             SELECT sum(k), getSetting('use_primary_key'), throwIf(getSetting('log_comment') = '')
             FROM t WHERE k = 5;
             DROP TABLE t",
        );
        let mut run = sandbox.command(&["run", "q.sql", "--max-runs=2", "--compare-results"]);
        run.args(["--reference", &url, "--tested", &url, "--tested-set", "use_primary_key=0"]);
        run.args(["--allow-server-wide", "--profile-all-queries", "--profile-seconds=0.1"]);
        Ran::of(run.arg("--no-confirm")).expect_code(1).expect_text("the results differ");

        let query = sandbox.queries().remove(0);
        let selected = query.sides.map(|side| side.usage.unwrap().events["SelectedMarks"]);
        assert_eq!((selected.reference, selected.tested), (1, 10));
        let cause = query.cause.unwrap();
        assert!(cause.plans.reference.unwrap().contains("Granules: 1/10"));
        assert!(cause.plans.tested.unwrap().contains("Granules: 10/10"));
        // This server has the table, but takes no samples.
        assert!(cause.notes.concat().contains("holds no stack of it"), "{:?}", cause.notes);
    }
}
