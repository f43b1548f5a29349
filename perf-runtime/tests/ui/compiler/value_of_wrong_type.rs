use perf_runtime::prelude::*;

#[perf_test]
fn scan(t: &mut Test, #[values(1, "two")] x: Subst<u8>) {
    t.query(sql!("SELECT {x}"));
}

fn main() {}
