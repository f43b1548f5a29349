//! One HTTP connection. There is no pool, so that no reconnect can hide in a sample.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::HOST;
use hyper::{HeaderMap, Request, StatusCode};
use hyper_util::rt::TokioIo;

use super::exception::Tail;
use super::request::{self, Body, Options};
use crate::side::replica::{Identity, Replica};
use crate::side::spec::{Endpoint, Protocol};
use crate::side::{QueryError, socket};

pub(in crate::side) struct Connection {
    pub(super) endpoint: Endpoint,
    pub replica: Option<Arc<Replica>>,
    /// The connection is opened on first use, and again if the server has closed it.
    sender: Option<SendRequest<Body>>,
}

/// A response that began as a success. An exception may still follow its rows.
pub(in crate::side) struct Response<'a> {
    endpoint: &'a Endpoint,
    /// When the request was sent, which is after any connecting.
    pub(super) sent: Instant,
    body: Incoming,
    pub(super) headers: HeaderMap,
    pub(super) tail: Tail,
}

impl Connection {
    pub fn new(endpoint: Endpoint) -> Connection {
        Connection { endpoint, replica: None, sender: None }
    }

    /// Sends the request at most once. If the future is dropped, the connection is closed.
    pub async fn send(&mut self, mut request: Request<Body>) -> Result<Response<'_>, QueryError> {
        let endpoint = &self.endpoint;
        // A proxy may close a connection after each request, so the replica is sought only once.
        let mut replica = self.replica.as_deref();
        let (sender, sent, response) = loop {
            if self.sender.is_none()
                && let Some(replica) = replica.take()
            {
                let identify = |question| Box::pin(identify(endpoint, question));
                self.sender = replica.connect(endpoint, identify).await?;
            }
            let is_reused = self.sender.is_some();
            let mut sender = match self.sender.take() {
                Some(sender) => sender,
                None => open(endpoint).await?,
            };
            // A closed connection hands the request back below.
            let _ = sender.ready().await;
            let sent = Instant::now();
            match sender.try_send_request(request).await {
                Ok(response) => break (sender, sent, response),
                Err(mut failed) => match failed.take_message() {
                    Some(unsent) if is_reused => request = unsent,
                    _ => return Err(socket::broken(endpoint, &failed.into_error())),
                },
            }
        };
        self.sender = Some(sender);
        if let Some(replica) = &self.replica {
            replica.check(endpoint, display_name(response.headers()))?;
        }
        Response::new(endpoint, sent, response).await
    }
}

/// Opens a connection, and asks on it which replica it has reached.
async fn identify(
    endpoint: &Endpoint,
    question: &str,
) -> Result<(SendRequest<Body>, Identity), QueryError> {
    let mut sender = open(endpoint).await?;
    let request = request::statement(endpoint, question, Options::new(), Options::new())?;
    let response = sender.send_request(request).await;
    let response = response.map_err(|why| socket::broken(endpoint, &why))?;
    let mut response = Response::new(endpoint, Instant::now(), response).await?;
    let mut answer = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        answer.extend(chunk);
    }
    Ok((sender, Identity::new(&answer, display_name(&response.headers))))
}

fn display_name(headers: &HeaderMap) -> Option<&[u8]> {
    headers.get("x-clickhouse-server-display-name").map(|name| name.as_bytes())
}

async fn open(endpoint: &Endpoint) -> Result<SendRequest<Body>, QueryError> {
    let handshake = http1::handshake(TokioIo::new(socket::connect(endpoint).await?)).await;
    let (sender, connection) = handshake.map_err(|why| socket::broken(endpoint, &why))?;
    super::open::track(endpoint, tokio::spawn(connection).abort_handle());
    Ok(sender)
}

/// Sends one request to any HTTP server, on a connection of its own. The URI must be absolute.
pub async fn send_once(
    mut request: Request<Body>,
) -> Result<hyper::Response<Incoming>, Box<dyn std::error::Error + Send + Sync>> {
    let uri = request.uri().clone();
    let (address, path) = uri.authority().zip(uri.path_and_query()).ok_or("the URL has no host")?;
    let secure = uri.scheme_str() == Some("https");
    let host = address.host().trim_matches(['[', ']']).to_owned();
    let port = address.port_u16().unwrap_or(if secure { 443 } else { 80 });
    let endpoint =
        Endpoint { protocol: Protocol::Http, secure, host, port, user: None, password: None };
    *request.uri_mut() = path.clone().into();
    request.headers_mut().insert(HOST, address.as_str().parse()?);
    Ok(open(&endpoint).await?.send_request(request).await?)
}

/// Explains the body of a response whose status or headers report a failure.
fn refused(endpoint: &Endpoint, text: &str) -> QueryError {
    if text.contains("Code: ") {
        return QueryError::exception(text);
    }
    QueryError::Connection(if text.contains("is for clickhouse-client") {
        let native = Endpoint { protocol: Protocol::Native, ..endpoint.clone() };
        format!(
            "{endpoint} is the port of the native protocol: use {native}, or the server's HTTP port"
        )
    } else {
        // A proxy's answer does not say whether the statement ran.
        let text: String = endpoint.without_password(text).chars().take(300).collect();
        format!("{endpoint} gave an answer that is not ClickHouse's: {text}")
    })
}

impl<'a> Response<'a> {
    async fn new(
        endpoint: &'a Endpoint,
        sent: Instant,
        response: hyper::Response<Incoming>,
    ) -> Result<Response<'a>, QueryError> {
        let (head, body) = response.into_parts();
        let code = head.headers.get("x-clickhouse-exception-code");
        if head.status == StatusCode::OK && code.is_none() {
            let (headers, tail) = (head.headers, Tail::default());
            return Ok(Response { endpoint, sent, body, headers, tail });
        }
        let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
        let text = match (String::from_utf8_lossy(&body).trim(), code) {
            ("", Some(code)) => format!("Code: {}", String::from_utf8_lossy(code.as_bytes())),
            ("", None) => head.status.to_string(),
            (text, _) => text.to_owned(),
        };
        Err(refused(endpoint, &text))
    }

    /// Returns the next part of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, QueryError> {
        while let Some(frame) = self.body.frame().await {
            // A server breaks the response off after it has written an exception.
            let frame = frame.map_err(|why| match self.tail.exception() {
                Some(text) => QueryError::exception(&text),
                None => socket::broken(self.endpoint, &why),
            })?;
            if let Ok(chunk) = frame.into_data() {
                self.tail.push(chunk.clone());
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }
}
