//! The examples of the README, the manual and the crate's docs, each in a module of its own.

mod crate_docs;
mod from_xml;
mod readme;
mod workloads;
mod writing_tests;

perf_runtime::main!();
