//! `chperf run` and `chperf plan`: exit codes, the lock, and the report of a run that stops.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, statuses};

/// Takes 10 ms for each thread that its side is allowed.
pub const SLEEPS_BY_SETTING: &str = "SELECT sleep(toUInt64(getSetting('max_threads')) / 100)";
pub const TESTED_IS_SLOWER: [&str; 4] =
    ["--reference-set", "max_threads=1", "--tested-set", "max_threads=15"];

fn quickly(sandbox: &Sandbox, args: &[&str]) -> Ran {
    Ran::of(sandbox.command(&["run", "--max-runs", "2"]).args(args))
}

#[test]
fn a_green_run_writes_every_report_and_exits_0() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT throwIf({n:UInt8} != 7)");
    quickly(&sandbox, &["q.sql", "--param", "n=7"])
        .expect_code(0)
        .expect_text("q: green")
        .expect_text("report.html");
    let report = sandbox.report();
    assert_eq!(statuses(&report), ["q green"]);
    assert_eq!(report["tests"][0]["run"], report["runs"][0]["id"]);
    assert!(report["runs"][0]["sides"]["reference"]["version"].is_string());
    for name in ["report.html", "report.md", "junit.xml"] {
        assert!(!sandbox.read(&format!("out/{name}")).is_empty());
    }
}

#[test]
fn a_regression_exits_1() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", SLEEPS_BY_SETTING);
    Ran::of(sandbox.command(&["run", "q.sql"]).args(TESTED_IS_SLOWER)).expect_code(1);
    assert_eq!(sandbox.report()["tests"][0]["queries"][0]["verdict"], "slower");
}

#[test]
fn a_broken_query_exits_3_and_its_rerun_command_works_in_a_shell() {
    let sandbox = Sandbox::new();
    sandbox.write("it's here/q.sql", "SELECT 1; SELECT throwIf({s:String} = 'a $b; c')");
    let ran = quickly(&sandbox, &["it's here", "--param", "s=a $b; c"]).expect_code(3);
    let report = sandbox.report();
    let command = report["tests"][0]["queries"][1]["rerun"].as_str().unwrap();
    ran.expect_text(command);

    let programs = Path::new(env!("CARGO_BIN_EXE_chperf")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
    Ran::of(sandbox.program("sh").args(["-c", command]).env("PATH", path)).expect_code(3);
    let test = &sandbox.report()["tests"][0];
    assert_eq!(
        (&test["queries"][0]["index"], &test["not_run"][0]["index"]),
        (&json!(1), &json!(0))
    );
}

#[test]
fn bad_input_exits_2_before_anything_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("a.sql", "SELECT 1");
    sandbox.write("b.xml", "<test><query>SELECT {x}</query></test>");
    sandbox.write("other/a.sql", "SELECT 2");
    sandbox.write("notes/readme.txt", "");
    for (args, message) in [
        (&["a.sql", "b.xml"][..], "b.xml"),
        (&["a.sql", "absent.sql"], "absent.sql"),
        (&["a.sql", "other/a.sql"], "would both be the test `a`"),
        (&["notes"], "no .xml or .sql"),
        (&["notes/readme.txt"], "name ends in .xml or .sql"),
        (&["a.sql", "--init", "absent.sql"], "absent.sql"),
        (&["a.sql", "--runs", "3"], "above --max-runs"),
        (&["a.sql", "--out", "a.sql/out"], "cannot write the report"),
    ] {
        quickly(&sandbox, args).expect_code(2).expect_text(message);
        assert!(!sandbox.path("out").exists(), "{args:?}");
    }
}

#[test]
fn a_folder_stands_for_its_tests_less_the_files_that_they_refer_to() {
    let sandbox = Sandbox::new();
    sandbox.write("suite/b.xml", "<test><query file='q1.sql'/></test>");
    sandbox.write("suite/q1.sql", "SELECT 1");
    sandbox.write("suite/a.sql", "SELECT 2");
    sandbox.write("suite/deeper/c.sql", "SELECT 3");
    let ran = sandbox.chperf(&["plan", "suite", "./suite/b.xml"]).expect_code(0);
    let name = |line| serde_json::from_str::<Value>(line).unwrap()["name"].clone();
    assert_eq!(ran.stdout.lines().map(name).collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(sandbox.chperf(&["run", "suite", "--print-plan"]).stdout, ran.stdout);
}

#[test]
fn the_tested_side_can_be_measured_alone_and_keep_its_data() {
    let sandbox = Sandbox::new();
    sandbox.write("load.sql", "CREATE TABLE kept ENGINE = Log AS SELECT ';' AS x; -- the end");
    sandbox.write("q.sql", "SELECT throwIf(count() != 1) FROM kept");
    let alone = ["q.sql", "--reference", "none", "--data", "data"];
    quickly(&sandbox, &[&alone[..], &["--init", "load.sql"]].concat()).expect_code(0);
    quickly(&sandbox, &alone).expect_code(0);
    let report = sandbox.report();
    assert_eq!(report["tests"][0]["queries"][0]["verdict"], "partial");
    assert_eq!(report["runs"][0]["sides"]["reference"], Value::Null);
}

#[test]
fn a_side_takes_a_configuration_file() {
    let sandbox = Sandbox::new();
    sandbox.write("c.xml", "<clickhouse><macros><who>tested</who></macros></clickhouse>");
    sandbox.write("q.sql", "SELECT throwIf(getMacro('who') != 'tested')");
    quickly(&sandbox, &["q.sql", "--reference", "none", "--tested-config", "c.xml"]).expect_code(0);
}

#[test]
fn a_stopped_batch_keeps_what_was_measured_and_passes_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.write("a.sql", "SELECT 1");
    let failing_drop = "<drop_query>SELECT throwIf(1)</drop_query>";
    sandbox.write("b.xml", format!("<test><query>SELECT 1</query>{failing_drop}</test>"));
    sandbox.write("c.sql", "SELECT 1");
    quickly(&sandbox, &["."]).expect_code(3).expect_text("teardown incomplete, stopping the batch");
    let report = sandbox.report();
    assert_eq!(statuses(&report), ["a green", "b red", "c skipped"]);
    assert_eq!(report["tests"][2]["not_run"][0]["reason"], "stopped");
}

#[test]
fn a_killed_run_leaves_a_red_report_in_place_of_the_last_one() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT sleep(3)");
    let last = include_str!("reports/format-1.json");
    sandbox.write("out/report.json", last);
    let mut command = sandbox.command(&["run", "q.sql"]);
    let mut run = command.env("TMPDIR", sandbox.root()).stdout(Stdio::null()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while sandbox.read("out/report.json") == last && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(20));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    let report = sandbox.report();
    assert_eq!(statuses(&report), ["q skipped"]);
    assert!(report["failures"][0]["message"].as_str().unwrap().contains("has not finished"));
}

#[test]
fn a_run_waits_for_the_lock_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    let lock = File::create(sandbox.path("lock")).unwrap();
    lock.lock().unwrap();
    let mut command = sandbox.command(&["run", "q.sql", "--max-runs", "0"]);
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let first_line = BufReader::new(run.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(first_line.starts_with("waiting"), "{first_line}");
    assert!(!sandbox.path("out/report.json").exists());

    lock.unlock().unwrap();
    Ran::from(run.wait_with_output().unwrap()).expect_code(0);
    assert_eq!(sandbox.report()["tests"][0]["queries"][0]["runs"], 0);
}
