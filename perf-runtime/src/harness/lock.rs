//! Keeps two processes from measuring at once.

use std::fs::{File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anstyle::AnsiColor;

use super::messages::{BadInput, print_labelled};
use crate::lock_file;

/// Waits for the lock in `path`, or for the user's own on this machine. It is held until the file is
/// closed, as it is however the process ends.
pub fn acquire(path: Option<&Path>) -> Result<File, BadInput> {
    let is_for_all = path.is_some_and(|path| !path.exists());
    let path = path.map_or_else(default_path, Path::to_owned);
    wait_for(&path, is_for_all).map_err(|error| {
        let path = path.display();
        BadInput::new(format!("cannot lock {path}: {error}; choose another file with --lock"))
    })
}

fn wait_for(path: &Path, is_for_all: bool) -> io::Result<File> {
    let file = lock_file::open(path)?;
    if is_for_all {
        // The umask must not keep out the other users who are to share it.
        _ = file.set_permissions(Permissions::from_mode(0o666));
    }
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            let why = format!("another run is measuring, and holds the lock {}", path.display());
            print_labelled(AnsiColor::Cyan, "waiting", why);
            file.lock()?;
        }
        Err(TryLockError::Error(error)) => return Err(error),
    }
    Ok(file)
}

/// The file is not under `TMPDIR`, which differs between a user's sessions, nor under the home
/// folder, which several machines may share.
fn default_path() -> PathBuf {
    format!("/tmp/chperf-{}.lock", rustix::process::getuid().as_raw()).into()
}
