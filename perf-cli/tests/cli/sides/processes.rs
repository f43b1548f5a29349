//! The life of a side that we start: its data, its crash, and what outlasts a killed run.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use perf_runtime::internal::side::{QueryError, Request, Side, SideConfig};
use rustix::process::{Pid, Signal, kill_process};

use super::{config, eventually, is_running, request, session, start, text, try_start};
use crate::support::{Ran, Sandbox, Server};

pub(super) fn signal(side: &Side, signal: Signal) {
    kill_process(Pid::from_raw(side.pid().unwrap() as i32).unwrap(), signal).unwrap();
}

#[tokio::test]
async fn an_embedded_engine_keeps_its_data() {
    keeps_its_data("embedded").await;
    keeps_its_data("embedded:26.5").await;
}

#[tokio::test]
#[ignore = "needs clickhouse-server"]
async fn a_binary_keeps_its_data() {
    keeps_its_data(Server::PROGRAM).await;
}

pub(super) async fn keeps_its_data(spec: &str) {
    let sandbox = Sandbox::new();
    let config = SideConfig { data: Some(sandbox.path("R&D <data>")), ..config(spec) };
    let side = try_start(config.clone()).await.unwrap();
    let mut open = session(&side).await;
    let create = "CREATE TABLE t ENGINE = MergeTree ORDER BY x AS SELECT 7 AS x";
    open.execute(create).await.unwrap();

    let why = try_start(config.clone()).await.map(drop).unwrap_err().to_string();
    assert!(why.contains("is in use by another run"), "{why}");

    let first = side.pid().unwrap();
    side.restart().await.unwrap();
    assert!(!is_running(first) && side.crash().await.is_none());
    assert_eq!(text(&mut open, "SELECT x FROM t").await, "7");
    drop(open);
    side.stop().await;

    let side = try_start(config).await.unwrap();
    assert_eq!(text(&mut session(&side).await, "SELECT x FROM t").await, "7");
}

#[tokio::test]
async fn a_crash_is_an_error_with_the_end_of_the_log() {
    let logger = "<logger><level>trace</level><console>1</console></logger>".to_owned();
    let side = try_start(SideConfig { extra_config: logger, ..config("embedded") }).await.unwrap();
    let mut session = session(&side).await;
    session.execute("SELECT 'last words'").await.unwrap();
    signal(&side, Signal::KILL);
    let ended = session.timed(request("SELECT 1")).await;
    assert!(matches!(ended, Err(QueryError::Connection(_))), "{ended:?}");
    let crash = side.crash().await.unwrap();
    assert!(crash.contains("SIGKILL") && crash.contains("last words"), "{crash}");
}

#[tokio::test]
async fn an_engine_whose_query_cannot_be_killed_is_killed_itself() {
    let side = start("embedded").await;
    let mut session = session(&side).await;
    session.ready().await.unwrap();
    signal(&side, Signal::STOP);
    let stuck = Request { limit: Duration::from_millis(100), ..request("SELECT sleep(3)") };
    assert!(matches!(session.timed(stuck).await, Err(QueryError::Timeout(_))));
    session.ready().await.unwrap_err();
    let crash = side.crash().await.unwrap();
    assert!(crash.contains("the query sample has not ended"), "{crash}");
}

#[tokio::test]
async fn what_cannot_start_says_why() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("plain", "text").display().to_string();
    let broken = SideConfig { extra_config: "<open>".into(), ..config("embedded") };
    for (config, hint) in [
        (config(&file), "chmod +x"),
        (config(&format!("{file}-absent")), "there is no program"),
        (config(&sandbox.root().display().to_string()), "is a folder"),
        (config(&format!("embedded:{file}")), "is no libchdb"),
        (config("/usr/bin/false"), "exit status: 1"),
        (SideConfig { data: Some(file.clone().into()), ..config("embedded") }, "cannot keep data"),
        (broken, "did not accept its configuration"),
    ] {
        let why = try_start(config).await.map(drop).unwrap_err().to_string();
        assert!(why.contains(hint), "{why}");
    }
}

#[test]
fn nothing_of_an_embedded_engine_outlasts_a_killed_run() {
    nothing_outlasts_a_killed_run("embedded");
}

#[test]
#[ignore = "needs clickhouse-server"]
fn nothing_of_a_binary_outlasts_a_killed_run() {
    nothing_outlasts_a_killed_run(Server::PROGRAM);
}

pub(super) fn nothing_outlasts_a_killed_run(spec: &str) {
    let sandbox = Sandbox::new();
    let waiting = "sleep 600 &amp; echo $! > sleeper.new; mv sleeper.new sleeper; wait";
    sandbox.write("waits.xml", format!(r#"<test><query type="shell">{waiting}</query></test>"#));
    sandbox.write("quick.sql", "SELECT 1");
    fs::create_dir(sandbox.path("tmp")).unwrap();
    let run = |file: &str, tested: &str| {
        let mut run = sandbox.command(&["run", file, "--reference=none", "--max-runs=0"]);
        run.args([
            "--tested",
            tested,
            "--lock",
            &format!("{file}.lock"),
            "--out",
            &format!("{file}.out"),
        ]);
        run.env("TMPDIR", sandbox.path("tmp"));
        run
    };
    let folders = || -> Vec<PathBuf> {
        fs::read_dir(sandbox.path("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect()
    };

    let mut doomed =
        run("waits.xml", spec).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the script runs", || sandbox.path("sleeper").exists());
    let children = Ran::of(sandbox.program("pgrep").args(["-P", &doomed.id().to_string()])).stdout;
    let pids = children + &sandbox.read("sleeper");
    let pids: Vec<u32> = pids.lines().map(|pid| pid.parse().unwrap()).collect();
    assert!(pids.len() >= 3, "the engine, the script and its child: {pids:?}");
    let live = folders();
    Ran::of(&mut run("quick.sql", "embedded")).expect_code(0);
    assert!(!live.is_empty() && live.iter().all(|folder| folder.exists()), "a live run's are kept");

    doomed.kill().unwrap();
    doomed.wait().unwrap();
    eventually("its processes have ended", || !pids.iter().any(|pid| is_running(*pid)));
    Ran::of(&mut run("quick.sql", "embedded")).expect_code(0);
    assert_eq!(folders(), [] as [PathBuf; 0]);
}
