//! `cargo bench` on our own suite.

use std::{env, fs};

use crate::support::{Ran, Sandbox, checkout};

/// With the workspace's features and profile, so that only the benchmark itself is built.
fn bench(sandbox: &Sandbox, variables: &[(&str, &str)], args: &[&str]) -> Ran {
    let mut cargo = sandbox.program(env!("CARGO"));
    // Cargo sets these for a test, and build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let about_us = ["CARGO_PKG_", "CARGO_MANIFEST_"];
        if about_us.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(checkout()).env("CRITERION_HOME", sandbox.path("criterion"));
    cargo.args(["bench", "--workspace", "--bench", "criterion", "--profile", "test", "--"]);
    Ran::of(cargo.args(args).envs(variables.iter().copied()))
}

#[test]
fn a_query_is_a_benchmark_with_a_baseline_and_a_failing_one_has_none() {
    let sandbox = Sandbox::new();
    let listed = bench(&sandbox, &[], &["--list"]).expect_code(0);
    listed
        .expect_text("sorting_key/a few users: benchmark")
        .expect_text("string_search/1 length=100");

    let briefly = ["sorting_key", "--warm-up-time=0.1", "--measurement-time=0.2", "--noplot"];
    let args = |baseline| [&briefly[..], &["--nresamples=1001", baseline]].concat();
    let broken = [("PERF_TESTED_SET", "max_bytes_to_read=1")];
    let failed = bench(&sandbox, &broken, &args("--save-baseline=before"));
    assert!(failed.code != Some(0) && failed.says("sorting_key: red"), "{failed}");
    let baseline = sandbox.path("criterion/sorting_key/a few users/before/estimates.json");
    assert!(!baseline.exists());

    bench(&sandbox, &[], &args("--save-baseline=before")).expect_code(0).expect_text("time:");
    assert!(fs::read_to_string(baseline).unwrap().contains("point_estimate"));
    bench(&sandbox, &[], &args("--baseline=before")).expect_code(0).expect_text("change:");
}
