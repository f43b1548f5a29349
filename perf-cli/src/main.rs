//! The `chperf` binary, which runs tests that are not written in Rust and manages their results.

mod commands;
mod files;
mod inputs;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use perf_runtime::internal::harness::parse_or_exit;

/// Compares two ClickHouse builds, servers or schemas, and says for each query: slower, faster,
/// same or unsure.
#[derive(Parser)]
#[command(name = "chperf", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  chperf run queries.sql --reference embedded:25.8 --tested embedded:26.3
  chperf run tests/performance --batch 1/4
  chperf capture http://reader@db:8123 --out workload
  chperf plan joins.xml
  chperf init my-perf";

#[derive(Subcommand)]
enum Command {
    Run(commands::run::Args),
    Bisect(commands::bisect::Args),
    Rank(commands::rank::Args),
    Plan(commands::plan::Args),
    Capture(commands::capture::Args),
    Init(commands::init::Args),
    PerfPy(commands::perf_py::Args),
    Engine(commands::engine::Args),
    Ycsb(commands::ycsb::Args),
    Report(commands::report::Args),
    History(commands::history::Args),
    Completions(commands::completions::Args),
}

fn main() -> ExitCode {
    perf_runtime::internal::side::serve_if_engine();
    match parse_or_exit(Cli::try_parse()).command {
        Command::Run(args) => commands::run::run(args),
        Command::Bisect(args) => commands::bisect::run(args),
        Command::Rank(args) => commands::rank::run(args),
        Command::Plan(args) => commands::plan::run(args),
        Command::Capture(args) => commands::capture::run(args),
        Command::Init(args) => commands::init::run(args),
        Command::PerfPy(args) => commands::perf_py::run(args),
        Command::Engine(args) => commands::engine::run(args),
        Command::Ycsb(args) => commands::ycsb::run(args),
        Command::Report(args) => commands::report::run(args),
        Command::History(args) => commands::history::run(args),
        Command::Completions(args) => commands::completions::run(args),
    }
}
