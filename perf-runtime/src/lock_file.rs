//! Opens a file that is only ever locked, never written.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

/// Creates the file if it is missing. Another user's file is opened for reading, which is enough
/// to lock it anywhere but on NFS.
pub fn open(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    File::options().create(true).append(true).open(path).or_else(|error| match error.kind() {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            File::open(path).or(Err(error))
        }
        _ => Err(error),
    })
}
