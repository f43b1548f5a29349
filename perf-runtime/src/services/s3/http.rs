//! Requests over HTTP or HTTPS. A signed URL is a secret, so no message shows a query string.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::http::request::Builder;
use hyper::{Request, StatusCode};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::rt::TokioExecutor;
use itertools::Itertools;
use url::Url;

use crate::services::{Result, ServiceError};

const TIMEOUT: Duration = Duration::from_secs(60);
const SLOWEST_UPLOAD_BYTES_PER_SECOND: u64 = 100_000;
const CHUNK_BYTES: u64 = 1 << 20;

pub type Body = BoxBody<Bytes, io::Error>;

#[derive(Clone)]
pub struct Http(Arc<dyn Fn(Request<Body>) -> ResponseFuture + Send + Sync>);

pub fn text(text: impl Into<String>) -> Body {
    Full::from(text.into()).map_err(|never| match never {}).boxed()
}

impl Http {
    pub fn to(server: &Url) -> Result<Http> {
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        if server.scheme() == "https" { Http::secure(tcp) } else { Ok(Http::over(tcp)) }
    }

    #[cfg(feature = "tls")]
    fn secure(mut tcp: HttpConnector) -> Result<Http> {
        tcp.enforce_http(false);
        let trust =
            crate::side::tls::config().map_err(|why| ServiceError::Refused(why.to_string()))?;
        let tls = hyper_rustls::HttpsConnectorBuilder::new().with_tls_config((*trust).clone());
        Ok(Http::over(tls.https_only().enable_http1().wrap_connector(tcp)))
    }

    #[cfg(not(feature = "tls"))]
    fn secure(_: HttpConnector) -> Result<Http> {
        let why = "an https:// --s3-endpoint needs perf-runtime's feature `tls` in Cargo.toml";
        Err(ServiceError::Refused(why.into()))
    }

    fn over(connector: impl Connect + Clone + Send + Sync + 'static) -> Http {
        // Requests are few and may be hours apart, and a kept connection could be dead by then.
        let client =
            Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector);
        Http(Arc::new(move |request| client.request(request)))
    }

    /// Returns the answer, whatever its status.
    pub async fn exchange(&self, request: Builder, body: Body) -> Result<(StatusCode, String)> {
        self.exchange_within(TIMEOUT, request, body).await
    }

    /// Returns the answer to a request that must succeed.
    pub async fn send(&self, request: Builder, body: Body) -> Result<String> {
        accepted(&describe(&request), self.exchange(request, body).await?)
    }

    pub async fn upload(&self, request: Builder, file: File, bytes: u64) -> Result {
        let chunks = std::iter::from_fn(move || {
            let mut chunk = Vec::new();
            match (&file).take(CHUNK_BYTES).read_to_end(&mut chunk) {
                Ok(0) => None,
                read => Some(read.map(|_| Frame::data(chunk.into()))),
            }
        });
        let body = BodyExt::boxed(StreamBody::new(stream::iter(chunks)));
        let limit = TIMEOUT + Duration::from_secs(bytes / SLOWEST_UPLOAD_BYTES_PER_SECOND);
        accepted(&describe(&request), self.exchange_within(limit, request, body).await?).map(drop)
    }

    async fn exchange_within(
        &self,
        limit: Duration,
        request: Builder,
        body: Body,
    ) -> Result<(StatusCode, String)> {
        let what = describe(&request);
        let answer = async {
            let (head, body) = self.0(request.body(body)?).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            Ok::<_, Box<dyn Error + Send + Sync>>((head.status, String::from_utf8(body.into())?))
        };
        match tokio::time::timeout(limit, answer).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(error)) => {
                let first: &dyn Error = &*error;
                let mut causes = std::iter::successors(Some(first), |&error| error.source());
                Err(ServiceError::request(what, causes.join(": ")))
            }
            Err(_) => Err(ServiceError::request(what, format!("no answer in {limit:?}"))),
        }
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
    Err(ServiceError::request(
        what,
        [status.to_string()].into_iter().chain(reason(&body)).join(": "),
    ))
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
