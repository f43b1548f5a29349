//! Builds a revision's version of the running test crate, and has it print its plans.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::{env, fs, io};

use itertools::Itertools;
use serde::Deserialize;

use super::checkout::{self, Checkout};
use crate::harness::messages::BadInput;
use crate::harness::project;
use crate::plan::Plan;

/// The user's options could leave tests out. The others describe the running package, and build
/// scripts that watch them would run again.
const CLEARED_VARIABLES: [&str; 5] =
    ["PERF_", "NEXTEST", "CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Checkout(#[from] checkout::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("cannot run cargo: {0}")]
    NoCargo(io::Error),
    #[error(
        "cargo ended with {0}; its messages are above. The revision is built from the files that \
         git has, so a relative `path` dependency must lie inside the repository"
    )]
    Failed(ExitStatus),
    #[error("the crate printed a plan that this release cannot read: {0}")]
    Plan(#[from] serde_json::Error),
}

/// How the running program was built.
pub struct Build {
    target_folder: PathBuf,
    profile: String,
}

impl Build {
    pub fn of_this_program() -> Result<Build, BadInput> {
        let program = env::current_exe().map_err(BadInput::new)?;
        // Cargo puts it in TARGET/PROFILE/deps, and starts it in its package's folder.
        let profile = program.ancestors().nth(2).filter(|_| Path::new("Cargo.toml").exists());
        let Some((target_folder, profile)) =
            profile.and_then(|it| it.parent().zip(it.file_name()?.to_str()))
        else {
            return Err(BadInput::new(
                "--reference-rev builds this crate again, so start it with `cargo test`",
            ));
        };
        let profile = if profile == "debug" { "test" } else { profile }.to_owned();
        Ok(Build { target_folder: target_folder.to_owned(), profile })
    }

    pub fn folder(&self) -> PathBuf {
        self.target_folder.join("perf-reference")
    }

    /// There are none if the revision lacks the crate or the target. `test` names an integration
    /// test; without it, the target is the library.
    pub fn plans(&self, checkout: &Checkout, test: Option<&str>) -> Result<Vec<Plan>, Error> {
        let Some(manifest) = checkout.follow(Path::new("Cargo.toml"))? else {
            return Ok(Vec::new());
        };
        lend_lock_file(checkout)?;
        let Some(package) = package_with_tests(&manifest, test)? else { return Ok(Vec::new()) };
        let target = test.map_or(vec!["--lib"], |name| vec!["--test", name]);
        let mut test = cargo("test", &manifest);
        test.args(["-p", &package]).args(target);
        test.args(["--profile", &self.profile, "--target-dir"]);
        if has_only_members(checkout, &manifest)? {
            // Cargo keeps the members that go through a wrapper apart from those that do not. The
            // two revisions thus share their dependencies, and neither replaces the other's code.
            test.arg(&self.target_folder).env("RUSTC_WORKSPACE_WRAPPER", "env");
        } else {
            test.arg(self.folder().join("target"));
        }
        let printed = output(test.args(["--", "--print-plan", "--options-file=/dev/null"]))?;
        // A test's body may print lines of its own.
        let plans = printed.lines().filter(|line| line.starts_with(r#"{"name":"#));
        Ok(plans.map(Plan::from_json).try_collect()?)
    }
}

/// The name of the manifest's package, if it has this target and the target calls `main!`.
fn package_with_tests(manifest: &Path, test: Option<&str>) -> Result<Option<String>, Error> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: String,
        manifest_path: PathBuf,
        targets: Vec<Target>,
    }
    #[derive(Deserialize)]
    struct Target {
        name: String,
        kind: Vec<String>,
        src_path: PathBuf,
    }

    let printed = output(cargo("metadata", manifest).args(["--no-deps", "--format-version=1"]))?;
    let Metadata { packages } = serde_json::from_str(&printed)?;
    let Some(package) = packages.into_iter().find(|it| it.manifest_path == manifest) else {
        return Ok(None);
    };
    let target = package.targets.iter().find(|target| match test {
        Some(name) => target.kind == ["test"] && target.name == name,
        None => target.kind.iter().any(|kind| kind.ends_with("lib")),
    });
    let source = target.map(|target| fs::read_to_string(&target.src_path)).transpose()?;
    Ok(source.is_some_and(|source| source.contains("main!")).then_some(package.name))
}

/// A revision without a lock file gets today's, and so the dependencies that are already built.
fn lend_lock_file(checkout: &Checkout) -> Result<(), Error> {
    let root = project::root();
    if let Some(manifest) = checkout.find(&root.join("Cargo.toml"))? {
        let (current, earlier) = (root.join("Cargo.lock"), manifest.with_file_name("Cargo.lock"));
        // This is a copy, since cargo may change it.
        if current.exists() && earlier.symlink_metadata().is_err() {
            fs::copy(current, earlier)?;
        }
    }
    Ok(())
}

/// Whether each package that is built from the checkout is a member of its workspace.
fn has_only_members(checkout: &Checkout, manifest: &Path) -> Result<bool, Error> {
    let list = |more: &[&str]| {
        output(cargo("tree", manifest).args(["--quiet", "--workspace", "--prefix=none"]).args(more))
    };
    let (members, all, root) = (list(&["--depth=0"])?, list(&[])?, checkout.root.to_string_lossy());
    let is_member = |line: &str| members.lines().any(|it| !it.is_empty() && line.starts_with(it));
    Ok(all.lines().filter(|line| line.contains(&*root)).all(is_member))
}

/// Cargo runs in the working directory, so that it has the same configuration as for this program.
fn cargo(subcommand: &str, manifest: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.arg(subcommand).arg("--manifest-path").arg(manifest);
    for (name, _) in env::vars_os() {
        if CLEARED_VARIABLES.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            cargo.env_remove(name);
        }
    }
    cargo
}

fn output(cargo: &mut Command) -> Result<String, Error> {
    let output =
        cargo.stdin(Stdio::null()).stderr(Stdio::inherit()).output().map_err(Error::NoCargo)?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(Error::Failed(output.status)),
    }
}
