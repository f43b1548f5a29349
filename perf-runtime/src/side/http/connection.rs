//! One HTTP connection. There is no pool, so that no reconnect can hide in a sample.

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::HOST;
use hyper::{HeaderMap, Request, StatusCode};
use hyper_util::rt::TokioIo;

use super::exception::Tail;
use super::request::Body;
use crate::side::spec::{Endpoint, Protocol};
use crate::side::{QueryError, socket};

pub(in crate::side) struct Connection {
    endpoint: Endpoint,
    sender: SendRequest<Body>,
}

/// A response that began as a success. An exception may still follow its rows.
pub(in crate::side) struct Response<'a> {
    endpoint: &'a Endpoint,
    body: Incoming,
    pub(super) headers: HeaderMap,
    pub(super) tail: Tail,
}

impl Connection {
    pub async fn open(endpoint: &Endpoint) -> Result<Connection, QueryError> {
        let stream = TokioIo::new(socket::connect(endpoint).await?);
        let handshake = http1::handshake(stream).await;
        let (mut sender, connection) = handshake.map_err(|why| socket::broken(endpoint, &why))?;
        tokio::spawn(connection);
        // This wait keeps the start of that task out of the first sample. `send` reports a failure.
        let _ = sender.ready().await;
        Ok(Connection { endpoint: endpoint.clone(), sender })
    }

    /// Returns `None` if nothing was sent because the server had closed the connection.
    pub async fn send(
        &mut self,
        request: Request<Body>,
    ) -> Result<Option<Response<'_>>, QueryError> {
        let endpoint = &self.endpoint;
        if self.sender.ready().await.is_err() {
            return Ok(None);
        }
        let (head, body) = match self.sender.try_send_request(request).await {
            Ok(response) => response.into_parts(),
            Err(unsent) if unsent.message().is_some() => return Ok(None),
            Err(failed) => return Err(socket::broken(endpoint, &failed.into_error())),
        };
        let code = head.headers.get("x-clickhouse-exception-code");
        if head.status == StatusCode::OK && code.is_none() {
            let (headers, tail) = (head.headers, Tail::default());
            return Ok(Some(Response { endpoint, body, headers, tail }));
        }
        let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
        let text = match (String::from_utf8_lossy(&body).trim(), code) {
            ("", Some(code)) => format!("Code: {}", String::from_utf8_lossy(code.as_bytes())),
            ("", None) => head.status.to_string(),
            (text, _) => text.to_owned(),
        };
        Err(refused(endpoint, &text))
    }

    /// The error for a new connection on which nothing could be sent.
    pub fn closed(&self) -> QueryError {
        socket::broken(&self.endpoint, &std::io::Error::other("the server closed it"))
    }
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
    Ok(Connection::open(&endpoint).await?.sender.send_request(request).await?)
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

impl Response<'_> {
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
