//! Finds a Python that can load a wheel, and one that can fetch it.

use std::env;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use tokio::process::Command;

use super::download::{FetchError, run};
use crate::side::child;

pub const VARIABLE: &str = "CHPERF_PYTHON";
const ANSWER_LIMIT: Duration = Duration::from_secs(60);

/// The wheels load only in CPython's usual build, which is 64-bit and has the GIL.
const DESCRIBE: &str = "import sys; print(sys.implementation.name, getattr(sys, 'abiflags', '?'), \
                        sys.maxsize > 2**32, sys.version_info[1], sys.executable, sep='\\n')";

pub struct Python {
    /// The interpreter itself, and not a shim that chooses one by the working directory.
    pub program: PathBuf,
    pub minor: u32,
}

/// The first Python whose minor version is among `minors`.
pub async fn to_host(minors: &RangeInclusive<u32>) -> Result<Python, FetchError> {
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
    Err(FetchError::NoPython { oldest: *minors.start(), newest: *minors.end(), found })
}

/// `host` if it has pip, or else another Python that does: any pip can download for any Python.
pub async fn with_pip(host: &Python, minors: &RangeInclusive<u32>) -> Result<OsString, FetchError> {
    for name in [host.program.clone().into()].into_iter().chain(on_path(minors)) {
        if output(&name, &["-c", "import pip"]).await.is_some() {
            return Ok(name);
        }
    }
    Err(FetchError::NoPip(host.program.clone()))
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
    let output = tokio::time::timeout(ANSWER_LIMIT, run(command.args(arguments))).await;
    let output = output.ok()?.ok().filter(|output| output.status.success())?;
    String::from_utf8(output.stdout).ok()
}
