use perf_runtime::prelude::*;

#[perf_test]
fn scan(t: &mut Test, #[values(1)] #[values(2)] x: Subst<u8>) {
    t.query(sql!("SELECT {x}"));
}

fn main() {}
