//! Fetches from ClickHouse's sites, or from `CHPERF_MIRROR`, with retries and redirects.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;
use std::{env, fmt};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{LOCATION, USER_AGENT};
use hyper::{Request, StatusCode, Uri};
use sha2::{Digest, Sha512};
use tokio::time::timeout;

use crate::side::http::{request, retry, send_once};
use crate::side::libraries::Progress;

pub const MIRROR: &str = "CHPERF_MIRROR";
/// How long a site may send nothing.
const SILENCE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;
const MAX_TEXT_BYTES: usize = 16 << 20;

/// An address at one of ClickHouse's sites, or the one that stands for it on the mirror.
#[derive(Clone, Debug)]
pub struct Url(Box<Uri>);

#[derive(Debug, thiserror::Error)]
pub enum WebError {
    #[error("{MIRROR} must have the form http[s]://HOST[:PORT][/PATH], without a user or password")]
    BadMirror,
    #[error("{}", crate::feature::missing("a download over HTTPS", "tls"))]
    NoTls,
    #[error("{0} answers {1}")]
    Status(Url, StatusCode),
    #[error("{0} failed: {1}. Run again, or name a mirror in {MIRROR}")]
    Network(Url, String),
    #[error("{0} {1}; check {MIRROR} and any proxy")]
    Unusable(Url, &'static str),
    #[error("the download cannot be stored: {0}; see that the cache folder has 5 GB free")]
    Disk(#[from] io::Error),
}

impl WebError {
    /// S3 answers 403 for a key that does not exist.
    pub fn is_absent(&self) -> bool {
        matches!(self, WebError::Status(_, StatusCode::NOT_FOUND | StatusCode::FORBIDDEN))
    }

    fn may_pass(&self) -> bool {
        match self {
            WebError::Status(_, status) => retry::is_transient(*status),
            other => matches!(other, WebError::Network(..)),
        }
    }
}

impl Url {
    /// `path` starts with a slash.
    pub fn at(host: &str, path: &str) -> Result<Url, WebError> {
        Url::with_mirror(&env::var(MIRROR).unwrap_or_default(), host, path)
    }

    fn with_mirror(mirror: &str, host: &str, path: &str) -> Result<Url, WebError> {
        let url = match mirror.trim().trim_end_matches('/') {
            "" => format!("https://{host}{path}"),
            mirror if mirror.contains(['@', '?', '#']) => return Err(WebError::BadMirror),
            mirror => format!("{mirror}{path}"),
        };
        let is_web = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https"));
        url.parse().ok().filter(is_web).map(Box::new).map(Url).ok_or(WebError::BadMirror)
    }

    pub async fn text(&self) -> Result<String, WebError> {
        retry::with_retries(|| self.text_once(), WebError::may_pass).await
    }

    /// Writes the file, and returns its SHA-512 in hexadecimal.
    pub async fn save(&self, file: &Path, progress: &Progress) -> Result<String, WebError> {
        retry::with_retries(|| self.save_once(file, progress), WebError::may_pass).await
    }

    async fn text_once(&self) -> Result<String, WebError> {
        let (mut body, mut text) = (self.open().await?, Vec::new());
        while let Some(chunk) = self.next_chunk(&mut body).await? {
            text.extend_from_slice(&chunk);
            if text.len() > MAX_TEXT_BYTES {
                return Err(WebError::Unusable(self.clone(), "is far too large"));
            }
        }
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    async fn save_once(&self, path: &Path, progress: &Progress) -> Result<String, WebError> {
        let mut body = self.open().await?;
        let (mut file, mut hasher) = (File::create(path)?, Sha512::new());
        progress.restart(body.size_hint().exact());
        while let Some(chunk) = self.next_chunk(&mut body).await? {
            file.write_all(&chunk)?;
            hasher.update(&chunk);
            progress.advance(chunk.len() as u64);
        }
        Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }

    async fn open(&self) -> Result<Incoming, WebError> {
        let mut uri = Uri::clone(&self.0);
        for _ in 0..=MAX_REDIRECTS {
            if uri.scheme_str() == Some("https") && !cfg!(feature = "tls") {
                return Err(WebError::NoTls);
            }
            // GitHub refuses a request that names no program.
            let get = Request::get(&uri).header(USER_AGENT, request::PROGRAM);
            let get = get.body(request::text("")).map_err(|why| self.failed(why))?;
            let response = self.in_time(send_once(get)).await?.map_err(|why| self.failed(why))?;
            let location = response.headers().get(LOCATION).and_then(|it| it.to_str().ok());
            match (response.status(), location) {
                (StatusCode::OK, _) => return Ok(response.into_body()),
                (status, Some(location)) if status.is_redirection() => {
                    let refused = "redirects to an address that is unreadable or not secure";
                    uri = redirected(&uri, location)
                        .ok_or_else(|| WebError::Unusable(self.clone(), refused))?;
                }
                (status, _) => return Err(WebError::Status(self.clone(), status)),
            }
        }
        Err(WebError::Unusable(self.clone(), "redirects without end"))
    }

    /// A body that ends before its announced length is an error.
    async fn next_chunk(&self, body: &mut Incoming) -> Result<Option<Bytes>, WebError> {
        let frame = self.in_time(body.frame()).await?.transpose();
        let frame = frame.map_err(|_| self.failed("the download broke off"))?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, WebError> {
        let ended = timeout(SILENCE, work).await;
        ended.map_err(|_| self.failed(format_args!("nothing came for {SILENCE:?}")))
    }

    fn failed(&self, why: impl fmt::Display) -> WebError {
        WebError::Network(self.clone(), why.to_string())
    }
}

/// A download that began over HTTPS stays on it.
fn redirected(from: &Uri, location: &str) -> Option<Uri> {
    let (scheme, address) = (from.scheme_str()?, from.authority()?);
    let absolute = match location {
        _ if location.starts_with("//") => format!("{scheme}:{location}"),
        _ if location.starts_with('/') => format!("{scheme}://{address}{location}"),
        _ => location.to_owned(),
    };
    absolute
        .parse()
        .ok()
        .filter(|to: &Uri| [Some("https"), Some(scheme)].contains(&to.scheme_str()))
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_replaces_the_scheme_and_the_host() {
        let url = |mirror| Url::with_mirror(mirror, "site.test", "/a/b").map(|url| url.to_string());
        assert_eq!(url("").unwrap(), "https://site.test/a/b");
        assert_eq!(url("http://m.test:81").unwrap(), "http://m.test:81/a/b");
        assert_eq!(url("https://m.test/ch/\n").unwrap(), "https://m.test/ch/a/b");
        for wrong in ["m.test", "/srv/mirror", "ftp://m.test", "https://ann:secret@m.test"] {
            assert!(matches!(url(wrong), Err(WebError::BadMirror)), "{wrong}");
        }
    }

    #[test]
    fn a_redirect_never_leaves_https() {
        let from = Uri::from_static("https://a.test/x");
        let to = |location| redirected(&from, location).map(|uri| uri.to_string());
        assert_eq!(to("/y?z").unwrap(), "https://a.test/y?z");
        assert_eq!(to("//b.test/y").unwrap(), "https://b.test/y");
        assert_eq!(to("http://b.test/y"), None);
    }
}
