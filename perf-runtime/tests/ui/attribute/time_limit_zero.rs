use perf_runtime::prelude::*;

#[perf_test(max_query_seconds = 0)]
fn scan(t: &mut Test) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
