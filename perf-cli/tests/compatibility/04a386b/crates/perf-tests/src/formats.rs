//! Writing results out.

use perf_runtime::prelude::*;

/// A result in an explicit FORMAT is produced in full, and discarded.
#[perf_test(settings(max_threads = 1, output_format_parallel_formatting = false))]
fn output_formats(t: &mut Test, #[values("JSONCompact", "JSONEachRow")] format: Subst) {
    t.query(sql!("SELECT number, number / 7 AS ratio FROM numbers(400000) FORMAT {format}"));
}
