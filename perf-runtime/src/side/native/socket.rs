//! A stream to a server, with or without TLS.

use std::io::{self, ErrorKind};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::side::QueryError;
use crate::side::spec::{Endpoint, Protocol};

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + Sync> Stream for S {}

pub async fn connect(endpoint: &Endpoint) -> Result<Box<dyn Stream>, QueryError> {
    let connected = TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await;
    let tcp = connected.and_then(|tcp| tcp.set_nodelay(true).map(|()| tcp)).map_err(|why| {
        let fix = match why.kind() {
            ErrorKind::ConnectionRefused => {
                "nothing listens there; check that the server runs, and its port"
            }
            _ => "check the host's name, the port and the network",
        };
        QueryError::Connection(format!("cannot connect to {endpoint}: {why}; {fix}"))
    })?;
    if endpoint.secure { secure(tcp, endpoint).await } else { Ok(Box::new(tcp)) }
}

/// Something listens, but did not greet us as expected.
pub fn wrong_port(endpoint: &Endpoint, why: &io::Error) -> QueryError {
    let http = Endpoint { protocol: Protocol::Http, ..endpoint.clone() };
    let other = Endpoint { secure: !endpoint.secure, ..endpoint.clone() };
    QueryError::Connection(format!(
        "cannot connect to {endpoint}: {why}; check the port, or try {http} or {other}"
    ))
}

#[cfg(feature = "tls")]
async fn secure(tcp: TcpStream, endpoint: &Endpoint) -> Result<Box<dyn Stream>, QueryError> {
    let failed = |why| QueryError::Connection(format!("cannot connect to {endpoint}: {why}"));
    let name = rustls::pki_types::ServerName::try_from(endpoint.host.clone());
    let name = name.map_err(|why| failed(why.to_string()))?;
    let connector = tokio_rustls::TlsConnector::from(crate::side::tls::config()?);
    match connector.connect(name, tcp).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(why) if why.to_string().contains("certificate") => Err(failed(format!(
            "{why}; if a private authority signed it, set SSL_CERT_FILE to that authority's PEM file"
        ))),
        Err(why) => Err(wrong_port(endpoint, &why)),
    }
}

#[cfg(not(feature = "tls"))]
async fn secure(_: TcpStream, _: &Endpoint) -> Result<Box<dyn Stream>, QueryError> {
    Err(QueryError::Connection(crate::feature::missing("tcps://", "tls")))
}
