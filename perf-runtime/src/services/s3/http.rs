//! Requests over HTTP or HTTPS. A signed URL is a secret, so no message shows a query string.

use std::error::Error;
use std::fs::File;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::http::request::Builder;
use itertools::Itertools;

use crate::services::{Result, ServiceError};
pub use crate::side::http::request::{Body, text};
use crate::side::http::{request::streamed, retry, send_once};

pub const TIMEOUT: Duration = Duration::from_secs(60);
const SLOWEST_UPLOAD_BYTES_PER_SECOND: u64 = 100_000;

/// Returns the answer to a request that must succeed.
pub async fn send(request: Builder, body: Body) -> Result<String> {
    accepted(&describe(&request), exchange(TIMEOUT, request, body).await?)
}

/// Repeats `attempt` while S3 is busy or the connection fails. It must be safe to run twice.
pub async fn with_retries<T, F: Future<Output = Result<T>>>(
    attempt: impl FnMut() -> F,
) -> Result<T> {
    retry::with_retries(attempt, ServiceError::is_transient).await
}

pub async fn upload(request: Builder, file: File, bytes: u64) -> Result {
    let limit = TIMEOUT + Duration::from_secs(bytes / SLOWEST_UPLOAD_BYTES_PER_SECOND);
    accepted(&describe(&request), exchange(limit, request, streamed(file)).await?).map(drop)
}

/// Returns the answer, whatever its status. Requests may be hours apart, so no connection is kept.
pub async fn exchange(
    limit: Duration,
    request: Builder,
    body: Body,
) -> Result<(StatusCode, String)> {
    let what = describe(&request);
    let answer = async {
        let (head, body) = send_once(request.body(body)?).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        Ok::<_, Box<dyn Error + Send + Sync>>((head.status, String::from_utf8(body.into())?))
    };
    match tokio::time::timeout(limit, answer).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(error)) => {
            let first: &dyn Error = &*error;
            let mut causes = std::iter::successors(Some(first), |&error| error.source());
            Err(ServiceError::Transient { request: what, reason: causes.join(": ") })
        }
        Err(_) => Err(ServiceError::request(what, format!("no answer in {limit:?}"))),
    }
}

fn describe(request: &Builder) -> String {
    let method = request.method_ref().map(ToString::to_string).unwrap_or_default();
    let url = request.uri_ref().map(ToString::to_string).unwrap_or_default();
    format!("{method} {}", url.split('?').next().unwrap_or_default())
}

fn accepted(what: &str, (status, body): (StatusCode, String)) -> Result<String> {
    if status.is_success() {
        return Ok(body);
    }
    let reason = [status.to_string()].into_iter().chain(reason(&body)).join(": ");
    Err(match retry::is_transient(status) {
        true => ServiceError::Transient { request: what.to_owned(), reason },
        false => ServiceError::request(what, reason),
    })
}

/// Reads the reason from S3's XML or the catalog's JSON. The rest of S3's error shows the keys.
fn reason(body: &str) -> Option<String> {
    if let Ok(error) = roxmltree::Document::parse(body) {
        let is_shown = |name| ["Code", "Message"].contains(&name);
        let shown = error.descendants().filter(|node| is_shown(node.tag_name().name()));
        return Some(shown.filter_map(|node| node.text()).join(": ")).filter(|it| !it.is_empty());
    }
    let error: serde_json::Value = serde_json::from_str(body).ok()?;
    error["error"]["message"].as_str().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use hyper::Request;

    use super::*;

    #[test]
    fn a_refusal_shows_neither_the_signature_nor_the_keys() {
        let request = Request::get("http://127.0.0.1:9/b/?X-Amz-Security-Token=hidden");
        let body = "<Error><Code>SignatureDoesNotMatch</Code><Message>No.</Message>\
                    <CanonicalRequest>hidden</CanonicalRequest></Error>";
        assert_eq!(
            accepted(&describe(&request), (StatusCode::FORBIDDEN, body.into()))
                .unwrap_err()
                .to_string(),
            "GET http://127.0.0.1:9/b/: 403 Forbidden: SignatureDoesNotMatch: No."
        );
    }
}
