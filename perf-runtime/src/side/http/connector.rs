//! An HTTP client with exactly one connection, so that no reconnect can hide in a sample.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use clickhouse::{Client, Compression};
use futures_util::future::BoxFuture;
use hyper::Uri;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::TokioExecutor;
use tower_service::Service;

use crate::side::QueryError;
use crate::side::spec::Endpoint;

type AnyError = Box<dyn Error + Send + Sync>;

/// The record of a client's one attempt to connect.
#[derive(Clone, Default)]
pub(in crate::side) struct Dialer(Arc<(AtomicBool, OnceLock<Instant>)>);

impl Dialer {
    pub(super) fn connected(&self) -> Option<Instant> {
        self.0.1.get().copied()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the server closed the connection")]
struct Declined;

/// Whether the request failed, unsent, for want of a second connection.
pub(super) fn was_declined(error: &clickhouse::error::Error) -> bool {
    super::explain::causes(error).any(|cause| cause.is::<Declined>())
}

#[derive(Clone)]
struct Once<C> {
    connector: C,
    dialer: Dialer,
}

impl<C> Service<Uri> for Once<C>
where
    C: Service<Uri, Error: Into<AnyError>, Future: Send + 'static, Response: 'static>,
{
    type Response = C::Response;
    type Error = AnyError;
    type Future = BoxFuture<'static, Result<C::Response, AnyError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), AnyError>> {
        self.connector.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let Dialer(state) = self.dialer.clone();
        if state.0.swap(true, Ordering::Relaxed) {
            return Box::pin(async {
                // hyper races this against the return of the first connection to its pool.
                tokio::time::sleep(Duration::from_millis(10)).await;
                Err(Declined.into())
            });
        }
        let connecting = self.connector.call(uri);
        Box::pin(async move {
            let stream = connecting.await.map_err(Into::into)?;
            state.1.get_or_init(Instant::now);
            Ok(stream)
        })
    }
}

pub(in crate::side) fn client(endpoint: &Endpoint) -> Result<(Client, Dialer), QueryError> {
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    tcp.set_connect_timeout(Some(Duration::from_secs(10)));
    tcp.enforce_http(!endpoint.secure);

    let dialer = Dialer::default();
    let client = match endpoint.secure {
        true => secure(tcp, dialer.clone())?,
        false => over(Once { connector: tcp, dialer: dialer.clone() }),
    };
    // Releases differ in what they compress by default, which would pass for a change in speed.
    let client = client.with_url(endpoint.to_string()).with_compression(Compression::None);
    Ok((client.with_user(endpoint.user()).with_password(endpoint.password()), dialer))
}

fn over(connector: impl Connect + Clone + Send + Sync + 'static) -> Client {
    let mut builder = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    Client::with_http_client(builder.pool_idle_timeout(None).build(connector))
}

#[cfg(feature = "tls")]
fn secure(tcp: HttpConnector, dialer: Dialer) -> Result<Client, QueryError> {
    let tls = hyper_rustls::HttpsConnectorBuilder::new()
        .with_tls_config(crate::side::tls::config()?.as_ref().clone());
    Ok(over(Once { connector: tls.https_only().enable_http1().wrap_connector(tcp), dialer }))
}

#[cfg(not(feature = "tls"))]
fn secure(_: HttpConnector, _: Dialer) -> Result<Client, QueryError> {
    Err(QueryError::Connection(
        "https:// needs the feature `tls`: add features = [\"tls\"] to perf-runtime in Cargo.toml"
            .into(),
    ))
}
