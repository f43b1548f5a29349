use perf_runtime::prelude::*;

#[perf_test]
fn scan(#[values(1)] _x: Subst<u8>) {}

fn main() {}
