//! `chperf ycsb`

use std::ffi::OsString;
use std::process::ExitCode;

/// Loads or runs a YCSB workload on one ClickHouse
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// `load` or `run`, then YCSB's flags; `chperf ycsb --help` lists them
    // These are parsed later, since clap takes `-threads` for a row of short flags.
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn run(args: Args) -> ExitCode {
    perf_runtime::internal::ycsb::run(args.words.into_iter())
}
