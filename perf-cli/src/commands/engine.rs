//! `chperf engine`

use std::error::Error;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use perf_runtime::internal::harness::{print, print_error};
use perf_runtime::internal::side::libraries::{Cache, Cached, NEWEST, RELEASES, Release};

/// Lists, fetches and removes the embedded ClickHouse releases
#[derive(clap::Args)]
#[command(after_help = "\
A run fetches what it needs by itself. CHPERF_CACHE names the folder to keep engines in.

Examples:
  chperf engine list
  chperf engine fetch 26.5 26.7
  chperf engine remove 26.5")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Shows each release, and where it is cached
    List,
    /// Downloads releases with npm, unless they are cached, and prints their paths
    Fetch {
        /// A release, such as 26.5
        #[arg(value_name = "RELEASE", default_value = NEWEST, value_parser = release())]
        releases: Vec<&'static Release>,
    },
    /// Deletes releases from the cache
    Remove {
        /// A release, such as 26.5
        #[arg(value_name = "RELEASE", required = true, value_parser = release())]
        releases: Vec<&'static Release>,
    },
}

fn release() -> impl TypedValueParser<Value = &'static Release> {
    let names = RELEASES.iter().map(|release| release.name);
    PossibleValuesParser::new(names).try_map(|name| Release::named(&name))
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
        Action::List => {
            for release in RELEASES {
                let state = cache.find(release)?.map_or("not fetched".into(), describe);
                let default = if release.name == NEWEST { "default" } else { "" };
                print(format_args!("embedded:{}  {default:7}  {state}\n", release.name));
            }
        }
        Action::Fetch { releases } => {
            for release in releases {
                print(format_args!("{}\n", cache.fetch(release).await?.display()));
            }
        }
        Action::Remove { releases } => {
            for release in releases {
                print(match cache.remove(release).await? {
                    Some(cached) => format!("removed {}\n", describe(cached)),
                    None => format!("{} was not fetched\n", release.name),
                });
            }
        }
    }
    Ok(())
}

fn describe(cached: Cached) -> String {
    format!("{} ({} MB)", cached.path.display(), cached.bytes / 1_000_000)
}
