//! The releases of the embedded ClickHouse, fetched with npm or pip and cached.

mod cache;
mod download;
mod progress;
mod python;
mod releases;

use std::path::PathBuf;

use futures_util::TryFutureExt;

pub use self::cache::{Cache, Cached};
pub(super) use self::download::{FetchError, quoted, run, untar};
pub(super) use self::progress::{Progress, print_line};
pub use self::releases::{DEFAULT, Package, RELEASES, Release};
use super::SideError;
pub use super::protocol::Library;

/// The path of that release's libchdb or wheel, which is downloaded unless the user's cache holds
/// it.
pub async fn fetch(release: &str) -> Result<PathBuf, SideError> {
    Ok(Package::named(release)?.fetch(&Cache::of_user()?).await?.path)
}

impl Package {
    /// Downloads it, unless `cache` holds it.
    pub async fn fetch(self, cache: &Cache) -> Result<Library, SideError> {
        let Release { name, wheel, has_one_session, forgets_default_database, .. } = self.release;
        let failed = |why: FetchError| SideError(format!("cannot fetch ClickHouse {name}: {why}"));
        let platform = releases::platform()?;
        if let Some(npm) = self.npm {
            let download = |work| download::library(name, npm, platform, work).map_err(failed);
            let path = cache.get_or_make(&self.entry(platform, 0), name, download).await?;
            return Ok(Library::libchdb(path));
        }
        let host = python::to_host(&wheel.pythons).await;
        let host = host.map_err(|why| SideError(format!("cannot run embedded:{self}: {why}")))?;
        let download = |work| download::wheel(name, wheel, &host, work).map_err(failed);
        let path = cache.get_or_make(&self.entry(platform, host.minor), name, download).await?;
        Ok(Library {
            path,
            python: Some(host.program),
            has_one_session: *has_one_session,
            forgets_default_database: *forgets_default_database,
        })
    }

    /// What `cache` holds of it. A release with a wheel for each Python may be there several times.
    pub fn cached(self, cache: &Cache) -> Result<Vec<Cached>, SideError> {
        let names = self.entries()?;
        Ok(cache.entries(|found| names.iter().any(|name| name == found)))
    }

    /// Removes it from `cache`, with what a killed fetch left, and returns what was there.
    pub async fn remove(self, cache: &Cache) -> Result<Vec<Cached>, SideError> {
        let mut removed = Vec::new();
        for name in self.entries()? {
            removed.extend(cache.remove_entry(&name, self.release.name).await?);
        }
        Ok(removed)
    }

    fn entries(self) -> Result<Vec<String>, SideError> {
        let (platform, pythons) = (releases::platform()?, self.release.wheel.pythons.clone());
        let mut names: Vec<_> = pythons.map(|minor| self.entry(platform, minor)).collect();
        names.dedup();
        Ok(names)
    }

    /// Its name in the cache, for that minor version of Python.
    fn entry(self, platform: &str, python: u32) -> String {
        if let Some(npm) = self.npm {
            return format!("libchdb-{}-{platform}.so", npm.version);
        }
        let wheel = &self.release.wheel;
        let abi = if wheel.is_abi3 { "abi3".to_owned() } else { format!("cp3{python}") };
        format!("{}-{}-{abi}-{platform}.wheel", wheel.project, wheel.version)
    }
}
