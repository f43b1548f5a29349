use perf_runtime::prelude::*;

#[perf_test]
pub struct Scan(pub Test);

fn main() {}
