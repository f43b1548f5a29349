//! Faults of runs on a server that is not ours, and that holds the history too.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::trial::{CONFIRMATION, DROP, INIT, SETUP, Stage, TIMED, Trial, expect_tidy};
use super::{Fault, KILL, Place, inject};
use crate::running::checkpoint::{Checkpoint, Decision};
use crate::running::live::eventually;
use crate::running::signals::{merges_run, with_users_table};
use crate::running::{CREATE_T, list, xml};
use crate::support::{Ran, Server, Version};

const UPLOAD: &str = "the upload";
const STAGES: [Stage; 7] = [
    Stage { name: "the start", marks: &[], later: 0..14 },
    Stage { name: "--init", marks: &[INIT], later: 0..3 },
    Stage { name: "setup", marks: &[DROP], later: 0..10 },
    Stage { name: "the queries", marks: &[TIMED], later: 0..3 },
    Stage { name: "teardown", marks: &[TIMED, "START MERGES"], later: 0..5 },
    // A query's id names its prewarm, and a second prewarm begins a second measurement.
    Stage { name: CONFIRMATION, marks: &["prewarm", "prewarm"], later: 0..5 },
    Stage { name: UPLOAD, marks: &["chperf_history"], later: 0..10 },
];

fn run_with_a_fault(server: &Server, random: &mut StdRng) {
    let cuts = [Decision::Cut, Decision::CutAnswer].map(Fault::Connection);
    let fault = Fault::draw(random, &[&cuts[..], &cuts, &[Fault::Outage]].concat());
    let trial = Trial::draw(random, fault, &STAGES);
    let ports = [("http", server.http_port), ("tcp", server.tcp_port)];
    let (scheme, port) = *ports.choose(random).unwrap();
    let (place, proxy) = (&Place::new(fault), &Checkpoint::proxy(port));
    let sandbox = &place.sandbox;

    let test = [
        ("create_query", CREATE_T),
        ("fill_query", &format!("INSERT INTO t SELECT x AS {SETUP} FROM dataset")),
        ("query", &format!("SELECT throwIf(count() != 5) AS {TIMED} FROM t")),
        ("drop_query", &format!("SELECT '{DROP}'")),
        ("drop_query", "DROP TABLE IF EXISTS t"),
    ];
    sandbox.write("a.xml", xml(&test));
    sandbox.write("b.sql", "SELECT throwIf(count() != 4) FROM dataset");
    let insert = format!("INSERT INTO dataset SELECT x AS {INIT} FROM prod.mine;");
    sandbox.write(
        "load.sql",
        format!("CREATE TABLE dataset (x UInt8) ENGINE = Log; {insert} {insert}"),
    );
    let (direct, proxied) = (server.http(), proxy.url.replace("http", scheme));
    let args = ["--reference", &direct, "--tested", &proxied, "--init", "load.sql"];
    let args = [&args[..], &["--stop-merges", "--allow-server-wide"]].concat();
    let uploads = trial.stage.name == UPLOAD;
    let history = if uploads { &proxied } else { "off" };
    let ran = trial.run(place, proxy, &[&args[..], &["--history", history]].concat(), TIMED);

    let others = "SELECT query FROM system.processes WHERE query NOT LIKE '%system.processes%'";
    eventually("no query is running", || server.query(others).is_empty());
    if uploads {
        expect_history_of(place, server, &ran);
    }
    if fault == KILL || ran.says("is left on the server") {
        let later = ["run", "a.xml", "--max-runs", "0", "--no-inspect", "--history", "off"];
        place.start_later(&[&later, &args[..]].concat()).finish(proxy).expect_code(0);
    }
    expect_tidy(place, &ran);
    let left = "SELECT (SELECT count() FROM system.databases WHERE name LIKE 'chperf_scratch%'), \
                (SELECT count() FROM system.tables WHERE database IN ('default', 'prod')), \
                (SELECT arraySort(groupArray(x)) FROM prod.mine)";
    assert_eq!(server.query(left), "0\t1\t[7,8]\n", "{ran}");
    assert!(merges_run(server), "{ran}");
}

/// Repeating the upload gives each row once, and adds none after a green run.
fn expect_history_of(Place { sandbox, .. }: &Place, server: &Server, ran: &Ran) {
    let upload = sandbox.chperf(&["history", "upload", "out", "--history", &server.http()]);
    assert!(upload.expect_code(0).says("added: 0,") || ran.code != Some(0), "{ran}");
    let report = sandbox.report();
    let tests =
        Vec::from_iter(list(&report["tests"]).iter().filter(|it| it["status"] != "skipped"));
    let queries = Vec::from_iter(tests.iter().flat_map(|test| list(&test["queries"])));
    let samples = queries.iter().flat_map(|query| query["sides"]["tested"]["samples"].as_array());
    let id = report["runs"][0]["id"].as_str().unwrap();
    let count = |table, more| {
        format!("(SELECT count() FROM chperf_history.{table} WHERE run_id = '{id}' AND {more})")
    };
    let stored = server.query(&format!(
        "SELECT {}, {}, {}",
        count("test_times", "1"),
        count("query_metrics", "metric = 'client_time'"),
        count("raw_runs", "metric_name = 'client_time' AND side = 'tested'"),
    ));
    let expected = format!("{}\t{}\t{}\n", tests.len(), queries.len(), samples.flatten().count());
    assert_eq!(stored, expected, "{ran}");
}

/// Writing the query log would cost the server more than the runs do.
fn start(version: Version) -> Server {
    with_users_table(Server::new(version, "", "<log_queries>0</log_queries>"))
}

#[test]
fn on_a_modern_one() {
    inject(40, || start(Version::Modern), run_with_a_fault);
}

#[test]
#[ignore = "needs Debian's clickhouse-server"]
fn on_an_old_one() {
    inject(35, || start(Version::Old), run_with_a_fault);
}
