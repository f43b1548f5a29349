//! libtest's command line, with our options added.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::harness::options::Flags;

/// Runs this crate's performance tests, one at a time, on a reference and a tested ClickHouse.
#[derive(clap::Parser)]
#[command(
    name = "cargo test --",
    bin_name = "cargo test --",
    args_override_self = true,
    max_term_width = 100,
    after_help = "\
Each option from `Sides` on is also a variable, such as PERF_MAX_RUNS, and a key in perf.toml.
Passwords come from PERF_REFERENCE_PASSWORD and PERF_TESTED_PASSWORD, or PERF_PASSWORD.

Examples:
  cargo test --lib -- joins --reference embedded:26.5
  cargo test --lib -- --list-queries
  PERF_BATCH=1/4 cargo nextest run"
)]
pub struct Args {
    /// Run only the tests whose name contains one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Skip the tests whose name contains this
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    /// Match filters against whole names
    #[arg(long)]
    exact: bool,
    /// Run only the long tests
    #[arg(long, conflicts_with = "include_ignored")]
    pub ignored: bool,
    /// The same as --long
    #[arg(long)]
    pub include_ignored: bool,
    /// List the tests
    #[arg(long)]
    pub list: bool,
    /// How results are printed
    #[arg(long, default_value = "pretty")]
    format: Format,
    /// The same as --format terse: tables only for tests that fail
    #[arg(long, short)]
    quiet: bool,
    /// When to colour the output
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub color: clap::ColorChoice,
    // `cargo bench` passes this, and libtest then runs no tests.
    #[arg(long, hide = true)]
    bench: bool,
    #[arg(long, hide = true)]
    test: bool,
    #[command(flatten)]
    _without_effect: WithoutEffect,
    #[command(flatten)]
    pub options: Flags,
}

// These are accepted because tools and other test binaries use them. Nothing is captured, and tests
// always run one at a time, in order.
#[derive(clap::Args)]
struct WithoutEffect {
    #[arg(long, alias = "no-capture", hide = true)]
    nocapture: bool,
    #[arg(long, hide = true)]
    show_output: bool,
    #[arg(long, hide = true)]
    test_threads: Option<NonZeroUsize>,
    #[arg(long, hide = true)]
    logfile: Option<PathBuf>,
    #[arg(long, hide = true)]
    exclude_should_panic: bool,
    #[arg(long, hide = true)]
    force_run_in_process: bool,
    #[arg(long, hide = true)]
    report_time: bool,
    #[arg(long, hide = true)]
    ensure_time: bool,
    #[arg(long, hide = true)]
    shuffle: bool,
    #[arg(long, hide = true)]
    shuffle_seed: Option<u64>,
    #[arg(short = 'Z', hide = true)]
    unstable: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Pretty,
    Terse,
    Json,
}

impl Args {
    pub fn matches(&self, name: &str) -> bool {
        let hit = |filter: &String| if self.exact { name == filter } else { name.contains(filter) };
        let wanted = self.filters.is_empty() || self.filters.iter().any(hit);
        wanted && !self.skip.iter().any(hit) && (self.test || !self.bench)
    }

    pub fn format(&self) -> Format {
        if self.quiet && self.format == Format::Pretty { Format::Terse } else { self.format }
    }
}
