use perf_runtime::prelude::*;

#[perf_test(settings = "max_threads = 1")]
fn scan(t: &mut Test) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
