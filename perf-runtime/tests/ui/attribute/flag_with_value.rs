use perf_runtime::prelude::*;

#[perf_test(long = true)]
fn scan(t: &mut Test) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
