//! Where ClickHouse publishes each build, and how it becomes a binary that is ready to start.

use std::env::consts::{ARCH, OS};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::error::BuildError;
use super::lookup;
use super::web::{Url, WebError};
use crate::side::build_name::{Build, Version};
use crate::side::child;
use crate::side::libraries::{Progress, print_line, run, untar};

pub const BINARY: &str = "clickhouse";
const PACKAGES: &str = "packages.clickhouse.com";
const CI_BUILDS: &str = "clickhouse-builds.s3.amazonaws.com";

/// ClickHouse's name for this processor: `amd` or `arm`.
pub fn architecture() -> Result<&'static str, BuildError> {
    match (OS, ARCH) {
        ("linux", "x86_64") => Ok("amd"),
        ("linux", "aarch64") => Ok("arm"),
        _ => Err(BuildError::Platform),
    }
}

/// Returns a folder that holds the binary of an exact build, inside the empty folder `work`.
pub async fn download(build: &Build, work: &Path) -> Result<PathBuf, BuildError> {
    let folder = work.join("build");
    fs::create_dir(&folder)?;
    let binary = folder.join(BINARY);
    match build {
        Build::Release(version) => package(version, work, &binary).await?,
        Build::Commit(commit) => {
            let hint = "Only the merge commits of master are built, and not all of them; choose \
                        another from `git log --first-parent`";
            ci_build(build, &format!("REFs/master/{commit}"), "masterci", hint, &binary).await?;
        }
        Build::PullRequest { number, commit } => {
            let hint = "Its release build may be running still, or may have been skipped; name an \
                        earlier commit as pr:NUMBER@SHA";
            let prefix = format!("PRs/{number}/{}", commit.as_deref().unwrap_or_default());
            ci_build(build, &prefix, "pr", hint, &binary).await?;
        }
    }
    Ok(folder)
}

async fn package(version: &Version, work: &Path, binary: &Path) -> Result<(), BuildError> {
    let channel = if lookup::release(version).await?.is_lts { "lts" } else { "stable" };
    let (name, architecture) = (format!("clickhouse-common-static-{version}"), architecture()?);
    let mut paths = vec![format!("/tgz/{channel}/{name}-{architecture}64.tgz")];
    // Older releases were packaged for x86-64 alone, and do not say so in their names.
    paths.extend((architecture == "amd").then(|| format!("/tgz/{channel}/{name}.tgz")));

    let archive = work.join("package.tgz");
    let progress = start(&Build::Release(version.clone()));
    let hint = "The oldest releases have no package, and the newest may not have one yet";
    let (path, sha512) = save_first(PACKAGES, &paths, hint, &archive, &progress).await?;
    progress.stage("checking and unpacking");
    let url = Url::at(PACKAGES, path)?;
    match Url::at(PACKAGES, &format!("{path}.sha512"))?.text().await {
        Ok(line) if line.split_whitespace().next() == Some(&sha512) => {}
        Ok(_) => return Err(BuildError::Checksum { url }),
        // Only the older packages lack one, so a mirror cannot switch the check off for the rest.
        Err(why) if why.is_absent() && *path != paths[0] => {
            print_line(format_args!("{url} has no checksum"))
        }
        Err(why) => return Err(why.into()),
    }
    untar(&archive, work).await?;
    let unpacked = work.join(name).join("usr/bin").join(BINARY);
    if !fs::symlink_metadata(&unpacked).is_ok_and(|found| found.is_file()) {
        return Err(BuildError::NoBinary(url));
    }
    Ok(fs::rename(unpacked, binary)?)
}

/// `workflow` is a folder that only newer builds have in their paths.
async fn ci_build(
    build: &Build,
    prefix: &str,
    workflow: &str,
    hint: &'static str,
    binary: &Path,
) -> Result<(), BuildError> {
    let file = format!("build_{}_release/{BINARY}", architecture()?);
    let paths = [format!("/{prefix}/{workflow}/{file}"), format!("/{prefix}/{file}")];
    let progress = start(build);
    let (path, _) = save_first(CI_BUILDS, &paths, hint, binary, &progress).await?;
    let url = Url::at(CI_BUILDS, path)?;

    // The file replaces itself with the real binary when it first runs. That must happen before
    // two sides share it, and it is the only check there is, since no checksum is published.
    progress.stage("unpacking");
    fs::set_permissions(binary, Permissions::from_mode(0o755))?;
    match run(Command::from(child::command(binary)).arg("--version")).await {
        Ok(output) if output.status.success() && output.stdout.starts_with(b"ClickHouse") => Ok(()),
        Ok(output) => Err(BuildError::NotClickhouse(url, output)),
        Err(why) => Err(BuildError::DoesNotStart(url, why)),
    }
}

fn start(build: &Build) -> Progress {
    print_line(format_args!("fetching ClickHouse {build}, once"));
    Progress::start()
}

/// Saves the first of `paths` that exists, and returns it with the file's SHA-512.
async fn save_first<'a>(
    host: &str,
    paths: &'a [String],
    hint: &'static str,
    file: &Path,
    progress: &Progress,
) -> Result<(&'a str, String), BuildError> {
    let mut tried = Vec::new();
    for path in paths {
        let url = Url::at(host, path)?;
        let saved = url.save(file, progress).await;
        if !saved.as_ref().is_err_and(WebError::is_absent) {
            return Ok((path, saved?));
        }
        tried.push(url);
    }
    Err(BuildError::NotPublished { tried, hint })
}
