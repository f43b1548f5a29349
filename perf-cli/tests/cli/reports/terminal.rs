//! What a run prints can be read without the manual.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Outputs, WITH_CHANGED_RESULTS, WITHOUT_THE_KEY, render, report_of, slower_workload};
use crate::support::Sandbox;

/// The lines without their colours, and with single spaces.
fn lines(run: &Outputs) -> Vec<String> {
    let plain = anstream::adapter::strip_str(&run.terminal).to_string();
    plain.lines().map(|line| line.split_whitespace().join(" ")).collect()
}

fn timed(milliseconds: [f64; 2], change: f64, verdict: &str) -> Value {
    let [reference, tested] = milliseconds.map(|time| json!({ "time": time / 1e3 }));
    json!({
        "sides": { "reference": reference, "tested": tested }, "change": change, "verdict": verdict,
        "interval": [change - 0.01, change + 0.01], "wall_interval": [-0.798, 3.12],
        "method": "duet", "evidence": "cpu_time", "threshold": 0.05,
    })
}

#[test]
fn the_times_in_a_row_agree_with_its_change_and_are_called_estimates() {
    let queries = [
        timed([68.5, 62.3], -0.0001, "same"),
        timed([24.4, 23.9], 0.068, "slower"),
        timed([40.0, 10.0], 0.0, "same"),
        slower_workload(),
    ];
    let run = render(&report_of("t", queries));
    assert_eq!(
        lines(&run)[1..9],
        [
            "# query reference tested change verdict",
            "0 SELECT 0 65.3 ms 65.3 ms 0.0% same",
            "1 SELECT 1 23.4 ms 25.0 ms +6.8% slower",
            "2 SELECT 2 20.0 ms 20.0 ms 0.0% same",
            "the measured medians are 40.0 ms and 10.0 ms",
            "3 SELECT 3 49.2 ops/s 45.3 ops/s -7.8% slower (throughput)",
            "· throughput (higher is better) 49.2 ops/s 45.3 ops/s -7.8% slower",
            "· READ p99 63.3 ms 63.3 ms 0.0% same",
        ]
    );
    assert!(run.markdown.contains("| 23.4 ms | 25.0 ms | +6.8% | slower |"), "{}", run.markdown);
    assert!(run.markdown.contains("| `slower (throughput)` |"), "{}", run.markdown);
    assert!(run.markdown.contains("are estimates") && run.terminal.contains("are estimates"));
    assert!(!run.html.contains("63263") && !run.html.contains(" us<"));
}

#[test]
fn the_times_leave_out_the_wait_for_a_core_as_the_change_does() {
    let side = |wall: f64, queued: f64| {
        let run = json!({ "kind": "alone", "wall": wall, "cpu": wall - queued, "queued": queued });
        let disturbed = json!({ "kind": "alone", "wall": 2.0 * wall, "cpu": wall - queued, "queued": wall + queued });
        json!({ "time": wall, "samples": [{ "kind": "prewarm" }, run, disturbed] })
    };
    let mut query = timed([0.0; 2], -0.375, "faster");
    query["sides"] = json!({ "reference": side(0.0984, 0.0184), "tested": side(0.0796, 0.0296) });
    assert_eq!(
        lines(&render(&report_of("t", [query])))[2],
        "0 SELECT 0 80.0 ms 50.0 ms -37.5% faster"
    );
}

#[test]
fn the_method_is_left_to_the_report() {
    let mut query = timed([10.0, 10.0], 0.0, "same");
    (query["confirmation"], query["paired_reason"]) = ("cleared".into(), "it is busy".into());
    let run = render(&report_of("t", [query]));
    for word in ["duet", "wall", "CPU", "cleared", "-79.8%", "busy"] {
        assert!(!run.terminal.contains(word) && !run.markdown.contains(word), "{word}");
    }
    for words in ["CPU time decided", "between -79.8% and ×4.12", "did not come back", "it is busy"]
    {
        assert!(run.html.contains(words) && run.junit.contains(words), "{words}");
    }
}

#[test]
fn what_moved_and_what_to_do_stand_under_the_row() {
    let lines = lines(&WITHOUT_THE_KEY);
    let starts = [
        "0 SELECT max(id)",
        "· rows read 8,192 4,000,000 ×488 more",
        "measured once",
        "cause: ",
        "rerun: chperf run ",
    ];
    let places = starts.map(|start| lines.iter().position(|line| line.starts_with(start)));
    assert!(places[0].is_some() && places.is_sorted(), "{lines:#?}");
    // The word is for a change that was seen twice, and this run has --no-confirm.
    assert!(!WITHOUT_THE_KEY.terminal.contains("unconfirmed"), "{lines:#?}");
}

#[test]
fn a_changed_result_is_said_first_and_in_its_row() {
    let (run, lines) = (&*WITH_CHANGED_RESULTS, lines(&WITH_CHANGED_RESULTS));
    let last = lines.last().unwrap();
    assert!(last.starts_with("red: 2 queries changed their result; "), "{last}");
    assert!(last.contains("4 results compared (2 changed, 1 equal, 1 not in full)"), "{last}");
    assert_eq!(lines.iter().filter(|line| line.ends_with(" result changed")).count(), 2);
    assert!(run.markdown.split("#### ").nth(1).unwrap().starts_with("Changed results (2)"));
    let row = run.markdown.lines().find(|line| line.contains("rand64")).unwrap();
    assert!(row.contains("cannot be compared in full"), "{row}");
}

#[test]
fn the_last_line_of_a_run_of_skips_says_that_nothing_was_measured() {
    let sandbox = Sandbox::new();
    sandbox.write("t.xml", "<test><tags><tag>long</tag></tags><query>SELECT 1</query></test>");
    let lines = lines(&Outputs::of(&sandbox, &["run", "t.xml"]));
    assert!(lines.last().unwrap().starts_with("skipped: nothing was measured; "), "{lines:#?}");
}

#[test]
fn a_failed_run_has_its_number_and_an_engine_that_is_thrown_away_needs_no_drop() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.sql",
        "CREATE TABLE jar (n UInt8) ENGINE = Memory;
         -- chperf: query
         INSERT INTO jar SELECT throwIf((SELECT count() FROM jar) >= 4, 'the jar is full');",
    );
    let ran = sandbox.chperf(&["run", "t.sql"]).expect_code(3);
    let ran = ran.expect_text("a timed run (run 4, after 3 good ones) failed");
    assert_eq!(sandbox.queries()[0].runs, 3);
    assert!(!ran.says("warning"), "{ran}");
}

#[test]
fn a_long_test_gives_each_verdict_as_it_comes_and_the_time_left() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sql", "SELECT sleep(0.6); SELECT 1");
    let ran = sandbox.chperf(&["run", "t.sql", "--max-runs=2", "--no-inspect"]);
    let log = ran.stderr.lines().skip_while(|line| !line.contains("#0")).collect_vec();
    assert!(
        log[0].starts_with("[1/1] t: #0 SELECT sleep(0.6)  ") && log[0].contains(" → "),
        "{ran}"
    );
    assert!(log[1].starts_with("[1/1] t: query 1 (2 of 2), about ") && log[1].ends_with(" left"));
}
