//! ClickHouse's HTTP interface, through the `clickhouse` crate.

mod connector;
mod exception;
mod explain;

use std::time::{Duration, Instant};

use clickhouse::query::Query;
use clickhouse::{Client, QuerySummary};

use self::connector::Dialer;
pub(super) use self::connector::client;
pub(super) use self::exception::Tail;
pub(super) use self::explain::explain;
use super::engine::protocol;
use super::spec::Endpoint;
use super::transport::{Call, Context, Purpose, Reply, Sink};
use super::{QueryError, Timing};
use crate::outcome::Usage;

/// Well under the 3 s after which older servers close an idle connection.
const FRESH: Duration = Duration::from_secs(1);

pub(super) struct Http {
    endpoint: Endpoint,
    embedded: bool,
    client: Client,
    dialer: Dialer,
    /// When the last answer ended, if the connection outlasted it.
    answered: Option<Instant>,
}

impl Http {
    pub fn new(endpoint: Endpoint, embedded: bool) -> Result<Http, QueryError> {
        let (client, dialer) = client(&endpoint)?;
        Ok(Http { endpoint, embedded, client, dialer, answered: None })
    }

    pub fn is_stale(&self) -> bool {
        !self.embedded && self.answered.is_some_and(|at| at.elapsed() > FRESH)
    }

    pub async fn send(
        &mut self,
        context: &Context,
        call: Call<'_>,
        sink: Sink<'_>,
    ) -> Result<Reply, QueryError> {
        let mut ended = None;
        if self.answered.take().is_some() {
            ended = self.attempt(context, call, sink).await;
        }
        if ended.is_none() {
            (self.client, self.dialer) = client(&self.endpoint)?;
            ended = self.attempt(context, call, sink).await;
        }
        let ended = ended.expect("a new client may connect");
        if !matches!(ended, Err(QueryError::Connection(_))) {
            self.answered = Some(Instant::now());
        }
        ended
    }

    /// Absent if nothing was sent because the client's one connection is gone.
    async fn attempt(
        &self,
        context: &Context,
        call: Call<'_>,
        sink: Sink<'_>,
    ) -> Option<Result<Reply, QueryError>> {
        let is_report = self.embedded && call.purpose == Purpose::Inspected;
        let (mut tail, mut report) = (Tail::default(), Vec::new());
        let mut cursor = match self.query(context, call).fetch_bytes(call.format) {
            Ok(cursor) => cursor,
            Err(error) => return Some(Err(explain(&self.endpoint, &error))),
        };
        let sent = Instant::now();
        let failure = loop {
            match cursor.next().await {
                Ok(Some(chunk)) if is_report => report.extend_from_slice(&chunk),
                Ok(Some(chunk)) => {
                    sink(&chunk);
                    tail.push(chunk);
                }
                Ok(None) => break None,
                Err(error) => break Some(error),
            }
        };
        let wall = sent.max(self.dialer.connected().unwrap_or(sent)).elapsed();

        if failure.as_ref().is_some_and(connector::was_declined) {
            return None;
        }
        // Otherwise an exception cannot have followed the rows, and a look-alike is data.
        let may_hide_one = failure.is_some() || !self.embedded && call.purpose != Purpose::Plain;
        if let Some(text) = may_hide_one.then(|| tail.exception()).flatten() {
            return Some(Err(QueryError::exception(&text)));
        }
        if let Some(error) = failure {
            return Some(Err(explain(&self.endpoint, &error)));
        }
        // A header sent ahead of the rows counts only what was read by then.
        let is_final = self.embedded || call.purpose == Purpose::Inspected || tail.is_empty();
        let usage = match is_report {
            true => serde_json::from_slice(&report).unwrap_or_default(),
            false => cursor.summary().filter(|_| is_final).map(usage).unwrap_or_default(),
        };
        Some(Ok(Reply { timing: Timing { wall, server_time: usage.server_time }, usage }))
    }

    fn query(&self, context: &Context, call: Call<'_>) -> Query {
        let mut query = self.client.query_raw(call.sql);
        for (name, value) in &context.settings {
            query = query.with_setting(name, value);
        }
        for (name, value) in &context.parameters {
            // A parameter turns the request into a form, whose fields servers keep small.
            if self.embedded {
                query = query.with_setting(format!("{}{name}", protocol::PARAMETER), value);
            } else if call.sql.contains('{') && call.sql.contains(name) {
                query = query.with_setting(format!("param_{name}"), value);
            }
        }
        if let Some(database) = &context.database {
            query = query.with_setting("database", database);
        }
        if !call.id.is_empty() {
            query = query.with_setting("query_id", call.id);
        }
        match (call.purpose, self.embedded) {
            (Purpose::Timed, true) => query.with_setting(protocol::DISCARD, "1"),
            (Purpose::Inspected, true) => query.with_setting(protocol::INSPECT, "1"),
            // The server then holds the result back, so that a late error is still a status.
            (Purpose::Plain | Purpose::Inspected, false) => {
                query.with_setting("wait_end_of_query", "1")
            }
            _ => query,
        }
    }
}

fn usage(summary: &QuerySummary) -> Usage {
    Usage {
        server_time: summary.elapsed_ns().map(Duration::from_nanos),
        rows_read: summary.read_rows(),
        bytes_read: summary.read_bytes(),
        peak_memory: summary.memory_usage(),
        ..Usage::default()
    }
}
