//! Runs tests on a server that is not ours.

use super::checkpoint::{Checkpoint, Decision};
use super::live::{Live, temporary_files};
use super::{CREATE_T, HANG, xml};
use crate::on_each_server;
use crate::support::{Sandbox, Server, Version, statuses};

const TIMED: &str = "SELECT 'timed'";

fn with_table(query: &str) -> String {
    xml(&[("create_query", CREATE_T), ("query", query), ("drop_query", "DROP TABLE t")])
}

fn start(sandbox: &Sandbox, url: &str, args: &[&str]) -> Live {
    let common = ["--max-runs", "2", "--no-inspect", "--reference", "none", "--tested", url];
    Live::start(sandbox, &[args, &common].concat())
}

pub fn proxy_to(server: &Server) -> Checkpoint {
    let mut proxy = Checkpoint::proxy(server.port());
    proxy.url = server.url_at(proxy.url.rsplit(':').next().unwrap().parse().unwrap());
    proxy
}

pub fn scratch_databases(server: &Server) -> Vec<String> {
    let names = server.query("SELECT name FROM system.databases WHERE name LIKE 'chperf%'");
    names.lines().map(str::to_owned).collect()
}

on_each_server!(server_wide_steps_come_in_order_and_only_when_allowed);

fn server_wide_steps_come_in_order_and_only_when_allowed(server: Server) {
    let sandbox = Sandbox::new();
    let proxy = proxy_to(&server);
    let steps = |test: &str, args: &[&str]| {
        sandbox.write("t.xml", test);
        let mut live = start(&sandbox, &proxy.url, &[&["t.xml", "--stop-merges"], args].concat());
        live.finish(&proxy).expect_code(0);
        let words =
            ["START", "STOP", "system.merges", "PURGE", "CREATE TABLE", "timed", "DROP TABLE"];
        let word = |request: &String| words.into_iter().find(|word| request.contains(word));
        let mut steps: Vec<_> = live.seen.iter().filter_map(word).collect();
        // The wait lasts longer if the server was merging its own log.
        steps.dedup_by(|next, last| next == last && *last == "system.merges");
        steps.join(", ")
    };
    let (test, allow) = (with_table(TIMED), "--allow-server-wide");
    assert_eq!(steps(&test, &[]), "DROP TABLE, CREATE TABLE, timed, timed, timed, DROP TABLE");
    assert!(sandbox.read("out/report.json").contains("merges keep running"));
    assert_eq!(
        steps(&test, &[allow]),
        "START, DROP TABLE, CREATE TABLE, STOP, system.merges, PURGE, timed, timed, timed, START, \
         DROP TABLE"
    );
    let two = xml(&[("query", TIMED), ("query", TIMED)]);
    let each_query = steps(&two, &[allow, "--jemalloc-purge", "before-each-query"]);
    assert_eq!(each_query.matches("PURGE, timed").count(), 2, "{each_query}");
    for needs_merges in [
        with_table("INSERT INTO t SELECT 1"),
        test.replace("<test>", "<test keep_merges_running='1'>"),
    ] {
        assert!(!steps(&needs_merges, &[allow]).contains("STOP"), "{needs_merges}");
    }

    let stopping = xml(&[("create_query", "SYSTEM STOP MERGES"), ("query", TIMED)]);
    let stopping = steps(&stopping.replace("<test>", "<test keep_merges_running='1'>"), &[allow]);
    assert_eq!(stopping, "START, STOP, PURGE, timed, timed, timed, START");

    let failpoint = [("failpoint action='enable'", "dummy_failpoint"), ("query", TIMED)];
    let was_timed = steps(&xml(&failpoint), &[allow]).contains("timed");
    assert_eq!(was_timed, server.version == Version::Modern);
    if was_timed {
        assert_eq!(server.query("SELECT name FROM system.fail_points WHERE enabled"), "");
    } else {
        let skip_reason = &sandbox.report()["tests"][0]["skip_reason"];
        assert_eq!(skip_reason, "the tested side has no failpoints");
    }
}

on_each_server!(a_query_that_gets_no_answer_is_killed_by_id_and_torn_down);

