//! Checks that each polite signal, and a terminal that closes, leaves a user's server as it was.

use std::process::Stdio;

use rustix::process::Signal;

use super::checkpoint::{Checkpoint, Decision};
use super::live::{DEFAULT_SIGNALS, Live, eventually};
use super::server::scratch_databases;
use super::{CREATE_T, HANG, xml};
use crate::support::{Sandbox, Server, statuses};

pub fn with_users_table(server: Server) -> Server {
    server.query("CREATE DATABASE prod");
    server.query("CREATE TABLE prod.mine (x UInt8) ENGINE = MergeTree ORDER BY x");
    server.query("INSERT INTO prod.mine VALUES (7), (8)");
    server
}

/// No system table shows stopped merges, but OPTIMIZE fails under them.
pub fn merges_run(server: &Server) -> bool {
    let optimized = server.ask("OPTIMIZE TABLE prod.mine FINAL");
    assert!(optimized.code == Some(0) || optimized.says("Cancelled merging"), "{optimized}");
    optimized.code == Some(0)
}

/// Writes a test, and returns the arguments that run it with merges stopped.
fn stopping_merges<'a>(sandbox: &Sandbox, proxy: &'a Checkpoint) -> Vec<&'a str> {
    let test =
        [("create_query", CREATE_T), ("query", "SELECT 'timed'"), ("drop_query", "DROP TABLE t")];
    sandbox.write("t.xml", xml(&test));
    let words = "run t.xml --max-runs 2 --no-inspect --stop-merges --allow-server-wide \
                 --reference none --tested";
    words.split(' ').chain([proxy.url.as_str()]).collect()
}

#[test]
fn each_polite_signal_is_followed_by_teardown() {
    let (sandbox, server) = (Sandbox::new(), with_users_table(Server::modern()));
    for (signal, name) in [
        (Signal::HUP, "SIGHUP"),
        (Signal::QUIT, "SIGQUIT"),
        (Signal::USR1, "SIGUSR1"),
        (Signal::USR2, "SIGUSR2"),
        (Signal::ALARM, "SIGALRM"),
        (Signal::XCPU, "SIGXCPU"),
    ] {
        let proxy = Checkpoint::proxy(server.http_port);
        let mut live = Live::launch(&sandbox, &DEFAULT_SIGNALS, &stopping_merges(&sandbox, &proxy));
        let _held = live.pause_at(&proxy, "timed");
        assert!(!merges_run(&server));
        live.signal(signal);
        live.finish(&proxy).expect_code(3).expect_text(&format!("stopped by {name}"));
        assert!(merges_run(&server), "{name}");
        assert_eq!(scratch_databases(&server), [""; 0]);
    }
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    let proxy = Checkpoint::proxy(server.http_port);
    let mut live = Live::launch(&sandbox, &["nohup"], &stopping_merges(&sandbox, &proxy));
    let held = live.pause_at(&proxy, "timed");
    live.signal(Signal::HUP);
    held.decide(Decision::Pass);
    live.finish(&proxy).expect_code(0);
}

#[test]
fn a_second_hangup_does_not_cut_the_teardown_short() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    let proxy = Checkpoint::proxy(server.http_port);
    let mut live = Live::launch(&sandbox, &DEFAULT_SIGNALS, &stopping_merges(&sandbox, &proxy));
    let _timed = live.pause_at(&proxy, "timed");
    live.signal(Signal::HUP);
    let held = live.pause_at(&proxy, "START MERGES");
    std::thread::sleep(std::time::Duration::from_millis(1200));
    live.signal(Signal::HUP);
    held.decide(Decision::Pass);
    live.finish(&proxy).expect_code(3);
    assert_eq!(sandbox.report()["tests"][0]["teardown"], "complete");
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_terminal_that_closes_is_followed_by_teardown_and_a_report() {
    let (sandbox, server) = (Sandbox::new(), with_users_table(Server::modern()));
    let proxy = Checkpoint::proxy(server.http_port);
    let words = [DEFAULT_SIGNALS.join(" "), stopping_merges(&sandbox, &proxy).join(" ")];
    let mut script = sandbox.program("script");
    script.args(["-qc", &format!(r#"exec {} "$CHPERF" {}"#, words[0], words[1]), "screen"]);
    script.env("CHPERF", env!("CARGO_BIN_EXE_chperf")).env("TERM", "xterm");
    let mut terminal = script.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut arrivals = proxy.arrivals.iter();
    let _held = arrivals.find(|arrival| {
        let is_timed = arrival.text.contains("timed");
        arrival.decide(if is_timed { Decision::Hold } else { Decision::Pass });
        is_timed
    });
    terminal.kill().unwrap();
    terminal.wait().unwrap();

    eventually("the final report is written", || {
        proxy.arrivals.try_iter().for_each(|arrival| arrival.decide(Decision::Pass));
        sandbox.read("out/report.json").contains("stopped by SIGHUP")
    });
    assert_eq!(statuses(&sandbox.report()), ["t red"]);
    assert!(merges_run(&server));
    assert_eq!(scratch_databases(&server), [""; 0]);
}

#[test]
fn a_signal_in_init_kills_its_statement() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    sandbox.write("load.sql", format!("{CREATE_T}; INSERT INTO t {HANG}"));
    sandbox.write("q.sql", "SELECT 1");
    let url = server.http();
    let args = ["q.sql", "--init", "load.sql", "--reference", "none", "--tested", &url];
    let mut live = Live::start(&sandbox, &args);
    let inserts =
        || server.query("SELECT count() FROM system.processes WHERE query LIKE 'INSERT%'");
    eventually("the statement runs", || inserts() == "1\n");
    live.signal(Signal::TERM);
    live.finish(&Checkpoint::gate()).expect_code(3);
    assert_eq!(inserts(), "0\n");
    assert_eq!(scratch_databases(&server), [""; 0]);
}

#[test]
fn a_signal_ends_an_upload_that_hangs_and_the_report_says_how_to_repeat_it() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    let proxy = Checkpoint::proxy(server.http_port);
    sandbox.write("q.sql", "SELECT 1");
    let url = server.http();
    let args =
        ["q.sql", "--max-runs=0", "--reference=none", "--tested", &url, "--history", &proxy.url];
    let mut live = Live::start(&sandbox, &[&args[..], &["--no-inspect"]].concat());
    let _held = live.pause_at(&proxy, "INSERT INTO raw_runs");
    live.signal(Signal::TERM);
    live.finish(&proxy).expect_code(3).expect_text("stopped by SIGTERM");
    assert!(sandbox.read("out/report.md").contains("chperf history upload"));
}
