//! One connection, by whichever protocol.

use std::collections::BTreeMap;
use std::time::Duration;

use super::http::Http;
use super::native::Native;
use super::spec::{Endpoint, Protocol};
use super::{QueryError, Timing, statement};
use crate::outcome::Usage;
use crate::sql;

/// How long a trivial statement of our own may take, connecting included.
pub(super) const PATIENCE: Duration = Duration::from_secs(20);

/// All the state of a session. It goes with every statement, so none can be lost.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Context {
    pub database: Option<String>,
    pub settings: BTreeMap<String, String>,
    pub parameters: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    /// Nothing is timed, and the result is small.
    Plain,
    /// Nobody reads the result.
    Timed,
    /// The result is read, and may be large.
    Streamed,
    /// Nobody reads the result, and [`Reply::usage`] is wanted.
    Inspected,
}

#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub sql: &'a str,
    /// Empty if nobody will ask for it.
    pub id: &'a str,
    pub format: &'a str,
    pub purpose: Purpose,
}

pub(super) struct Reply {
    pub timing: Timing,
    /// Only the figures that are known to be final.
    pub usage: Usage,
}

pub(super) type Sink<'a> = &'a mut (dyn FnMut(&[u8]) + Send);

pub(super) enum Transport {
    Http(Box<Http>),
    Native(Box<Native>),
}

impl Transport {
    pub fn new(endpoint: Endpoint, embedded: bool) -> Result<Transport, QueryError> {
        match endpoint.protocol {
            Protocol::Http => Ok(Transport::Http(Box::new(Http::new(endpoint, embedded)?))),
            Protocol::Native => Ok(Transport::Native(Box::new(Native::new(endpoint)))),
        }
    }

    /// Connects if need be, and sends the statement at most once. The future may be dropped.
    pub async fn send(
        &mut self,
        context: &Context,
        call: Call<'_>,
        sink: Sink<'_>,
    ) -> Result<Reply, QueryError> {
        match self {
            Transport::Http(http) => http.send(context, call, sink).await,
            Transport::Native(native) => native.send(context, call, sink).await,
        }
    }

    /// Whether the server may be about to close the connection for being idle.
    pub fn is_stale(&self) -> bool {
        match self {
            Transport::Http(http) => http.is_stale(),
            Transport::Native(native) => native.is_stale(),
        }
    }

    /// What picks out the statement sent with this id in `system.processes` and `query_log`.
    pub fn condition(&self, id: &str) -> String {
        format!("query_id = {}", sql::literal(id))
    }

    /// A quick statement of our own.
    pub async fn ask(
        &mut self,
        context: &Context,
        sql: &str,
    ) -> Result<Vec<Vec<String>>, QueryError> {
        let call = Call { sql, id: "", format: "TabSeparated", purpose: Purpose::Plain };
        let mut result = Vec::new();
        let mut keep = |chunk: &[u8]| result.extend_from_slice(chunk);
        let sent = tokio::time::timeout(PATIENCE, self.send(context, call, &mut keep)).await;
        sent.unwrap_or(Err(QueryError::Timeout(PATIENCE)))?;
        Ok(statement::rows(&result))
    }
}
