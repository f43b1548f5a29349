use perf_runtime::prelude::*;

#[perf_test]
fn scan() {}

fn main() {}
