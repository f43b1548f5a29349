use perf_runtime::prelude::*;

#[perf_test]
#[deny(unused)]
fn scan(t: &mut Test, #[values(1)] x: Subst<u8>) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
