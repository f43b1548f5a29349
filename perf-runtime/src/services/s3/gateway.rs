//! Forwards the fixed ports that tests name to SeaweedFS, which runs on free ports. The fixed ports
//! are held only while a test that needs them runs.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

use super::catalog::TABLE_BUCKET;
use super::http::{self, Body};
use crate::services::{Result, ServiceError};

pub const CATALOG_PORT: u16 = 8181;

#[derive(Default)]
pub struct Gateway(JoinSet<()>);

impl Gateway {
    pub async fn forward_to_s3(&mut self, port: u16, target: u16) -> Result {
        let forward = move |mut client| async move {
            if let Ok(mut server) = TcpStream::connect((Ipv4Addr::LOCALHOST, target)).await {
                _ = server.set_nodelay(true);
                _ = copy_bidirectional(&mut client, &mut server).await;
            }
        };
        self.serve(port, forward).await
    }

    pub async fn forward_to_catalog(&mut self, port: u16, catalog: Url) -> Result {
        let forward = move |client| {
            let catalog = catalog.clone();
            async move {
                let service = service_fn(|request| answer(request, &catalog));
                _ = http1::Builder::new().serve_connection(TokioIo::new(client), service).await;
            }
        };
        self.serve(port, forward).await
    }

    pub async fn close(&mut self) {
        self.0.shutdown().await;
    }

    /// Listens on each address that `localhost` may mean, so that no other program is behind it.
    async fn serve<Done: Future<Output = ()> + Send + 'static>(
        &mut self,
        port: u16,
        handle: impl Fn(TcpStream) -> Done + Clone + Send + 'static,
    ) -> Result {
        for address in [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()] {
            let listener = match TcpListener::bind((address, port)).await {
                Err(why) if why.kind() == ErrorKind::AddrInUse => {
                    return Err(ServiceError::PortTaken(port));
                }
                Err(_) if address.is_ipv6() => continue,
                bound => bound.map_err(ServiceError::io(format!("listen on localhost:{port}")))?,
            };
            let handle = handle.clone();
            self.0.spawn(async move {
                let mut connections = JoinSet::new();
                while let Ok((client, _)) = listener.accept().await {
                    _ = client.set_nodelay(true);
                    connections.spawn(handle(client));
                    while connections.try_join_next().is_some() {}
                }
            });
        }
        Ok(())
    }
}

async fn answer(
    request: Request<Incoming>,
    catalog: &Url,
) -> std::result::Result<Response<Body>, Infallible> {
    let uri = request.uri();
    let asks_for_children = uri.path().ends_with("/namespaces")
        && url::form_urlencoded::parse(uri.query().unwrap_or("").as_bytes())
            .any(|(name, value)| name == "parent" && !value.is_empty());
    let error = |status: StatusCode, message: &str| {
        let error = json!({ "message": message, "type": "chperf", "code": status.as_u16() });
        (status, json!({ "error": error }).to_string())
    };
    let (status, body) = if uri.path() == "/v1/oauth/tokens" {
        // Some tests log in. The catalog asks for no token, so any will do.
        let token = json!({ "access_token": "any", "token_type": "bearer", "expires_in": 86400 });
        (StatusCode::OK, token.to_string())
    } else if ![Method::GET, Method::HEAD].contains(request.method()) {
        error(StatusCode::METHOD_NOT_ALLOWED, "both sides share this catalog, so it is read-only")
    } else if asks_for_children {
        // SeaweedFS ignores `parent` and names the namespace as its own child, so that a client
        // which walks the tree, as SHOW TABLES does, never comes to an end.
        (StatusCode::OK, json!({ "namespaces": [] }).to_string())
    } else if uri.path() == "/v1/config" {
        // SeaweedFS finds a table bucket by this prefix, yet does not tell clients to send it.
        let config = json!({ "defaults": {}, "overrides": { "prefix": TABLE_BUCKET } });
        (StatusCode::OK, config.to_string())
    } else {
        let mut url = catalog.clone();
        url.set_path(uri.path());
        url.set_query(uri.query());
        let answered =
            http::exchange(http::TIMEOUT, Request::get(url.as_str()), http::text("")).await;
        answered.unwrap_or_else(|why| error(StatusCode::BAD_GATEWAY, &why.to_string()))
    };
    let mut response = Response::new(http::text(body));
    *response.status_mut() = status;
    Ok(response)
}
