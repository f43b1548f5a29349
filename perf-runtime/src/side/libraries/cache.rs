//! The folder of fetched engines. An entry, which is a file or a folder, appears in it whole or
//! not at all.

use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use itertools::Itertools;
use tempfile::TempDir;

use super::progress::print_line;
use crate::side::SideError;

const VARIABLE: &str = "CHPERF_CACHE";
const LOCK_POLL: Duration = Duration::from_millis(100);

pub struct Cache {
    folder: PathBuf,
}

pub struct Cached {
    pub path: PathBuf,
    pub bytes: u64,
}

impl Cache {
    /// Opens the cache under `CHPERF_CACHE`, or else under the user's cache folder.
    pub fn of_user() -> Result<Cache, SideError> {
        let chosen = env::var_os(VARIABLE).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("chperf")));
        // Engines run in folders of their own, where a relative path would mean something else.
        let root = root.and_then(|root| path::absolute(root).ok()).ok_or_else(|| {
            SideError(format!("there is no cache folder for engines; set {VARIABLE} to one"))
        })?;
        Ok(Cache { folder: root.join("engines") })
    }

    /// The entries whose names pass `is_wanted`, in order.
    pub(in crate::side) fn entries(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Cached> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let wanted = entries.filter(|entry| entry.file_name().to_str().is_some_and(&is_wanted));
        wanted.map(|entry| entry.path()).sorted().map(Cached::at).collect()
    }

    /// Returns the entry `name`, which must have an extension. If it is missing, `make` gets an
    /// empty folder and returns the entry inside it. `release` is for messages.
    pub(in crate::side) async fn get_or_make<F>(
        &self,
        name: &str,
        release: &str,
        make: impl FnOnce(PathBuf) -> F,
    ) -> Result<PathBuf, SideError>
    where
        F: Future<Output = Result<PathBuf, SideError>>,
    {
        let entry = self.folder.join(name);
        if entry.exists() {
            return Ok(entry);
        }
        let _lock = self.lock(release, &entry).await?;
        if entry.exists() {
            return Ok(entry);
        }
        let work = self.work_folder(&entry)?;
        let made = make(work.path().to_owned()).await?;
        // Without the sync, a power cut could leave a file of the right name and no content.
        let synced = files(&made).iter().try_for_each(|file| File::open(file)?.sync_all());
        synced.and_then(|()| fs::rename(made, &entry)).map_err(|error| self.unwritable(error))?;
        Ok(entry)
    }

    /// Removes an entry and returns what it was. Engines that have loaded it keep running.
    pub(in crate::side) async fn remove_entry(
        &self,
        name: &str,
        release: &str,
    ) -> Result<Option<Cached>, SideError> {
        let entry = self.folder.join(name);
        let _lock = self.lock(release, &entry).await?;
        let work = self.work_folder(&entry)?;
        if !entry.exists() {
            return Ok(None);
        }
        let cached = Cached::at(entry);
        // It is moved first, so that no run finds half of a folder.
        fs::rename(&cached.path, work.path().join(name)).map_err(|error| self.unwritable(error))?;
        Ok(Some(cached))
    }

    /// Takes the entry's lock. It polls, so that the wait can be cancelled.
    async fn lock(&self, release: &str, entry: &Path) -> Result<File, SideError> {
        let open = || File::options().create(true).append(true).open(entry.with_extension("lock"));
        let file = fs::create_dir_all(&self.folder).and_then(|()| open());
        let file = file.map_err(|error| self.unwritable(error))?;
        let mut announced = false;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(self.unwritable(error)),
                Err(TryLockError::WouldBlock) if announced => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::WouldBlock) => {
                    print_line(format_args!("waiting for a fetch of ClickHouse {release}"));
                    announced = true;
                }
            }
        }
    }

    /// Makes a folder to work in, and removes any that a killed fetch left. The caller holds the
    /// lock.
    fn work_folder(&self, entry: &Path) -> Result<TempDir, SideError> {
        let prefix = format!("{}.partial-", entry.file_stem().unwrap_or_default().display());
        for leftover in self.entries(|name| name.starts_with(&prefix)) {
            // What cannot be removed now only takes space.
            let _ = fs::remove_dir_all(leftover.path);
        }
        let work = tempfile::Builder::new().prefix(&prefix).tempdir_in(&self.folder);
        work.map_err(|error| self.unwritable(error))
    }

    fn unwritable(&self, error: io::Error) -> SideError {
        let folder = self.folder.display();
        SideError(format!("cannot write to {folder}: {error}; set {VARIABLE} to another folder"))
    }
}

impl Cached {
    fn at(path: PathBuf) -> Cached {
        let bytes = files(&path).iter().flat_map(fs::metadata).map(|file| file.len()).sum();
        Cached { path, bytes }
    }
}

/// The files under `path`, or `path` itself if it is no folder.
pub(super) fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| files(&entry.path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}
