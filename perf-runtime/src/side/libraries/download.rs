//! Downloads a package with npm or pip, so that the user's mirror and login apply. It is then
//! checked and unpacked.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use itertools::Itertools;
use sha2::{Digest, Sha256};
use tokio::process::Command;

use super::progress::{Progress, print_line};
use super::python::{self, Python, PythonError};
use super::releases::{Npm, Wheel};
use crate::side::child;

const LIBRARY_NAMES: [&str; 2] = ["libchdb.so", "libchdb.dylib"];
const WITHOUT_NPM: &str = "or name a libchdb that you already have with embedded:PATH";

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(
        "npm is not on the PATH. Install it (it comes with Node.js) and run again, {WITHOUT_NPM}"
    )]
    NoNpm,
    #[error("npm does not start: {0}. Repair it, {WITHOUT_NPM}")]
    NpmDoesNotStart(io::Error),
    #[error(
        "`npm pack {spec}` gave no archive ({}).{}\nCheck the network and \
         `npm config get registry`, then run again, {WITHOUT_NPM}",
        .output.status, quoted(.output)
    )]
    NoArchive { spec: String, output: Output },
    #[error("{}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error(
        "the download is damaged or altered, and was discarded: its SHA-256 is {found}, \
         not {expected}. Run again; if it recurs, the registry in `{settings}` \
         holds a bad copy, so choose another"
    )]
    Checksum { found: String, expected: &'static str, settings: &'static str },
    #[error("tar does not start: {0}. Install it")]
    NoTar(io::Error),
    #[error(
        "it could not be unpacked.{}\nSee that the cache folder has 1 GB free, and run again",
        quoted(.0)
    )]
    NotUnpacked(Output),
    #[error("the package holds no libchdb. Choose another registry, {WITHOUT_NPM}")]
    NoLibrary,
    #[error(transparent)]
    Python(#[from] PythonError),
    #[error("Python does not start: {0}")]
    PythonDoesNotStart(io::Error),
    #[error(
        "`pip download {spec}` gave no wheel ({}).{}\nCheck the network and `pip config list`, \
         then run again",
        .output.status, quoted(.output)
    )]
    NoWheel { spec: String, output: Output },
    #[error(
        "pip chose {0}, for which no checksum is pinned, so it was discarded. Check the index in \
         `pip config list`"
    )]
    UnknownWheel(String),
}

/// Returns the library, somewhere in the empty folder `work`.
pub(super) async fn library(
    name: &str,
    npm: &Npm,
    platform: &str,
    work: PathBuf,
) -> Result<PathBuf, FetchError> {
    let spec = npm.spec(platform);
    let (archive, progress) = with_progress(name, &spec, &work, pack(&spec, &work)).await?;
    if let Some(expected) = npm.sha256(platform) {
        check(&archive, expected, "npm config get registry").await?;
    }
    let library = unpack(&archive, &work).await?;
    drop(progress);
    if npm.sha256(platform).is_none() {
        print_line(format_args!("no SHA-256 is pinned for {platform}: only npm checked it"));
    }
    Ok(library)
}

/// Returns the wheel for `host`, unpacked into a folder inside the empty folder `work`.
pub(super) async fn wheel(
    name: &str,
    wheel: &Wheel,
    host: &Python,
    work: PathBuf,
) -> Result<PathBuf, FetchError> {
    let spec = format!("{}=={}", wheel.project, wheel.version);
    let (archive, _progress) =
        with_progress(name, &spec, &work, pip_download(&spec, wheel, host, &work)).await?;
    let file = archive.file_name().unwrap_or_default().to_string_lossy();
    let expected = wheel.sha256(&file).ok_or_else(|| FetchError::UnknownWheel(file.to_string()))?;
    check(&archive, expected, "pip config list").await?;

    let unpacked = work.join("unpacked");
    let mut unzip = Command::from(child::command(&host.program));
    unzip.args(["-I", "-S", "-m", "zipfile", "-e"]).args([&archive, &unpacked]);
    let output = run(&mut unzip).await.map_err(FetchError::PythonDoesNotStart)?;
    if output.status.success() { Ok(unpacked) } else { Err(FetchError::NotUnpacked(output)) }
}

