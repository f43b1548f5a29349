//! Finds a Python that can load a wheel, and one that can fetch it.

use std::env;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use itertools::Itertools;
use tokio::process::Command;

use super::releases::Package;
use crate::side::child;

const VARIABLE: &str = "CHPERF_PYTHON";
const ANSWER_LIMIT: Duration = Duration::from_secs(60);

/// The wheels load only in CPython's usual build, which is 64-bit and has the GIL.
const DESCRIBE: &str = "import sys; print(sys.implementation.name, getattr(sys, 'abiflags', '?'), \
                        sys.maxsize > 2**32, sys.version_info[1], sys.executable, sep='\\n')";

pub struct Python {
    /// The interpreter itself, and not a shim that chooses one by the working directory.
    pub program: PathBuf,
    pub minor: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum PythonError {
    #[error(
        "it needs Python 3.{oldest} to 3.{newest}, but {found}. Install one, or name it in \
         {VARIABLE}. {}",
        other_sides()
    )]
    NoPython { oldest: u32, newest: u32, found: String },
    #[error(
        "no Python on the PATH has pip. Install it with `{} -m ensurepip` or your system's \
         python3-pip package. {}",
        .0.display(), other_sides()
    )]
    NoPip(PathBuf),
}

fn other_sides() -> String {
    let names = Package::all().filter(|it| !it.is_wheel()).map(|it| format!("embedded:{it}"));
    format!(
        "These sides need no Python: {} against each other, a libchdb as embedded:PATH, \
         release:VERSION, a clickhouse binary, and a server's URL",
        names.format(" and ")
    )
}

/// The first Python whose minor version is among `minors`.
pub async fn to_host(minors: &RangeInclusive<u32>) -> Result<Python, PythonError> {
    let chosen = env::var_os(VARIABLE).filter(|name| !name.is_empty());
    let mut unfit = Vec::new();
    for name in chosen.clone().map_or_else(|| on_path(minors), |name| vec![name]) {
        match describe(&name).await {
            Some(python) if minors.contains(&python.minor) => return Ok(python),
            Some(python) => unfit.push(format!("{} is 3.{}", name.display(), python.minor)),
            None => unfit.push(format!("{} is no working 64-bit CPython 3", name.display())),
        }
    }
    let found = match chosen {
        Some(_) => format!("{VARIABLE} is set, and {}", unfit.join(", ")),
        None if unfit.is_empty() => "no python3 is on the PATH".to_owned(),
        None => unfit.join(", "),
    };
    Err(PythonError::NoPython { oldest: *minors.start(), newest: *minors.end(), found })
}

/// `host` if it has pip, or else another Python that does: any pip can download for any Python.
pub async fn with_pip(
    host: &Python,
    minors: &RangeInclusive<u32>,
) -> Result<OsString, PythonError> {
    for name in [host.program.clone().into()].into_iter().chain(on_path(minors)) {
        if output(&name, &["-c", "import pip"]).await.is_some() {
            return Ok(name);
        }
    }
    Err(PythonError::NoPip(host.program.clone()))
}

fn on_path(minors: &RangeInclusive<u32>) -> Vec<OsString> {
    let versioned = minors.clone().rev().map(|minor| format!("python3.{minor}"));
    let names = ["python3".to_owned()].into_iter().chain(versioned).chain(["python".to_owned()]);
    // Every match is tried, since a virtual environment hides the system's Python.
    let programs = names.flat_map(|name| which::which_all(name).into_iter().flatten());
    programs.unique_by(|path| path.canonicalize().ok()).map(Into::into).collect()
}

async fn describe(name: &OsString) -> Option<Python> {
    let text = output(name, &["-I", "-S", "-c", DESCRIBE]).await?;
    let ("cpython", "" | "m", "True", minor, program) = text.lines().collect_tuple()? else {
        return None;
    };
    Some(Python { program: program.into(), minor: minor.parse().ok()? })
}

async fn output(program: &OsString, arguments: &[&str]) -> Option<String> {
    let mut command = Command::from(child::command(program));
    command.args(arguments).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(ANSWER_LIMIT, command.output()).await;
    let output = output.ok()?.ok().filter(|output| output.status.success())?;
    String::from_utf8(output.stdout).ok()
}
