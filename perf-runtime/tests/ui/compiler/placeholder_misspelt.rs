use perf_runtime::prelude::*;

#[perf_test]
fn scan(t: &mut Test, #[values(1)] rows: Subst<u8>) {
    t.query(sql!("SELECT * FROM numbers({rwos})"));
}

fn main() {}
