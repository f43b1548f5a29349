//! Finds out which exact build a name means today.

use hyper::StatusCode;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::error::BuildError;
use super::releases::{self, Release};
use super::web::{Url, WebError};
use crate::side::build_name::{self, Build, Version};

const REPOSITORY: &str = "/repos/ClickHouse/ClickHouse";

/// Every published release, oldest version first. A process fetches the list once.
pub async fn published() -> Result<&'static [Release], WebError> {
    static LIST: OnceCell<Vec<Release>> = OnceCell::const_new();
    let fetch = || async {
        let url = Url::at("clickhouse.com", "/data/version_date.tsv")?;
        let list = Some(releases::parse(&url.text().await?)).filter(|list| !list.is_empty());
        list.ok_or(WebError::Unusable(url, "is no list of releases"))
    };
    Ok(LIST.get_or_try_init(fetch).await?)
}

pub async fn release(start: &Version) -> Result<&'static Release, BuildError> {
    let all = published().await?;
    let unknown = || BuildError::UnknownRelease(releases::nearest(all, start));
    releases::newest(all, start).ok_or_else(unknown)
}

pub async fn exact(build: &Build) -> Result<Build, BuildError> {
    const WITH_COMMIT: &str = "pr:NUMBER@SHA";
    Ok(match build {
        Build::Release(start) => Build::Release(release(start).await?.version.clone()),
        Build::Commit(short) => {
            Build::Commit(ask_github(&format!("commits/{short}"), "/sha", "commit:SHA").await?)
        }
        Build::PullRequest { number, commit } => {
            let commit = match commit {
                Some(short) => ask_github(&format!("commits/{short}"), "/sha", WITH_COMMIT).await?,
                None => ask_github(&format!("pulls/{number}"), "/head/sha", WITH_COMMIT).await?,
            };
            Build::PullRequest { number: *number, commit: Some(commit) }
        }
    })
}

/// Returns the SHA at `pointer` in the answer. `exact_form` is how the user can do without it.
async fn ask_github(
    path: &str,
    pointer: &str,
    exact_form: &'static str,
) -> Result<String, BuildError> {
    let url = Url::at("api.github.com", &format!("{REPOSITORY}/{path}"))?;
    let answer = url.text().await.map_err(|why| match why {
        WebError::Status(_, StatusCode::NOT_FOUND | StatusCode::UNPROCESSABLE_ENTITY) => {
            BuildError::UnknownToGithub(why)
        }
        WebError::Status(..) => BuildError::Github(why, exact_form),
        other => other.into(),
    })?;
    let answer: Value = serde_json::from_str(&answer).unwrap_or_default();
    let sha = answer.pointer(pointer).and_then(Value::as_str).and_then(build_name::sha);
    Ok(sha.ok_or(WebError::Unusable(url, "names no commit"))?)
}
