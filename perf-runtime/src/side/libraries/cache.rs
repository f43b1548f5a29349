//! The folder of fetched libraries. A library appears in it whole or not at all.

use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use super::download::download;
use super::progress::print_line;
use super::releases::Release;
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

    pub fn find(&self, release: &Release) -> Result<Option<Cached>, SideError> {
        let path = self.library(release)?;
        Ok(fs::metadata(&path).ok().map(|file| Cached { bytes: file.len(), path }))
    }

    pub async fn fetch(&self, release: &Release) -> Result<PathBuf, SideError> {
        let library = self.library(release)?;
        if library.is_file() {
            return Ok(library);
        }
        let _lock = self.lock(release, &library).await?;
        if library.is_file() {
            return Ok(library);
        }
        self.clear_leftovers(&library)?;
        let work = tempfile::Builder::new().prefix(&work_prefix(&library)).tempdir_in(&self.folder);
        let work = work.map_err(|error| self.unwritable(error))?;
        let unpacked = download(release, work.path()).await?;
        // Without the sync, a power cut could leave a library of the right name and no content.
        let placed = File::open(&unpacked).and_then(|file| file.sync_all());
        placed.and_then(|()| fs::rename(unpacked, &library)).map_err(|e| self.unwritable(e))?;
        Ok(library)
    }

    /// Removes a library and returns what it was. Engines that have loaded it keep running.
    pub async fn remove(&self, release: &Release) -> Result<Option<Cached>, SideError> {
        let library = self.library(release)?;
        let _lock = self.lock(release, &library).await?;
        self.clear_leftovers(&library)?;
        let cached = self.find(release)?;
        if cached.is_some() {
            fs::remove_file(library).map_err(|error| self.unwritable(error))?;
        }
        Ok(cached)
    }

    fn library(&self, release: &Release) -> Result<PathBuf, SideError> {
        let package = release.package()?;
        Ok(self.folder.join(format!("libchdb-{}-{}.so", package.version, package.platform)))
    }

    /// Takes the library's lock. It polls, so that the wait can be cancelled.
    async fn lock(&self, release: &Release, library: &Path) -> Result<File, SideError> {
        let open =
            || File::options().create(true).append(true).open(library.with_extension("lock"));
        let file = fs::create_dir_all(&self.folder).and_then(|()| open());
        let file = file.map_err(|error| self.unwritable(error))?;
        let mut announced = false;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(self.unwritable(error)),
                Err(TryLockError::WouldBlock) if announced => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::WouldBlock) => {
                    print_line(format_args!("waiting for a fetch of ClickHouse {}", release.name));
                    announced = true;
                }
            }
        }
    }

    /// Removes what a killed fetch left behind. The caller holds the lock.
    fn clear_leftovers(&self, library: &Path) -> Result<(), SideError> {
        let prefix = work_prefix(library);
        let entries = fs::read_dir(&self.folder).map_err(|error| self.unwritable(error))?;
        for entry in entries.flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix) {
                // What cannot be removed now only takes space.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Ok(())
    }

    fn unwritable(&self, error: io::Error) -> SideError {
        let folder = self.folder.display();
        SideError(format!("cannot write to {folder}: {error}; set {VARIABLE} to another folder"))
    }
}

fn work_prefix(library: &Path) -> String {
    format!("{}.partial-", library.file_stem().unwrap_or_default().display())
}
