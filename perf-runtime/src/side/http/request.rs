//! Builds the HTTP request that carries a statement.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Read};

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::Request;
use hyper::body::Frame;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, USER_AGENT};
use hyper::http::request::Builder;

use crate::side::QueryError;
use crate::side::spec::Endpoint;

pub const PROGRAM: &str = concat!("chperf/", env!("CARGO_PKG_VERSION"));

pub type Body = BoxBody<Bytes, io::Error>;

/// Settings, `param_NAME` values, and options of the HTTP interface such as `query_id`.
pub(in crate::side) type Options<'a> = BTreeMap<Cow<'a, str>, &'a str>;

/// The statement is the body, or a field of a form beside `parameters`, which may be too long for
/// a URL.
pub(in crate::side) fn statement(
    endpoint: &Endpoint,
    sql: &str,
    options: Options<'_>,
    parameters: Options<'_>,
) -> Result<Request<Body>, QueryError> {
    let (mut head, mut body) = (head(endpoint, &options), sql.to_owned());
    if !parameters.is_empty() {
        let boundary = format!("{:032x}", rand::random::<u128>());
        let field = |(name, value): (Cow<str>, &str)| {
            let name: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
            let header = format!("Content-Disposition: form-data; name=\"{name}\"");
            format!("--{boundary}\r\n{header}\r\n\r\n{value}\r\n")
        };
        body = [("query".into(), sql)].into_iter().chain(parameters).map(field).collect();
        body += &format!("--{boundary}--\r\n");
        head = head.header(CONTENT_TYPE, format!("multipart/form-data; boundary={boundary}"));
    }
    let head = head.header(CONTENT_LENGTH, body.len());
    head.body(text(body)).map_err(unsendable)
}

/// The INSERT goes in the URL, and its rows are streamed as the body.
pub(in crate::side) fn insert<'a>(
    endpoint: &Endpoint,
    sql: &'a str,
    mut options: Options<'a>,
    rows: impl Read + Send + Sync + 'static,
) -> Result<Request<Body>, QueryError> {
    options.insert("query".into(), sql);
    head(endpoint, &options).body(streamed(rows)).map_err(unsendable)
}

pub fn text(text: impl Into<String>) -> Body {
    Full::from(text.into()).map_err(|never| match never {}).boxed()
}

/// Makes a body that reads `source` a mebibyte at a time.
pub fn streamed(mut source: impl Read + Send + Sync + 'static) -> Body {
    let chunks = std::iter::from_fn(move || {
        let mut chunk = Vec::new();
        match source.by_ref().take(1 << 20).read_to_end(&mut chunk) {
            Ok(0) => None,
            read => Some(read.map(|_| Frame::data(chunk.into()))),
        }
    });
    StreamBody::new(futures_util::stream::iter(chunks)).boxed()
}

/// No compression is asked for: releases differ in it, which would pass for a change in speed.
fn head(endpoint: &Endpoint, options: &Options<'_>) -> Builder {
    let mut url = form_urlencoded::Serializer::for_suffix(String::from("/?"), 2);
    // A proxy may not recognise its own name with the scheme's default port after it.
    let (host, default_port) =
        (endpoint.host_and_port(), if endpoint.secure { ":443" } else { ":80" });
    Request::post(url.extend_pairs(options).finish())
        .header(HOST, host.strip_suffix(default_port).unwrap_or(&host))
        .header(USER_AGENT, PROGRAM)
        // With replica-aware routing, ClickHouse Cloud sends requests of one tag to one replica.
        .header("x-clickhouse-replica-tag", "chperf")
        .header("x-clickhouse-user", endpoint.user())
        .header("x-clickhouse-key", endpoint.password())
}

fn unsendable(why: hyper::http::Error) -> QueryError {
    let message = format!("the request cannot be sent over HTTP: {why}");
    QueryError::Server { code: None, message }
}
