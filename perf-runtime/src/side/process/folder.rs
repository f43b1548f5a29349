//! The folders of a side that we start. A lock shows that a live run uses one.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use tempfile::TempDir;

use crate::side::SideError;

const PREFIX: &str = "chperf-side-";
const LOCK: &str = "chperf.lock";

/// A temporary folder that only this user can enter.
pub(in crate::side) struct PrivateFolder {
    folder: TempDir,
    _lock: File,
}

impl PrivateFolder {
    pub fn new() -> io::Result<PrivateFolder> {
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(std::path::absolute(std::env::temp_dir())?)?;
        // It gets its name only once it is held, so no other run can take it for abandoned.
        let unnamed = folder.path().join("lock.new");
        let lock = File::create(&unnamed)?;
        lock.lock()?;
        fs::rename(unnamed, folder.path().join(LOCK))?;
        Ok(PrivateFolder { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes the private folders of runs that were killed.
pub(in crate::side) fn remove_abandoned() {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
            && let Ok(lock) = File::open(entry.path().join(LOCK))
            && lock.try_lock().is_ok()
        {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Locks the user's `--data` folder for as long as the returned file stays open.
pub(super) async fn lock_data_folder(data: &Path) -> Result<(PathBuf, File), SideError> {
    let failed = |why| SideError(format!("cannot keep data in {}: {why}", data.display()));
    DirBuilder::new().recursive(true).mode(0o700).create(data).map_err(failed)?;
    let lock = crate::lock_file::open(&data.join(LOCK)).map_err(failed)?;
    // A run that has just ended may hold it a moment longer.
    for _ in 0..20 {
        match lock.try_lock() {
            Ok(()) => return Ok((data.canonicalize().map_err(failed)?, lock)),
            Err(TryLockError::Error(why)) => return Err(failed(why)),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
    Err(SideError(format!(
        "{} is in use by another run; wait for it to end, or give another --data",
        data.display()
    )))
}

/// The last lines of a log.
pub(in crate::side) fn tail(log: &Path) -> String {
    let mut bytes = Vec::new();
    _ = File::open(log).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(8192)))?;
        file.read_to_end(&mut bytes)
    });
    String::from_utf8_lossy(&bytes).trim().lines().tail(40).join("\n")
}
