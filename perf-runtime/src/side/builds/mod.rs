//! ClickHouse's own binaries, named by release, commit or pull request, downloaded and cached.

mod download;
mod error;
mod lookup;
mod releases;
mod web;

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::path::PathBuf;

use tokio::sync::Mutex;

use self::error::BuildError;
pub use self::releases::{Release, newest_of_each_series};
use super::SideError;
pub use super::build_name::{Build, Version};
use super::libraries::{Cache, Cached, print_line};

/// Every published release, oldest version first.
pub async fn releases() -> Result<&'static [Release], SideError> {
    lookup::published().await.map_err(|why| SideError(format!("cannot list the releases: {why}")))
}

/// The exact builds that `cache` holds, in order.
pub fn cached(cache: &Cache) -> BTreeMap<Build, Cached> {
    let entries = cache.entries(|entry| Build::of_entry(entry).is_some()).into_iter();
    entries.filter_map(|it| Some((Build::of_entry(it.path.file_name()?.to_str()?)?, it))).collect()
}

impl Build {
    /// Returns the exact build and the path of its binary, which is downloaded unless `cache`
    /// holds it.
    pub async fn fetch(&self, cache: &Cache) -> Result<(Build, PathBuf), SideError> {
        let failed = |build: &Build, why| SideError(format!("cannot fetch {build}: {why}"));
        download::architecture().map_err(|why| failed(self, why))?;
        let exact = &self.resolve(cache).await.map_err(|why| failed(self, why))?;
        let download = |work: PathBuf| async move {
            download::download(exact, &work).await.map_err(|why| failed(exact, why))
        };
        let folder = cache.get_or_make(&exact.entry(), &exact.to_string(), download).await?;
        Ok((exact.clone(), folder.join(download::BINARY)))
    }

    /// Removes each cached build that this name covers, and returns what was there.
    pub async fn remove(&self, cache: &Cache) -> Result<Vec<Cached>, SideError> {
        let mut removed = Vec::new();
        for build in cached(cache).into_keys().filter(|build| self.covers(build)) {
            removed.extend(cache.remove_entry(&build.entry(), &build.to_string()).await?);
        }
        Ok(removed)
    }

    /// A name keeps its meaning while the process lives, so a side that is started again is the
    /// same binary even if a release or a push has come in between.
    async fn resolve(&self, cache: &Cache) -> Result<Build, BuildError> {
        static RESOLVED: Mutex<BTreeMap<Build, Build>> = Mutex::const_new(BTreeMap::new());
        if self.is_exact() {
            return Ok(self.clone());
        }
        let mut resolved = RESOLVED.lock().await;
        if let Some(exact) = resolved.get(self) {
            return Ok(exact.clone());
        }
        let newest_cached = cached(cache).into_keys().rfind(|build| self.covers(build));
        let exact = match (lookup::exact(self).await, newest_cached) {
            (Ok(exact), _) => exact,
            // An earlier push to a pull request is other code, so it cannot stand in.
            (Err(BuildError::Web(why) | BuildError::Github(why, _)), Some(cached))
                if !matches!(self, Build::PullRequest { commit: None, .. }) =>
            {
                print_line(format_args!("warning: taking {self} from the cache, because {why}"));
                cached
            }
            (Err(why), _) => return Err(why),
        };
        if exact != *self {
            print_line(format_args!("{self} is {exact}"));
        }
        resolved.insert(self.clone(), exact.clone());
        Ok(exact)
    }

    /// Its name in the cache, such as `clickhouse-release-25.8.4.13-x86_64.build`.
    fn entry(&self) -> String {
        format!("clickhouse-{}-{ARCH}.build", self.to_string().replace(':', "-"))
    }

    fn of_entry(entry: &str) -> Option<Build> {
        let name = entry.strip_prefix("clickhouse-")?.strip_suffix(&format!("-{ARCH}.build"))?;
        name.replacen('-', ":", 1).parse().ok()
    }
}
