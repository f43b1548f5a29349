//! `chperf run`

use std::path::PathBuf;
use std::process::ExitCode;

use perf_runtime::internal::harness::{BadInput, Flags};

use crate::files::run_paths;

/// Runs .xml and .sql files on both sides, and gives each query a verdict
#[derive(clap::Args)]
#[command(after_help = "\
Each option is also a variable, such as PERF_MAX_RUNS, and a key in perf.toml.
Passwords come from PERF_REFERENCE_PASSWORD and PERF_TESTED_PASSWORD, or PERF_PASSWORD.

Exit code: 0 green, 1 a regression or a failed expectation, 2 bad input, 3 a broken run.

Examples:
  chperf run queries.sql --reference embedded:25.8 --tested embedded:26.3
  chperf run queries.sql --init schema.sql --reference-rev main
  chperf run queries.sql --tested-set max_threads=2
  chperf run joins.xml --reference http://old:8123 --tested http://new:8123
  chperf run tests/performance --nightly --batch 1/4")]
pub struct Args {
    /// .xml and .sql files, folders of them, or a folder from `chperf capture`
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: Flags,
}

pub fn run(args: Args) -> ExitCode {
    try_run(args).unwrap_or_else(|bad| bad.exit())
}

fn try_run(args: Args) -> Result<ExitCode, BadInput> {
    let options = args.options.resolve()?;
    run_paths(&args.files, options)
}
