use perf_runtime::prelude::*;

#[perf_test(requires_s3)]
fn scan(t: &mut Test) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
