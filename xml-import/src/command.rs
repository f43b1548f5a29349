//! The `xml-import` command line.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use clap::Parser;
use itertools::Itertools;
use perf_runtime::internal::services::Needs;

use crate::convert::{self, Converted};
use crate::destination::Destination;
use crate::scaffold::Runtime;
use crate::{Diagnostics, Found, XmlTest, check, find};

const SUCCESS: u8 = 0;
const DIFFERENT: u8 = 1;
const BAD_INPUT: u8 = 2;

/// Converts ClickHouse's XML performance tests to a Rust crate, ready for `cargo test`
#[derive(Parser)]
#[command(name = "xml-import", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Args {
    /// .xml files, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The crate to write, or a test crate to add modules to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Where a new crate gets perf-runtime [default: where this program got it]
    #[arg(long, value_name = "PATH|GIT-URL")]
    runtime: Option<Runtime>,
    /// Replace modules, and their query and settings files, that exist and differ
    #[arg(long)]
    force: bool,
    /// Convert nothing, but say whether the crate's tests still equal the XML
    #[arg(long, conflicts_with = "force")]
    check: bool,
}

const AFTER_HELP: &str = "\
Exit status: 0 on success, 1 if --check finds a difference, 2 for an error.

Examples:
  xml-import tests/performance --out perf
  xml-import tests/performance --out perf --check";

/// The whole program, which returns its exit status. The first argument is its name.
pub fn run(
    args: impl IntoIterator<Item = OsString>,
    stdout: &mut dyn Write,
    stderr: &mut dyn Write,
) -> u8 {
    let args = match Args::try_parse_from(args) {
        Ok(args) => args,
        Err(usage) if usage.use_stderr() => return say(stderr, usage, BAD_INPUT),
        Err(help) => return say(stdout, help, SUCCESS),
    };
    let mut tell = |diagnostics: &Diagnostics| {
        if !diagnostics.is_empty() {
            let _ = writeln!(stderr, "{diagnostics}\n");
        }
    };
    let done = read(&args.paths, &mut tell).and_then(|tests| {
        let destination = Destination::open(&args.out)?;
        let mut converted = convert::all(&tests, &destination);
        let warnings = convert::format(&mut converted, &destination);
        if args.check {
            return check(&args, &destination, &converted);
        }
        tell(&warnings);
        write(&args, &destination, &converted, features(&tests))
    });
    match done {
        Ok((message, status)) => say(stdout, message, status),
        Err(error) => say(stderr, error, BAD_INPUT),
    }
}

fn say(stream: &mut dyn Write, message: impl ToString, status: u8) -> u8 {
    let _ = writeln!(stream, "{}", message.to_string().trim_end());
    status
}

/// Every test, if all of them can be converted. `tell` gets what is wrong with each.
fn read(
    paths: &[PathBuf],
    mut tell: impl FnMut(&Diagnostics),
) -> Result<Vec<XmlTest>, Diagnostics> {
    let (found, about_paths) = find(paths, &[]);
    tell(&about_paths);
    let (mut tests, mut first_paths) = (Vec::new(), HashMap::new());
    for file in found {
        let Found::Xml(mut test) = file else { continue };
        if let Some(first) = first_paths.insert(test.model.name.clone(), test.path.clone()) {
            let (first, second) = (first.display(), test.path.display());
            let cause = format!("{first} and {second} are tests of one name");
            test.diagnostics.error(None, cause, "rename one, or give each a crate of its own");
        }
        convert::refuse_unconvertible(&mut test);
        tell(&test.diagnostics);
        tests.push(*test);
    }
    let bad = tests.iter().filter(|test| test.diagnostics.has_errors()).count();
    let cause = match (bad, tests.len()) {
        (0, _) if !about_paths.has_errors() => return Ok(tests),
        (0, _) => "nothing was written".to_owned(),
        (bad, all) => format!("errors in {bad} of {}; nothing was written", count(all, "file")),
    };
    Err(Diagnostics::of(cause, ""))
}

/// The Cargo features of perf-runtime that these tests need.
fn features(tests: &[XmlTest]) -> &'static [&'static str] {
    let mut plans = tests.iter().flat_map(|test| &test.plan);
    if plans.any(|plan| Needs::of(plan, &[], &[]).has_s3()) { &["s3"] } else { &[] }
}

fn write(
    args: &Args,
    destination: &Destination,
    converted: &[Converted],
    features: &[&str],
) -> Result<(String, u8), Diagnostics> {
    let modules = converted.iter().map(|test| test.module.as_str());
    let mut output = destination.declare(modules, args.runtime.clone(), features)?;
    for (path, text) in converted.iter().flat_map(Converted::files) {
        let path = destination.sources().join(path);
        if args.force { output.replace(path, text) } else { output.add(path, text) }
    }
    output.write(if args.force {
        "move it away, or choose another --out"
    } else {
        "nothing was written; --check compares a module with its XML, and --force replaces it"
    })?;
    let (tests, folder) = (count(converted.len(), "test"), args.out.display());
    Ok((format!("Converted {tests}. To run, type `cargo test` in {folder}"), SUCCESS))
}

fn check(
    args: &Args,
    destination: &Destination,
    converted: &[Converted],
) -> Result<(String, u8), Diagnostics> {
    let differences = check::differences(destination, converted)?;
    let (tests, folder) = (count(converted.len(), "test"), args.out.display());
    if differences.is_empty() {
        return Ok((format!("{folder} equals the XML: {tests}"), SUCCESS));
    }
    let (different, list) = (differences.len(), differences.iter().format("\n"));
    let fix = "edit either, or convert again with --force";
    Ok((
        format!("{list}\n\n{folder} differs from the XML in {different} of {tests}; {fix}"),
        DIFFERENT,
    ))
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
