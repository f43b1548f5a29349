//! One file a subcommand, each with its `Args` and its `run`.

pub mod bisect;
pub mod capture;
pub mod completions;
pub mod engine;
pub mod history;
pub mod init;
pub mod perf_py;
pub mod plan;
pub mod rank;
pub mod report;
pub mod run;
pub mod ycsb;
