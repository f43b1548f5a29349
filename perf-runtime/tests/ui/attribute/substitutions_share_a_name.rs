use perf_runtime::prelude::*;

#[perf_test]
fn scan(t: &mut Test, #[values(1)] x: Subst<u8>, #[values(2)] #[name = "x"] _y: Subst<u8>) {
    t.query(sql!("SELECT {x}"));
}

fn main() {}
