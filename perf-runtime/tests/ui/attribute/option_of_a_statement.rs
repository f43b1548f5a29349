use perf_runtime::prelude::*;

#[perf_test(do_not_check_in_pr = 12345)]
fn scan(t: &mut Test) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
