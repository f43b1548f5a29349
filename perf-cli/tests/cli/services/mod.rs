//! Tests the services that a test may require besides its sides.

mod busy_s3;
mod endpoint;
mod listeners;
mod processes;
mod seaweed;
mod users_s3;

use std::process::Command;

use crate::support::{Ran, Sandbox, statuses};

/// Prepares `chperf run suite`, with few runs and none of the caller's keys.
fn run_suite(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.command(&["run", "suite"]);
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION"] {
        command.env_remove(name);
    }
    command.env("PERF_MAX_RUNS", "1").env("PERF_MAX_QUERY_SECONDS", "120");
    command
}

#[test]
fn without_weed_the_test_is_a_skip_that_says_how_to_install_it() {
    let sandbox = Sandbox::new();
    sandbox.write("suite/lake.xml", r#"<test requires_s3="1"><query>SELECT 1</query></test>"#);
    let run = |args: &[&str]| Ran::of(run_suite(&sandbox).args(args).env("PATH", sandbox.root()));
    run(&[]).expect_code(0).expect_text("conda-forge seaweedfs");
    assert_eq!(statuses(&sandbox.report()), ["lake skipped"]);
    run(&["--strict"]).expect_code(1);
    run(&["--weed=bin/weed"]).expect_code(2).expect_text("--weed: cannot run bin/weed");
}

#[test]
fn shared_data_that_was_never_seeded_is_a_skip() {
    let sandbox = Sandbox::new();
    sandbox.write("suite/lake.sql", "SELECT * FROM s3(perf_s3_data, filename = 'n.csv')");
    Ran::of(&mut run_suite(&sandbox)).expect_code(0).expect_text("--s3-data DIR");
    assert_eq!(statuses(&sandbox.report()), ["lake skipped"]);
}

#[test]
fn a_weed_that_does_not_start_is_red_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("suite/lake.xml", r#"<test requires_s3="1"><query>SELECT 1</query></test>"#);
    let weed = processes::script(&sandbox, "weed", "echo 'no such flag'; exit 2");
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    let ran =
        Ran::of(run_suite(&sandbox).env("PERF_WEED", weed).env("TMPDIR", sandbox.path("tmp")));
    ran.expect_code(3).expect_text("SeaweedFS did not start").expect_text("no such flag");
    assert_eq!(sandbox.path("tmp").read_dir().unwrap().count(), 0);
}
