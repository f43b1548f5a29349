//! `chperf init`

mod captured;
mod query_log;
mod source;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::value_parser;
use perf_runtime::internal::harness::{BadInput, print, warn};
use perf_runtime::internal::side::SideSpec;
use xml_import::scaffold::{self, Runtime};

use super::capture::{self, server};

/// Writes a small test crate that runs as it is
#[derive(clap::Args)]
#[command(after_help = "\
No file is replaced. The server's password comes from its URL, or from PERF_PASSWORD.

Examples:
  chperf init my-perf
  chperf init my-perf --from-capture workload
  chperf init my-perf --from-query-log http://reader@db:8123 --top 10")]
pub struct Args {
    /// Where the crate goes
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Make a test of this folder from `chperf capture`
    #[arg(long, value_name = "DIR", conflicts_with = "from_query_log")]
    from_capture: Option<PathBuf>,
    /// Take the costliest distinct SELECTs of this server's system.query_log; only reads
    #[arg(long, value_name = "URL", value_parser = server::url)]
    from_query_log: Option<SideSpec>,
    /// How many queries to take
    #[arg(long, value_name = "N", default_value_t = 20, requires = "from_query_log",
        value_parser = value_parser!(u16).range(1..=1000))]
    top: u16,
    /// How far back to look
    #[arg(long, value_name = "N", default_value_t = 7, requires = "from_query_log",
        value_parser = value_parser!(u16).range(1..=3650))]
    days: u16,
    /// The perf-runtime to depend on [default: the one that chperf was built from]
    #[arg(long, value_name = "PATH|GIT-URL")]
    runtime: Option<Runtime>,
}

pub fn run(args: Args) -> ExitCode {
    let converted = match args.from_capture.as_deref().map(captured::convert).transpose() {
        Ok(converted) => converted,
        Err(bad) => return bad.exit(),
    };
    let (module, source) = match (&converted, &args.from_query_log) {
        (Some(converted), _) => ("workload", converted.source.clone()),
        (None, None) => ("example", include_str!("example.rs").to_owned()),
        (None, Some(server)) => match query_log::costliest(server, args.top, args.days) {
            Ok(queries) => ("query_log", source::module(&queries, args.days)),
            Err(error) => return capture::exit(error),
        },
    };
    // The tests are likely to run on servers that are reached as this one was.
    let features = args.from_query_log.as_ref().map(SideSpec::features).unwrap_or_default();
    let created = scaffold::create(&args.folder, args.runtime, &features, &[(module, &source)]);
    if let Err(diagnostics) = created {
        return BadInput::new(diagnostics).exit();
    }
    if let Some(Err(bad)) = converted.map(|converted| converted.copy_sample(&args.folder)) {
        return bad.exit();
    }
    let (folder, tests) = (args.folder.display(), args.folder.join(format!("src/{module}.rs")));
    let command = if args.from_query_log.is_some() {
        warn(format_args!(
            "the queries keep their literals, which may be private; read {} before you share it",
            tests.display()
        ));
        source::COMMAND
    } else {
        "cargo test"
    };
    print(format_args!("Wrote {}. In {folder}, run:\n  {command}\n", tests.display()));
    ExitCode::SUCCESS
}
