//! The cause of a change.

use super::{Outputs, WITHOUT_THE_KEY};
use crate::run::{SLEEPS_BY_SETTING, TESTED_IS_SLOWER};
use crate::support::Sandbox;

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
