//! `perf_runtime::main!()` in users' crates, under `cargo test` and `cargo nextest`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{Ran, Sandbox, lock_versions, manifest, statuses, user_target};

const SUITE: &str = r#"
use perf_runtime::prelude::*;

perf_runtime::main!(helper);

#[perf_test]
fn join(t: &mut Test, #[values(1, 2)] x: Subst<u32>) {
    t.query(sql!("SELECT {x}"));
    t.query(sql!("SELECT {x} + 1")).name("plus");
}

#[perf_test]
fn join_broken(t: &mut Test) {
    t.query(sql!("SELECT 1"));
    t.query(sql!("SELECT no_such_function()"));
}

#[perf_test(long)]
fn marathon(t: &mut Test) {
    t.query(sql!("SELECT 42"));
}

mod unused {
    use perf_runtime::prelude::*;

    #[perf_test(requires(table = "absent_hits"))]
    fn needs_data(t: &mut Test) {
        t.query(sql!("SELECT count() FROM absent_hits"));
    }
}
"#;

/// Notes its name at each run.
const TURN: &str = r#"
#[perf_test]
fn turn_NAME(t: &mut Test) {
    t.shell(r"echo NAME >> $TURNS; sleep 0.1");
}
"#;

const TO_BISECT: &str = r#"
#[perf_test]
fn version(t: &mut Test) {
    t.query(sql!("SELECT version()")).expect_same_result();
}

#[perf_test]
fn sided(t: &mut Test) {
    let number = Sides { reference: 1, tested: 2 };
    t.query(sql!("SELECT {number}"));
}
"#;

const QUICKLY: [(&str, &str); 2] = [("PERF_MAX_RUNS", "2"), ("PERF_HISTORY", "off")];
const ALL: [&str; 5] = ["from_helper", "join", "join_broken", "marathon", "needs_data"];

fn one_test(name: &str) -> String {
    format!(
        "use perf_runtime::prelude::*;\n\n\
         #[perf_test]\nfn {name}(t: &mut Test) {{\n    t.query(sql!(\"SELECT 1\"));\n}}\n"
    )
}

/// A workspace of four crates. It stays between runs, so that cargo rebuilds only what changed.
static WORKSPACE: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("harness-workspace");
    let main = "perf_runtime::main!();\n";
    let turns = ["a", "b", "c"].map(|name| TURN.replace("NAME", name)).concat();
    let files = [
        (
            "Cargo.toml",
            "[workspace]\nmembers = ['suite', 'second', 'empty']\nresolver = '3'".into(),
        ),
        ("suite/Cargo.toml", manifest("suite", "helper = { path = '../helper' }")),
        ("suite/src/lib.rs", SUITE.into()),
        ("helper/Cargo.toml", manifest("helper", "").replace("harness = false", "test = false")),
        ("helper/src/lib.rs", one_test("from_helper")),
        ("second/Cargo.toml", manifest("second", "")),
        ("second/src/lib.rs", one_test("from_second") + main + &turns + TO_BISECT),
        ("empty/Cargo.toml", manifest("empty", "")),
        ("empty/src/lib.rs", main.into()),
    ];
    for (name, content) in files {
        let path = root.join(name);
        if fs::read_to_string(&path).ok().as_ref() != Some(&content) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
    }
    lock_versions(&root);
    root
});

/// `cargo test --no-run`'s messages.
static BUILT: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let sandbox = Sandbox::new();
    let mut cargo = sandbox.cargo(&WORKSPACE, &["test", "--no-run", "--message-format=json"]);
    let ran = Ran::of(&mut cargo).expect_code(0);
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
});

/// A test binary, started without cargo.
fn binary(sandbox: &Sandbox, package: &str) -> Command {
    let of_package = BUILT.iter().filter(|message| message["target"]["name"] == package);
    let mut command = sandbox
        .program(of_package.filter_map(|built| built["executable"].as_str()).next().unwrap());
    command.envs(QUICKLY);
    command
}

fn suite(sandbox: &Sandbox, args: &[&str]) -> Ran {
    Ran::of(binary(sandbox, "suite").args(args))
}

fn cargo(sandbox: &Sandbox, subcommand: &[&str], args: &[&str]) -> Command {
    LazyLock::force(&BUILT);
    let mut cargo = sandbox.cargo(&WORKSPACE, subcommand);
    cargo.args(args).envs(QUICKLY);
    cargo
}

fn listed(ran: Ran) -> Vec<String> {
    let ran = ran.expect_code(0);
    ran.stdout.lines().map(|line| line.strip_suffix(": test").expect(line).into()).collect()
}

