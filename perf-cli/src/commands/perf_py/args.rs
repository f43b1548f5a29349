//! `perf.py`'s flags, and what they mean to the runner.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::ArgAction::Set;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use perf_runtime::internal::harness::{BadInput, fraction, limit, seconds, with_password};
use perf_runtime::internal::measure::{ClassicRule, FailurePolicy, MethodChoice, Purge, Rules};
use perf_runtime::internal::plan::Role;
use perf_runtime::internal::runner::{Permissions, RunConfig, Safety};
use perf_runtime::internal::side::{SideConfig, SideSpec};

use super::iceberg::TableEngine;

/// `perf.py` leaves a test's budget to whoever calls it.
const NO_BUDGET: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Runs one XML test with the flags, output lines and exit codes of ClickHouse's perf.py
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    infer_long_args = true,
    after_help = "\
Like perf.py, it runs the test as written in the database `default`, and its drop queries remove
whatever they name. On a server whose data matters, use `chperf run`.

Exit code: 0 for success, a skip or a regression; 1 for a failure; 2 for bad usage.

Examples:
  chperf perf-py joins.xml --host localhost localhost --port 9001 9002
  chperf perf-py joins.xml --print-queries --queries-to-run 3"
)]
pub struct Args {
    /// The test's XML file
    pub file: PathBuf,
    /// The reference's host, then the tested server's; one server alone is the tested one
    #[arg(long, num_args = 1.., action = Set, default_value = "localhost")]
    host: Vec<String>,
    /// Each server's port for the native protocol
    #[arg(long, num_args = 1.., action = Set, default_value = "9000")]
    port: Vec<u16>,
    /// Each server's HTTP port, for shell queries
    #[arg(long, value_name = "PORT", num_args = 1.., action = Set, default_value = "8123")]
    http_port: Vec<u16>,
    /// Each server's clickhouse binary, for shell queries [default: the one on PATH]
    #[arg(long, num_args = 1.., action = Set)]
    binary: Vec<PathBuf>,
    /// The user on every server
    #[arg(long, default_value = "default")]
    user: String,
    /// That user's password [default: PERF_PASSWORD]
    #[arg(long)]
    password: Option<String>,
    /// Connect with TLS
    #[arg(long)]
    secure: bool,
    /// Raise the minimum number of runs to this; ignored beside --min-runs
    #[arg(long, value_name = "N")]
    runs: Option<usize>,
    /// The minimum number of runs [default: 5]
    #[arg(long, value_name = "N")]
    min_runs: Option<NonZeroUsize>,
    /// Stop once the relative noise is at most this
    #[arg(long, value_name = "FRACTION", default_value = "0.08", value_parser = fraction)]
    tau: f64,
    /// The maximum number of runs
    #[arg(long, value_name = "N", default_value = "7")]
    cap: NonZeroUsize,
    /// The maximum number of runs of a fast query
    #[arg(long, value_name = "N", default_value = "30")]
    cap_fast: NonZeroUsize,
    /// A query that takes less than this counts as fast
    #[arg(long, value_name = "SECONDS", default_value = "0.02", value_parser = seconds)]
    fast_query_seconds: Duration,
    /// Run a random sample of this many queries; 0 is all
    #[arg(long, value_name = "N")]
    max_queries: Option<usize>,
    /// Exempt a test with run_all_queries from --max-queries
    #[arg(long)]
    soft_max_queries: bool,
    /// Run only the queries with these indexes
    #[arg(long, value_name = "INDEX", num_args = 0.., action = Set)]
    pub queries_to_run: Vec<usize>,
    /// The time limit of a timed run
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = limit)]
    max_query_seconds: Duration,
    /// The time limit of a query's first, untimed run
    #[arg(long, value_name = "SECONDS", default_value = "180", value_parser = limit)]
    prewarm_max_query_seconds: Duration,
    /// Profile each changed query for this long
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    profile_seconds: Duration,
    /// Profile unchanged queries too
    #[arg(long)]
    profile_all_queries: bool,
    /// Run a test that is tagged long; also tolerate timeouts and failing shell queries on the
    /// reference
    #[arg(long)]
    pub long: bool,
    /// Print the queries and exit
    #[arg(long)]
    pub print_queries: bool,
    /// Print the settings as --name=value and exit
    #[arg(long)]
    pub print_settings: bool,
    /// Skip teardown, so that the test's tables stay
    #[arg(long)]
    keep_created_tables: bool,
    /// Skip setup and teardown, and query the tables that exist
    #[arg(long)]
    pub use_existing_tables: bool,
    /// Stop background merges between setup and teardown
    #[arg(long)]
    stop_merges: bool,
    /// When to run SYSTEM JEMALLOC PURGE
    #[arg(long, value_name = "WHEN", default_value = "before-each-run")]
    jemalloc_purge: Purge,
    /// Create the test's MergeTree and Memory tables as Iceberg tables
    #[arg(long, value_name = "ENGINE")]
    pub table_engine: Option<TableEngine>,
    /// The pull request under test, for do_not_check_in_pr; 0 is none
    #[arg(long, value_name = "N", default_value = "0")]
    pr_number: u32,
}

