//! `chperf engine`

use std::error::Error;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use perf_runtime::internal::harness::{print, print_error};
use perf_runtime::internal::side::libraries::{Cache, Cached, DEFAULT, Package};

/// Lists, fetches and removes the embedded ClickHouse releases
#[derive(clap::Args)]
#[command(after_help = "\
A run fetches what it needs by itself. CHPERF_CACHE names the folder to keep engines in.

Examples:
  chperf engine list
  chperf engine fetch 25.8 26.3
  chperf engine remove 25.8")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Shows each release, whether it is LTS, and where it is cached
    List,
    /// Downloads releases with npm or pip, unless they are cached, and prints their paths
    Fetch {
        /// A release, such as 26.5
        #[arg(value_name = "RELEASE", default_value = DEFAULT, value_parser = release())]
        releases: Vec<Package>,
    },
    /// Deletes releases from the cache
    Remove {
        /// A release, such as 26.5
        #[arg(value_name = "RELEASE", required = true, value_parser = release())]
        releases: Vec<Package>,
    },
}

fn release() -> impl TypedValueParser<Value = Package> {
    let names = Package::all().map(|package| package.to_string());
    PossibleValuesParser::new(names).try_map(|name| Package::named(&name))
}

pub fn run(args: Args) -> ExitCode {
    match execute(args.action) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            print_error(error);
            ExitCode::from(3)
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn execute(action: Action) -> Result<(), Box<dyn Error>> {
    let cache = Cache::of_user()?;
    match action {
        Action::List => list(&cache)?,
        Action::Fetch { releases } => {
            for release in releases {
                print(format_args!("{}\n", release.fetch(&cache).await?.path.display()));
            }
        }
        Action::Remove { releases } => {
            for release in releases {
                let removed = release.remove(&cache).await?;
                if removed.is_empty() {
                    print(format_args!("{release} was not fetched\n"));
                }
                for cached in removed {
                    print(format_args!("removed {}\n", describe(cached)));
                }
            }
        }
    }
    Ok(())
}

fn list(cache: &Cache) -> Result<(), Box<dyn Error>> {
    print_row("side", "", "from", "cache");
    for package in Package::all() {
        let note = match package.to_string().as_str() {
            DEFAULT => "default",
            _ if package.release.is_lts => "LTS",
            _ => "",
        };
        let cached = package.cached(cache)?.into_iter().map(describe).join(", ");
        let cached = if cached.is_empty() { "not fetched" } else { &cached };
        let source = if package.is_wheel() { "PyPI" } else { "npm" };
        print_row(&format!("embedded:{package}"), note, source, cached);
    }
    Ok(())
}

fn print_row(side: &str, note: &str, source: &str, cached: &str) {
    print(format_args!("{side:19}  {note:7}  {source:4}  {cached}\n"));
}

fn describe(cached: Cached) -> String {
    format!("{} ({} MB)", cached.path.display(), cached.bytes / 1_000_000)
}
