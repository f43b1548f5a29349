//! The whole policy, restarts included, on a small recording of real engines.

// The benchmark uses the rest of these files.
#![allow(dead_code)]

#[path = "../../../benches/verdicts/recording.rs"]
mod recording;
#[path = "../../../benches/verdicts/replay.rs"]
mod replayer;
#[path = "../../../benches/verdicts/tally.rs"]
mod tally;

use std::path::Path;

use perf_runtime::internal::outcome::Verdict::{Faster, Same, Slower, Unsure};
use replayer::Replay;

/// Counts `slower`, `faster`, `same` and `unsure`, over a quiet and a loaded machine.
fn verdicts(case: &str, factor: f64) -> [usize; 4] {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/replay/recording.jsonl");
    let recorded = recording::read(&path);
    let tests = Vec::from_iter(recorded.iter().filter(|test| test.case == case));
    let replay = Replay { threshold: 0.05, factor };
    let tallies = ["quiet", "loaded"].map(|machine| replay.tally(&tests, machine));
    [Slower, Faster, Same, Unsure].map(|verdict| tallies.iter().map(|it| it.count(verdict)).sum())
}

#[test]
fn unchanged_queries_raise_no_alarm() {
    let [slower, faster, same, unsure] = verdicts("unchanged", 1.0);
    assert!(slower + faster == 0 && same > 10 * unsure, "{slower} {faster} {same} {unsure}");
}

#[test]
fn a_tenth_more_time_is_found_and_never_called_same() {
    let [slower, faster, same, unsure] = verdicts("unchanged", 1.1);
    assert!(faster + same == 0 && slower > 10 * unsure, "{slower} {faster} {same} {unsure}");
}

#[test]
fn inserts_whose_merges_alone_cost_more_are_slower() {
    assert_eq!(verdicts("merges10", 1.0), [8, 0, 0, 0]);
}

#[test]
fn more_cpu_time_on_more_threads_is_faster_under_load_too() {
    let [slower, faster, same, unsure] = verdicts("threads", 1.0);
    assert!(slower + same == 0 && faster > unsure, "{slower} {faster} {same} {unsure}");
}
