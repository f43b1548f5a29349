//! The folder, which appears whole or not at all.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use perf_runtime::internal::harness::BadInput;
use tempfile::TempDir;

use super::error::CaptureError;

/// A hidden folder beside the real one. It is removed unless it is published.
pub struct Draft {
    hidden: TempDir,
    destination: PathBuf,
}

impl Draft {
    pub fn new(out: &Path) -> Result<Draft, CaptureError> {
        let unwritable = CaptureError::writing(out);
        if out.symlink_metadata().is_ok() {
            let why = format!(
                "{} exists, and is never replaced; name a new folder with --out",
                out.display()
            );
            return Err(BadInput::new(why).into());
        }
        let destination = path::absolute(out).map_err(&unwritable)?;
        let parent = destination.parent().unwrap_or(&destination);
        fs::create_dir_all(parent).map_err(&unwritable)?;
        let mut hidden = tempfile::Builder::new();
        hidden.prefix(".chperf-unfinished-").permissions(Permissions::from_mode(0o777));
        Ok(Draft { hidden: hidden.tempdir_in(parent).map_err(&unwritable)?, destination })
    }

    pub fn path(&self) -> &Path {
        self.hidden.path()
    }

    pub fn write(&self, name: &str, text: &str) -> Result<(), CaptureError> {
        fs::write(self.path().join(name), text)
            .map_err(CaptureError::writing(&self.destination.join(name)))
    }

    /// A rename fails if the folder has been given any file meanwhile.
    pub fn publish(self) -> Result<(), CaptureError> {
        fs::rename(self.path(), &self.destination)
            .map_err(CaptureError::writing(&self.destination))?;
        _ = self.hidden.keep();
        Ok(())
    }
}
