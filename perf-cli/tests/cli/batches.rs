//! Batches, placement, `--nightly`, and the workflows to copy.

use std::fs;

use serde_json::Value;

use crate::run::{SLEEPS_BY_SETTING, TESTED_IS_SLOWER};
use crate::support::{Ran, Sandbox, checkout, statuses};

/// Each test's name, status and queries, sorted.
fn contents(report: &Value) -> Vec<String> {
    let describe = |test: &Value| {
        let queries = test["queries"].as_array().unwrap().iter();
        let queries: Vec<_> = queries.map(|query| (&query["index"], &query["text"])).collect();
        format!("{} {} {queries:?}", test["name"], test["status"])
    };
    let mut tests: Vec<_> = report["tests"].as_array().unwrap().iter().map(describe).collect();
    tests.sort();
    tests
}

#[test]
fn four_batches_and_a_job_merged_hold_what_one_whole_run_does() {
    let sandbox = Sandbox::new();
    for name in ["a", "b", "c", "d", "e", "f"] {
        sandbox.write(&format!("suite/{name}.sql"), format!("SELECT '{name}'; SELECT 2"));
    }
    sandbox.write("perf.toml", "max-runs = 0\n[placement]\na = '2/4'\nd = 'big'\ne = 'skip'");
    sandbox.chperf(&["run", "suite"]).expect_code(0);
    let whole = contents(&sandbox.report());
    assert_eq!(whole.len(), 6);

    let jobs = ["--batch=1/4", "--batch=2/4", "--batch=3/4", "--batch=4/4", "--job=big"];
    let folders = ["j1", "j2", "j3", "j4", "j5"];
    let mut shares = Vec::new();
    for (job, folder) in jobs.into_iter().zip(folders) {
        sandbox.chperf(&["run", "suite", job, "--out", folder]).expect_code(0);
        let report = serde_json::from_str(&sandbox.read(&format!("{folder}/report.json")));
        shares.push(statuses(&report.unwrap()).join(", "));
    }
    assert_eq!(shares, ["e skipped", "a green, b green, f green", "c green", "", "d green"]);

    Ran::of(sandbox.command(&["report", "--out", "merged"]).args(folders)).expect_code(0);
    let merged = serde_json::from_str(&sandbox.read("merged/report.json")).unwrap();
    assert_eq!(contents(&merged), whole);
}

#[test]
fn an_impossible_batch_or_placement_is_bad_input() {
    let sandbox = Sandbox::new();
    sandbox.write("suite/joins.sql", "SELECT 1");
    for (placement, batch, message) in [
        ("joins = '1/2'", "0/2", "--batch: `0/2`: expected N/M"),
        ("joins = '3/2'", "1/2", "perf.toml:1: placement: `joins=3/2`"),
        ("joins = '3/3'", "1/2", "this run has 2 batches"),
        ("join = 'skip'", "1/2", "did you mean `joins`?"),
    ] {
        sandbox.write("perf.toml", format!("[placement]\n{placement}"));
        sandbox.chperf(&["run", "suite", "--batch", batch]).expect_code(2).expect_text(message);
    }
}

#[test]
fn a_nightly_job_calibrates_first_runs_everything_and_is_not_red_for_a_slowdown() {
    let sandbox = Sandbox::new();
    let queries = format!("<query>{SLEEPS_BY_SETTING}</query><query>SELECT 1</query>");
    sandbox.write("a.xml", format!("<test><tag>long</tag>{queries}</test>"));
    sandbox.write("calibration.sql", "SELECT 1");
    sandbox.write("perf.toml", "max-queries = 1\nmax-runs = 10\ninstance-type = 'm7i.large'");
    let mut run = sandbox.command(&["run", ".", "--nightly", "--batch", "1/2"]);
    Ran::of(run.args(TESTED_IS_SLOWER).env("GITHUB_WORKFLOW", "Night")).expect_code(0);

    let report = sandbox.report();
    assert_eq!(statuses(&report), ["calibration green", "a green"]);
    let queries = report["tests"][1]["queries"].as_array().unwrap();
    assert_eq!(queries.len(), 2);
    assert_eq!([&queries[0]["verdict"], &queries[0]["confirmation"]], ["slower", "skipped"]);
    let run = &report["runs"][0];
    assert_eq!([&run["job"], &run["labels"]["workflow_name"]], ["1/2", "Night"]);
    assert_eq!(run["machine"]["instance_type"], "m7i.large");
    let release = Ran::of(sandbox.program("uname").arg("-sr")).stdout;
    assert_eq!(run["machine"]["kernel"], release.trim());
}

#[test]
#[ignore = "needs actionlint"]
fn the_workflows_pass_actionlint() {
    let folder = fs::read_dir(checkout().join("docs/workflows")).unwrap();
    let workflows: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    assert_eq!(workflows.len(), 2);
    // Not every runner image has conda, which actionlint does not know.
    assert!(workflows.iter().all(|file| !fs::read_to_string(file).unwrap().contains("$CONDA")));
    Ran::of(Sandbox::new().program("actionlint").args(workflows)).expect_code(0);
}