#[test]
fn a_crate_outside_the_checkout_runs_its_test_without_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[workspace]\nmembers = ['outside']\nresolver = '3'");
    sandbox.write("outside/Cargo.toml", manifest("outside", ""));
    sandbox.write("outside/src/lib.rs", one_test("first") + "perf_runtime::main!();");
    sandbox.write("perf.toml", "max-runs = 2");
    lock_versions(sandbox.root());

    let ran = Ran::of(sandbox.cargo(sandbox.root(), &["test"]).env_remove("PERF_OUT"));
    let ran = ran.expect_code(0).expect_text("test first ... ok");
    assert!(!ran.stderr.contains("warning"), "{ran}");
    let report: Value = serde_json::from_str(&sandbox.read("target/perf/report.json")).unwrap();
    assert_eq!(report["tests"][0]["queries"][0]["runs"], 2);
}

#[test]
fn tests_in_the_root_an_unused_module_and_a_helper_crate_are_listed_without_an_engine() {
    let sandbox = Sandbox::new();
    let list = |args: &[&str]| {
        let mut command = binary(&sandbox, "suite");
        command.env_clear().env("HOME", sandbox.root()).args(["--list", "--format", "terse"]);
        listed(Ran::of(command.args(args)))
    };
    assert_eq!(list(&[]), ALL);
    assert_eq!(list(&["--ignored"]), ["marathon"]);
    assert_eq!(list(&["--ignored", "--long"]), [""; 0]);
    assert_eq!(list(&["join", "mara", "--skip", "broken"]), ["join", "marathon"]);
    assert_eq!(list(&["--batch", "1/2", "--placement", "needs_data=skip"]), [ALL[0], ALL[2]]);
    assert_eq!(fs::read_dir(sandbox.root()).unwrap().count(), 0, "nothing is fetched or written");
}

#[test]
fn a_crate_with_no_tests_is_an_error() {
    Ran::of(&mut binary(&Sandbox::new(), "empty")).expect_code(2).expect_text("no #[perf_test]");
}

#[test]
fn each_listed_name_runs_exactly_that_test() {
    let sandbox = Sandbox::new();
    let endings = [(0, "green"), (0, "green"), (101, "red"), (0, "green"), (0, "skipped")];
    for (name, (code, status)) in ALL.into_iter().zip(endings) {
        suite(&sandbox, &["--exact", name, "--include-ignored"]).expect_code(code);
        assert_eq!(statuses(&sandbox.report()), [format!("{name} {status}")]);
    }
}

#[test]
fn libtests_flags_are_accepted_and_skips_are_ignored_with_their_reason() {
    let sandbox = Sandbox::new();
    let flags = "--nocapture --no-capture --show-output --test-threads 8 --skip join --color never";
    let ran = suite(&sandbox, &flags.split(' ').collect::<Vec<_>>()).expect_code(0);
    let ran = ran.expect_text("test marathon ... ignored, long; run it with --long");
    let ran = ran.expect_text("ok. 1 passed; 0 failed; 2 ignored; 0 measured; 2 filtered out");
    let skip = ran.stdout.lines().find(|line| line.starts_with("test needs_data ... ignored, "));
    assert!(skip.is_some_and(|line| line.contains("absent_hits")), "{ran}");
}

#[test]
fn a_run_of_skips_alone_says_that_nothing_was_measured() {
    suite(&Sandbox::new(), &["marathon"]).expect_code(0).expect_text("nothing was measured");
}

#[test]
fn a_skip_that_nextest_would_show_as_a_pass_fails_with_its_own_reason() {
    let sandbox = Sandbox::new();
    let mut test = binary(&sandbox, "suite");
    let ran = Ran::of(test.args(["--exact", "needs_data"]).env("NEXTEST_RUN_ID", "1"));
    let ran = ran.expect_code(101).expect_text("skipped: the reference side has no table");
    assert!(ran.says("nextest would show this skip as a pass") && !ran.says("strict"), "{ran}");
}

#[test]
fn json_events_are_all_that_is_printed() {
    let ran = suite(&Sandbox::new(), &["-Z", "unstable-options", "--format", "json", "broken"]);
    let event = |line| serde_json::from_str::<Value>(line).unwrap()["event"].clone();
    let events: Vec<_> = ran.stdout.lines().map(event).collect();
    assert_eq!(events, ["started", "started", "failed", "failed"], "{ran}");
}

#[test]
fn a_filter_that_matches_nothing_passes_and_leaves_the_report_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("out/report.json", "earlier");
    suite(&sandbox, &["elsewhere"]).expect_code(0).expect_text("running 0 tests");
    assert_eq!(sandbox.read("out/report.json"), "earlier");
}

