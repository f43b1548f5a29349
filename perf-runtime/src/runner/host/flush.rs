//! Writes one folder's files to disk, so that no timing includes that work.
//!
//! `syncfs` would also wait for whatever other programs have written to the same file system.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Linux starts to write a change back by itself after 30 s, so older files are left out.
const RECENT: Duration = Duration::from_secs(120);
/// Flushes that wait at the same time share one commit of the file system's journal.
const THREADS: usize = 16;

/// Errors are ignored, since a merge may remove a file at any moment.
pub async fn flush(folder: PathBuf) {
    let flush_all = move || {
        let files = changed_files(&folder, SystemTime::now() - RECENT);
        thread::scope(|scope| {
            for share in files.chunks(files.len().div_ceil(THREADS).max(1)) {
                scope.spawn(|| {
                    share.iter().flat_map(File::open).for_each(|it| _ = rustix::fs::fsync(it))
                });
            }
        });
    };
    _ = tokio::task::spawn_blocking(flush_all).await;
}

/// Links are not followed, since they lead to the same files again or to other people's.
fn changed_files(folder: &Path, since: SystemTime) -> Vec<PathBuf> {
    let (mut folders, mut files) = (vec![folder.to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(about) = entry.metadata() else { continue };
            // A copy may keep the time of modification, but not this one.
            let changed = UNIX_EPOCH + Duration::from_secs(about.ctime().unsigned_abs());
            if about.is_dir() {
                folders.push(entry.path());
            } else if about.is_file() && changed >= since {
                files.push(entry.path());
            }
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_recent_files_within_the_folder_are_flushed() {
        let root = tempfile::tempdir().unwrap();
        let [ours, theirs] = ["ours", "theirs"].map(|name| root.path().join(name));
        for folder in [&ours, &theirs] {
            fs::create_dir_all(folder.join("part")).unwrap();
            File::create(folder.join("part/data.bin")).unwrap().set_modified(UNIX_EPOCH).unwrap();
        }
        symlink(&theirs, ours.join("folder")).unwrap();
        symlink(theirs.join("part/data.bin"), ours.join("file")).unwrap();
        let now = SystemTime::now();
        assert_eq!(changed_files(&ours, now - RECENT), [ours.join("part/data.bin")]);
        assert!(changed_files(&ours, now + RECENT).is_empty());
    }
}
