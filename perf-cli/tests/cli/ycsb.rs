//! `chperf ycsb load|run` on real engines.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::{Ran, Sandbox, Server};

const SMALL: &str = "recordcount=50\r\noperationcount=40\r\ndataintegrity=true\r\n";
const EVERY_OPERATION: &str = "readproportion=1\nupdateproportion=1\ninsertproportion=1\n\
    scanproportion=1\nreadmodifywriteproportion=1\nrequestdistribution=latest\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("small", SMALL);
    sandbox.write("every", EVERY_OPERATION);
    sandbox
}

fn ycsb(sandbox: &Sandbox, words: &str) -> Ran {
    Ran::of(sandbox.command(&["ycsb"]).args(words.split_whitespace()))
}

/// The number on the line that starts with `label`; 0 if there is none.
fn figure(summary: &str, label: &str) -> u64 {
    let value = summary.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(", "));
    value.map_or(0, |value| value.parse().unwrap())
}

/// Loads, runs, and checks that every record was stored, every operation done and every read verified.
#[track_caller]
fn load_and_run(sandbox: &Sandbox, words: &str, records: u64, operations: u64) -> Ran {
    let load = ycsb(sandbox, &format!("load {words}")).expect_code(0);
    assert_eq!(figure(&load.stdout, "[INSERT], Return=OK"), records, "{load}");
    let run = ycsb(sandbox, &format!("run {words}")).expect_code(0);
    let ok = |tag| figure(&run.stdout, &format!("[{tag}], Return=OK"));
    let calls: u64 = ["READ", "UPDATE", "INSERT", "SCAN"].map(ok).iter().sum();
    assert_eq!(calls - ok("READ-MODIFY-WRITE"), operations, "{run}");
    assert_eq!(ok("VERIFY"), ok("READ"), "{run}");
    assert_eq!([&load.stderr, &run.stderr], [""; 2]);
    run
}

fn copy_ycsb_file(sandbox: &Sandbox, name: &str) {
    let folder =
        std::env::var_os("CHPERF_YCSB").expect("CHPERF_YCSB names YCSB's workloads folder");
    std::fs::copy(Path::new(&folder).join(name), sandbox.path(name)).unwrap();
}

fn run_ycsbs_files(workers: usize) {
    for name in ('a'..='f').map(|letter| format!("workload{letter}")) {
        let sandbox = Sandbox::new();
        copy_ycsb_file(&sandbox, &name);
        let words = format!("-P {name} -p dataintegrity=true -threads {workers} --data data");
        load_and_run(&sandbox, &words, 1000, 1000);
    }
}

#[test]
#[ignore = "needs YCSB's workload files in CHPERF_YCSB"]
fn ycsbs_files_run_on_one_worker() {
    run_ycsbs_files(1);
}

#[test]
#[ignore = "needs YCSB's workload files in CHPERF_YCSB"]
fn ycsbs_files_run_on_eight_workers() {
    run_ycsbs_files(8);
}

#[test]
#[ignore = "needs YCSB's workload files in CHPERF_YCSB, and Debian's clickhouse-server"]
fn workloada_runs_on_a_server() {
    let (sandbox, server) = (Sandbox::new(), Server::start());
    copy_ycsb_file(&sandbox, "workloada");
    let words = format!("-P workloada -p dataintegrity=true -threads 4 --tested {}", server.http());
    load_and_run(&sandbox, &words, 1000, 1000);
}

#[test]
#[ignore = "needs Debian's clickhouse-server"]
fn a_load_larger_than_a_query_may_be_passes_over_the_native_protocol() {
    let (sandbox, server) = (sandbox(), Server::start());
    let words = format!("-P small -P every -p recordcount=400 --tested {}", server.tcp());
    load_and_run(&sandbox, &words, 400, 40);
}

#[test]
#[ignore = "needs Debian's clickhouse-server"]
fn a_table_that_chperf_did_not_make_is_left_alone() {
    let (sandbox, server) = (sandbox(), Server::start());
    server.query("CREATE TABLE usertable (ycsb_key String) ENGINE = Log");
    server.query("INSERT INTO usertable VALUES ('mine')");
    let load = format!("load -P small --tested {}/default", server.http());
    ycsb(&sandbox, &load).expect_code(2).expect_text("chperf did not make it");
    ycsb(&sandbox, &format!("{load} -p table=other")).expect_code(0);
    assert_eq!(server.query("SELECT * FROM usertable").trim(), "mine");
    assert_eq!(server.query("SELECT count() FROM other").trim(), "50");
}

