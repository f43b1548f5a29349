//! `chperf rank`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{mem, slice};

use itertools::Itertools;
use perf_runtime::internal::harness::{BadInput, Extent, Flags, Layer, RawOption, read_init};
use perf_runtime::internal::plan::{Candidate, Plan};
use perf_runtime::internal::side::SideSpec;
use perf_runtime::internal::source::{candidates, validate};

use crate::files::run_files;
use crate::inputs;

/// Ranks several schemas or versions by each query's time, insert time and size on disk
#[derive(clap::Args)]
#[command(
    mut_args = hide_the_reference,
    after_help = "\
A CREATE in a candidate's file takes the place of the one with the same name in QUERIES or --init.
Its other statements run before the first INSERT. Schemas run on the side that --tested names.

Exit code: 0 ranked, 1 a different result or a failed expectation, 2 bad input, 3 a broken run.

Examples:
  chperf rank queries.sql --init schema.sql --init data.sql --candidate keys/*.sql
  chperf rank queries.sql --candidate embedded:25.8 embedded:26.3 embedded:26.7"
)]
pub struct Args {
    /// A .sql or .xml file, or a captured folder
    #[arg(value_name = "QUERIES")]
    queries: PathBuf,
    /// A .sql file, a folder of migrations, or a version such as embedded:26.3; the others are
    /// compared with the first
    #[arg(long, required = true, num_args = 1.., value_name = "FILE")]
    candidate: Vec<String>,
    #[command(flatten)]
    options: Flags,
}

pub fn run(args: Args) -> ExitCode {
    try_run(args).unwrap_or_else(|bad| bad.exit())
}

fn try_run(args: Args) -> Result<ExitCode, BadInput> {
    let mut options = args.options.resolve()?;
    if !options.sides.reference_init.is_empty() {
        return Err(BadInput::new("a ranking has no --reference-init; make that file a candidate"));
    }
    let tests = inputs::load(slice::from_ref(&args.queries))?;
    let (path, mut plan) = tests.into_iter().exactly_one().map_err(|tests| {
        let (path, count) = (args.queries.display(), tests.count());
        BadInput::new(format!("{path} holds {count} tests, and a ranking takes one; name its file"))
    })?;
    // A candidate may replace a table of `--init`, so that becomes a part of each one's setup.
    let init = [&mut options.sides.init, &mut options.sides.tested_init].map(mem::take).concat();
    let init = read_init(&init)?;
    plan.setup.splice(..0, init.clone());

    let read = |given: &String| candidate(given, &args.candidate, &plan);
    plan.candidates = args.candidate.iter().map(read).try_collect()?;
    plan.candidates.iter_mut().for_each(|candidate| candidate.init.clone_from(&init));
    candidates::number_repeats(&mut plan.candidates);
    validate(&plan).map_err(|problems| BadInput::new(problems.or_at(path.display())))?;

    // The command for a rerun is made of the options that were given.
    let (name, place) = ("candidate".to_owned(), "--candidate".to_owned());
    options.given.push(RawOption { name, values: args.candidate, layer: Layer::Flag, place });
    run_files(vec![(path, plan)], Extent::SomeFiles, &options)
}

fn candidate(given: &str, all: &[String], test: &Plan) -> Result<Candidate, BadInput> {
    let path = Path::new(given);
    if path.is_dir() || path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("sql")) {
        // Files of one name in several folders are told apart by their paths.
        let has_its_name = |other: &String| Path::new(other).file_stem() == path.file_stem();
        let is_ambiguous = all.iter().any(|other| other != given && has_its_name(other));
        let stem = path.file_stem().filter(|_| !is_ambiguous);
        let name = stem.map_or(given.into(), |stem| stem.to_string_lossy());
        return Ok(candidates::read(path, &name, test)?);
    }
    SideSpec::of_candidate(given).map_err(BadInput::new)?;
    Ok(Candidate::on_version(given, test))
}

fn hide_the_reference(option: clap::Arg) -> clap::Arg {
    let is_unused = option.get_long().is_some_and(|name| name.starts_with("reference"));
    if is_unused { option.hide(true) } else { option }
}
