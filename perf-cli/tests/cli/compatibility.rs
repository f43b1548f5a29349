//! Checks that what was written for or by the released commit 04a386b still works.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Ran, Sandbox, assert_keeps, checkout, lock_versions, statuses};

fn frozen(name: &str) -> PathBuf {
    checkout().join("perf-cli/tests/compatibility/04a386b").join(name)
}

fn read_frozen(name: &str) -> String {
    fs::read_to_string(frozen(name)).unwrap()
}

/// Copies a folder, and turns each frozen manifest into a real one.
fn thaw(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        if source.is_dir() {
            thaw(&source, &target);
        } else if entry.file_name() == "Cargo.toml.frozen" {
            let manifest = fs::read_to_string(source).unwrap();
            let manifest = manifest.replace("CHECKOUT", checkout().to_str().unwrap());
            fs::write(to.join("Cargo.toml"), manifest).unwrap();
            lock_versions(to);
        } else {
            fs::copy(source, target).unwrap();
        }
    }
}

/// Builds the crate, checks that it declares the same tests as it did then, and runs one of them.
fn builds_and_runs(name: &str, test: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    thaw(&frozen("crates"), sandbox.root());
    let cargo_test = |args: &[&str]| {
        let mut cargo = sandbox.cargo(&sandbox.path(name), &["test", "--lib"]);
        Ran::of(cargo.env_remove("CHPERF_SCALE").arg("--").args(args)).expect_code(0)
    };
    let plans = |lines: &str| -> Value {
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    };
    let ran = cargo_test(&["--print-plan", "--long"]);
    assert!(!ran.says(&format!("`{name}` (lib")), "a warning in {ran}");
    let then = plans(&read_frozen(&format!("crates/{name}/plans.jsonl")));
    assert_keeps(&then, &plans(&ran.stdout), name);

    cargo_test(&["--exact", test, "--max-runs", "1"]);
    assert_eq!(statuses(&sandbox.report()), [format!("{test} green")]);
    sandbox
}

#[test]
fn its_own_suite_builds_with_its_benchmarks_and_runs() {
    let sandbox = builds_and_runs("perf-tests", "hashing");
    let mut bench = sandbox.cargo(&sandbox.path("perf-tests"), &["test", "--bench", "criterion"]);
    let listed = Ran::of(bench.args(["--", "--bench", "--list"])).expect_code(0);
    listed.expect_text("sorting_key/a few users: benchmark");
}

#[test]
fn its_documented_examples_build_and_run() {
    builds_and_runs("examples", "hashing");
}

#[test]
fn a_crate_from_its_init_builds_and_runs() {
    builds_and_runs("from-init", "totals");
}

/// The project as the release left it, with its `history` and `data` folders.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    thaw(&frozen("project"), sandbox.root());
    Ran::of(sandbox.program("tar").args(["-xzf", "stored.tar.gz"])).expect_code(0);
    sandbox
}

fn stored_report() -> Value {
    serde_json::from_str(&read_frozen("project/report.json")).unwrap()
}

#[test]
fn its_report_opens_whole() {
    let sandbox = project();
    sandbox.chperf(&["report", "report.json", "--out", "out"]).expect_code(0);
    assert_keeps(&stored_report(), &sandbox.report(), "");
    assert!(sandbox.read("out/report.html").contains("throwIf(total != 499500)"));
}

#[test]
fn its_history_keeps_every_value_and_takes_in_its_queue() {
    let sandbox = project();
    let history =
        |args: &[&str]| sandbox.chperf(&[&["history"], args].concat()).expect_code(0).stdout;
    let checksums = history(&["sql", &read_frozen("history-checksums.sql")]);
    assert_eq!(checksums, read_frozen("history-checksums.tsv"));

    let report = stored_report();
    let queued = format!(
        "SELECT new_value FROM query_metrics \
         WHERE run_id = '{}' AND metric = 'client_time' ORDER BY query_index",
        report["runs"][0]["id"].as_str().unwrap()
    );
    let stored = history(&["sql", &queued]);
    let queries = report["tests"][1]["queries"].as_array().unwrap();
    assert_eq!(stored.lines().count(), queries.len());
    for (line, query) in stored.lines().zip(queries) {
        let time = query["sides"]["tested"]["time"].as_f64().unwrap();
        assert!((line.parse::<f64>().unwrap() - time).abs() < 1e-9, "{line} is not {time}");
    }
    let shown = history(&["show", "totals", "below"]);
    assert_eq!(shown.matches("2026-12-29").count(), 2, "{shown}");
}

#[test]
fn its_perf_toml_and_data_folder_give_the_same_run() {
    let sandbox = project();
    sandbox.write(
        "suite/whole.sql",
        "SELECT throwIf(count() != 1000 OR sum(id) != 499500) FROM events;
         SELECT throwIf({limit:UInt32} != 500);
         SELECT throwIf(count() != 0) FROM system.tables WHERE name = 'half';",
    );
    // Without its setup, `totals` finds its table only if the kept one is still there.
    let ran = sandbox.chperf(&["run", "suite", "--use-existing-tables"]).expect_code(0);
    ran.expect_text("--init has already run on this --data")
        .expect_text("removed table default.half, which a killed run left");
    let (report, then) = (sandbox.report(), stored_report());
    assert_eq!(statuses(&report), ["flaky skipped", "totals green", "whole green"]);
    for key in ["method", "threshold", "labels"] {
        assert_keeps(&then["runs"][0][key], &report["runs"][0][key], key);
    }
    assert_eq!(report["runs"][0]["sides"]["tested"]["settings"]["max_threads"], "4");
    assert_eq!(report["runs"][0]["machine"]["instance_id"], "example");
    assert_eq!(report["tests"][1]["queries"][0]["runs"], 2);
    assert_eq!(
        fs::read_dir(sandbox.path("history/queue")).unwrap().flatten().filter(is_report).count(),
        2
    );

    // The journal says that `totals` is a test's table and `events` a dataset.
    sandbox.chperf(&["run", "suite/totals.sql"]).expect_code(0);
    sandbox.write("drop.sql", "SELECT 1;\n-- chperf: teardown\nDROP TABLE events;");
    sandbox.chperf(&["run", "drop.sql"]).expect_code(2).expect_text("--allow-change-existing");
}

fn is_report(entry: &fs::DirEntry) -> bool {
    entry.path().extension().is_some_and(|extension| extension == "json")
}
