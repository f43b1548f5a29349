//! Writes several files: all of them, or none.

use std::path::{self, Path, PathBuf};
use std::{fs, io};

use crate::Diagnostics;

#[derive(Default)]
pub(crate) struct Output {
    files: Vec<File>,
}

struct File {
    path: PathBuf,
    text: String,
    may_replace: bool,
}

enum Undo {
    Folder(PathBuf),
    File(PathBuf),
    Restore { kept: PathBuf, path: PathBuf },
}

impl Output {
    /// Adds a file. It is an error if a file with other text is already at the path.
    pub fn add(&mut self, path: PathBuf, text: impl ToString) {
        self.files.push(File { path, text: text.to_string(), may_replace: false });
    }

    pub fn replace(&mut self, path: PathBuf, text: impl ToString) {
        self.files.push(File { path, text: text.to_string(), may_replace: true });
    }

    pub fn add_if_absent(&mut self, path: PathBuf, text: &str) {
        if path.symlink_metadata().is_err() {
            self.add(path, text);
        }
    }

    /// `fix` is the advice for a file that is in the way.
    pub fn write(mut self, fix: &str) -> Result<(), Diagnostics> {
        self.files.retain(|it| !fs::read(&it.path).is_ok_and(|old| old == it.text.as_bytes()));
        let mut diagnostics = Diagnostics::default();
        for File { path, may_replace, .. } in &self.files {
            if path.is_dir() {
                diagnostics.error(None, format!("{} is a folder", path.display()), "move it away");
            } else if !may_replace && path.symlink_metadata().is_ok() {
                diagnostics.error(None, format!("{} exists, and differs", path.display()), fix);
            }
        }
        if diagnostics.has_errors() { Err(diagnostics) } else { self.commit() }
    }

    /// Writes everything to temporary files first, so that only renames remain.
    fn commit(&self) -> Result<(), Diagnostics> {
        let Some(first) = self.files.first() else { return Ok(()) };
        let failed = |file: &File, error: io::Error| {
            let cause = format!("cannot write {}: {error}", file.path.display());
            Diagnostics::of(cause, "nothing was changed; check the path, its rights and the disk")
        };
        let stage = stage_near(&first.path).map_err(|error| failed(first, error))?;
        let staged = |index: usize| stage.path().join(index.to_string());
        for (index, file) in self.files.iter().enumerate() {
            fs::write(staged(index), &file.text).map_err(|error| failed(file, error))?;
        }
        let mut done = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            if let Err(error) = put_in_place(&staged(index), &file.path, &mut done) {
                done.into_iter().rev().for_each(Undo::run);
                return Err(failed(file, error));
            }
        }
        Ok(())
    }
}

/// Makes a temporary folder on the same file system as the path.
fn stage_near(path: &Path) -> io::Result<tempfile::TempDir> {
    let path = path::absolute(path)?;
    let existing = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(&path);
    tempfile::Builder::new().prefix(".chperf-").tempdir_in(existing)
}

fn put_in_place(staged: &Path, path: &Path, done: &mut Vec<Undo>) -> io::Result<()> {
    // We write to the target of a symbolic link, so that the link survives.
    let path = path.canonicalize().or_else(|_| path::absolute(path))?;
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|it| !it.exists()).collect();
    for folder in missing.into_iter().rev() {
        if !folder.is_dir() {
            fs::create_dir(folder)?;
            done.push(Undo::Folder(folder.to_owned()));
        }
    }
    let undo = if let Ok(old) = path.metadata() {
        let kept = staged.with_extension("old");
        fs::copy(&path, &kept)?;
        fs::set_permissions(staged, old.permissions())?;
        Undo::Restore { kept, path: path.clone() }
    } else {
        Undo::File(path.clone())
    };
    fs::rename(staged, path)?;
    done.push(undo);
    Ok(())
}

impl Undo {
    /// Errors are ignored, since the one that caused the rollback is the one to report.
    fn run(self) {
        let _ = match self {
            Undo::Folder(path) => fs::remove_dir(path),
            Undo::File(path) => fs::remove_file(path),
            Undo::Restore { kept, path } => fs::rename(kept, path),
        };
    }
}
