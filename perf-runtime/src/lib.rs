//! ClickHouse performance tests as typed Rust.

mod dsl;
mod harness;
mod measure;
mod outcome;
mod plan;
mod report;
mod runner;
mod side;
mod stats;
pub mod workload;
mod ycsb;

pub use dsl::{IntoSql, Properties, Query, Setup, Sql, Subst, Test};
pub use perf_macros::perf_test;
pub use plan::Sides;
pub use ycsb::ycsb_main;

/// Everything that a file of tests needs: `use perf_runtime::prelude::*;`.
pub mod prelude {
    pub use crate::{Properties, Sides, Sql, Subst, Test, perf_test, sql, sql_file};
}

/// What our macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use inventory::submit;

    pub use crate::dsl::{Entry, Header};
    pub use crate::plan::{Attributes, Requirement};
}

/// What `chperf`, `xml-import` and this project's own checks share. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub mod dsl {
        pub use crate::dsl::{Declared, declared};
    }
    pub mod harness {
        pub use crate::harness::*;
    }
    pub mod measure {
        pub use crate::measure::*;
    }
    pub mod outcome {
        pub use crate::outcome::*;
    }
    pub mod plan {
        pub use crate::plan::*;
    }
    pub mod report {
        pub use crate::report::*;
    }
    pub mod runner {
        pub use crate::runner::*;
    }
    pub mod stats {
        pub use crate::stats::*;
    }
    pub mod side {
        pub use crate::side::*;
    }
    pub mod ycsb {
        pub use crate::ycsb::run;
    }
    pub mod workload {
        pub use crate::workload::internal::*;
    }
}
