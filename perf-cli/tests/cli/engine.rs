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

fn script_as(name: &str, sandbox: &Sandbox, script: &str) {
    let path = sandbox.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

/// A Python of that minor version, which runs `pip` for `-m pip download`.
fn script_as_python(name: &str, sandbox: &Sandbox, minor: u32, pip: &str) {
    let script = format!(
        r#"case "$1" in
            -I) printf 'cpython\n\nTrue\n{minor}\n%s\n' "$0" ;;
            -c) test -n '{pip}' ;;
            -m) cd "$TMPDIR"; {pip}
        esac"#
    );
    script_as(name, sandbox, &script);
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
    script_as("npm", &sandbox, "echo 'npm error code ENOTFOUND' >&2; exit 1");
    let ran = Ran::of(&mut offline(&sandbox, &["engine", "fetch"])).expect_code(3);
    ran.expect_text("ENOTFOUND").expect_text("npm config get registry");
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_damaged_download_is_refused_and_not_kept() {
    let sandbox = Sandbox::new();
    script_as("npm", &sandbox, "printf abc > lib.tgz");
    let ran = Ran::of(&mut offline(&sandbox, &["engine", "fetch"])).expect_code(3);
    let ran = ran.expect_text("damaged").expect_text("its SHA-256 is ba7816bf8f01cfea");
    assert!(!ran.says("\r") && !ran.says("\x1b"), "a log gets no progress bar: {ran}");
    assert!(cached(&sandbox).iter().all(|path| path.extension().unwrap() == "lock"));
}

#[test]
fn without_a_usable_python_a_run_names_the_other_ways() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    let run = || offline(&sandbox, &["run", "q.sql", "--reference=none", "--tested=embedded:24.8"]);
    let ran = Ran::of(&mut run()).expect_code(3).expect_text("no python3 is on the PATH");
    ran.expect_text("embedded:26.5 and embedded:26.7").expect_text("a server's URL");

    script_as_python("python3", &sandbox, 14, "");
    Ran::of(&mut run()).expect_text("Python 3.8 to 3.13").expect_text("python3 is 3.14");
    script_as_python("python3.12", &sandbox, 12, "");
    Ran::of(&mut run()).expect_text("python3.12 -m ensurepip");
    let chosen = Ran::of(run().env("CHPERF_PYTHON", "absent")).expect_code(3);
    chosen.expect_text("CHPERF_PYTHON is set, and absent is no working");
}

#[test]
fn a_wheel_that_is_missing_damaged_or_unknown_is_refused_and_not_kept() {
    let sandbox = Sandbox::new();
    // The Python that can host the wheel has no pip, so the other fetches for it.
    script_as_python("python3.12", &sandbox, 12, "");
    for (pip, hint) in [
        (r#"echo "No route for $*" >&2; exit 1"#, "--python-version=3.12"),
        (
            "printf abc > chdb-3.2.0-cp312-cp312-macosx_11_0_arm64.whl",
            "SHA-256 is ba7816bf8f01cfea",
        ),
        ("printf abc > chdb-3.2.0-py3-none-any.whl", "no checksum is pinned"),
    ] {
        script_as_python("python3", &sandbox, 14, pip);
        let ran = Ran::of(&mut offline(&sandbox, &["engine", "fetch", "24.8"])).expect_code(3);
        ran.expect_text(hint).expect_text("pip config list");
        assert!(cached(&sandbox).iter().all(|path| path.extension().unwrap() == "lock"));
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn wheels_for_each_python_are_listed_and_removed_without_python() {
    let sandbox = Sandbox::new();
    let engine = |args: &[&str]| Ran::of(offline(&sandbox, &["engine"]).args(args)).expect_code(0);
    for abi in ["cp39", "cp312"] {
        let wheel = format!("cache/engines/chdb-3.2.0-{abi}-linux-x64-gnu.wheel/chdb/_chdb.so");
        sandbox.write(&wheel, vec![0; 3_000_000]);
    }
    let list = engine(&["list"]).stdout;
    let lts = list.lines().filter(|line| line.contains(" LTS "));
    let lts: Vec<_> = lts.filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(lts, ["embedded:24.8", "embedded:25.8", "embedded:26.3"]);
    assert_eq!(list.matches(".wheel (3 MB)").count(), 2, "{list}");

    assert_eq!(engine(&["remove", "24.8"]).stdout.matches("removed").count(), 2);
    assert!(cached(&sandbox).iter().all(|path| path.extension().unwrap() == "lock"));
}

#[test]
fn the_default_release_is_a_wheel_beside_a_wheel() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    let ran = Ran::of(&mut offline(&sandbox, &["run", "q.sql", "--reference=embedded:25.8"]));
    ran.expect_code(3).expect_text("cannot run embedded:26.7-wheel");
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
