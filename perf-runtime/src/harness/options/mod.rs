//! The options of a test crate and of `chperf run`. Each is a flag, a variable `PERF_NAME` and a
//! key in `perf.toml`, in that order of precedence: a field added here becomes all three.

mod catalog;
mod config;
mod file;
mod flags;
mod init;
mod layers;
mod raw;
pub(super) mod values;
mod variables;
mod warnings;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

pub use config::with_password;
pub use flags::Flags;
pub use init::read_init;
pub use raw::{Layer, RawOption};

use super::batch::{Batch, Placement};
use crate::history::Location;
use crate::measure::{MethodChoice, Purge};
use crate::outcome::{MeasureKind, Revision};
use crate::plan::Step;
use crate::runner::S3Endpoint;
use crate::side::SideSpec;
use values::Reference;

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub sides: SideOptions,
    #[command(flatten)]
    pub selection: SelectionOptions,
    #[command(flatten)]
    pub measuring: MeasuringOptions,
    #[command(flatten)]
    pub lifecycle: LifecycleOptions,
    #[command(flatten)]
    pub servers: ServerOptions,
    #[command(flatten)]
    pub services: ServiceOptions,
    #[command(flatten)]
    pub output: OutputOptions,
    #[command(flatten)]
    pub labels: LabelOptions,
    /// The text that these were parsed from, for the commands that rerun a test.
    #[arg(skip)]
    pub given: Vec<RawOption>,
    /// What `--reference-rev` named, and the reference's init statements there, once that is read.
    #[arg(skip)]
    pub revision: Option<(Revision, Vec<Step>)>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Sides")]
pub struct SideOptions {
    /// The side to compare against, written like --tested; `none` measures the tested side alone
    #[arg(long, value_name = "SIDE", default_value = "embedded")]
    pub reference: Reference,
    /// The side to judge: `embedded`, `embedded:VERSION`, `embedded:PATH` to a libchdb,
    /// `release:VERSION`, `commit:SHA`, `pr:NUMBER`, a `clickhouse` binary,
    /// `http[s]://user@host:port[/database]` or `tcp[s]://…`
    #[arg(long, value_name = "SIDE", default_value = "embedded")]
    pub tested: SideSpec,
    /// A ClickHouse setting for the reference, in setup too; overrides the test's own
    #[arg(long, value_name = values::PAIR, value_parser = values::pair)]
    pub reference_set: Vec<(String, String)>,
    /// A ClickHouse setting for the tested side, in setup too; overrides the test's own
    #[arg(long, value_name = values::PAIR, value_parser = values::pair)]
    pub tested_set: Vec<(String, String)>,
    /// An XML configuration file for a reference that chperf starts
    #[arg(long, value_name = "FILE")]
    pub reference_config: Option<PathBuf>,
    /// An XML configuration file for a tested side that chperf starts
    #[arg(long, value_name = "FILE")]
    pub tested_config: Option<PathBuf>,
    /// Keep the data of the sides that chperf starts here between runs
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// A .sql file, or a folder of migrations, to run on each side before the first test
    #[arg(long, value_name = "FILE")]
    pub init: Vec<PathBuf>,
    /// As --init, for the reference alone; it runs after those
    #[arg(long, value_name = "FILE")]
    pub reference_init: Vec<PathBuf>,
    /// As --init, for the tested side alone; it runs after those
    #[arg(long, value_name = "FILE")]
    pub tested_init: Vec<PathBuf>,
    /// The reference takes its tests and init files from this git revision, such as `main`
    #[arg(long, value_name = "REV")]
    pub reference_rev: Option<String>,
    /// Generate stand-ins for hits_100m_single, hits_10m_single and test.hits [default rows: 1000000]
    #[arg(long, value_name = "hits[:ROWS]")]
    pub dataset: Option<crate::plan::Dataset>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "What runs")]
