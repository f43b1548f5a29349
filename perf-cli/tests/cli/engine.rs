//! `chperf engine`, and fetching an engine on first use.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::support::{Ran, Sandbox};

/// With a cache of its own, and only the sandbox's `bin` on the PATH.
fn offline(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(args);
    command.env("CHPERF_CACHE", "cache").env("PATH", sandbox.path("bin"));
    command
}

fn script_as_npm(sandbox: &Sandbox, script: &str) {
    let path = sandbox.write("bin/npm", format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

fn cached(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries = fs::read_dir(sandbox.path("cache/engines")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// Fails a fetch, which leaves only the release's lock, and returns that.
fn lock_of_26_5(sandbox: &Sandbox) -> PathBuf {
    Ran::of(&mut offline(sandbox, &["engine", "fetch", "26.5"])).expect_code(3);
    let [lock] = cached(sandbox).try_into().unwrap();
    lock
}

#[test]
fn without_npm_a_run_says_what_to_install() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    let ran = Ran::of(&mut offline(&sandbox, &["run", "q.sql"])).expect_code(3);
    ran.expect_text("npm is not on the PATH").expect_text("embedded:PATH");
}

#[test]
fn a_failing_npm_is_quoted() {
    let sandbox = Sandbox::new();
    script_as_npm(&sandbox, "echo 'npm error code ENOTFOUND' >&2; exit 1");
    let ran = Ran::of(&mut offline(&sandbox, &["engine", "fetch"])).expect_code(3);
    ran.expect_text("ENOTFOUND").expect_text("npm config get registry");
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_damaged_download_is_refused_and_not_kept() {
    let sandbox = Sandbox::new();
    script_as_npm(&sandbox, "printf abc > lib.tgz");
    let ran = Ran::of(&mut offline(&sandbox, &["engine", "fetch"])).expect_code(3);
    let ran = ran.expect_text("damaged").expect_text("its SHA-256 is ba7816bf8f01cfea");
    assert!(!ran.says("\r") && !ran.says("\x1b"), "a log gets no progress bar: {ran}");
    assert!(cached(&sandbox).iter().all(|path| path.extension().unwrap() == "lock"));
}

#[test]
fn a_fetch_waits_for_another_and_takes_its_result() {
    let sandbox = Sandbox::new();
    let lock_path = lock_of_26_5(&sandbox);
    let lock = File::open(&lock_path).unwrap();
    lock.lock().unwrap();
    let mut fetch = offline(&sandbox, &["engine", "fetch", "26.5"]);
    let mut fetch = fetch.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(fetch.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(said.starts_with("waiting"), "{said}");

    let library = lock_path.with_extension("so");
    fs::write(&library, "fetched").unwrap();
    lock.unlock().unwrap();
    let ran = Ran::from(fetch.wait_with_output().unwrap()).expect_code(0);
    assert_eq!(fs::read_to_string(ran.stdout.trim()).unwrap(), "fetched");
}

#[test]
fn releases_are_listed_and_removed_with_what_a_killed_fetch_left() {
    let sandbox = Sandbox::new();
    let engine = |args: &[&str]| Ran::of(offline(&sandbox, &["engine"]).args(args));
    let lock = lock_of_26_5(&sandbox);
    fs::write(lock.with_extension("so"), vec![0; 2_000_000]).unwrap();
    fs::create_dir(lock.with_extension("partial-x")).unwrap();
    let list =
        engine(&["list"]).expect_code(0).expect_text("26.7        default  npm   not fetched");
    list.expect_text(".so (2 MB)");

    engine(&["remove", "26.6"]).expect_code(2).expect_text("24.8, 25.8, 26.1");
    engine(&["remove", "26.5"]).expect_code(0).expect_text("removed");
    assert_eq!(cached(&sandbox), [lock]);
    engine(&["remove", "26.5"]).expect_code(0).expect_text("26.5 was not fetched");
}

#[test]
#[ignore = "needs to download 170 MB"]
fn two_sides_on_an_empty_cache_download_once_and_run() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    let mut run = sandbox.command(&["run", "q.sql", "--max-runs", "0"]);
    let ran = Ran::of(run.env("CHPERF_CACHE", "cache")).expect_code(0);
    assert_eq!(ran.stderr.matches("fetching ClickHouse").count(), 1, "{ran}");
    assert_eq!(cached(&sandbox).len(), 2, "the library and its lock");
}
