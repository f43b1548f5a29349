//! Statements that write.

use perf_runtime::prelude::*;

/// `reset` gives every run the same start. Disks are noisy, so this test raises its threshold.
#[perf_test(max_ignored_relative_change = 0.3, settings(max_threads = 1))]
fn insert(t: &mut Test) {
    t.create(sql!("CREATE TABLE sink (key UInt32, id UInt64) ENGINE = MergeTree ORDER BY key"));
    t.query(sql!("INSERT INTO sink SELECT intHash32(number), number FROM numbers(500000)"))
        .reset(sql!("TRUNCATE TABLE sink"));
    t.drop(sql!("DROP TABLE IF EXISTS sink"));
}
