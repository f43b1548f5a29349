//! `chperf history`

mod read;
mod render;
mod series;
mod shifts;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use perf_runtime::internal::harness::{BadInput, Flags, Options, print_error};
use perf_runtime::internal::history::{History, HistoryError};
use perf_runtime::internal::store;

use read::Selection;
use render::View;
use series::Scale;

/// Shows queries over time, and uploads stored reports
#[derive(clap::Args)]
#[command(after_help = "\
Exit code: 0 done, 2 bad input, 3 the history could not be reached or written.

Examples:
  chperf history show
  chperf history show joins 3 --relative
  chperf history upload target/perf/report.json --history https://ci@db:8443/perf
  chperf history sql \"SELECT test, max(wall_clock_sec) FROM test_times GROUP BY test\"")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Lists the tests, one test's queries, or one query's runs, and points at lasting shifts
    #[command(mut_args = hide_options_of_runs)]
    Show {
        #[command(flatten)]
        show: Show,
        #[command(flatten)]
        options: Flags,
    },
    /// Adds reports to the history; what is there already is not added again
    #[command(mut_args = hide_options_of_runs)]
    Upload {
        /// report.json files, or folders that hold one
        #[arg(required = true, value_name = "REPORT")]
        reports: Vec<PathBuf>,
        #[command(flatten)]
        options: Flags,
    },
    /// Runs a query on test_times, query_metrics and raw_runs, and prints TabSeparated
    #[command(mut_args = hide_options_of_runs)]
    Sql {
        /// One statement that only reads
        sql: String,
        #[command(flatten)]
        options: Flags,
    },
}

#[derive(clap::Args)]
#[group(skip)]
struct Show {
    /// A test's name
    test: Option<String>,
    /// A query's name, or its latest index
    query: Option<String>,
    /// client_time, server_time, memory_usage, read_rows, read_bytes, a ProfileEvent, or a
    /// workload's figure
    #[arg(long, value_name = "NAME", default_value = "client_time")]
    metric: String,
    /// Show times as multiples of the same run's calibration
    #[arg(long, conflicts_with = "metric")]
    relative: bool,
    /// How many of a test's latest runs to look at
    #[arg(long, value_name = "N", default_value = "100")]
    last: NonZeroUsize,
    /// Only the runs of this workflow
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
    /// Only the runs on this architecture
    #[arg(long, value_name = "NAME")]
    arch: Option<String>,
}

pub fn run(args: Args) -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|why| HistoryError::Broken(why.to_string()));
    match runtime.and_then(|runtime| runtime.block_on(execute(args.action))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(HistoryError::Refused(why)) => BadInput::new(why).exit(),
        Err(HistoryError::Broken(why)) => {
            print_error(why);
            ExitCode::from(3)
        }
    }
}

async fn execute(action: Action) -> Result<(), HistoryError> {
    match action {
        Action::Show { show, options } => {
            let options = options.resolve().map_err(refused)?;
            let view = show.view(&options);
            History::open(&options.history(), async |history| {
                print(match &show.test {
                    Some(test) => {
                        render::show_test(history, test, show.query.as_deref(), &view).await?
                    }
                    None => render::show_tests(history, &view).await?,
                });
                Ok(())
            })
            .await
        }
        Action::Upload { reports: paths, options } => {
            let location = options.resolve().map_err(refused)?.history();
            let reports = paths.iter().map(|path| store::read(path).map_err(refused));
            let reports = reports.collect::<Result<Vec<_>, _>>()?;
            History::create(&location, async |history| {
                for (path, tests) in paths.iter().zip(history.upload(&reports).await?) {
                    let (path, added, there) = (path.display(), tests.added, tests.already_there);
                    print(format!("{path}: tests added: {added}, already in {location}: {there}"));
                }
                Ok(())
            })
            .await
        }
        Action::Sql { sql, options } => {
            let location = options.resolve().map_err(refused)?.history();
            let mut write = |chunk: &[u8]| _ = std::io::stdout().write_all(chunk);
            History::open(&location, async |history| history.query(&sql, &mut write).await).await
        }
    }
}

impl Show {
    fn view(&self, options: &Options) -> View {
        View {
            selection: Selection {
                metric: self.metric.clone(),
                workflow: self.workflow.clone(),
                arch: self.arch.clone(),
                last: self.last.get(),
                calibration: options.selection.calibration_name().into(),
            },
            scale: if self.relative { Scale::Relative } else { Scale::Absolute },
            threshold: options.measuring.threshold.unwrap_or(0.05),
        }
    }
}

/// A closed pipe must not keep the engine from being stopped.
fn print(text: String) {
    _ = writeln!(std::io::stdout(), "{text}");
}

fn refused(why: impl ToString) -> HistoryError {
    HistoryError::Refused(why.to_string())
}

fn hide_options_of_runs(option: clap::Arg) -> clap::Arg {
    let is_shown = matches!(option.get_long(), Some("history" | "options-file"));
    let hidden = option.get_help_heading().is_some() && !is_shown;
    option.hide(hidden)
}
