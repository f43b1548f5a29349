use perf_runtime::prelude::*;

#[perf_test]
fn scan(_t: &mut Test) -> bool {
    true
}

fn main() {}
