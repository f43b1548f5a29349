use perf_runtime::prelude::*;

#[perf_test(max_query_seconds)]
fn scan(t: &mut Test) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
