//! Faults of runs on engines that chperf starts.

use rand::RngExt;
use rand::rngs::StdRng;

use super::trial::{CONFIRMATION, DROP, INIT, SETUP, Stage, TIMED, Trial, expect_tidy};
use super::{Fault, KILL, Place, inject};
use crate::running::checkpoint::Checkpoint;
use crate::running::live::expect_no_engines;
use crate::running::{CREATE_T, IS_REFERENCE, MARK_REFERENCE, no_table, run, throw_unless, xml};
use crate::support::{Ran, Sandbox};

const STAGES: [Stage; 6] = [
    Stage { name: "--init", marks: &[INIT], later: 0..4 },
    Stage { name: "setup", marks: &[DROP], later: 0..4 },
    Stage { name: "the queries", marks: &[TIMED], later: 0..6 },
    Stage { name: "teardown", marks: &[TIMED, DROP], later: 0..2 },
    // This is the teardown before the restart, and then the second setup and what follows it.
    Stage { name: CONFIRMATION, marks: &[TIMED, DROP], later: 0..2 },
    Stage { name: CONFIRMATION, marks: &[TIMED, SETUP], later: 0..8 },
];

/// Makes a `data` folder in which each side has a table of the user's.
fn users_data() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("mine.sql", "CREATE TABLE mine ENGINE = MergeTree ORDER BY x AS SELECT 7 AS x");
    sandbox.write("q.sql", "SELECT 1");
    run(&sandbox, &["q.sql", "--init", "mine.sql", "--data", "data"]).expect_code(0);
    sandbox
}

fn run_with(fault: Fault, users_data: &Sandbox, random: &mut StdRng) {
    let trial = Trial::draw(random, fault, &STAGES);
    let (place, gate) = (&Place::new(fault), &Checkpoint::gate());
    let sandbox = &place.sandbox;
    let keeps_data = random.random_bool(0.5);

    let side = format!("{TIMED}/' || toString({IS_REFERENCE}) || '");
    let test = [
        ("create_query", CREATE_T),
        ("fill_query", &format!("INSERT INTO t {}", gate.visit(SETUP))),
        ("query", &gate.visit(&side)),
        ("drop_query", &gate.visit(DROP)),
        ("drop_query", "DROP TABLE IF EXISTS t"),
    ];
    sandbox.write("a.xml", xml(&test));
    let insert = format!("INSERT INTO dataset {};", gate.visit(INIT));
    let create = "CREATE TABLE IF NOT EXISTS dataset (x UInt8) ENGINE = MergeTree ORDER BY x;";
    sandbox.write("load.sql", format!("{create} {insert} {insert}"));
    let mut is_right = format!("({}) = 0 AND (SELECT count() FROM dataset) = 2", no_table("t"));
    let mut args = [&["--init", "load.sql", "--history", "history"][..], &MARK_REFERENCE].concat();
    if keeps_data {
        let mut copy = sandbox.program("cp");
        Ran::of(copy.arg("-a").arg(users_data.path("data/.")).arg("data/")).expect_code(0);
        is_right += " AND (SELECT groupArray(x) FROM mine) = [7]";
        args.extend(["--data", "data"]);
    }
    sandbox.write("b.sql", throw_unless(&is_right));
    let ran = trial.run(place, gate, &args, &format!("{TIMED}/0"));

    expect_no_engines(sandbox);
    if fault == KILL || keeps_data {
        let later = [&["run", "b.sql", "--max-runs", "0", "--no-inspect"], &args[..]].concat();
        let later = place.start_later(&later).finish(gate);
        assert_eq!(later.code, Some(0), "{later}\nafter {ran}");
        let swept = later.says("which a killed run left");
        assert!(!swept || fault == KILL || ran.says("teardown incomplete"), "{ran}");
    }
    expect_tidy(place, &ran);
}

#[test]
fn signals_and_crashes() {
    inject(12, users_data, |data, random| {
        run_with(Fault::draw(random, &[0, 1, 0].map(Fault::KillEngine)), data, random);
    });
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk() {
    inject(6, users_data, |data, random| run_with(Fault::full_disk(random), data, random));
}
