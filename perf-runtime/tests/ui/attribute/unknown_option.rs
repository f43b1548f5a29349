use perf_runtime::prelude::*;

#[perf_test(run_all_querys)]
fn scan(t: &mut Test) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
