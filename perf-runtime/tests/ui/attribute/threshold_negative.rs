use perf_runtime::prelude::*;

#[perf_test(max_ignored_relative_change = -0.1)]
fn scan(t: &mut Test) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
