//! `chperf report`

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use perf_runtime::internal::harness::{BadInput, Flags, print, print_error};
use perf_runtime::internal::outcome::Report;
use perf_runtime::internal::report::{self, Summary};
use perf_runtime::internal::store;

/// More batches than this are taken for a job's name, not for a count to check.
const MOST_BATCHES: usize = 10_000;

/// Renders a stored run again, or merges several into one report
#[derive(clap::Args)]
#[command(after_help = "\
Exit code: the report's, as for `chperf run`; 2 if a report cannot be read, 3 if it cannot be written.

Examples:
  chperf report
  chperf report batches/* --out merged
  chperf report batches/* --expect 1/2,2/2,large_joins --out merged")]
pub struct Args {
    /// report.json files, or the folders that hold them [default: the last run's]
    #[arg(value_name = "REPORT")]
    reports: Vec<PathBuf>,
    /// The folder to write to [default: that of the one report; required for several]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Fail unless there is a report for each of these batches and jobs [default: with --out, all M
    /// batches if a report is of a batch N/M]
    #[arg(long, value_name = "JOB", value_delimiter = ',')]
    expect: Vec<String>,
    /// Print only the summary, without each test's table
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(args: Args) -> ExitCode {
    try_run(args).unwrap_or_else(|bad| bad.exit())
}

fn try_run(mut args: Args) -> Result<ExitCode, BadInput> {
    if args.reports.is_empty() {
        args.reports.push(Flags::default().resolve()?.out());
    }
    let merged = merged(&args)?;
    let folder = folder(&args)?;
    store::check_folder(&folder).map_err(BadInput::new)?;
    if !args.quiet {
        for test in &merged.tests {
            print(report::terminal_titled(test) + "\n");
        }
    }
    let is_unchanged = args.out.is_none() && args.expect.is_empty();
    let write = if is_unchanged { store::write_renderings } else { store::write_all };
    if let Err(error) = write(&merged, &folder) {
        if !is_unchanged {
            let inputs = args.reports.iter().map(|path| store::json_path(path));
            store::remove_stale(&folder, &Vec::from_iter(inputs));
        }
        print_error(format_args!("{error}; choose another folder with --out"));
        return Ok(ExitCode::from(3));
    }
    let page = folder.join("report.html");
    print(report::terminal_summary(&merged, &page));
    Ok(Summary::of(&merged).exit_code.into())
}

fn merged(args: &Args) -> Result<Report, BadInput> {
    let reports = args.reports.iter().map(|path| store::read(path).map_err(BadInput::new));
    let mut merged = store::merge(reports.collect::<Result<_, _>>()?);
    // This applies to a single report too, which is what `batches/*` gives if all other jobs died.
    let expected = match args.expect.is_empty() && args.out.is_some() {
        true => sibling_batches(&merged),
        false => args.expect.clone(),
    };
    store::require_jobs(&mut merged, &expected);
    Ok(merged)
}

/// Lists all M batches, for each job `N/M` in the report.
fn sibling_batches(report: &Report) -> Vec<String> {
    let total = |job: &str| job.split_once('/')?.1.parse().ok().filter(|&m| m <= MOST_BATCHES);
    let totals: BTreeSet<usize> = store::jobs(report).filter_map(total).collect();
    totals.into_iter().flat_map(|m| (1..=m).map(move |n| format!("{n}/{m}"))).collect()
}

/// Unless told to, this replaces no `report.json` but the one that was read.
fn folder(args: &Args) -> Result<PathBuf, BadInput> {
    match (&args.out, args.reports.as_slice()) {
        (Some(folder), _) => Ok(folder.clone()),
        (None, [only]) => match store::json_path(only) {
            file if file.ends_with("report.json") => {
                Ok(file.with_file_name(".").components().collect())
            }
            file => Err(BadInput::new(format!(
                "{} is not called report.json; name a folder to write to with --out",
                file.display()
            ))),
        },
        (None, _) => Err(BadInput::new("name a folder for the merged report with --out")),
    }
}
