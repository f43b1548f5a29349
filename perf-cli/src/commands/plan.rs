//! `chperf plan`

use std::path::PathBuf;
use std::process::ExitCode;

use perf_runtime::internal::harness::{BadInput, Flags};

use crate::files::run_paths;

/// Prints what `run` would run, as one line of JSON for each test; starts no engine
#[derive(clap::Args)]
#[command(
    mut_args = hide_unless_it_affects_the_plan,
    after_help = "\
The other options of `chperf run` are accepted too.

Examples:
  chperf plan joins.xml
  chperf plan tests/performance --batch 2/4
  chperf plan joins.xml --list-queries"
)]
pub struct Args {
    /// .xml and .sql files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: Flags,
}

pub fn run(args: Args) -> ExitCode {
    try_run(args).unwrap_or_else(|bad| bad.exit())
}

fn try_run(args: Args) -> Result<ExitCode, BadInput> {
    let mut options = args.options.resolve()?;
    options.output.print_plan = true;
    run_paths(&args.files, options)
}

fn hide_unless_it_affects_the_plan(option: clap::Arg) -> clap::Arg {
    const SHOWN: &str = "batch job placement nightly calibration param options-file list-queries \
                         print-queries print-settings reference-rev";
    let hidden = option.get_long().is_some_and(|name| SHOWN.split(' ').all(|shown| shown != name));
    option.hide(hidden).hide_short_help(hidden)
}
