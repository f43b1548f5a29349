//! `chperf ycsb load|run`: one workload on one side, with YCSB's flags and lines.

mod args;
mod table;

use std::ffi::OsString;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::pin::pin;
use std::process::ExitCode;

use futures_util::FutureExt;
use jiff::Timestamp;

use self::args::{Args, Step};
use crate::harness::{BadInput, parse_or_exit, print_error, warn, with_password};
use crate::plan::Role;
use crate::runner::Signals;
use crate::side::{self, SessionConfig, Side, SideConfig, SideSpec};
use crate::workload::internal::{
    Driver, Job, Status, Summary, connect, status_line, write_summary,
};

const CALLS_FAILED: u8 = 1;
const BROKEN: u8 = 3;
const INTERRUPTED: u8 = 130;

/// Why a run ended without a summary.
enum Abort {
    BadInput(BadInput),
    Broken(String),
    Interrupted,
}

impl Abort {
    fn bad_input(message: impl Display) -> Abort {
        Abort::BadInput(BadInput::new(message))
    }

    fn broken(message: impl Display) -> Abort {
        Abort::Broken(message.to_string())
    }
}

/// The whole `main` of a program that is `chperf ycsb`, but knows the
/// [workloads and `Db`s](crate::workload) that are linked into it.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     perf_runtime::ycsb_main()
/// }
/// ```
pub fn ycsb_main() -> ExitCode {
    side::serve_if_engine();
    run(std::env::args_os().skip(1))
}

/// Takes the words from `load` or `run` on.
pub fn run(words: impl Iterator<Item = OsString>) -> ExitCode {
    let args = parse_or_exit(Args::from_words(words));
    let runtime = tokio::runtime::Runtime::new().map_err(Abort::broken);
    match runtime.and_then(|runtime| runtime.block_on(start(&args))) {
        Ok(code) => code,
        Err(Abort::BadInput(bad)) => bad.exit(),
        Err(Abort::Broken(message)) => fail(message, BROKEN),
        Err(Abort::Interrupted) => fail("interrupted before the first operation", INTERRUPTED),
    }
}

async fn start(args: &Args) -> Result<ExitCode, Abort> {
    let job = args.properties().and_then(|given| Job::new(&given)).map_err(Abort::bad_input)?;
    job.warnings.iter().for_each(warn);
    if args.step == Step::Load && job.settings.records.own.is_empty() {
        return Err(Abort::bad_input("there is nothing to load; set `recordcount`, with -P or -p"));
    }
    let config = side_config(args)?;
    if let Some(path) = &job.settings.export_file {
        // The file is tried now, so that a long run is not lost to a mistyped folder.
        let tried = File::options().append(true).create(true).open(path);
        tried.map_err(|error| {
            Abort::bad_input(format!("`exportfile` {}: {error}", path.display()))
        })?;
    }
    let signals = Signals::watch();
    let mut interrupt = pin!(signals.next_request().map(drop));
    let side = tokio::select! {
        side = Side::start(Role::Tested, config) => side.map_err(Abort::broken)?,
        () = &mut interrupt => return Err(Abort::Interrupted),
    };
    let prepared = tokio::select! {
        driver = prepare(&side, job, args) => driver,
        () = &mut interrupt => Err(Abort::Interrupted),
    };
    let ended = async { drive(prepared?, args, interrupt).await }.await;
    let crash = side.crash().await;
    side.stop().await;
    crash.map_or(ended, |log| Err(Abort::Broken(log)))
}

fn side_config(args: &Args) -> Result<SideConfig, Abort> {
    let spec: SideSpec =
        args.tested.parse().map_err(|why| Abort::bad_input(format!("--tested: {why}")))?;
    if spec.is_ours() && args.data.is_none() && args.step == Step::Load {
        warn("the records are lost when the engine stops; --data DIR keeps them for `run`");
    }
    Ok(SideConfig {
        spec: with_password(spec, Role::Tested),
        settings: args.tested_set.iter().cloned().collect(),
        // The layout is that of `chperf run`, so that tests can query what was loaded.
        data: args.data.as_ref().map(|folder| folder.join(Role::Tested.to_string())),
        ..SideConfig::default()
    })
}

async fn prepare(side: &Side, job: Job, args: &Args) -> Result<Driver, Abort> {
    let database = side.spec().database().map(str::to_owned);
    let config = SessionConfig { database, ..SessionConfig::default() };
    let mut session = side.session(config).await.map_err(Abort::broken)?;
    let table = table::prepare(&mut session, &job, args).await?;
    let connections = connect(&session, &table, job.workers()).await.map_err(Abort::broken)?;
    Driver::new(job, connections, rand::random()).map_err(Abort::broken)
}

async fn drive(
    mut driver: Driver,
    args: &Args,
    interrupt: impl Future<Output = ()>,
) -> Result<ExitCode, Abort> {
    let settings = driver.job.settings.clone();
    let phase = if args.step == Step::Load { driver.load() } else { driver.transactions() };
    let label = args.label.as_ref().map(|label| format!("{label} ")).unwrap_or_default();
    let report = |status: Status<'_>| {
        if args.status {
            let line = status_line(&status, Timestamp::now(), &settings.percentiles);
            let _ = writeln!(io::stderr(), "{label}{line}");
        }
    };
    let summary = driver.run_watched(phase, interrupt, report).await.map_err(Abort::broken)?;
    let write = |out: &mut dyn Write| write_summary(&mut BufWriter::new(out), &summary, &settings);
    let written = match &settings.export_file {
        Some(path) => File::create(path).and_then(|mut file| write(&mut file)),
        None => write(&mut io::stdout()),
    };
    let mut failures = summary.measurements.failures();
    failures.extend(driver.cleanup().await.err().map(|error| error.to_string()));
    let done = summary.measurements.operations;
    if let Some(wanted) = phase.operations.filter(|&all| args.step == Step::Load && done < all) {
        warn(format!("the load ended after {done} of {wanted} records"));
    }
    let code = conclude(&summary, &failures);
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Abort::broken(format!("cannot write the summary: {error}")))
        }
        _ => Ok(code),
    }
}

fn conclude(summary: &Summary, failures: &[String]) -> ExitCode {
    summary.shortfall().iter().for_each(warn);
    if summary.abandoned > 0 {
        warn(format!("{} operations did not return and are not counted", summary.abandoned));
    }
    failures.iter().for_each(print_error);
    match (summary.interrupted, failures) {
        (true, _) => ExitCode::from(INTERRUPTED),
        (false, []) => ExitCode::SUCCESS,
        (false, _) => ExitCode::from(CALLS_FAILED),
    }
}

fn fail(message: impl Display, code: u8) -> ExitCode {
    print_error(message);
    ExitCode::from(code)
}
