//! Connects to a server, with or without TLS, and explains a failure.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tower_service::Service;

use super::spec::{Endpoint, Protocol};
use super::{QueryError, proxy};

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + Sync> Stream for S {}

pub async fn connect(endpoint: &Endpoint) -> Result<Box<dyn Stream>, QueryError> {
    if endpoint.secure && !cfg!(feature = "tls") {
        return Err(QueryError::Connection(crate::feature::missing(&endpoint.to_string(), "tls")));
    }
    // Despite its name this only opens a socket. It tries IPv6 and IPv4 addresses side by side.
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_keepalive(Some(Duration::from_secs(30)));
    connector.set_connect_timeout(Some(Duration::from_secs(10)));
    let uri = endpoint.to_string().parse().map_err(|why| unreachable(endpoint, &why))?;
    let tcp = open(connector, uri, endpoint).await?;
    #[cfg(feature = "tls")]
    if endpoint.secure {
        let name = endpoint.host.clone().try_into().map_err(|why| unreachable(endpoint, &why))?;
        let tls = tokio_rustls::TlsConnector::from(super::tls::config()?).connect(name, tcp).await;
        return Ok(Box::new(tls.map_err(|why| handshake_failed(endpoint, &why))?));
    }
    Ok(Box::new(tcp))
}

/// Opens a socket to the server, or a tunnel to it through the user's proxy.
async fn open(
    mut connector: HttpConnector,
    uri: Uri,
    endpoint: &Endpoint,
) -> Result<TcpStream, QueryError> {
    let proxy = proxy::for_target(&uri)
        .map_err(|why| QueryError::Connection(format!("cannot connect to {endpoint}: {why}")))?;
    let Some(proxy) = proxy else {
        let tcp = connector.call(uri).await.map_err(|why| unreachable(endpoint, &why))?;
        return Ok(tcp.into_inner());
    };
    let mut tunnel = Tunnel::new(proxy.uri().clone(), connector);
    if let Some(login) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(login.clone());
    }
    let tcp = tunnel.call(uri).await.map_err(|why| {
        QueryError::Connection(format!(
            "cannot connect to {endpoint} through the proxy {}: {}; check HTTPS_PROXY, or add {} \
             to NO_PROXY",
            proxy.uri(),
            root_cause(&why),
            endpoint.host
        ))
    })?;
    Ok(tcp.into_inner())
}

fn unreachable(endpoint: &Endpoint, error: &(dyn Error + 'static)) -> QueryError {
    let why = root_cause(error);
    let fix = match why.downcast_ref().map(io::Error::kind) {
        Some(ErrorKind::ConnectionRefused) => {
            "nothing listens there; check that the server runs, and its port"
        }
        _ => "check the host's name, the port and the network",
    };
    QueryError::Connection(format!("cannot connect to {endpoint}: {why}; {fix}"))
}

/// Explains that something listens, but did not answer as TLS or the protocol requires.
pub fn handshake_failed(endpoint: &Endpoint, error: &(dyn Error + 'static)) -> QueryError {
    let why = root_cause(error).to_string();
    let http = Endpoint { protocol: Protocol::Http, ..endpoint.clone() };
    let other = Endpoint { secure: !endpoint.secure, ..endpoint.clone() };
    let fix = if why.contains("not valid for name") {
        "give the host's name as its certificate has it"
    } else if why.contains("certificate expired") {
        "the server needs a new certificate, unless this machine's clock is wrong"
    } else if why.contains("certificate") {
        "set SSL_CERT_FILE to the PEM file of the private authority that signed it, or to the \
         certificate itself if it is self-signed"
    } else if endpoint.protocol == Protocol::Native {
        &format!("check the port, or try {http} or {other}")
    } else {
        &format!("check the port, or try {other}")
    };
    QueryError::Connection(format!("cannot connect to {endpoint}: {why}; {fix}"))
}

pub fn broken(endpoint: &Endpoint, error: &(dyn Error + 'static)) -> QueryError {
    if error.downcast_ref().is_some_and(hyper::Error::is_parse) {
        return handshake_failed(endpoint, error);
    }
    QueryError::Connection(format!("the connection to {endpoint} broke: {}", root_cause(error)))
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}
