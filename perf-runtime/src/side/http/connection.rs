//! One HTTP connection. There is no pool, so that no reconnect can hide in a sample.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::rt::{Read, Write};
use hyper::{HeaderMap, Request, StatusCode, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use tower_service::Service;

use super::exception::Tail;
use super::explain;
use super::request::Body;
use crate::side::QueryError;
use crate::side::spec::Endpoint;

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
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        tcp.set_connect_timeout(Some(Duration::from_secs(10)));
        tcp.enforce_http(!endpoint.secure);
        let sender = match endpoint.secure {
            false => connect(tcp, endpoint).await,
            #[cfg(feature = "tls")]
            true => {
                let config = crate::side::tls::config()?.as_ref().clone();
                let tls = hyper_rustls::HttpsConnectorBuilder::new().with_tls_config(config);
                connect(tls.https_only().enable_http1().wrap_connector(tcp), endpoint).await
            }
            #[cfg(not(feature = "tls"))]
            true => return Err(QueryError::Connection(crate::feature::missing("https://", "tls"))),
        };
        let sender = sender.map_err(|why| explain::cannot_connect(endpoint, &*why))?;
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
            Err(failed) => return Err(explain::broken(endpoint, &failed.into_error())),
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
        Err(explain::refused(endpoint, &text))
    }

    /// The error for a new connection on which nothing could be sent.
    pub fn closed(&self) -> QueryError {
        let endpoint = &self.endpoint;
        QueryError::Connection(format!("the connection to {endpoint} broke: the server closed it"))
    }
}

async fn connect(
    mut connector: impl Service<
        Uri,
        Response: Read + Write + Unpin + Send + 'static,
        Error: Into<Box<dyn Error + Send + Sync>>,
    >,
    endpoint: &Endpoint,
) -> Result<SendRequest<Body>, Box<dyn Error + Send + Sync>> {
    let uri = endpoint.to_string().parse()?;
    let stream = connector.call(uri).await.map_err(Into::into)?;
    let (mut sender, connection) = http1::handshake(stream).await?;
    tokio::spawn(connection);
    // This wait keeps the start of that task out of the first sample. `send` reports a failure.
    let _ = sender.ready().await;
    Ok(sender)
}

impl Response<'_> {
    /// Returns the next part of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, QueryError> {
        while let Some(frame) = self.body.frame().await {
            // A server breaks the response off after it has written an exception.
            let frame = frame.map_err(|why| match self.tail.exception() {
                Some(text) => QueryError::exception(&text),
                None => explain::broken(self.endpoint, &why),
            })?;
            if let Ok(chunk) = frame.into_data() {
                self.tail.push(chunk.clone());
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }
}
