//! ClickHouse performance tests: `cargo test`.

mod example;

perf_runtime::main!();
