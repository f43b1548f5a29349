//! What the compiler refuses, thanks to the DSL's types.

use perf_runtime::prelude::*;

fn main() {}

mod placeholder_misspelt {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test, #[values(1)] rows: Subst<u8>) {
        t.query(sql!("SELECT * FROM numbers({rwos})"));
//                                           ^^^^ cannot find value `rwos`
    }
}

mod plain_string {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test) {
        t.query("SELECT {x}");
//              ^^^^^^^^^^^^ a statement must be made by `sql!`, which fills in its placeholders
    }
}

mod pull_request_on_a_query {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1")).do_not_check_in_pr(12345);
//                                ^^^^^^^^^^^^^^^^^^ no method named `do_not_check_in_pr`
    }
}

mod value_of_wrong_type {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test, #[values(1, "two")] x: Subst<u8>) {
//                                    ^^^^^ mismatched types
        t.query(sql!("SELECT {x}"));
    }
}
