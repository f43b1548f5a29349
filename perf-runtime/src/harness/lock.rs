//! Keeps two processes from measuring at once.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anstyle::AnsiColor;

use super::messages::{BadInput, print_labelled};

/// Waits for the lock in `path`, or for the user's own on this machine. It is held until the file is
/// closed, as it is however the process ends.
pub fn acquire(path: Option<&Path>) -> Result<File, BadInput> {
    let path = path.map_or_else(default_path, Path::to_owned);
    wait_for(&path).map_err(|error| {
        let path = path.display();
        BadInput::new(format!("cannot lock {path}: {error}; choose another file with --lock"))
    })
}

/// Opens a file that is only ever locked, never written.
pub fn open(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    File::options().create(true).append(true).open(path)
}

fn wait_for(path: &Path) -> io::Result<File> {
    let file = open(path)?;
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
