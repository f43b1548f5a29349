//! Tests a history folder's queue, and damage to its files.

use std::fs;

use super::{COUNTS, History, nights};
use crate::support::Sandbox;

#[test]
fn a_long_queue_is_taken_in_with_progress_and_one_insert_for_each_month() {
    let sandbox = &Sandbox::new();
    nights::enqueue(sandbox, "kept", 60);
    let mine = sandbox.write("kept/queue/mine.json", nights::march().to_string());
    let history = History { sandbox, place: "kept" };
    let inserts = "SELECT value FROM system.events WHERE event = 'InsertQuery'";
    let ran = history.ask(&["sql", inserts]).expect_code(0);
    assert_eq!(ran.expect_text("adding new runs to the history: 0 of 60").stdout, "18\n");
    assert_eq!(history.text(&["sql", COUNTS]), "120\t120\t480\n");
    assert!(mine.exists());
}

#[test]
fn a_file_that_is_cut_short_is_named_until_it_is_mended() {
    for table in ["test_times", "query_metrics"] {
        let sandbox = &Sandbox::new();
        let history = History { sandbox, place: "kept" };
        sandbox.write("march.json", nights::march().to_string());
        history.text(&["upload", "march.json"]);
        let part = format!("SELECT path FROM system.parts WHERE table = '{table}'");
        sandbox.cut_short(&format!("{}data.bin", history.text(&["sql", &part]).trim()));

        history.ask(&["show"]).expect_code(3).expect_text("the history in kept is damaged");
        let again = history.ask(&["sql", "SELECT 1"]).expect_code(3).stderr;
        let named = format!("  chperf_history.{table}: ");
        fs::remove_dir_all(again.lines().find_map(|it| it.strip_prefix(&named)).unwrap()).unwrap();
        history.text(&["upload", "march.json"]);
        let counts = COUNTS.replace("s)", "s FINAL)");
        assert_eq!(history.text(&["sql", &counts]), "36\t51\t204\n");
    }
}

#[test]
fn a_queued_report_that_is_cut_short_is_named_and_kept() {
    let sandbox = &Sandbox::new();
    nights::enqueue(sandbox, "kept", 2);
    let name = format!("kept/queue/{:032x}.json", 1);
    sandbox.cut_short(&name);
    History { sandbox, place: "kept" }.ask(&["show"]).expect_code(3).expect_text(&name);
    assert!(sandbox.path(&name).exists());
}