pub struct SelectionOptions {
    /// Run long tests too
    #[arg(long)]
    pub long: bool,
    /// Run long tests and all queries, starting with the calibration test; a slowdown does not fail
    /// the run
    #[arg(long)]
    pub nightly: bool,
    /// Run the Nth of M batches, counted from 1
    #[arg(long, value_name = "N/M")]
    pub batch: Option<Batch>,
    /// Run the tests that are placed in this job
    #[arg(long, value_name = "NAME")]
    pub job: Option<String>,
    /// Place a test in a batch (TEST=N/M), in a job (TEST=NAME) or nowhere (TEST=skip)
    #[arg(long, value_name = values::PAIR, value_parser = values::placement)]
    pub placement: Vec<(String, Placement)>,
    /// The test that runs first in every nightly job [default: calibration]
    #[arg(long, value_name = "TEST")]
    pub calibration: Option<String>,
    /// Run only the queries with these indexes, counted from 0
    #[arg(long, value_name = "INDEX", num_args = 1.., value_delimiter = ',', value_parser = values::index)]
    pub queries_to_run: Vec<usize>,
    /// Run a random sample of each test's queries; 0 runs them all
    #[arg(long, value_name = "N")]
    pub max_queries: Option<usize>,
    /// Exempt tests marked run_all_queries from --max-queries
    #[arg(long)]
    pub soft_max_queries: bool,
    /// A value for ClickHouse's own {name:Type} parameters
    #[arg(long, value_name = values::PAIR, value_parser = values::pair)]
    pub param: Vec<(String, String)>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Measuring")]
pub struct MeasuringOptions {
    /// How queries are measured and compared
    #[arg(long, value_name = "METHOD", default_value = "auto")]
    pub method: MethodChoice,
    /// Run each test's SQL queries together, as a load from this many clients; 0 runs each on its own
    #[arg(long, value_name = "N", value_parser = values::clients)]
    pub concurrency: Option<usize>,
    /// The load's target in queries a second, over all clients; 0 is as many as they can
    #[arg(long, value_name = "N", value_parser = values::rate)]
    pub rate: Option<f64>,
    /// The smallest change that is reported as slower or faster [default: 5; 15 for classic]
    #[arg(long, value_name = "PERCENT", value_parser = values::percent)]
    pub threshold: Option<f64>,
    /// Also make the run red if a query is unsure or partial, a test is skipped, or a check cannot be decided
    #[arg(long)]
    pub strict: bool,
    /// Also make the run red if one of these grows: cpu, memory, rows-read, bytes-read, disk
    #[arg(long, value_name = "MEASURES", value_delimiter = ',', value_parser = values::measure)]
    pub fail_on: Vec<MeasureKind>,
    /// Run each query at least this often on each side
    #[arg(long, value_name = "N")]
    pub runs: Option<usize>,
    /// Run each query at most this often on each side; 0 leaves only the prewarm
    #[arg(long, value_name = "N")]
    pub max_runs: Option<usize>,
    /// How long a query is measured before it is called unsure [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = values::limit)]
    pub query_budget: Option<Duration>,
    /// The time limit of a timed run [default: 15]
    #[arg(long, value_name = "SECONDS", value_parser = values::limit)]
    pub max_query_seconds: Option<Duration>,
    /// The time limit of a query's first, untimed run [default: 180]
    #[arg(long, value_name = "SECONDS", value_parser = values::limit)]
    pub prewarm_max_query_seconds: Option<Duration>,
    /// Do not confirm a change by measuring it a second time
    #[arg(long)]
    pub no_confirm: bool,
    /// Do not search for the setting behind a regression
    #[arg(long)]
    pub no_diagnose: bool,
    /// Do not run each query once more for its rows read, memory and ProfileEvents
    #[arg(long)]
    pub no_inspect: bool,
    /// Compare the two sides' results of every query that only reads
    #[arg(long)]
    pub compare_results: bool,
    /// The format of a query that names none [default: Null if embedded, Native on a server]
    #[arg(long, value_name = "FORMAT", value_parser = values::format)]
    pub result_format: Option<String>,
    /// When to run SYSTEM JEMALLOC PURGE [default: depends on --method]
    #[arg(long, value_name = "WHEN")]
    pub jemalloc_purge: Option<Purge>,
    /// Profile each changed query for this long
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    pub profile_seconds: Option<Duration>,
    /// Profile unchanged queries too
    #[arg(long)]
    pub profile_all_queries: bool,
    /// For --method classic: the minimum number of runs [default: 5]
    #[arg(long, value_name = "N")]
    pub min_runs: Option<NonZeroUsize>,
    /// For --method classic: stop once the relative noise is at most this [default: 0.08]
    #[arg(long, value_name = "FRACTION", value_parser = values::fraction)]
    pub tau: Option<f64>,
    /// For --method classic: the maximum number of runs [default: 7]
    #[arg(long, value_name = "N")]
    pub cap: Option<NonZeroUsize>,
    /// For --method classic: the maximum number of runs of a fast query [default: 30]
    #[arg(long, value_name = "N")]
    pub cap_fast: Option<NonZeroUsize>,
    /// For --method classic: a query that takes less than this counts as fast [default: 0.02]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    pub fast_query_seconds: Option<Duration>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Setup, teardown and limits")]
pub struct LifecycleOptions {
    /// How long one test may take [default: 4h]
    #[arg(long, value_name = "SECONDS", value_parser = values::limit)]
    pub test_budget: Option<Duration>,
    /// How long a test that is asked to stop has for its teardown [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = values::limit)]
    pub stop_grace: Option<Duration>,
    /// Stop background merges between setup and teardown
    #[arg(long)]
    pub stop_merges: bool,
    /// Skip teardown, so that the test's tables stay
    #[arg(long)]
    pub keep_created_tables: bool,
    /// Skip setup and teardown, and query the tables that exist
    #[arg(long)]
    pub use_existing_tables: bool,
    /// The pull request under test, for do_not_check_in_pr and the report; 0 is none
    #[arg(long, value_name = "N")]
    pub pr_number: Option<u32>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Servers that chperf did not start")]
pub struct ServerOptions {
    /// Make both sides refuse every write
    #[arg(long)]
    pub read_only: bool,
    /// Let tests drop or alter what was there before them
    #[arg(long)]
    pub allow_change_existing: bool,
    /// Let tests write outside their database
    #[arg(long)]
    pub allow_write_outside: bool,
    /// Allow statements that act on the whole server, such as SYSTEM
    #[arg(long)]
    pub allow_server_wide: bool,
    /// Allow shell queries
    #[arg(long)]
    pub allow_shell: bool,
    /// The `clickhouse` binary for the reference's shell queries
    #[arg(long, value_name = "PROGRAM")]
    pub reference_binary: Option<PathBuf>,
    /// The `clickhouse` binary for the tested side's shell queries
    #[arg(long, value_name = "PROGRAM")]
    pub tested_binary: Option<PathBuf>,
    /// The reference's HTTP port, for shell queries
    #[arg(long, value_name = "PORT")]
    pub reference_http_port: Option<u16>,
    /// The tested side's HTTP port, for shell queries
    #[arg(long, value_name = "PORT")]
    pub tested_http_port: Option<u16>,
    /// The reference's native port, for shell queries
    #[arg(long, value_name = "PORT")]
    pub reference_tcp_port: Option<u16>,
    /// The tested side's native port, for shell queries
    #[arg(long, value_name = "PORT")]
    pub tested_tcp_port: Option<u16>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Tests that require S3")]
pub struct ServiceOptions {
    /// Use this bucket in place of SeaweedFS, with the keys in AWS_ACCESS_KEY_ID and
    /// AWS_SECRET_ACCESS_KEY: `http[s]://HOST[:PORT]/BUCKET[/PREFIX]`
    #[arg(long, value_name = "URL")]
    pub s3_endpoint: Option<S3Endpoint>,
    /// A folder of files to upload to perf_s3_data, unless they are there already
    #[arg(long, value_name = "DIR")]
    pub s3_data: Option<PathBuf>,
    /// The SeaweedFS program [default: `weed` on PATH]
    #[arg(long, value_name = "PROGRAM")]
    pub weed: Option<PathBuf>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Files and listings")]
pub struct OutputOptions {
    /// The folder for the reports [default: target/perf]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Where results are kept over time: a folder, a ClickHouse server's URL, or `off`
    /// [default: .perf-history]
    #[arg(long, value_name = "PLACE")]
    pub history: Option<Location>,
    /// A lock file; runs that share it measure one at a time [default: one per user and machine]
    #[arg(long, value_name = "FILE")]
    pub lock: Option<PathBuf>,
    /// Read this in place of the nearest perf.toml
    #[arg(long, value_name = "FILE")]
    pub options_file: Option<PathBuf>,
    /// Run nothing; print each test's plan as a line of JSON
    #[arg(long)]
    pub print_plan: bool,
    /// Run nothing; list each query with its index, name and values
    #[arg(long)]
    pub list_queries: bool,
    /// Run nothing; print each query's text
    #[arg(long)]
    pub print_queries: bool,
    /// Run nothing; print each test's settings as --name=value
    #[arg(long)]
    pub print_settings: bool,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Labels in the report")]
pub struct LabelOptions {
    /// The CI workflow [default: $GITHUB_WORKFLOW, or `nightly` under --nightly]
    #[arg(long, value_name = "NAME")]
    pub workflow_name: Option<String>,
    /// Where the report will be found [default: the GitHub Actions run]
    #[arg(long, value_name = "URL")]
    pub report_url: Option<String>,
    /// The kind of machine [default: the firmware's product name]
    #[arg(long, value_name = "NAME")]
    pub instance_type: Option<String>,
    /// The name of this machine [default: its host name]
    #[arg(long, value_name = "NAME")]
    pub instance_id: Option<String>,
    /// The machine's image [default: $ImageOS and $ImageVersion]
    #[arg(long, value_name = "NAME")]
    pub image: Option<String>,
}

impl LifecycleOptions {
    pub fn pull_request(&self) -> Option<NonZeroU32> {
        self.pr_number.and_then(NonZeroU32::new)
    }
}