async fn with_progress(
    name: &str,
    spec: &str,
    work: &Path,
    download: impl Future<Output = Result<PathBuf, FetchError>>,
) -> Result<(PathBuf, Progress), FetchError> {
    print_line(format_args!("fetching ClickHouse {name} ({spec}), once"));
    let progress = Progress::start();
    let archive = progress.watch(work, download).await?;
    progress.stage("checking and unpacking");
    Ok((archive, progress))
}

async fn pip_download(
    spec: &str,
    wheel: &Wheel,
    host: &Python,
    work: &Path,
) -> Result<PathBuf, FetchError> {
    let mut pip = Command::from(child::command(python::with_pip(host, &wheel.pythons).await?));
    pip.args(["-m", "pip", "download", spec, "--no-deps", "--only-binary=:all:", "--quiet"]);
    pip.args(["--no-cache-dir", "--no-input", "--disable-pip-version-check"]);
    pip.arg(format!("--python-version=3.{}", host.minor)).arg("--dest").arg(work);
    // Nothing is installed. The partial file in `work` shows how far the download is.
    pip.env("PIP_REQUIRE_VIRTUALENV", "false").env("TMPDIR", work);
    let output = run(&mut pip).await.map_err(FetchError::PythonDoesNotStart)?;
    let archive = file_with_extension(work, "whl").filter(|_| output.status.success());
    archive.ok_or_else(|| FetchError::NoWheel { spec: spec.to_owned(), output })
}

async fn pack(spec: &str, work: &Path) -> Result<PathBuf, FetchError> {
    let mut npm = Command::from(child::command("npm"));
    npm.args(["pack", spec, "--ignore-scripts", "--no-update-notifier", "--loglevel=error"]);
    // A cache of its own shows how far the download is, and keeps no second copy afterwards.
    npm.arg("--cache").arg(work.join("npm")).arg("--pack-destination").arg(work);
    let output = run(npm.current_dir(work)).await.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => FetchError::NoNpm,
        _ => FetchError::NpmDoesNotStart(error),
    })?;
    let archive = file_with_extension(work, "tgz").filter(|_| output.status.success());
    archive.ok_or_else(|| FetchError::NoArchive { spec: spec.to_owned(), output })
}

fn file_with_extension(folder: &Path, extension: &str) -> Option<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.map(|file| file.path()).find(|path| path.extension() == Some(extension.as_ref()))
}

async fn check(
    archive: &Path,
    expected: &'static str,
    settings: &'static str,
) -> Result<(), FetchError> {
    let path = archive.to_owned();
    let found = tokio::task::spawn_blocking(move || sha256(&path)).await;
    let found = found.unwrap_or_else(|panic| Err(io::Error::other(panic)));
    let found = found.map_err(|error| FetchError::Unreadable(archive.to_owned(), error))?;
    if found == expected { Ok(()) } else { Err(FetchError::Checksum { found, expected, settings }) }
}

fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher) = (File::open(path)?, Sha256::new());
    let mut buffer = vec![0; 1 << 20];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            length => hasher.update(&buffer[..length]),
        }
    }
}

pub async fn untar(archive: &Path, work: &Path) -> Result<(), FetchError> {
    let mut tar = Command::from(child::command("tar"));
    tar.arg("--no-same-owner").arg("-xzf").arg(archive).arg("-C").arg(work);
    let output = run(&mut tar).await.map_err(FetchError::NoTar)?;
    if output.status.success() { Ok(()) } else { Err(FetchError::NotUnpacked(output)) }
}

async fn unpack(archive: &Path, work: &Path) -> Result<PathBuf, FetchError> {
    untar(archive, work).await?;
    let mut candidates = LIBRARY_NAMES.iter().map(|name| work.join("package").join(name));
    candidates.find(|path| path.is_file()).ok_or(FetchError::NoLibrary)
}

pub async fn run(command: &mut Command) -> io::Result<Output> {
    command.stdin(Stdio::null()).kill_on_drop(true).output().await
}

/// Returns the first lines of stderr and the last, each indented on a line of its own.
pub fn quoted(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    // The cause of a Python traceback is in its last line.
    let lines = text.lines().take(7).chain(text.lines().skip(7).last());
    lines.map(|line| format!("\n    {line}")).join("")
}
