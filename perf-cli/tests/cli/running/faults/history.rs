//! Faults while a history folder takes in its queue.

use std::thread::sleep;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;

use super::{Fault, Place, inject, tell};
use crate::history::{COUNTS, nights};
use crate::running::checkpoint::Checkpoint;
use crate::running::live::{eventually, expect_no_engines, names_in, temporary_files};

const RUNS: u32 = 24;

fn take_in_with(fault: Fault, random: &mut StdRng) {
    let (place, gate) = (&Place::new(fault), &Checkpoint::gate());
    let sandbox = &place.sandbox;
    nights::enqueue(sandbox, "history", RUNS);
    let sql = |query| ["history", "sql", query, "--history", "history"];

    // The query waits at the gate, so the command cannot end before the fault.
    let visit = gate.visit("query");
    let mut live = place.start(&sql(&visit));
    let has_tables = random.random_bool(0.7);
    let database = sandbox.path("history/engine/clickhouse/metadata/chperf_history.sql");
    eventually("the stage has begun", || match has_tables {
        true => live.said().contains("adding new runs"),
        false => database.exists(),
    });
    sleep(Duration::from_millis(random.random_range(0..60)));
    fault.strike(&live, place);
    let ran = live.finish(gate);
    tell(format_args!("{fault:?} in a folder's upload"), &ran);
    fault.check_ending(&ran);

    expect_no_engines(sandbox);
    let stored = place.start_later(&sql(COUNTS)).finish(gate).expect_code(0).stdout;
    let expected = format!("{}\t{}\t{}", 2 * RUNS, 2 * RUNS, 8 * RUNS);
    assert_eq!(stored.lines().last(), Some(&*expected), "{ran}");
    assert_eq!(names_in(sandbox, "history/queue"), ["lock"]);
    assert_eq!(temporary_files(sandbox), [""; 0], "{ran}");
}

#[test]
fn signals_and_crashes() {
    inject(
        4,
        || (),
        |(), random| take_in_with(Fault::draw(random, &[Fault::KillEngine(0)]), random),
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk() {
    inject(3, || (), |(), random| take_in_with(Fault::full_disk(random), random));
}
