//! Downloads a package with npm, so that the user's mirror and login apply; checks it; unpacks it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use itertools::Itertools;
use sha2::{Digest, Sha256};
use tokio::process::Command;

use super::progress::{Progress, print_line};
use super::releases::Release;
use crate::side::SideError;
use crate::side::child;

const LIBRARY_NAMES: [&str; 2] = ["libchdb.so", "libchdb.dylib"];
const WITHOUT_NPM: &str = "or name a libchdb that you already have with embedded:PATH";

#[derive(Debug, thiserror::Error)]
enum FetchError {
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
         not {expected}. Run again; if it recurs, the registry in `npm config get registry` \
         holds a bad copy, so choose another"
    )]
    Checksum { found: String, expected: &'static str },
    #[error("tar does not start: {0}. Install it")]
    NoTar(io::Error),
    #[error(
        "tar could not unpack it.{}\nSee that the cache folder has 1 GB free, and run again",
        quoted(.0)
    )]
    NotUnpacked(Output),
    #[error("the package holds no libchdb. Choose another registry, {WITHOUT_NPM}")]
    NoLibrary,
}

/// Returns the library, somewhere in the empty folder `work`.
pub async fn download(release: &Release, work: &Path) -> Result<PathBuf, SideError> {
    let package = release.package()?;
    let spec = package.spec();
    let failed =
        |why: FetchError| SideError(format!("cannot fetch ClickHouse {}: {why}", release.name));
    print_line(format_args!("fetching ClickHouse {} ({spec}), once", release.name));
    let progress = Progress::start();
    let archive = progress.watch(work, pack(&spec, work)).await.map_err(failed)?;
    progress.stage("checking and unpacking");
    if let Some(expected) = package.sha256 {
        check(&archive, expected).await.map_err(failed)?;
    }
    let library = unpack(&archive, work).await.map_err(failed)?;
    drop(progress);
    if package.sha256.is_none() {
        print_line(format_args!(
            "no SHA-256 is pinned for {}: only npm checked it",
            package.platform
        ));
    }
    Ok(library)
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
    let files = fs::read_dir(work).into_iter().flatten().flatten();
    let archive = files.map(|file| file.path()).find(|f| f.extension() == Some("tgz".as_ref()));
    let archive = archive.filter(|_| output.status.success());
    archive.ok_or_else(|| FetchError::NoArchive { spec: spec.to_owned(), output })
}

async fn check(archive: &Path, expected: &'static str) -> Result<(), FetchError> {
    let path = archive.to_owned();
    let found = tokio::task::spawn_blocking(move || sha256(&path)).await;
    let found = found.unwrap_or_else(|panic| Err(io::Error::other(panic)));
    let found = found.map_err(|error| FetchError::Unreadable(archive.to_owned(), error))?;
    if found == expected { Ok(()) } else { Err(FetchError::Checksum { found, expected }) }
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

async fn unpack(archive: &Path, work: &Path) -> Result<PathBuf, FetchError> {
    let mut tar = Command::from(child::command("tar"));
    tar.arg("--no-same-owner").arg("-xzf").arg(archive).arg("-C").arg(work);
    let output = run(&mut tar).await.map_err(FetchError::NoTar)?;
    if !output.status.success() {
        return Err(FetchError::NotUnpacked(output));
    }
    let mut candidates = LIBRARY_NAMES.iter().map(|name| work.join("package").join(name));
    candidates.find(|path| path.is_file()).ok_or(FetchError::NoLibrary)
}

async fn run(command: &mut Command) -> io::Result<Output> {
    command.stdin(Stdio::null()).kill_on_drop(true).output().await
}

/// Returns the first lines of stderr, each indented on a line of its own.
fn quoted(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    text.lines().take(8).map(|line| format!("\n    {line}")).join("")
}
