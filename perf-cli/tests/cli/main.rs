//! End-to-end tests of the real `chperf` binary, a module a topic.

mod batches;
mod cargo_test;
mod engine;
mod manners;
mod options;
mod run;
mod sql_files;
pub mod support;
mod ycsb;
