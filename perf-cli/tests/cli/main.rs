//! End-to-end tests of the real `chperf` binary, a module a topic.

mod architecture;
mod batches;
mod caches;
mod cargo_test;
mod compatibility;
mod compile_fail;
mod engine;
mod history;
mod init;
mod manners;
mod measures;
mod native;
mod options;
mod perf_py;
mod regressions;
mod reports;
mod results;
mod run;
mod running;
mod services;
mod sides;
mod sql_files;
mod sql_parser;
pub mod support;
mod verdicts;
mod xml;
mod ycsb;
