use perf_runtime::prelude::*;

#[perf_test]
#[deny(unused)]
fn scan(_t: &mut Test) {
    sql!("SELECT 1");
}

fn main() {}
