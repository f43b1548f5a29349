use perf_runtime::prelude::*;

#[perf_test(lnog, requires(s4), max_query_seconds = "1m")]
fn scan(t: &mut Test) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
