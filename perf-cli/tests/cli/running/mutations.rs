//! A server answers a mutation before it has run, so its failure has to be asked for.

use super::run;
use crate::on_each_server;
use crate::support::{Ran, Sandbox, Server, Version, statuses};

on_each_server!(a_mutation_that_fails_in_the_background_is_red);

const FAILING: &str = "ALTER TABLE m UPDATE v = throwIf(id = 7) WHERE 1;";
const SLOW: &str = "ALTER TABLE m UPDATE v = 1 + sleep(0.2) WHERE 1;";
const TIMED: &str = "-- chperf: name mutation\n";

/// The modern stand-in waits for mutations unless it is told not to, which a real server does not.
fn script(server: &Server, rest: &str) -> String {
    let as_a_server =
        if server.version == Version::Modern { "SET mutations_sync = 0;" } else { "" };
    format!(
        "{as_a_server}
         CREATE TABLE m (id UInt64, v UInt64) ENGINE = MergeTree ORDER BY id;
         INSERT INTO m SELECT number, 0 FROM numbers(1000);
         {rest}"
    )
}

fn run_on(server: &Server, sandbox: &Sandbox, args: &[&str]) -> Ran {
    run(
        sandbox,
        &[args, &["--reference", "none", "--tested", &server.url(), "--no-inspect"]].concat(),
    )
}

fn a_mutation_that_fails_in_the_background_is_red(server: Server) {
    let sandbox = Sandbox::new();
    // An old server tells only that the mutation is not done.
    let (limit, reason) = match server.version {
        Version::Modern => ("180", "failed in the background: Code: 395"),
        Version::Old => ("2", "has made no progress in 2s"),
    };
    let run = |args: &[&str]| {
        run_on(&server, &sandbox, &[args, &["--prewarm-max-query-seconds", limit]].concat())
    };
    sandbox.write("timed.sql", script(&server, &format!("{TIMED}{FAILING} DROP TABLE m;")));
    run(&["timed.sql"]).expect_code(3).expect_text(reason);
    assert_eq!(statuses(&sandbox.report()), ["timed red"]);

    sandbox.write("setup.sql", script(&server, &format!("{FAILING} SELECT 1; DROP TABLE m;")));
    run(&["setup.sql"]).expect_code(3).expect_text(reason).expect_text("the setup statement");

    sandbox.write("load.sql", script(&server, FAILING));
    sandbox.write("q.sql", "SELECT 1");
    run(&["q.sql", "--init", "load.sql"]).expect_code(3).expect_text(reason);
}

#[test]
fn queries_wait_for_a_mutation_unless_the_test_has_stopped_merges() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    let expecting = |sum| format!("SELECT throwIf(sum(v) != {sum}) FROM m; DROP TABLE m;");
    for (name, rest) in [
        ("setup", format!("{SLOW} {}", expecting(1000))),
        ("timed", format!("{TIMED}{SLOW} {}", expecting(1000))),
        ("stopped", format!("SYSTEM STOP MERGES m; {SLOW} {}", expecting(0))),
    ] {
        sandbox.write(&format!("suite/{name}.sql"), script(&server, &rest));
    }
    run_on(&server, &sandbox, &["suite"]).expect_code(0);
}