fn a_query_that_gets_no_answer_is_killed_by_id_and_torn_down(server: Server) {
    let sandbox = Sandbox::new();
    let proxy = proxy_to(&server);
    let args = ["t.xml", "--prewarm-max-query-seconds", "1"];
    for query in [TIMED, HANG] {
        sandbox.write("t.xml", with_table(query));
        let mut live = start(&sandbox, &format!("{}/default", proxy.url), &args);
        let swallow = |_: &Live, sent: &str| match sent.contains(TIMED) {
            true => Decision::Hold,
            false => Decision::Pass,
        };
        live.watch(&proxy, swallow).expect_code(3).expect_text("timed out");
        assert!(live.count("KILL QUERY WHERE query_id = 't.query0.prewarm0'") > 0);
        assert_eq!(server.query("SELECT count() FROM system.processes"), "1\n");
        assert_eq!(server.query("SHOW TABLES"), "");
    }
}

on_each_server!(a_server_lost_before_teardown_stops_the_batch_and_the_next_run_cleans_up);

fn a_server_lost_before_teardown_stops_the_batch_and_the_next_run_cleans_up(server: Server) {
    let sandbox = Sandbox::new();
    let proxy = proxy_to(&server);
    sandbox.write("a.xml", with_table(TIMED));
    sandbox.write("b.sql", "SELECT 1");
    let ran = start(&sandbox, &proxy.url, &["a.xml", "b.sql"]).watch(&proxy, |live, _| {
        if live.count("timed") == 3 { Decision::Cut } else { Decision::Pass }
    });
    let ran = ran.expect_code(3).expect_text("teardown incomplete, stopping the batch");
    ran.expect_text(&format!("{} is left on the server", scratch_databases(&server)[0]));
    let report = sandbox.report();
    assert_eq!(statuses(&report), ["a red", "b skipped"]);
    assert_eq!(report["tests"][0]["queries"][0]["runs"], 2);

    start(&sandbox, &proxy.url, &["b.sql"]).finish(&proxy).expect_code(0);
    assert_eq!(scratch_databases(&server), [""; 0]);
}

on_each_server!(a_killed_runs_database_is_removed_and_a_live_or_kept_one_is_not);

fn a_killed_runs_database_is_removed_and_a_live_or_kept_one_is_not(server: Server) {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    let proxy = proxy_to(&server);
    let later = |sandbox: &Sandbox, url: &str, more: &[&str]| {
        sandbox.write("t.xml", with_table("SELECT x, 'timed' FROM t"));
        let args = [&["t.xml", "--lock", "other-lock", "--out", "other-out"], more].concat();
        start(sandbox, url, &args).finish(&Checkpoint::gate()).expect_code(0)
    };
    let url = server.url();
    let ran = later(&sandbox, &url, &["--keep-created-tables"]);
    let kept = scratch_databases(&server);
    ran.expect_text(&format!("kept in the database {}", kept[0]));

    let mut live = start(&sandbox, &proxy.url, &["t.xml"]);
    let _held = live.pause_at(&proxy, "timed");
    let with_live = scratch_databases(&server);
    assert_eq!(with_live.len(), 2);
    // A run with another temporary folder sees no lock, like one on another machine.
    for sandbox in [&sandbox, &elsewhere] {
        later(sandbox, &url, &[]);
        assert_eq!(scratch_databases(&server), with_live);
    }

    drop(live);
    let expired = "chperf_scratch_0123456789abcdef_tested";
    server.query(&format!("CREATE DATABASE {expired}"));
    server.query(&format!("CREATE VIEW {expired}.chperf_in_use_until_1000 AS SELECT 1"));
    later(&sandbox, &url, &[]).expect_text("which a killed run left");
    assert_eq!(scratch_databases(&server), kept);
    assert_eq!(temporary_files(&sandbox), [""; 0]);
    later(&sandbox, &format!("{url}/{}", kept[0]), &["--use-existing-tables"]);
    assert_eq!(server.query(&format!("SHOW TABLES FROM {}", kept[0])), "t\n");
}
