//! One connection, by whichever protocol.

use std::sync::Arc;
use std::time::Duration;

use super::call::{Call, Context, Purpose, Reply, Sink};
use super::http::{Connection, Http};
#[cfg(feature = "native")]
use super::native::Native;
use super::replica::Replica;
use super::spec::{Endpoint, Protocol};
use super::{QueryError, within};
use crate::sql;

/// How long a trivial statement of our own may take, connecting included.
pub(super) const OWN_QUERY_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) enum Transport {
    Http(Http),
    #[cfg(feature = "native")]
    Native(Box<Native>),
}

impl Transport {
    pub fn new(endpoint: Endpoint, embedded: bool) -> Result<Transport, QueryError> {
        match endpoint.protocol {
            Protocol::Http => {
                Ok(Transport::Http(Http { connection: Connection::new(endpoint), embedded }))
            }
            #[cfg(feature = "native")]
            Protocol::Native => Ok(Transport::Native(Box::new(Native::new(endpoint)))),
            #[cfg(not(feature = "native"))]
            Protocol::Native => Err(QueryError::Connection(crate::feature::missing(
                &endpoint.to_string(),
                "native",
            ))),
        }
    }

    pub fn keep_to(mut self, replica: Option<Arc<Replica>>) -> Transport {
        match &mut self {
            Transport::Http(http) => http.connection.replica = replica,
            #[cfg(feature = "native")]
            Transport::Native(native) => native.replica = replica,
        }
        self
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
            #[cfg(feature = "native")]
            Transport::Native(native) => native.send(context, call, sink).await,
        }
    }

    /// Runs a quick statement of our own, and returns its rows.
    pub async fn ask(
        &mut self,
        context: &Context,
        sql: &str,
    ) -> Result<Vec<Vec<String>>, QueryError> {
        let call = Call { sql, id: "", format: "TabSeparated", purpose: Purpose::Plain };
        let mut result = Vec::new();
        let mut keep = |chunk: &[u8]| result.extend_from_slice(chunk);
        within(OWN_QUERY_TIMEOUT, self.send(context, call, &mut keep)).await?;
        Ok(sql::tsv_rows(&result))
    }
}
