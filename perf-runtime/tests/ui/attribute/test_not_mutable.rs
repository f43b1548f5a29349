use perf_runtime::prelude::*;

#[perf_test]
fn scan(_t: &Test) {}

fn main() {}
