//! Writes a file whole or not at all, whether the disk fills or the process is killed.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// A finished file under a hidden name. It is removed unless it is published.
pub struct Draft {
    hidden: PathBuf,
    /// Its lock keeps other writers of the same name waiting.
    file: File,
}

impl Draft {
    /// The hidden name follows from `path`, so the next draft reuses one that a killed process left.
    pub fn write(
        path: &Path,
        fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> io::Result<Draft> {
        let name = path.file_name().unwrap_or_default().display();
        let hidden = path.with_file_name(format!(".{name}.chperf-draft"));
        let draft = Draft { file: claim(&hidden)?, hidden };
        draft.file.set_len(0)?;
        let mut buffered = BufWriter::new(&draft.file);
        fill(&mut buffered)?;
        // Some file systems report a full disk only now.
        buffered.into_inner()?.sync_data()?;
        Ok(draft)
    }

    /// Moves it to this path in the same folder, in place of any file there.
    pub fn publish(self, path: &Path) -> io::Result<()> {
        fs::rename(&self.hidden, path)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if is_at(&self.file, &self.hidden).unwrap_or(false) {
            _ = fs::remove_file(&self.hidden);
        }
    }
}

/// Writes the value to the file, as JSON.
pub fn replace_json(path: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    Draft::write(path, |to| Ok(serde_json::to_writer(to, value)?))?.publish(path)
}

fn claim(path: &Path) -> io::Result<File> {
    loop {
        let mut options = File::options();
        let file = options.create(true).append(true).custom_flags(libc::O_NOFOLLOW).open(path)?;
        // On a file system without locks, writers just do not wait for each other.
        _ = file.lock();
        // The writer that we waited for has published or removed its file.
        if is_at(&file, path)? {
            return Ok(file);
        }
    }
}

fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    match path.symlink_metadata() {
        Ok(named) => Ok(named.ino() == file.metadata()?.ino()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn names(folder: &Path) -> Vec<std::ffi::OsString> {
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).collect()
    }

    #[test]
    fn a_failed_write_changes_nothing_and_a_killed_one_is_tidied_by_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        fs::write(folder.join(".a.chperf-draft"), "half of something long").unwrap();
        replace_json(&folder.join("a"), &1).unwrap();
        let failed = Draft::write(&folder.join("a"), |to| {
            to.write_all(&[0; 100_000])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(failed.is_err());
        assert_eq!(names(folder), ["a"]);
        assert_eq!(fs::read_to_string(folder.join("a")).unwrap(), "1");
    }

    #[test]
    fn writers_of_one_name_take_turns() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        std::thread::scope(|scope| {
            for writer in 0..8 {
                scope.spawn(move || {
                    replace_json(&folder.join("a"), &vec![writer; 20_000]).unwrap();
                    let read: Vec<u8> =
                        serde_json::from_slice(&fs::read(folder.join("a")).unwrap()).unwrap();
                    assert_eq!(read, [read[0]; 20_000]);
                });
            }
        });
        assert_eq!(names(folder), ["a"]);
    }
}
