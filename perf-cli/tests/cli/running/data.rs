//! Checks that a `--data` folder never holds other rows than the user takes it to.

use std::fs;

use rustix::process::Signal;

use super::checkpoint::{Checkpoint, Decision};
use super::live::Live;
use super::{throw_unless, xml};
use crate::support::{Ran, Sandbox};

const ON_DATA: [&str; 4] = ["--data=data", "--reference=none", "--max-runs=0", "--no-inspect"];
const CREATE: &str = "CREATE TABLE IF NOT EXISTS ds (x UInt64) ENGINE = MergeTree ORDER BY x;";
const INSERT: &str = "INSERT INTO ds SELECT number FROM numbers(1000);";
const JOURNAL: &str = "data/tested/ledger-tested.json";

/// Runs a test that is green only if `ds` has so many rows.
fn expecting(rows: u32, sandbox: &Sandbox, init: &str) -> Live {
    sandbox.write("q.sql", throw_unless(&format!("(SELECT count() FROM ds) = {rows}")));
    sandbox.write("load.sql", init);
    let flag = if init.is_empty() { &[][..] } else { &["--init=load.sql"] };
    Live::start(sandbox, &[&["q.sql"], &ON_DATA[..], flag].concat())
}

fn run(rows: u32, sandbox: &Sandbox, init: &str) -> Ran {
    expecting(rows, sandbox, init).finish(&Checkpoint::gate())
}

#[test]
fn an_init_that_was_stopped_or_failed_starts_afresh() {
    for signal in [Some(Signal::TERM), Some(Signal::KILL), None] {
        let (sandbox, gate) = (Sandbox::new(), Checkpoint::gate());
        let midway = gate.visit("midway") + " SETTINGS http_max_tries = 1";
        let init = format!("{CREATE} {INSERT} INSERT INTO ds {midway}");
        let mut live = expecting(1001, &sandbox, &init);
        let held = live.pause_at(&gate, "midway");
        signal.into_iter().for_each(|signal| live.signal(signal));
        held.decide(Decision::Cut);
        assert_ne!(live.watch(&gate, |_, _| Decision::Cut).code, Some(0));

        let again = expecting(1001, &sandbox, &init).finish(&gate).expect_code(0);
        again.expect_text("removed table default.ds, which an unfinished --init left");
    }
}

#[test]
fn an_edited_init_is_refused_until_it_drops_what_it_made() {
    let sandbox = Sandbox::new();
    run(1000, &sandbox, &format!("{CREATE} {INSERT}")).expect_code(0);
    let edited = format!("{CREATE} {INSERT} INSERT INTO ds VALUES (1);");
    let refused = run(1001, &sandbox, &edited).expect_code(2);
    refused.expect_text("has changed since it made table default.ds").expect_text("DROP TABLE");
    run(1000, &sandbox, "").expect_code(0);
    run(1001, &sandbox, &format!("DROP TABLE IF EXISTS ds; {edited}")).expect_code(0);
}

#[test]
fn an_init_that_must_run_again_never_adds_its_rows_twice() {
    let sandbox = Sandbox::new();
    // A Memory table makes it run each time.
    let memory = |name| {
        format!(
            "CREATE TABLE IF NOT EXISTS {name} (x UInt8) ENGINE = Memory; INSERT INTO {name} SELECT 1;"
        )
    };
    let first = format!("{CREATE} {INSERT} {}", memory("a"));
    run(1000, &sandbox, &first).expect_code(0);
    let twice = "would add its rows to those that are already in table default.ds.";
    run(1000, &sandbox, &first).expect_code(2).expect_text(twice);

    // Another file may add to the table, but only once.
    let second = format!("{INSERT} {}", memory("b"));
    run(2000, &sandbox, &second).expect_code(0);
    run(2000, &sandbox, &second).expect_code(2).expect_text(twice);
    (0..2).for_each(|_| _ = run(2000, &sandbox, &memory("c")).expect_code(0));
    run(2000, &sandbox, &first).expect_code(2).expect_text(twice);
}

