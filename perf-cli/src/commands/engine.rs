//! `chperf engine`

use std::error::Error;
use std::ffi::OsStr;
use std::process::ExitCode;
use std::str::FromStr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use perf_runtime::internal::harness::{print, print_error};
use perf_runtime::internal::side::builds::{self, Build, Release};
use perf_runtime::internal::side::libraries::{Cache, Cached, DEFAULT, Package};

/// Lists, fetches and removes embedded releases and ClickHouse's own builds
#[derive(clap::Args)]
#[command(after_help = "\
A run fetches what it needs by itself. CHPERF_CACHE names the folder to keep engines in, and
CHPERF_MIRROR a site that stands in for those of ClickHouse's own builds.

Examples:
  chperf engine list
  chperf engine fetch 25.8 26.3
  chperf engine fetch release:25.8 pr:81944
  chperf engine remove 25.8")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Shows each release, whether it is LTS, and where it is cached
    List {
        /// Ask ClickHouse's site for its releases, and show the newest of each series instead
        #[arg(long)]
        releases: bool,
    },
    /// Downloads releases, unless they are cached, and prints their paths
    Fetch {
        /// An embedded release, or a build as release:VERSION, commit:SHA or pr:NUMBER
        #[arg(value_name = "RELEASE", default_value = DEFAULT, value_parser = release())]
        releases: Vec<Engine>,
    },
    /// Deletes releases from the cache
    Remove {
        /// An embedded release, or a build as release:VERSION, commit:SHA or pr:NUMBER
        #[arg(value_name = "RELEASE", required = true, value_parser = release())]
        releases: Vec<Engine>,
    },
}

#[derive(Clone)]
enum Engine {
    Embedded(Package),
    Build(Build),
}

/// Takes a build or an embedded release, and offers the latter to a shell's completion.
#[derive(Clone)]
struct EngineParser(PossibleValuesParser);

fn release() -> EngineParser {
    EngineParser(PossibleValuesParser::new(Package::all().map(|package| package.to_string())))
}

impl TypedValueParser for EngineParser {
    type Value = Engine;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Engine, clap::Error> {
        if value.to_str().is_some_and(Build::is_meant) {
            return Build::from_str.parse_ref(command, arg, value).map(Engine::Build);
        }
        let packages = self.0.clone().try_map(|name| Package::named(&name));
        packages.parse_ref(command, arg, value).map(Engine::Embedded)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        self.0.possible_values()
    }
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
        Action::List { releases: false } => list(&cache)?,
        Action::List { releases: true } => list_releases(&cache).await?,
        Action::Fetch { releases } => {
            for release in releases {
                let path = match release {
                    Engine::Embedded(package) => package.fetch(&cache).await?.path,
                    Engine::Build(build) => build.fetch(&cache).await?.1,
                };
                print(format_args!("{}\n", path.display()));
            }
        }
        Action::Remove { releases } => {
            for release in releases {
                let (release, removed) = match release {
                    Engine::Embedded(package) => {
                        (package.to_string(), package.remove(&cache).await?)
                    }
                    Engine::Build(build) => (build.to_string(), build.remove(&cache).await?),
                };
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
    for (build, cached) in builds::cached(cache) {
        print_row(&build.to_string(), "", "", &describe(cached));
    }
    print(
        "\nClickHouse's own binaries are release:VERSION, commit:SHA and pr:NUMBER.\n\
         `chperf engine list --releases` shows the versions.\n",
    );
    Ok(())
}

async fn list_releases(cache: &Cache) -> Result<(), Box<dyn Error>> {
    let (releases, cached) = (builds::releases().await?, builds::cached(cache));
    let print_row = |side: &str, note: &str, version: &str, date: &str, cached: &str| {
        print(format_args!("{side:13}  {note:3}  {version:13}  {date:10}  {cached}\n"));
    };
    print_row("side", "", "version", "date", "cache");
    for Release { version, is_lts, date } in builds::newest_of_each_series(releases) {
        let is_cached = cached.contains_key(&Build::Release(version.clone()));
        print_row(
            &Build::Release(version.series()).to_string(),
            if *is_lts { "LTS" } else { "" },
            &version.to_string(),
            date,
            if is_cached { "fetched" } else { "not fetched" },
        );
    }
    Ok(())
}

fn print_row(side: &str, note: &str, source: &str, cached: &str) {
    print(format_args!("{side:19}  {note:7}  {source:4}  {cached}\n"));
}

fn describe(cached: Cached) -> String {
    format!("{} ({} MB)", cached.path.display(), cached.bytes / 1_000_000)
}
