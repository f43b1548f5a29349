//! What the compiler warns of.

use perf_runtime::prelude::*;

fn main() {}

mod sql_unused {
    use super::*;
    #[perf_test]
    fn scan(_t: &mut Test) {
        sql!("SELECT 1");
//      ^^^^^^^^^^^^^^^^ SQL does nothing until it is given to the test
    }
}

mod computed_substitution_unused {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test) {
        t.subst("x", [1]);
//      ^^^^^^^^^^^^^^^^^ a substitution does nothing until a statement uses it
    }
}

mod properties_unused {
    use super::*;
    #[perf_test]
    fn scan(_t: &mut Test) {
        Properties::new();
//      ^^^^^^^^^^^^^^^^^ properties do nothing until they are given to `t.workload(…)`
    }
}

mod substitution_unused {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test, #[values(1)] x: Subst<u8>) {
//                                     ^ unused variable: `x`
        t.query(sql!("SELECT 1"));
    }
}