#[test]
fn a_table_that_may_be_half_loaded_and_is_not_ours_to_drop_is_refused() {
    let sandbox = Sandbox::new();
    run(1000, &sandbox, &format!("{CREATE} {INSERT}")).expect_code(0);
    let failing = format!("{INSERT} SELECT throwIf(1)");
    run(2000, &sandbox, &failing).expect_code(3);
    let unfinished = "did not finish, and may have half loaded table default.ds";
    run(2000, &sandbox, &failing).expect_code(2).expect_text(unfinished);

    // This is what release 04a386b wrote when its `--init` was stopped.
    let ds = r#"{"table":{"database":"default","name":"ds"}}"#;
    let released =
        format!(r#"{{"unfinished":[],"kept":[],"init":{{"digest":null,"made":[{ds}]}}}}"#);
    sandbox.write(JOURNAL, released);
    run(2000, &sandbox, "").expect_code(2).expect_text(unfinished).expect_text(JOURNAL);
    fs::remove_file(sandbox.path(JOURNAL)).unwrap();
    run(2000, &sandbox, "").expect_code(0);
}

#[test]
fn rows_that_a_failed_init_moved_out_of_an_older_table_are_kept() {
    let sandbox = Sandbox::new();
    run(1000, &sandbox, &format!("{CREATE} {INSERT}")).expect_code(0);
    let archiving = "CREATE TABLE archive ENGINE = Log AS SELECT * FROM ds; \
                     ALTER TABLE ds DROP PARTITION tuple(); SELECT throwIf(1)";
    run(0, &sandbox, archiving).expect_code(3);
    run(0, &sandbox, "").expect_code(2).expect_text("did not finish");
    fs::remove_file(sandbox.path(JOURNAL)).unwrap();
    run(1000, &sandbox, "INSERT INTO ds SELECT * FROM archive").expect_code(0);
}

#[test]
fn a_failed_init_that_renames_or_reloads_a_table_is_never_taken_for_whole() {
    let sandbox = Sandbox::new();
    let renaming = format!("{CREATE} {INSERT} SELECT throwIf(1); RENAME TABLE ds TO final");
    run(0, &sandbox, &renaming).expect_code(3);
    run(0, &sandbox, &renaming).expect_code(2).expect_text("half loaded table default.ds");

    let sandbox = Sandbox::new();
    sandbox.write("first.sql", format!("{CREATE} {INSERT}"));
    sandbox.write("reload.sql", format!("TRUNCATE TABLE ds; {INSERT} SELECT throwIf(1); {INSERT}"));
    sandbox.write("q.sql", "SELECT 1");
    for (init, code) in [("--init=first.sql", 0), ("--init=reload.sql", 3)] {
        let args = ["run", "q.sql", init, "--allow-change-existing"];
        sandbox.chperf(&[&args[..], &ON_DATA].concat()).expect_code(code);
    }
    run(1000, &sandbox, "").expect_code(2).expect_text("half loaded table default.ds");
}

#[test]
fn a_database_of_a_failed_init_stays_once_it_holds_another_table() {
    let sandbox = Sandbox::new();
    let own = "CREATE DATABASE d; CREATE TABLE d.mine ENGINE = Log AS SELECT 1 AS x;";
    run(1000, &sandbox, &format!("{CREATE} {INSERT} {own}")).expect_code(0);
    // The journal is now as if an `--init` had made only the database, and then failed.
    let made = r#"[{"database":"d"}]"#;
    sandbox.write(
        JOURNAL,
        format!(r#"{{"unfinished":{made},"init":{{"digest":null,"made":{made}}}}}"#),
    );
    sandbox.write("q.sql", "SELECT x FROM d.mine");
    sandbox.chperf(&[&["run", "q.sql"], &ON_DATA[..]].concat()).expect_code(0);
}

#[test]
fn a_name_that_a_failed_test_or_init_never_created_is_free_for_the_user() {
    let create = "CREATE DATABASE chperf_ycsb";
    let bad_setting = xml(&[("create_query", create), ("query", "SELECT 1")])
        .replace("<test>", "<test><settings><no_such_setting>1</no_such_setting></settings>");
    for failing in [&["t.xml"][..], &["t.xml", "--init=load.sql"]] {
        let sandbox = Sandbox::new();
        sandbox.write("t.xml", &bad_setting);
        sandbox.write("load.sql", format!("SELECT throwIf(1); {create}"));
        sandbox.chperf(&[&["run"], failing, &ON_DATA].concat()).expect_code(3);
        sandbox.chperf(&["ycsb", "load", "-p", "recordcount=5", "--data", "data"]).expect_code(0);
        sandbox.write("q.sql", throw_unless("(SELECT count() FROM chperf_ycsb.usertable) = 5"));
        sandbox.chperf(&[&["run", "q.sql"], &ON_DATA[..]].concat()).expect_code(0);
    }
}

#[test]
fn a_dataset_whose_file_is_cut_short_is_named() {
    let sandbox = Sandbox::new();
    run(1000, &sandbox, &format!("{CREATE} {INSERT}")).expect_code(0);
    sandbox.cut_short("data/tested/clickhouse/data/default/ds/all_1_1_0/data.bin");
    run(0, &sandbox, "")
        .expect_code(3)
        .expect_text("--data is damaged")
        .expect_text("default.ds: ");
}
