//! The releases of libchdb, the embedded ClickHouse, fetched with npm and cached.

mod cache;
mod download;
mod progress;
mod releases;

use std::path::PathBuf;

pub use cache::{Cache, Cached};
pub use releases::{NEWEST, RELEASES, Release};

use super::SideError;

/// The path of that release's libchdb, which is downloaded unless the user's cache holds it.
pub async fn fetch(release: &str) -> Result<PathBuf, SideError> {
    Cache::of_user()?.fetch(Release::named(release)?).await
}
