//! Finds the user's project from the working directory, which under cargo is the package's.

use std::env;
use std::path::{Path, PathBuf};

/// Finds the nearest `perf.toml`, no higher than the repository or, outside one, the workspace.
pub fn options_file() -> Option<PathBuf> {
    let here = env::current_dir().ok()?;
    let top = ancestor_with(&here, ".git")
        .or_else(|| ancestor_with(&here, "Cargo.lock"))
        .unwrap_or(&here);
    let folder = ancestor_with(&here, "perf.toml").filter(|folder| folder.starts_with(top))?;
    Some(folder.join("perf.toml"))
}

/// Returns the workspace's folder or, outside one, the working directory.
pub fn root() -> PathBuf {
    let here = env::current_dir().unwrap_or_default();
    ancestor_with(&here, "Cargo.lock").unwrap_or(&here).to_owned()
}

pub fn target_folder() -> PathBuf {
    let name = env::var_os("CARGO_TARGET_DIR").filter(|name| !name.is_empty());
    root().join(name.unwrap_or("target".into()))
}

fn ancestor_with<'a>(start: &'a Path, name: &str) -> Option<&'a Path> {
    start.ancestors().find(|folder| folder.join(name).exists())
}
