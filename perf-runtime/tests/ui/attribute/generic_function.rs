use perf_runtime::prelude::*;

#[perf_test]
fn scan<T>(t: &mut Test) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
