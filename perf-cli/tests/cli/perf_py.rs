//! `chperf perf-py`, on servers that the tests start.

use std::net::{Ipv4Addr, TcpListener};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::on_each_version;
use crate::support::{Ran, Sandbox, Server, Version};

const TABLE: &str = "
    <create_query>CREATE TABLE t (n UInt64) ENGINE = Memory</create_query>
    <fill_query>INSERT INTO t SELECT number FROM numbers(3)</fill_query>
    <drop_query>DROP TABLE IF EXISTS t</drop_query>";

/// On `t.xml`, with each server's native port and HTTP port.
fn command(sandbox: &Sandbox, ports: &[[u16; 2]], args: &[&str]) -> Command {
    let mut command = sandbox.command(&["perf-py", "t.xml", "--host", "127.0.0.1"]);
    for (flag, at) in [("--port", 0), ("--http-port", 1)] {
        command.arg(flag).args(ports.iter().map(|ports| ports[at].to_string()));
    }
    command.args(args);
    command
}

fn ports(server: &Server) -> [u16; 2] {
    [server.tcp_port, server.http_port]
}

/// Three runs of each query of a test with these elements.
fn run(elements: &str, servers: &[&Server], args: &[&str]) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("t.xml", format!("<test>{elements}</test>"));
    let ports: Vec<_> = servers.iter().map(|server| ports(server)).collect();
    let thrice = ["--min-runs=3", "--cap=3", "--cap-fast=3"];
    Ran::of(command(&sandbox, &ports, &thrice).args(args))
}

/// The fields after the tag, of each line that has it.
pub fn rows<'a>(ran: &'a Ran, tag: &str) -> Vec<Vec<&'a str>> {
    let fields = |line: &'a str| line.split('\t').collect::<Vec<_>>();
    ran.stdout.lines().map(fields).filter(|row| row[0] == tag).map(|row| row[1..].into()).collect()
}

pub fn column<'a>(ran: &'a Ran, tag: &str, at: usize) -> Vec<&'a str> {
    rows(ran, tag).iter().map(|row| row[at]).collect()
}

