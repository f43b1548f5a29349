//! Downloads a package with npm, so that the user's mirror and login apply; checks it; unpacks it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use itertools::Itertools;
use sha2::{Digest, Sha256};
use tokio::process::Command;

use super::progress::{Progress, say};
use super::releases::Release;
use crate::side::SideError;
use crate::side::process::child;

const LIBRARY_NAMES: [&str; 2] = ["libchdb.so", "libchdb.dylib"];
const WITHOUT_NPM: &str = "or name a libchdb that you already have with embedded:PATH";

/// Returns the library, somewhere in the empty folder `work`.
pub async fn download(release: &Release, work: &Path) -> Result<PathBuf, SideError> {
    let package = release.package()?;
    let spec = package.spec();
    let failed = |why| SideError(format!("cannot fetch ClickHouse {}: {why}", release.name));
    say(format_args!("fetching ClickHouse {} ({spec}), once", release.name));
    let progress = Progress::start();
    let archive = progress.watching(work, pack(&spec, work)).await.map_err(failed)?;
    progress.stage("checking and unpacking");
    if let Some(expected) = package.sha256 {
        check(&archive, expected).await.map_err(failed)?;
    }
    let library = unpack(&archive, work).await.map_err(failed)?;
    drop(progress);
    if package.sha256.is_none() {
        say(format_args!("no SHA-256 is pinned for {}: only npm checked it", package.platform));
    }
    Ok(library)
}

async fn pack(spec: &str, work: &Path) -> Result<PathBuf, String> {
    let mut npm = Command::from(child::command("npm"));
    npm.args(["pack", spec, "--ignore-scripts", "--no-update-notifier", "--loglevel=error"]);
    // A cache of its own shows how far the download is, and keeps no second copy afterwards.
    npm.arg("--cache").arg(work.join("npm")).arg("--pack-destination").arg(work);
    let output = run(npm.current_dir(work)).await.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => format!(
            "npm is not on the PATH. Install it (it comes with Node.js) and run again, {WITHOUT_NPM}"
        ),
        _ => format!("npm does not start: {error}. Repair it, {WITHOUT_NPM}"),
    })?;
    let files = fs::read_dir(work).into_iter().flatten().flatten();
    let archive = files.map(|file| file.path()).find(|f| f.extension() == Some("tgz".as_ref()));
    archive.filter(|_| output.status.success()).ok_or_else(|| {
        format!(
            "`npm pack {spec}` gave no archive ({}).{}\nCheck the network and \
             `npm config get registry`, then run again, {WITHOUT_NPM}",
            output.status,
            quoted(&output)
        )
    })
}

async fn check(archive: &Path, expected: &str) -> Result<(), String> {
    let path = archive.to_owned();
    let found = tokio::task::spawn_blocking(move || sha256(&path)).await;
    let found = found.unwrap_or_else(|panic| Err(io::Error::other(panic)));
    let found = found.map_err(|error| format!("{}: {error}", archive.display()))?;
    if found == expected {
        return Ok(());
    }
    Err(format!(
        "the download is damaged or altered, and was discarded: its SHA-256 is {found}, \
         not {expected}. Run again; if it recurs, the registry in `npm config get registry` \
         holds a bad copy, so choose another"
    ))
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

async fn unpack(archive: &Path, work: &Path) -> Result<PathBuf, String> {
    let mut tar = Command::from(child::command("tar"));
    tar.arg("--no-same-owner").arg("-xzf").arg(archive).arg("-C").arg(work);
    let output = run(&mut tar).await;
    let output = output.map_err(|error| format!("tar does not start: {error}. Install it"))?;
    if !output.status.success() {
        return Err(format!(
            "tar could not unpack it.{}\nSee that the cache folder has 1 GB free, and run again",
            quoted(&output)
        ));
    }
    let mut candidates = LIBRARY_NAMES.iter().map(|name| work.join("package").join(name));
    let missing =
        || format!("the package holds no libchdb. Choose another registry, {WITHOUT_NPM}");
    candidates.find(|path| path.is_file()).ok_or_else(missing)
}

async fn run(command: &mut Command) -> io::Result<Output> {
    command.stdin(Stdio::null()).kill_on_drop(true).output().await
}

/// The start of what it complained of, each line indented on a line of its own.
fn quoted(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    text.lines().take(8).map(|line| format!("\n    {line}")).join("")
}