/// One server, taken from the same position of --host, --port and the other lists.
pub struct Server<'a> {
    pub host: &'a str,
    pub port: u16,
    pub user: &'a str,
    pub secure: bool,
    http_port: Option<u16>,
    binary: Option<&'a PathBuf>,
}

impl Args {
    /// Returns one or two servers. The tested one is last.
    pub fn servers(&self) -> Result<Vec<Server<'_>>, BadInput> {
        fn nth<T>(list: &[T], at: usize) -> Option<&T> {
            list.get(at).or(list.first())
        }
        let count = self.host.len().max(self.port.len());
        if count > 2 {
            return Err(BadInput::new(format!(
                "--host and --port name {count} servers; give the reference and the tested one, \
                 or the tested one alone"
            )));
        }
        let server = |at| {
            Some(Server {
                host: nth(&self.host, at)?,
                port: *nth(&self.port, at)?,
                user: &self.user,
                secure: self.secure,
                http_port: nth(&self.http_port, at).copied(),
                binary: nth(&self.binary, at),
            })
        };
        Ok((0..count).filter_map(server).collect())
    }

    pub fn run_config(&self, servers: &[Server<'_>]) -> Result<RunConfig, BadInput> {
        let (tested, others) = servers.split_last().expect("--host has a default");
        let reference = others.first().map(|server| self.side(server, Role::Reference));
        Ok(RunConfig {
            reference: reference.transpose()?,
            tested: self.side(tested, Role::Tested)?,
            rules: self.rules(),
            safety: Safety::Unchecked,
            permissions: Permissions::ALL,
            pr_number: NonZeroU32::new(self.pr_number),
            queries_to_run: Some(self.queries_to_run.clone()),
            max_queries: self.max_queries,
            soft_max_queries: self.soft_max_queries,
            stop_merges: self.stop_merges,
            keep_created_tables: self.keep_created_tables,
            use_existing_tables: self.use_existing_tables,
            skip_confirmation: true,
            test_budget: Some(NO_BUDGET),
            profile_time: Some(self.profile_seconds).filter(|time| !time.is_zero()),
            profile_all_queries: self.profile_all_queries,
            profile_allocations: true,
            ..RunConfig::default()
        })
    }

    fn rules(&self) -> Rules {
        Rules {
            method: MethodChoice::Classic,
            runs: self.runs.filter(|_| self.min_runs.is_none()),
            classic: ClassicRule {
                min_runs: self.min_runs.map_or(ClassicRule::default().min_runs, NonZeroUsize::get),
                tau: self.tau,
                cap: self.cap.get(),
                cap_fast: self.cap_fast.get(),
                fast_query: self.fast_query_seconds,
            },
            run_limit: self.max_query_seconds,
            prewarm_limit: self.prewarm_max_query_seconds,
            failure_policy: if self.long {
                FailurePolicy::Lenient
            } else {
                FailurePolicy::Ordinary
            },
            purge: Some(self.jemalloc_purge),
            inspect: false,
            digest_results: true,
            ..Rules::default()
        }
    }

    fn side(&self, server: &Server<'_>, role: Role) -> Result<SideConfig, BadInput> {
        let mut spec = server.spec()?;
        if let Some(password) = &self.password {
            spec = spec.with_password(password);
        }
        Ok(SideConfig {
            spec: with_password(spec, role),
            binary: server.binary.cloned(),
            http_port: server.http_port,
            keeps_server_settings: true,
            ..SideConfig::default()
        })
    }
}

impl Server<'_> {
    fn spec(&self) -> Result<SideSpec, BadInput> {
        let Server { host, port, user, secure, .. } = *self;
        // The value is not repeated, since it may be `user:password@host`.
        let not_a_host =
            || BadInput::new("--host: expected a name or an address alone; see --port and --user");
        if host.contains(['@', '/']) {
            return Err(not_a_host());
        }
        let scheme = if secure { "tcps" } else { "tcp" };
        let user = utf8_percent_encode(user, NON_ALPHANUMERIC);
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        format!("{scheme}://{user}@{host}:{port}/default").parse().map_err(|_| not_a_host())
    }
}
