//! `chperf bisect`. Each query asks the engine for its version, so that what changes, and where, is
//! certain. A release that is listed twice stands for a later one that has the fix.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use perf_runtime::internal::outcome::Cause;
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Ran, Sandbox};

const MENDED: &str = "--sides=embedded:26.5,embedded:26.7,embedded:26.5";
const OTHER_RESULT: &str = "SELECT version() LIKE '26.7%'";
/// Every time is soon `same`.
const RESULTS_ONLY: [&str; 3] = ["--compare-results", "--threshold=2000", "--no-diagnose"];

fn causes(sandbox: &Sandbox) -> Vec<Cause> {
    let tests = sandbox.report()["tests"].take();
    let queries = tests.as_array().unwrap().iter().flat_map(|it| it["queries"].as_array().unwrap());
    queries.map(|query| serde_json::from_value(query["cause"].clone()).unwrap()).collect()
}

fn releases(cause: &Cause) -> [Option<&str>; 2] {
    [cause.first_release.as_deref(), cause.fixed_in.as_deref()]
}

#[test]
fn a_regression_between_equal_ends_is_found_and_stands_in_every_report() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT sleep(if(version() LIKE '26.7%', 0.1, 0.005))");
    let ran = sandbox.chperf(&["bisect", "q.sql", MENDED, "--no-diagnose"]).expect_code(1);
    let cause = &sandbox.report()["tests"][0]["queries"][0]["cause"];
    assert_eq!([&cause["first_release"], &cause["fixed_in"]], ["26.7", "26.5"], "{ran}");
    let files =
        ["report.html", "report.md", "junit.xml"].map(|it| sandbox.read(&format!("out/{it}")));
    for output in files.iter().chain([&ran.stdout]) {
        let finding = "bisect: slower since 26.7 (the last without it is 26.5); fixed in 26.5";
        assert!(output.contains(finding), "{output}");
    }
    assert!(sandbox.read("out/reproducers/q.0.md").contains("first seen in 26.7; fixed in 26.5"));
    assert!(!sandbox.path(".perf-history").exists());
}

#[test]
fn results_and_measures_are_followed_past_a_build_that_cannot_run() {
    let sandbox = Sandbox::new();
    let more_rows = "SELECT max(ignore(number)) FROM numbers(if(version() LIKE '24.8%', 10, 9000))";
    sandbox.write("q.sql", format!("{OTHER_RESULT};\n{more_rows};"));
    sandbox.write("not a program", "");
    let list = "\u{feff}# Oldest first\r\nembedded:24.8\r\nembedded:26.5\r\n\r\nnot a program\r\nembedded:26.7\r\n";
    sandbox.write("sides.txt", list);
    let mut bisect = sandbox.command(&["bisect", "q.sql", "--sides-file=sides.txt"]);
    let ran = Ran::of(bisect.args(RESULTS_ONLY).args(["--fail-on=rows-read"]))
        .expect_code(1)
        .expect_text("another result since 26.7, or since not a program, which could not be judged")
        .expect_text("not a program cannot run it: ")
        .expect_text(
            "more rows read since 26.5 (the last without it is 24.8); not fixed up to 26.7",
        );
    let causes = causes(&sandbox);
    let mut found: Vec<_> = causes.iter().map(releases).collect();
    found.sort();
    assert_eq!(found, [[Some("26.5"), None], [Some("26.7"), None]], "{ran}");
}

#[test]
fn the_size_on_disk_is_followed_too() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "q.sql",
        "CREATE TABLE t ENGINE = MergeTree ORDER BY () AS
         SELECT rand64() AS n FROM numbers(if(version() LIKE '26.7%', 300000, 1000));
         SELECT count() FROM t",
    );
    let bisect = ["bisect", "q.sql", "--sides=embedded:26.5,embedded:26.7", "--fail-on=disk"];
    let ran = Ran::of(sandbox.command(&bisect).args(RESULTS_ONLY).arg("--compare-results=false"));
    ran.expect_code(1).expect_text("larger on disk since 26.7");
}

#[test]
fn a_newest_build_that_fails_is_not_a_clean_search() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT throwIf(version() LIKE '26.7%')");
    let sides = "--sides=embedded:26.5,embedded:26.7";
    sandbox.chperf(&["bisect", "q.sql", sides]).expect_code(3).expect_text("26.7 cannot run it");
    assert_eq!(releases(&causes(&sandbox)[0]), [None, None]);
}

#[test]
fn a_stopped_search_is_red_and_goes_on_from_its_last_step() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", OTHER_RESULT);
    let command = || {
        let mut bisect = sandbox.command(&["bisect", "q.sql", MENDED]);
        bisect.args(RESULTS_ONLY);
        bisect
    };
    let mut first = command().stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut output = BufReader::new(first.stdout.take().unwrap());
    output
        .by_ref()
        .lines()
        .find(|line| line.as_ref().unwrap().contains("26.5 → 26.7"))
        .unwrap()
        .unwrap();
    kill_process(Pid::from_child(&first), Signal::TERM).unwrap();
    assert_eq!(first.wait().unwrap().code(), Some(3));
    assert_eq!(sandbox.report()["status"], "red");

    let ran = Ran::of(&mut command()).expect_code(1);
    let step: Vec<_> = ran.stdout.lines().filter(|line| line.contains("26.5 → 26.7:")).collect();
    assert_eq!(step, ["  26.5 → 26.7: another result (from the interrupted run)"], "{ran}");
    assert_eq!(releases(&causes(&sandbox)[0]), [Some("26.7"), Some("26.5")]);
    let left = std::fs::read_dir(sandbox.path("out")).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(left.filter(|name| name.to_string_lossy().starts_with("bisect-")).count(), 0);
}

#[test]
fn a_search_that_could_only_mislead_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    sandbox.write("commits.txt", "0123abc Merge pull request\n26.7\n");
    for (flags, hint) in [
        ("--tested-set max_threads=1", "give --reference-set and --tested-set the same values"),
        ("--data d", "one release would open the files of another"),
        ("--reference embedded:26.7 --tested embedded:26.5", "--reference must be older"),
        ("--reference embedded:26.5 --tested release:26.7", "with --sides or --sides-file"),
        ("--sides embedded", "two sides or more"),
        ("--sides embedded:26.5,embedded --tested embedded", "give either"),
        ("--sides-file commits.txt", "commits.txt:2: `26.7`: it is no file or commit"),
        ("--sides embedded,htp://me:hunter2@db", "`htp://me@db`"),
        ("--queries-to-run 1", "there is no query 1"),
        ("--test other", "there is no test `other`; there are q"),
    ] {
        let ran = Ran::of(sandbox.command(&["bisect", "q.sql"]).args(flags.split(' ')));
        ran.expect_code(2).expect_text(hint);
    }
    assert!(!sandbox.path("out").exists());
}