#[test]
fn each_way_of_updating_does_every_operation() {
    for way in ["replace", "lightweight", "rocksdb"] {
        let words = format!(
            "-P small -P every -p clickhouse.update={way} -p seed=1 -threads 4 --data data"
        );
        let run = load_and_run(&sandbox(), &words, 50, 40);
        for tag in ["READ", "UPDATE", "INSERT", "SCAN", "READ-MODIFY-WRITE", "VERIFY"] {
            assert!(run.says(&format!("[{tag}], 99thPercentileLatency(us), ")), "{run}");
        }
    }
}

#[test]
fn failed_calls_are_counted_and_fail_the_run() {
    let sandbox = sandbox();
    let run = "run -P small --data data -p updateproportion=0 -p requestdistribution=sequential";
    ycsb(&sandbox, run).expect_code(2).expect_text("`ycsb load` it first");
    for start in [0, 15] {
        let part = format!("-p insertstart={start} -p insertcount=15");
        ycsb(&sandbox, &format!("load -P small --data data {part}")).expect_code(0);
    }
    let missing = ycsb(&sandbox, &format!("{run} -p exportfile=summary")).expect_code(1);
    missing.expect_text("READ: 10 of 40 returned NOT_FOUND");
    let labels = ["[READ], Return=OK", "[READ], Return=NOT_FOUND", "[READ-FAILED], Operations"];
    assert_eq!(labels.map(|label| figure(&sandbox.read("summary"), label)), [30, 10, 10]);

    let errors =
        ycsb(&sandbox, &format!("{run} -p operationcount=3 --tested-set max_columns_to_read=8"));
    errors.expect_code(1).expect_text("[READ], Return=ERROR, 3\n");
    ycsb(&sandbox, &format!("{run} -p fieldcount=3")).expect_code(2).expect_text("other fields");
}

#[test]
fn ctrl_c_prints_the_summary_so_far() {
    use std::os::unix::process::CommandExt;

    let sandbox = sandbox();
    ycsb(&sandbox, "load -P small --data data").expect_code(0);
    let words = "ycsb run -P small --data data -p operationcount=0 -target 50 -s -l first -p status.interval=0.1";
    let mut command = sandbox.command(&words.split(' ').collect::<Vec<_>>());
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let status = lines.find(|line| line.contains("[READ: Count=")).unwrap();
    // A terminal signals the whole group.
    kill_process_group(Pid::from_child(&child), Signal::INT).unwrap();
    let later: Vec<_> = lines.filter(|line| line.starts_with("error")).collect();
    let ran = Ran::from(child.wait_with_output().unwrap()).expect_code(130);
    assert!(status.starts_with("first 20") && status.contains(" current ops/sec;"), "{status}");
    assert!(figure(&ran.stdout, "[READ], Return=OK") > 0, "{ran}");
    assert_eq!(later, [""; 0]);
}

#[test]
fn bad_input_is_refused_before_an_engine_starts() {
    let sandbox = sandbox();
    sandbox.write("bad", "# a comment\nrequestdistribution=zipf\n");
    for (words, expected) in [
        (
            "run -P small -P bad",
            "bad:2: `requestdistribution` is \"zipf\"; it must be one of uniform, ",
        ),
        ("run -P absent", "absent: cannot read the file"),
        (
            "run -P small -threads -1",
            "-threads: `threadcount` is \"-1\"; it must be a whole number",
        ),
        ("run -P every -p recordcount=0", "`recordcount` is \"0\"; it must be at least 1"),
        ("run -P small -p exportfile=no/folder", "`exportfile` no/folder"),
        ("run -P small -p recordcount", "NAME=VALUE"),
    ] {
        let words = format!("{words} --tested embedded:./absent.so");
        ycsb(&sandbox, &words).expect_code(2).expect_text(expected);
    }
}
