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

pub use plan::Sides;

/// What `chperf`, `xml-import` and this project's own checks share. It may change in any release.
#[doc(hidden)]
pub mod internal {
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
    pub mod side {
        pub use crate::side::*;
    }
}
