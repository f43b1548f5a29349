//! `chperf capture`

mod analysis;
mod data;
mod engine;
mod error;
mod folder;
mod isolate;
pub mod log;
mod pipeline;
mod queries;
mod render;
mod sample;
mod schema;
pub mod server;
mod settings;
mod stand_in;
mod syntax;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::value_parser;
use perf_runtime::internal::harness::{pair, print, print_error, warn};
use perf_runtime::internal::runner::Signals;
use perf_runtime::internal::side::SideSpec;
use perf_runtime::internal::source::quantity;

pub use self::error::CaptureError;

/// The terminal shows this many warnings, and the folder's README has them all.
const MOST_WARNINGS: usize = 10;

/// Turns a server's workload, or a schema and a query log, into a folder that `chperf run` runs
#[derive(clap::Args)]
#[command(after_help = "\
A server is only read, and its password comes from its URL or from PERF_PASSWORD.
No row leaves it without --sample. The queries keep their literals.

Examples:
  chperf capture http://reader@db:8123 --out workload
  chperf capture http://reader@db:8123 --sample --out workload
  chperf capture --schema migrations --query-log log.parquet --out workload
  chperf run workload --reference embedded:26.3 --tested embedded:26.7")]
pub struct Args {
    /// The server to read
    #[arg(value_name = "URL", value_parser = server::url, required_unless_present = "schema")]
    server: Option<SideSpec>,
    /// The folder to write, which must not exist yet
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// In place of a server: a file of CREATE statements, or a folder of migrations; may be repeated
    #[arg(long, value_name = "FILE", conflicts_with = "server", requires = "query_log")]
    schema: Vec<PathBuf>,
    /// An export of system.query_log, in any format that ClickHouse reads; may be repeated
    #[arg(long, value_name = "FILE")]
    query_log: Vec<PathBuf>,
    /// The export's format, such as CSVWithNames [default: by its extension or content]
    #[arg(long, value_name = "FORMAT", requires = "query_log")]
    log_format: Option<String>,
    /// The database of names that have none [default: the one that the queries read most]
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// How far back to read the server's log
    #[arg(long, value_name = "N", default_value_t = 7, conflicts_with = "query_log",
        value_parser = value_parser!(u16).range(1..=3650))]
    days: u16,
    /// Take the costliest queries that make up this much of the log's time
    #[arg(long, value_name = "PERCENT", default_value = "95", value_parser = percent)]
    coverage: f64,
    /// Take at most this many queries
    #[arg(long, value_name = "N", default_value_t = 100,
        value_parser = value_parser!(u16).range(1..=1000))]
    top: u16,
    /// A value for a {name:Type} parameter that the log has no value for
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    param: Vec<(String, String)>,
    /// Copy up to this many rows of each table from the server, in place of stand-in data [default: 1000000]
    #[arg(long, value_name = "ROWS", value_parser = rows, num_args = 0..=1,
        default_missing_value = "1000000", conflicts_with_all = ["schema", "rows", "seed"])]
    sample: Option<u64>,
    /// The number of stand-in rows in the largest table
    #[arg(long, value_name = "ROWS", default_value = "1000000", value_parser = rows)]
    rows: u64,
    /// The seed of the stand-in data
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The embedded ClickHouse that reads the log and the schema
    #[arg(long, value_name = "SIDE", default_value = "embedded", value_parser = embedded)]
    engine: SideSpec,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = quantity::number(text.trim_end_matches('%'));
    number
        .filter(|it| (1.0..=100.0).contains(it))
        .ok_or("write a percentage from 1 to 100, such as 95")
}

fn rows(text: &str) -> Result<u64, &'static str> {
    quantity::count(text)
        .filter(|rows| *rows > 0)
        .ok_or("write a number above zero, such as 100000")
}

fn embedded(text: &str) -> Result<SideSpec, String> {
    let spec = text.parse::<SideSpec>().map_err(|error| error.to_string())?;
    spec.is_embedded()
        .then_some(spec)
        .ok_or_else(|| "name an embedded release, such as embedded:25.8".into())
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> ExitCode {
    let signals = Signals::watch();
    let captured = tokio::select! {
        captured = Box::pin(pipeline::capture(&args)) => captured,
        reason = signals.next_request() => {
            // The dropped session kills its query in a task of its own.
            tokio::time::sleep(std::time::Duration::from_millis(700)).await;
            Err(CaptureError::Stopped(reason))
        }
    };
    let outcome = match captured {
        Ok(outcome) => outcome,
        Err(error) => return exit(error),
    };
    let (out, readme) = (args.out.display(), args.out.join("README.md"));
    outcome.warnings.iter().take(MOST_WARNINGS).for_each(warn);
    if let more @ 1.. = outcome.warnings.len().saturating_sub(MOST_WARNINGS) {
        warn(format_args!("{more} more are in {}", readme.display()));
    }
    let private = if args.sample.is_some() { "literals and the sampled rows" } else { "literals" };
    print(format_args!(
        "{}\nWrote {out}. {} lists each rewrite.\n\
         The queries' {private} may be private: read the files before you share them.\n\
         Next, with the releases that you want to compare:\n  \
         chperf run {out} --reference embedded:26.3 --tested embedded:26.7\n",
        outcome.summary,
        readme.display(),
    ));
    ExitCode::SUCCESS
}

/// Prints the error, and returns the exit code for bad input or for a broken run.
pub fn exit(error: CaptureError) -> ExitCode {
    if let CaptureError::Input(bad) = error {
        return bad.exit();
    }
    print_error(error);
    ExitCode::from(3)
}
