//! chperf's own performance suite, and the example to copy: `cargo test -p perf-tests`.

mod aggregation;
mod fixtures;
mod formats;
mod functions;
mod joins;
mod long;
mod schemas;
mod workloads;
mod writes;

perf_runtime::main!();
