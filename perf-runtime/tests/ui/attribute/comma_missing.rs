use perf_runtime::prelude::*;

#[perf_test(long run_all_queries)]
fn scan(t: &mut Test) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
