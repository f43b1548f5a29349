//! The releases that Python hosts. Only the oldest, which needs the most help, is fetched by default.

use std::time::Duration;

use perf_runtime::internal::side::libraries::RELEASES;
use perf_runtime::internal::side::{QueryError, Request, SideConfig, SideSpec};
use rustix::process::Signal;

use super::{
    code, config, embedded, processes, request, session, sessions, shell, start, text, try_start,
};
use crate::support::Sandbox;

pub const OLDEST: &str = "embedded:24.8";

async fn does_all_that_libchdb_does(spec: &str) {
    Box::pin(sessions::all_promises(spec)).await;
    Box::pin(embedded::data_arrives_whole(spec)).await;
    Box::pin(embedded::read_only_holds(spec)).await;
    Box::pin(processes::keeps_its_data(spec)).await;
    Box::pin(shell::the_stand_ins_work(spec)).await;
}

#[tokio::test]
async fn the_oldest_does_all_that_libchdb_does() {
    does_all_that_libchdb_does(OLDEST).await;
}

#[tokio::test]
#[ignore = "needs to download 180 MB"]
async fn the_newest_does_all_that_libchdb_does() {
    does_all_that_libchdb_does(&SideSpec::from(RELEASES.last().unwrap().wheel()).to_string()).await;
}

#[test]
#[ignore = "needs to download 340 MB"]
fn one_lts_is_compared_with_the_next() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT uniqExact(number) FROM numbers(1000000)");
    let sides = ["--reference=embedded:25.8", "--tested=embedded:26.3"];
    let ran = sandbox
        .chperf(&[&["run", "q.sql", "--max-runs=1", "--compare-results"], &sides[..]].concat());
    ran.expect_code(0).expect_text("embedded:25.8 (25.8.").expect_text("embedded:26.3 (26.3.");
    let measures = &sandbox.report()["tests"][0]["queries"][0]["measures"];
    for side in ["reference", "tested"] {
        assert_eq!(measures["rows_read"][side], 1_000_000);
        assert!(measures["peak_memory"][side].as_u64().unwrap() > 8_000_000, "{measures}");
    }
}

#[tokio::test]
async fn sessions_do_not_share_their_state() {
    const STATE: &str = "SELECT currentDatabase(), name, value FROM system.settings WHERE changed";
    let side = start(OLDEST).await;
    let (mut plain, mut changed) = (session(&side).await, session(&side).await);
    let initial = text(&mut plain, STATE).await;
    for sql in [
        "USE system",
        "SET compatibility = '22.3', max_threads = 1, storage_file_read_method = 'pread'",
        "SET readonly = 1",
    ] {
        changed.execute(sql).await.unwrap();
    }
    let own = text(&mut changed, STATE).await;
    assert!(own.contains("system max_threads 1") && own.contains("readonly 1"), "{own}");
    for _ in 0..2 {
        assert_eq!(text(&mut plain, STATE).await, initial);
        plain.execute("CREATE TABLE IF NOT EXISTS t (x Int8) ENGINE = Log").await.unwrap();
        assert_eq!(code(changed.execute("DROP TABLE default.t").await), 164);
        assert_eq!(text(&mut changed, STATE).await, own);
    }
}

#[tokio::test]
async fn a_query_past_its_limit_ends_though_it_cannot_be_killed() {
    let side = start(OLDEST).await;
    let mut session = session(&side).await;
    let limit = Duration::from_millis(300);
    let endless = "SELECT sum(sleep(0.05)) FROM system.numbers SETTINGS max_block_size = 1";
    let ended = session.timed(Request { limit, ..request(endless) }).await;
    assert!(matches!(ended, Err(QueryError::Timeout(_))), "{ended:?}");
    // The limit was that statement's alone.
    assert_eq!(text(&mut session, "SELECT sleep(0.7)").await, "0");
    assert_eq!(side.crash().await, None);

    let ended = session.timed(Request { limit, ..request(sessions::ENDLESS) }).await;
    assert!(matches!(ended, Err(QueryError::Timeout(_))), "{ended:?}");
    session.ready().await.unwrap_err();
    let crash = side.crash().await.unwrap();
    assert!(crash.contains("KILL QUERY"), "{crash}");
}

#[tokio::test]
async fn its_process_is_the_one_that_holds_clickhouse() {
    let side = start(OLDEST).await;
    let mut session = session(&side).await;
    let usage = session.inspect(request("SELECT uniqExact(number) FROM numbers(1000000)")).await;
    assert!(usage.as_ref().unwrap().peak_memory > Some(8_000_000), "{usage:?}");
    if cfg!(target_os = "linux") {
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", side.pid().unwrap())).unwrap();
        assert!(maps.contains("_chdb"));
    }

    processes::signal(&side, Signal::KILL);
    let ended = session.timed(request("SELECT 1")).await;
    assert!(matches!(ended, Err(QueryError::Connection(_))), "{ended:?}");
    let crash = side.crash().await.unwrap();
    assert!(crash.contains("SIGKILL"), "{crash}");
    assert!(crash.lines().all(|line| line.parse::<u64>().is_err()), "peaks in the log: {crash}");
    side.restart().await.unwrap();
    assert_eq!(text(&mut session, "SELECT 1").await, "1");
}

#[tokio::test]
async fn what_cannot_start_says_why() {
    let sandbox = Sandbox::new();
    for (config, hint) in [
        (SideConfig { extra_config: "<open>".into(), ..config(OLDEST) }, "config"),
        (SideConfig { data: Some(sandbox.path("why?")), ..config(OLDEST) }, "with no `?`"),
    ] {
        let why = try_start(config).await.map(drop).unwrap_err().to_string();
        assert!(why.contains(hint), "{why}");
    }
}

#[test]
fn nothing_outlasts_a_killed_run() {
    processes::nothing_outlasts_a_killed_run(OLDEST);
}
