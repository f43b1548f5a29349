//! The `sql` module, and the reader of `.sql` files on top of it.
#![no_main]

#[path = "../../perf-runtime/tests/sql/invariants.rs"]
mod invariants;
#[path = "../../perf-runtime/src/plan/mod.rs"]
mod plan;
#[path = "../../perf-runtime/src/sql/mod.rs"]
mod sql;
#[path = "../../perf-runtime/src/source"]
mod source {
    pub mod quantity;
    pub mod sql_file;
    pub mod text;
    mod validate;

    use validate::validate;
}

use source::sql_file;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| invariants::check(&String::from_utf8_lossy(bytes)));
