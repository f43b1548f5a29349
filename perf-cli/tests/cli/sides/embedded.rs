//! What only the embedded engine has to get right.

use perf_runtime::internal::side::{Request, SessionConfig, SideConfig};

use super::{AMPLE, code, config, request, session, start, text, try_start};
use crate::support::{Ran, Sandbox};

#[tokio::test]
async fn only_its_parent_can_query_it() {
    use std::os::unix::fs::PermissionsExt;

    let (side, sandbox) = (start("embedded").await, Sandbox::new());
    let note = format!("echo -n $CLICKHOUSE_URL > {}", sandbox.path("url").display());
    side.shell(&note, "default", AMPLE).await.unwrap();
    let url = sandbox.read("url");
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    for login in [&[][..], &["-u", "default:"], &["-H", "X-ClickHouse-Key: wrong"]] {
        let mut curl = sandbox.program("curl");
        curl.args(["-sS", "--noproxy", "*", &url, "-d", "SYSTEM SHUTDOWN"]).args(login);
        Ran::of(&mut curl).expect_text("Authentication failed");
    }

    let data = "SELECT path FROM system.disks WHERE name = 'default'";
    let data = text(&mut session(&side).await, data).await;
    let home = std::path::Path::new(&data).parent().unwrap();
    assert_eq!(home.metadata().unwrap().permissions().mode() & 0o077, 0);
    let launch = std::fs::read(home.join("launch.json")).unwrap();
    let launch: serde_json::Value = serde_json::from_slice(&launch).unwrap();
    let pid = side.pid().unwrap().to_string();
    let listed = Ran::of(sandbox.program("ps").args(["eww", "-p", &pid])).expect_text(" server");
    assert!(!listed.says(launch["password"].as_str().unwrap()));
}

#[tokio::test]
async fn inline_data_and_parameters_arrive_whole() {
    data_arrives_whole("embedded").await;
}

pub(super) async fn data_arrives_whole(spec: &str) {
    let side = start(spec).await;
    let parameters = [("p".to_owned(), "it's & more".to_owned())].into();
    let config = SessionConfig { parameters, ..SessionConfig::default() };
    let mut session = side.session(config).await.unwrap();
    let many = format!("INSERT INTO t VALUES {}", "('0123456789'),".repeat(80_000) + "('')");
    for sql in [
        "CREATE TABLE t (s String) ENGINE = Memory",
        "INSERT INTO t FORMAT RowBinary \x04a\n\nb",
        "INSERT INTO t VALUES ('c\n\nd;')",
        "INSERT INTO t SELECT {p:String}",
        &many,
    ] {
        session.execute(sql).await.unwrap();
    }
    let counts = "SELECT s, count() FROM t WHERE s != '' GROUP BY s ORDER BY s";
    assert_eq!(
        text(&mut session, counts).await,
        "0123456789 80000 a\n\nb 1 c\n\nd; 1 it's & more 1"
    );
    for not_one in ["SELECT 1; DROP TABLE t", "-- nothing"] {
        assert_eq!(code(session.timed(request(not_one)).await), 62);
    }
    let unknown = Request { format: "Nope", ..request("SELECT 1") };
    assert_eq!(code(session.timed(unknown).await), 73);
}

#[tokio::test]
async fn read_only_holds_for_table_functions_too() {
    read_only_holds("embedded").await;
}

pub(super) async fn read_only_holds(spec: &str) {
    let side = try_start(SideConfig { read_only: true, ..config(spec) }).await.unwrap();
    let mut session = session(&side).await;
    for sql in [
        "CREATE TABLE t (x Int8) ENGINE = Log",
        "INSERT INTO FUNCTION file('written.csv') SELECT 1",
        "WITH 1 AS x INSERT INTO FUNCTION file('written.csv') SELECT x",
        "SELECT 1 SETTINGS readonly = 0",
    ] {
        // 24.8 does not know an INSERT that starts with WITH.
        let expected = if spec.ends_with("24.8") && sql.starts_with("WITH") { 62 } else { 164 };
        assert_eq!(code(session.execute(sql).await), expected, "{sql}");
    }
    assert_eq!(text(&mut session, "SELECT 1 SETTINGS max_threads = 1").await, "1");
    assert!(session.inspect(request("SELECT 1")).await.is_ok());
    side.shell("$CLICKHOUSE_LOCAL -q 'CREATE DATABASE own'", "default", AMPLE).await.unwrap();
}

