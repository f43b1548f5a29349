use perf_runtime::prelude::*;

#[perf_test]
fn scan(t: &mut Test) {
    t.query("SELECT {x}");
}

fn main() {}
