//! ClickHouse's native protocol. klickhouse encodes all that we send and decodes all rows that we
//! read, but we hold the socket and find where packets end, because on the socket klickhouse
//!
//! - ends a result as a success when the server dies, or when a type is unknown to it;
//! - decodes every value, so a timing would be mostly its own, above all in a debug build;
//! - keeps a query's id to itself, so the query could be neither killed nor found in the log;
//! - drops the server's reason for refusing a login.

mod codec;
mod compression;
mod connection;
mod error;
mod insert;
mod packets;
mod reader;
mod state;
mod text;

use std::borrow::Cow;
use std::sync::Arc;

use self::connection::Connection;
use self::error::needs_http;
use self::reader::{FORMATS_ROWS, Mode, Reader};
use self::state::State;
use super::QueryError;
use super::call::{Call, Context, Purpose, Reply, Sink, TSV_WITH_TYPES};
use super::replica::{Identity, Replica};
use super::spec::{Endpoint, PARSES_ROWS};
use crate::sql;

pub(super) struct Native {
    endpoint: Endpoint,
    pub replica: Option<Arc<Replica>>,
    /// After an error or a dropped future the protocol's state is unknown, so the link is not kept.
    idle: Option<Link>,
}

struct Link {
    connection: Connection,
    state: State,
}

impl Native {
    pub fn new(endpoint: Endpoint) -> Native {
        Native { endpoint, replica: None, idle: None }
    }

    pub async fn send(
        &mut self,
        context: &Context,
        call: Call<'_>,
        sink: Sink<'_>,
    ) -> Result<Reply, QueryError> {
        let mut link = self.link_with(context).await?;
        let is_read =
            matches!(call.purpose, Purpose::Plain | Purpose::Streamed) && call.format != "Null";
        let statement = statement(call, is_read, link.connection.major_version)?;
        let can_be_formatted = is_read
            && link.connection.major_version >= FORMATS_ROWS
            && sql::kind(call.sql) == sql::StatementKind::Select
            && !sql::writes(call.sql);
        let mode = if can_be_formatted { Mode::PlainTypes } else { Mode::AnyType };
        let mut reader = Reader::new(sink, mode, call.format == TSV_WITH_TYPES);
        let connection = &mut link.connection;
        let mut reply = connection.run(&statement, call.id, is_read.then_some(&mut reader)).await?;
        if reader.mode == Mode::PassOver {
            reader.expect_formatted();
            let formatted = reader::formatted(&statement);
            reply = connection.run(&formatted, call.id, Some(&mut reader)).await?;
        }
        self.idle = Some(link);
        Ok(reply)
    }

    async fn link_with(&mut self, context: &Context) -> Result<Link, QueryError> {
        if let Some(mut link) = self.idle.take()
            && link.state.can_change_to(context)
            && link.state.change(&mut link.connection, context).await.is_ok()
        {
            return Ok(link);
        }
        let mut connection = self.open().await?;
        // Releases differ in their default, which would pass for a change in speed.
        match connection.run("SET network_compression_method = 'lz4'", "", None).await {
            // A read-only user keeps the server's choice.
            Err(QueryError::Server { .. }) => connection = self.open().await?,
            ended => drop(ended?),
        }
        let mut state = State::default();
        state.change(&mut connection, context).await?;
        Ok(Link { connection, state })
    }

    async fn open(&mut self) -> Result<Connection, QueryError> {
        let endpoint = &self.endpoint;
        let identify = |question| async move {
            let mut connection = Connection::open(endpoint).await?;
            let answer = connection.ask(question).await?;
            Ok((connection, Identity::new(&answer, None)))
        };
        if let Some(replica) = &self.replica
            && let Some(connection) = replica.connect(endpoint, identify).await?
        {
            return Ok(connection);
        }
        Connection::open(endpoint).await
    }
}

/// Adapts a statement to this protocol, in which formats are the client's work.
fn statement(
    call: Call<'_>,
    is_read: bool,
    major_version: u64,
) -> Result<Cow<'_, str>, QueryError> {
    if major_version < PARSES_ROWS && insert::takes_rows(call.sql) {
        let select = insert::values_as_select(call.sql).map(Cow::Owned);
        return select.ok_or_else(|| needs_http("an INSERT of rows that are not VALUES"));
    }
    let is_select = sql::kind(call.sql) == sql::StatementKind::Select;
    match sql::format_clause(call.sql) {
        Some(format)
            if is_read && is_select && !format.is_any(&["TabSeparated", "TSV", TSV_WITH_TYPES]) =>
        {
            Err(needs_http(&format!("a result in FORMAT {}", format.text)))
        }
        None if is_select && call.format == "Null" && !sql::writes(call.sql) => {
            let last = sql::code(call.sql).filter(|token| !token.is(";")).last();
            let end = last.map_or(0, |token| token.end());
            Ok(format!("{} FORMAT Null", &call.sql[..end]).into())
        }
        _ => Ok(call.sql.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(sql: &str, format: &str, major_version: u64) -> String {
        let call = Call { sql, id: "", format, purpose: Purpose::Timed };
        statement(call, false, major_version).unwrap().into_owned()
    }

    #[test]
    fn a_statement_is_changed_only_where_the_protocol_needs_it() {
        assert_eq!(sent("SELECT 1; -- why", "Null", 25), "SELECT 1 FORMAT Null");
        assert_eq!(sent("INSERT INTO t VALUES (1)", "Null", 18), "INSERT INTO t SELECT 1");
        for (sql, format) in [
            ("SELECT 1 ? 2 : 3;", "Native"),
            ("SELECT 1 FORMAT CSV", "Null"),
            ("INSERT INTO t VALUES (1)", "Null"),
        ] {
            assert_eq!(sent(sql, format, 25), sql);
        }
    }
}
