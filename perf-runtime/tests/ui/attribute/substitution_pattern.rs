use perf_runtime::prelude::*;

#[perf_test]
fn scan(t: &mut Test, #[values(1)] _: Subst<u8>) {
    t.query(sql!("SELECT 1"));
}

fn main() {}