#[test]
fn listings_skips_and_bad_input_reach_no_server() {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let own = [listener.local_addr().unwrap().port(); 2];
    let sandbox = Sandbox::new();
    sandbox.write("two.sql", "SELECT 'a'; SELECT 'b';");
    sandbox.write(
        "t.xml",
        "<test><tag>long</tag><settings><max_threads>1</max_threads></settings>
         <query>SELECT 0</query><query disabled='1'>SELECT 1</query><query file='two.sql'/></test>",
    );
    let run = |args: &[&str]| Ran::of(&mut command(&sandbox, &[own], args));
    let printed = |args: &[&str]| run(args).expect_code(0).stdout;
    assert_eq!(printed(&["--print-queries"]), "SELECT 0\nSELECT 1\nSELECT 'a';\nSELECT 'b'\n");
    assert_eq!(printed(&["--print-q", "--queries-to-run", "1", "0"]), "SELECT 1\nSELECT 0\n");
    assert_eq!(printed(&["--print-settings"]), "--max_threads=1\n");
    assert!(printed(&[]).ends_with("\nskipped\tTest is tagged as long.\n"));

    run(&["--queries-to-run", "3"]).expect_code(1).expect_text("there is no query 3");
    run(&["--jemalloc-purge", "often"]).expect_code(2).expect_text("before-each-run");
    let login = run(&["--host", "me:w0rd@127.0.0.1"]).expect_code(2).expect_text("--user");
    assert!(!login.says("w0rd"), "{login}");
    Ran::of(&mut command(&sandbox, &[own; 3], &["--long"])).expect_code(2).expect_text("3 servers");
    sandbox.write("t.xml", "<test><query>SELECT 1 < 2</query></test>");
    run(&[]).expect_code(1).expect_text("t.xml:1");
    std::fs::remove_file(sandbox.path("t.xml")).unwrap();
    run(&[]).expect_code(2).expect_text("cannot open t.xml");

    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

on_each_version!(two_servers_give_every_line_and_a_regression_exits_0);

fn two_servers_give_every_line_and_a_regression_exits_0(version: Version) {
    let servers = [version.start(), version.start()];
    let sandbox = Sandbox::new();
    for (server, rows) in servers.iter().zip([1, 30]) {
        server
            .query(&format!("CREATE TABLE naps ENGINE = Memory AS SELECT * FROM numbers({rows})"));
    }
    let query = "<query>SELECT sleepEachRow(0.02),\t'\\\\'\nFROM naps</query>";
    sandbox
        .write("t.xml", format!("<test max_ignored_relative_change='0.2'>{TABLE}{query}</test>"));
    let thrice = ["--min-runs=3", "--cap=1", "--cap-fast=1"];
    let ran =
        Ran::of(&mut command(&sandbox, &servers.each_ref().map(ports), &thrice)).expect_code(0);
    assert_eq!(ran.stderr, "");

    let mut tags: Vec<_> = (ran.stdout.lines())
        .map(|line| line.strip_prefix("stage\t").map_or(("", line), |rest| ("stage:", rest)))
        .map(|(stage, line)| format!("{stage}{}", line.split('\t').next().unwrap()))
        .filter(|tag| tag != "warning")
        .collect();
    tags.dedup();
    let expected = "stage:start stage:parse report-threshold stage:before-connect server \
                    stage:connect drop stage:drop-1 stage:settings create stage:create stage:sync \
                    display-name prewarm result-digest query client-time median diff profile-total stage:run \
                    drop stage:drop-2 teardown-complete";
    assert_eq!(tags.join(" "), expected);
    let port = servers[1].tcp_port.to_string();
    assert_eq!(rows(&ran, "server")[1], ["1", "127.0.0.1", &port, "default", "no-SSL"]);
    assert_eq!(rows(&ran, "report-threshold"), [["0.2"]]);
    assert_eq!(
        rows(&ran, "display-name"),
        [["0", r"SELECT sleepEachRow(0.02),\t'\\\\'\nFROM naps"]]
    );
    assert_eq!((rows(&ran, "create").len(), rows(&ran, "drop").len()), (4, 4));
    assert_eq!(column(&ran, "prewarm", 1), ["t.query0.prewarm0"; 2]);
    assert_eq!(column(&ran, "query", 2), ["0", "1", "0", "1", "0", "1"]);
    assert_eq!(rows(&ran, "query")[5][1], "t.query0.run2");
    let diff: Vec<f64> = rows(&ran, "diff")[0].iter().map(|field| field.parse().unwrap()).collect();
    assert!(diff[2] >= 0.6 && diff[3] > 1.0 && diff[4] < 1.0, "{diff:?}");
    for server in &servers {
        assert_eq!(server.query("SHOW TABLES"), "naps\n");
    }
    assert!(!sandbox.path("out").exists());
}

on_each_version!(the_reference_may_fail_a_prewarm_and_the_tested_server_may_not);

fn the_reference_may_fail_a_prewarm_and_the_tested_server_may_not(version: Version) {
    let (old, new) = (version.start(), version.start());
    new.query("CREATE TABLE added (n UInt8) ENGINE = Memory");
    let test = "<query>SELECT * FROM added</query><query>SELECT 1</query>";

    let ran = run(test, &[&old, &new], &[]).expect_code(0);
    assert_eq!((rows(&ran, "partial"), ran.stderr.as_str()), (vec![vec!["0", "[1]"]], ""));
    assert_eq!(column(&ran, "query", 2)[..4], ["1", "1", "1", "0"]);
    assert_eq!(column(&ran, "diff", 0), ["1"]);

    let ran = run(test, &[&new, &old], &[]).expect_code(1);
    assert_eq!(rows(&ran, "run-error")[0][..2], ["0", "1"]);
    assert!(ran.stderr.contains("t.query0 on the tested server"), "{ran}");
    assert_eq!(rows(&ran, "teardown-complete").len(), 1);

    let test = "<fill_query do_not_check_in_pr='7'>INSERT INTO added SELECT 1</fill_query>
                <query>SELECT 1</query>";
    run(test, &[&old, &new], &["--pr-number=8"]).expect_code(1);
    for excuse in ["--pr-number=7", "--long"] {
        let ran = run(test, &[&old, &new], &[excuse]).expect_code(0);
        assert_eq!(rows(&ran, "partial"), [["0", "[1]"]]);
    }
}

on_each_version!(one_server_is_the_tested_one_and_tests_run_in_its_default_database);

fn one_server_is_the_tested_one_and_tests_run_in_its_default_database(version: Version) {
    let server = version.start();
    server.query("CREATE TABLE t (other String) ENGINE = Memory");
    let test = format!("{TABLE}<query>SELECT throwIf(count() != 3) FROM default.t</query>");

    let ran = run(&test, &[&server], &["--keep-created-tables"]).expect_code(0);
    assert_eq!(column(&ran, "query", 2), ["0"; 3]);
    assert_eq!([rows(&ran, "partial").len(), rows(&ran, "diff").len()], [0, 0]);
    assert_eq!(server.query("SELECT sum(n) FROM default.t"), "3\n");

    let ran = run(&test, &[&server], &["--use-existing-tables"]).expect_code(0);
    assert_eq!([rows(&ran, "create").len(), rows(&ran, "drop").len()], [0, 0]);
    run(&test, &[&server], &["--stop-merges"]).expect_code(0);
    assert_eq!(server.query("SHOW TABLES") + &server.databases().concat(), "default");

    let five = "<query>SELECT 1</query>".repeat(5);
    let ran_queries = |args| rows(&run(&five, &[&server], args).expect_code(0), "median").len();
    assert_eq!(ran_queries(&["--max-queries", "2"]), 2);
    assert_eq!(ran_queries(&["--max-queries", "0", "--queries-to-run"]), 5);
    assert_eq!(ran_queries(&["--max-queries", "1", "--queries-to-run", "0", "2", "4"]), 3);
}

on_each_version!(a_login_serves_sql_and_shell_queries_and_is_never_printed);

fn a_login_serves_sql_and_shell_queries_and_is_never_printed(version: Version) {
    let server = version.start();
    let test = r#"<query>SELECT 1</query><query type="shell">
        test $CLICKHOUSE_DATABASE = default
        $CLICKHOUSE_CLIENT --query "SELECT 1"
        $CLICKHOUSE_CURL $CLICKHOUSE_URL --data "SELECT 1"</query>"#;
    let login = |password| ["--binary", Server::PROGRAM, "--user=guarded", "--password", password];
    let ran = run(test, &[&server], &login(Server::PASSWORD)).expect_code(0);
    assert_eq!(column(&ran, "median", 0), ["0", "1"]);
    assert!(!ran.says(Server::PASSWORD));
    let ran = run(test, &[&server], &login("n0t-it")).expect_code(1).expect_text("guarded");
    assert!(!ran.says("n0t-it") && !ran.says("teardown-complete"), "{ran}");
}

on_each_version!(teardown_is_reported_complete_only_if_it_was);

fn teardown_is_reported_complete_only_if_it_was(version: Version) {
    let (server, sandbox) = (version.start(), Sandbox::new());
    let broken = "<query>SELECT 1</query><drop_query>SELECT throwIf(1)</drop_query>";
    assert!(!run(broken, &[&server], &[]).expect_code(1).says("teardown-complete"));

    sandbox.write("t.xml", format!("<test>{TABLE}<query>SELECT sleep(0.2)</query></test>"));
    let mut endless = command(&sandbox, &[ports(&server)], &["--runs=1000"]);
    let child = endless.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let started = Instant::now();
    while server.query("EXISTS TABLE t") != "1\n" {
        assert!(started.elapsed() < Duration::from_secs(120), "setup never ran");
        std::thread::sleep(Duration::from_millis(50));
    }
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap()).expect_code(1).expect_text("SIGTERM");
    assert!(ran.stdout.ends_with("teardown-complete\n"), "{ran}");
    assert_eq!(server.query("SHOW TABLES"), "");
}
