//! A client for ClickHouse's HTTP interface.

mod connection;
mod exception;
mod open;
pub mod request;
pub mod retry;

use std::collections::BTreeMap;
use std::time::Duration;

pub(super) use self::connection::Connection;
pub use self::connection::send_once;
pub(super) use self::open::close_connections;
use self::request::Options;
use super::QueryError;
use super::call::{Call, Context, Purpose, Reply, Sink, Timing};
use super::protocol;
use crate::outcome::Usage;

pub(super) struct Http {
    pub connection: Connection,
    pub embedded: bool,
}

impl Http {
    pub async fn send(
        &mut self,
        context: &Context,
        call: Call<'_>,
        sink: Sink<'_>,
    ) -> Result<Reply, QueryError> {
        let (options, form) = self.options(context, call);
        let request = request::statement(&self.connection.endpoint, call.sql, options, form)?;
        let mut response = self.connection.send(request).await?;
        let purpose = call.purpose;
        let is_report = self.embedded && purpose == Purpose::Inspected;
        let mut report = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if is_report { report.extend_from_slice(&chunk) } else { sink(&chunk) }
        }
        let wall = response.sent.elapsed();

        // The embedded engine breaks off a failed response, and a server holds a plain one back
        // until it ends. Rows that only look like an exception are then data.
        let may_have_failed = purpose != Purpose::Plain || response.tail.is_surely_an_exception();
        if !self.embedded
            && may_have_failed
            && let Some(text) = response.tail.exception()
        {
            return Err(QueryError::exception(&text));
        }
        // A header sent ahead of the rows counts only what was read by then.
        let is_final = self.embedded || purpose == Purpose::Inspected || response.tail.is_empty();
        let summary = response.headers.get("x-clickhouse-summary").filter(|_| is_final);
        let usage = match is_report {
            true => serde_json::from_slice(&report).unwrap_or_default(),
            false => summary.map(|header| usage(header.as_bytes())).unwrap_or_default(),
        };
        Ok(Reply { timing: Timing { wall, server_time: usage.server_time }, usage })
    }

    /// Returns what goes in the URL, and the parameters that go in a form.
    fn options<'a>(&self, context: &'a Context, call: Call<'a>) -> (Options<'a>, Options<'a>) {
        let mut options = Options::from([("default_format".into(), call.format)]);
        options.extend(context.settings.iter().map(|(name, value)| (name.into(), &**value)));
        let mut form = Options::new();
        for (name, value) in &context.parameters {
            // Servers keep the fields of a form small, so one is sent only where it is needed.
            if self.embedded {
                options.insert(format!("param_{name}").into(), value);
            } else if call.sql.contains('{') && call.sql.contains(name) {
                form.insert(format!("param_{name}").into(), value);
            }
        }
        if let Some(database) = &context.database {
            options.insert("database".into(), database);
        }
        if !call.id.is_empty() {
            options.insert("query_id".into(), call.id);
        }
        let flag = match (call.purpose, self.embedded) {
            (Purpose::Timed, true) => protocol::DISCARD,
            (Purpose::Inspected, true) => protocol::INSPECT,
            // The server then holds the result back, so that a late error is still a status.
            (Purpose::Plain | Purpose::Inspected, false) => "wait_end_of_query",
            _ => return (options, form),
        };
        options.insert(flag.into(), "1");
        (options, form)
    }
}

/// Reads `X-ClickHouse-Summary`, a JSON object whose numbers are strings.
fn usage(summary: &[u8]) -> Usage {
    let summary: BTreeMap<&str, &str> = serde_json::from_slice(summary).unwrap_or_default();
    let number = |name| summary.get(name)?.parse().ok();
    Usage {
        server_time: number("elapsed_ns").map(Duration::from_nanos),
        rows_read: number("read_rows"),
        bytes_read: number("read_bytes"),
        peak_memory: number("memory_usage"),
        ..Usage::default()
    }
}