#[test]
fn queries_are_listed_with_index_name_and_values() {
    let ran = suite(&Sandbox::new(), &["--exact", "join", "--list-queries"]).expect_code(0);
    let expected = "join\t0\t\tx=1\tSELECT 1\njoin\t1\t\tx=2\tSELECT 2\n\
                    join\t2\tplus\tx=1\tSELECT 1 + 1\njoin\t3\tplus\tx=2\tSELECT 2 + 1\n";
    assert_eq!(ran.stdout, expected);
}

#[test]
fn a_failure_ends_with_the_command_that_reruns_just_that_query() {
    let sandbox = Sandbox::new();
    let lock = sandbox.path("lock");
    let options =
        format!("join_broken --exact --max-runs=2 --lock={} --queries-to-run=1", lock.display());
    let command = format!("cargo test -p suite --lib -- {options}");
    suite(&sandbox, &["broken"]).expect_code(101).expect_text(&command);

    let words: Vec<_> = command.split(' ').collect();
    Ran::of(&mut cargo(&sandbox, &["test"], &words[2..])).expect_code(101);
    let queries = sandbox.report()["tests"][0]["queries"].as_array().unwrap().clone();
    assert_eq!(queries.iter().map(|query| &query["index"]).collect::<Vec<_>>(), [1]);
}

#[test]
fn the_binaries_of_one_cargo_test_share_a_report_and_the_next_starts_afresh() {
    let sandbox = Sandbox::new();
    let run = |filter| {
        let args = ["-p", "suite", "-p", "second", "--lib", "--", filter];
        Ran::of(&mut cargo(&sandbox, &["test"], &args)).expect_code(0);
        statuses(&sandbox.report())
    };
    assert_eq!(run("from_"), ["from_second green", "from_helper green"]);
    assert_eq!(run("from_helper"), ["from_helper green"]);
}

#[test]
#[ignore = "needs cargo-nextest"]
fn under_nextest_the_report_is_whole_and_no_skip_passes() {
    let sandbox = Sandbox::new();
    let run = |args: &[&str], code| {
        let mut nextest = cargo(&sandbox, &["nextest", "run", "-p", "suite"], args);
        Ran::of(nextest.arg("--no-fail-fast")).expect_code(code);
        let report = sandbox.report();
        assert_eq!(report["runs"].as_array().unwrap().len(), 1);
        assert_eq!(report["failures"], Value::Array(Vec::new()));
        let mut statuses = statuses(&report);
        statuses.sort();
        statuses
    };
    let expected = ["from_helper green", "join green", "join_broken red", "needs_data red"];
    assert_eq!(run(&["-j", "4"], 100), expected);
    let some = ["-j", "1", "--run-ignored", "all", "marathon", "from_helper"];
    assert_eq!(run(&some, 0), ["from_helper green", "marathon green"]);
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest_measures_no_two_tests_at_once() {
    let sandbox = Sandbox::new();
    let mut nextest = cargo(&sandbox, &["nextest", "run", "-p", "second"], &["-j", "3", "turn_"]);
    Ran::of(nextest.env("TURNS", sandbox.path("turns"))).expect_code(0);
    assert_took_turns(&sandbox);
}

#[test]
fn test_threads_measure_no_two_tests_at_once() {
    let sandbox = Sandbox::new();
    let mut second = binary(&sandbox, "second");
    second.args(["--test-threads", "3", "turn_"]).env("TURNS", sandbox.path("turns"));
    Ran::of(&mut second).expect_code(0);
    assert_took_turns(&sandbox);
}

fn assert_took_turns(sandbox: &Sandbox) {
    let log = sandbox.read("turns");
    let mut turns: Vec<_> = log.lines().collect();
    turns.dedup();
    turns.sort();
    assert_eq!(turns, ["a", "b", "c"], "{log}");
}

#[test]
fn bisect_takes_a_crate_or_its_test_binary() {
    let sandbox = Sandbox::new();
    let bisect = |file: &std::ffi::OsStr, test| {
        let mut bisect = sandbox.command(&["bisect", test, "--out=found", "--max-runs=2"]);
        bisect.arg(file).args(["--sides=embedded:26.5,embedded:26.7", "--no-diagnose"]);
        bisect.env("CARGO_TARGET_DIR", user_target()).env("CARGO_PROFILE_DEV_DEBUG", "false");
        Ran::of(&mut bisect)
    };
    let binary = binary(&sandbox, "second");
    bisect(binary.get_program(), "--test=sided").expect_code(2).expect_text("its own SQL");
    let ran = bisect(WORKSPACE.join("second").as_os_str(), "--test=version").expect_code(1);
    ran.expect_text("another result since 26.7").expect_text("rerun: cargo test -p second");
    assert!(sandbox.read("found/report.json").contains(r#""first_release":"26.7""#));
}
