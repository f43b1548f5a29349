//! Crates such as a user would write, and cargo to build them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Sandbox;

/// The root of this repository.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Shared by every such crate, so that the dependencies are built once.
pub fn user_target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("user-crates")
}

/// The `Cargo.toml` of a test crate; `more` goes on among its dependencies.
pub fn manifest(name: &str, more: &str) -> String {
    let runtime = checkout().join("perf-runtime");
    format!(
        "[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n\
         [lib]\nharness = false\n\n\
         [dependencies]\nperf-runtime = {{ path = {runtime:?} }}\n{more}\n"
    )
}

/// Pins the workspace in `folder` to the versions that this repository was built with.
pub fn lock_versions(folder: &Path) {
    fs::copy(checkout().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
}

impl Sandbox {
    /// `cargo SUBCOMMAND…` in `folder`, with the shared target folder.
    pub fn cargo(&self, folder: &Path, subcommand: &[&str]) -> Command {
        let mut cargo = self.program(env!("CARGO"));
        cargo.current_dir(folder).args(subcommand).arg("--target-dir").arg(user_target());
        cargo.env_remove("CARGO_TARGET_DIR").env("CARGO_PROFILE_DEV_DEBUG", "false");
        cargo.env("CARGO_TERM_COLOR", "never");
        cargo
    }
}