#[test]
fn a_mistyped_setting_names_itself_and_its_side() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    let ran = sandbox.chperf(&["run", "q.sql", "--tested-set", "max_thraeds=1"]).expect_code(3);
    ran.expect_text("Unknown setting 'max_thraeds'").expect_text("on the tested side");
    assert_eq!(sandbox.report()["tests"][0]["queries"], serde_json::json!([]));
}

#[test]
fn an_async_insert_that_is_not_queued_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "q.sql",
        "CREATE TABLE pings (id UInt32) ENGINE = MergeTree ORDER BY id;
         TRUNCATE TABLE pings;         -- chperf: reset
         INSERT INTO pings VALUES (1); -- chperf: name one row
         DROP TABLE pings;",
    );
    let ran = sandbox.chperf(&["run", "q.sql", "--max-runs=1", "--tested-set=async_insert=1"]);
    let ran = ran.expect_code(0).expect_text("async_insert has no effect on the tested side");
    assert!(!ran.says("no effect on the reference side"), "{ran}");
}

#[cfg(target_os = "linux")]
mod under_proc {
    use std::fs;
    use std::time::Duration;

    use rustix::process::Pid;
    use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

    use super::*;

    fn threads(pid: u32) -> Vec<i32> {
        let tasks = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
        tasks.map(|task| task.unwrap().file_name().to_str().unwrap().parse().unwrap()).collect()
    }

    fn status(path: &str, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{path}/status")).unwrap_or_default();
        let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap_or("0");
        value.trim().trim_end_matches(" kB").parse().unwrap()
    }

    /// Each thread's wake-ups are counted, since unlike its CPU time they do not depend on load.
    #[tokio::test]
    async fn an_idle_engine_sleeps() {
        let side = start("embedded").await;
        let mut session = session(&side).await;
        session.timed(request("SELECT sum(number) FROM numbers_mt(1000000)")).await.unwrap();
        let pid = side.pid().unwrap();
        let switches = || -> u64 {
            let of = |tid, field| status(&format!("{pid}/task/{tid}"), field);
            let both =
                |tid| of(tid, "voluntary_ctxt_switches:") + of(tid, "nonvoluntary_ctxt_switches:");
            threads(pid).into_iter().map(both).sum()
        };
        assert!(switches() > 0);
        crate::sides::eventually("a second passes with under ten wake-ups", || {
            let before = switches();
            std::thread::sleep(Duration::from_secs(1));
            switches().abs_diff(before) < 10
        });
    }

    #[tokio::test]
    async fn pinning_does_not_shrink_its_thread_pools() {
        const THREADS: &str = "SELECT value FROM system.settings WHERE name = 'max_threads'";
        let (free, pinned) = tokio::join!(start("embedded"), start("embedded"));
        let mut core = CpuSet::new();
        core.set(sched_getcpu());
        for thread in threads(pinned.pid().unwrap()) {
            _ = sched_setaffinity(Pid::from_raw(thread), &core);
        }
        let mut late = session(&pinned).await;
        // A setting of its own gives it a new connection to the library.
        late.execute("SET max_block_size = 9").await.unwrap();
        assert_eq!(text(&mut late, THREADS).await, text(&mut session(&free).await, THREADS).await);
    }

    #[tokio::test]
    async fn a_large_result_is_not_held_in_memory() {
        streams_a_large_result("embedded").await;
    }

    #[tokio::test]
    async fn a_large_result_of_a_wheel_is_not_held_in_memory() {
        streams_a_large_result(crate::sides::wheels::OLDEST).await;
    }

    async fn streams_a_large_result(spec: &str) {
        let side = start(spec).await;
        let mut session = session(&side).await;
        let peak_mb = || status(&side.pid().unwrap().to_string(), "VmHWM:") / 1024;
        let before = peak_mb();
        let large =
            request("SELECT repeat('x', 9999) FROM numbers(40000) SETTINGS max_block_size = 100");
        let mut received = 0;
        session.stream_tsv(large, &mut |chunk| received += chunk.len()).await.unwrap();
        session.timed(large).await.unwrap();
        assert_eq!(received, 400_000_000);
        assert!(before > 0 && peak_mb() < before + 200, "from {before} to {} MB", peak_mb());
    }
}
