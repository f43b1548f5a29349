//! The host's yardstick, which `--nightly` runs first in every job.

use perf_runtime::prelude::*;

use super::scaled;

/// Arithmetic, memory latency and memory bandwidth. Editing these starts a new yardstick.
#[perf_test(long, run_all_queries, settings(max_threads = 1))]
fn calibration(t: &mut Test) {
    let (many, fewer) = (scaled(50_000_000), scaled(10_000_000));
    t.query(sql!("SELECT sum(sipHash64(number)) FROM numbers({many})")).name("arithmetic");
    t.query(sql!("SELECT uniqExact(intHash64(number)) FROM numbers({fewer})")).name("latency");
    t.query(sql!("SELECT sum(length(range(100 + number % 2))) FROM numbers({fewer})"))
        .name("bandwidth");
}
