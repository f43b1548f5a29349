//! ClickHouse performance tests as typed Rust.
//!
//! A test says what to create and what to time. `cargo test` runs it on two ClickHouses, the
//! *reference* and the *tested* side, and calls each query `slower`, `faster`, `same` or `unsure`.
//! Both sides are an embedded engine, fetched on first use, unless you name others.
//!
//! # A first test
//!
//! `chperf init` writes a crate like this one. By hand, depend on `perf-runtime`, and switch Rust's
//! own harness off in `Cargo.toml`:
//!
//! ```toml
//! [lib]
//! harness = false
//! ```
//!
//! Then, in `src/lib.rs`:
//!
//! ```no_run
//! use perf_runtime::prelude::*;
//!
//! #[perf_test(settings(max_threads = 1))]
//! fn sum(t: &mut Test) {
//!     t.create(sql!("CREATE TABLE tab (col UInt64) ENGINE = MergeTree ORDER BY col"));
//!     t.fill(sql!("INSERT INTO tab SELECT number FROM numbers(10000000)"));
//!     t.query(sql!("SELECT sum(col) FROM tab"));
//!     t.drop(sql!("DROP TABLE IF EXISTS tab"));
//! }
//!
//! perf_runtime::main!();
//! ```
//!
//! ```sh
//! cargo test --lib -- --reference embedded:26.5 --tested embedded:26.7
//! ```
//!
//! The body runs once, before any engine starts, and only records. [`Test`] has what it can record,
//! and [`#[perf_test]`](perf_test) the options of a whole test.
//!
//! # Substitutions
//!
//! A [`Subst`] repeats each statement that uses it, once for each value.
//!
//! ```
//! # use perf_runtime::prelude::*;
//! #[perf_test]
//! fn ranges(t: &mut Test, #[values(10, 50)] x: Subst<u32>, #[values(60, 80)] y: Subst<u32>) {
//!     let rows = sql!("numbers(10000000)");
//!     t.query(sql!("SELECT count() FROM {rows} WHERE number BETWEEN {x} AND {y}")); // 4 queries
//!     t.query(sql!("SELECT sum(number % {x}) FROM {rows}")).name("modulo"); // 2 queries
//! }
//! ```
//!
//! [`sql!`] is [`format!`], so the compiler finds a misspelt placeholder:
//!
//! ```compile_fail,E0425
//! # use perf_runtime::prelude::*;
//! #[perf_test]
//! fn scan(t: &mut Test, #[values(1000)] rows: Subst<u32>) {
//!     t.query(sql!("SELECT * FROM numbers({rwos})"));
//! }
//! ```
//!
//! # Two schemas on one engine
//!
//! [`Sides`] gives each side its own text. A fixture is a plain function, and a [`Query`] can say
//! what the tested side must achieve.
//!
//! ```
//! # use perf_runtime::prelude::*;
//! fn events(t: &mut Test, key: Sides<&str>) {
//!     t.create(sql!("CREATE TABLE events (id UInt64, user UInt32) ENGINE = MergeTree ORDER BY {key}"));
//!     t.fill(sql!("INSERT INTO events SELECT number, number % 1000 FROM numbers(10000000)"));
//!     t.drop(sql!("DROP TABLE IF EXISTS events"));
//! }
//!
//! #[perf_test]
//! fn sorting_key(t: &mut Test) {
//!     events(t, Sides { reference: "id", tested: "(user, id)" });
//!     t.query(sql!("SELECT sum(id) FROM events WHERE user = 7"))
//!         .expect_same_result()
//!         .expect_speedup(2.0);
//! }
//! ```
//!
//! # Queries that write
//!
//! [`Query::reset`] gives every run the same start, and is not timed.
//!
//! ```
//! # use perf_runtime::prelude::*;
//! #[perf_test]
//! fn insert(t: &mut Test) {
//!     t.create(sql!("CREATE TABLE sink (id UInt64) ENGINE = MergeTree ORDER BY id"));
//!     t.query(sql!("INSERT INTO sink SELECT number FROM numbers(1000000)"))
//!         .reset(sql!("TRUNCATE TABLE sink"));
//!     t.drop(sql!("DROP TABLE IF EXISTS sink"));
//! }
//! ```
//!
//! [`Test::shell`] times a script, and [`Test::workload`] a YCSB-style mix of operations.
//!
//! # Cargo features
//!
//! | feature | adds | default |
//! |---|---|---|
//! | `native` | `tcp://` sides | on |
//! | `s3` | Tests that use S3 or the Iceberg catalog | on |
//! | `workloads` | `concurrency`, [`Test::workload`] and the module `workload` | on |
//! | `tls` | `https://` sides and S3 endpoints, and with `native` also `tcps://` | off |
//! | `flamegraph` | Flame graphs of profiled queries | off |
//! | `criterion` | The same tests as criterion benchmarks | off |
//!
//! A crate from `chperf init` or `xml-import` takes only the features that its tests use.

// What only an absent feature would use is left in place, since it costs next to nothing.
#![cfg_attr(not(all(feature = "native", feature = "s3", feature = "workloads")), allow(dead_code))]

mod dataset;
#[warn(missing_docs)]
mod draft;
mod dsl;
mod feature;
mod harness;
mod history;
mod lock_file;
#[cfg(any(test, doctest))]
mod manual;
mod measure;
mod outcome;
mod plan;
mod report;
mod runner;
mod services;
mod side;
mod source;
mod sql;
mod stats;
mod store;
#[cfg(feature = "workloads")]
#[warn(missing_docs)]
pub mod workload;
#[cfg(feature = "workloads")]
mod ycsb;

pub use dsl::{IntoSql, Properties, Query, Setup, Sql, Subst, Test};
pub use perf_macros::perf_test;
pub use plan::Sides;
#[cfg(feature = "workloads")]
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
    #[cfg(feature = "criterion")]
    pub use crate::harness::criterion_main;
    pub use crate::harness::{Target, test_main};
    pub use crate::plan::{Attributes, CapturedData, Requirement};
}

/// What `chperf`, `xml-import` and this project's own checks share. It may change in any release.
#[doc(hidden)]
pub mod internal {
    /// Where this crate was when it was built.
    pub const SOURCE_FOLDER: &str = env!("CARGO_MANIFEST_DIR");

    pub mod dsl {
        pub use crate::dsl::{Declared, declared};
    }

    macro_rules! expose {
        ($($module:ident),*) => {
            $(pub mod $module { pub use crate::$module::*; })*
        };
    }
    expose!(
        dataset, harness, history, measure, outcome, plan, report, runner, services, side, source,
        sql, stats, store
    );

    #[cfg(feature = "workloads")]
    pub mod ycsb {
        pub use crate::ycsb::run;
    }
    #[cfg(feature = "workloads")]
    pub mod workload {
        pub use crate::workload::internal::*;
    }
}
