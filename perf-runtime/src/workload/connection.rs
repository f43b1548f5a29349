//! The connection through which a `Db` runs SQL. Keys and values may be any bytes.

use std::fmt::Display;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::{Error, Result};
use crate::side::{Session, within};
use crate::sql::tsv_byte_rows;

/// The default time limit of one statement.
pub const STATEMENT_LIMIT: Duration = Duration::from_secs(180);
const BATCH_BYTES: usize = 32 << 20;
/// This stays within the default `max_query_size` even if every byte needs an escape.
const SMALL_BATCH_BYTES: usize = 48 << 10;

/// One worker's session on one side, with the test's settings.
pub struct Connection {
    /// There is no session where the driver itself is under test.
    session: Option<Session>,
    table: String,
    pub(super) limit: Duration,
    /// A batch of the load is sent at this size, however few records it holds.
    pub(super) batch_bytes: usize,
}

impl Connection {
    /// The workload's table, quoted for use in SQL.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// Runs a statement and discards any result.
    pub async fn execute(&mut self, sql: &str) -> Result {
        Ok(within(self.limit, self.session()?.execute(sql)).await?)
    }

    /// The rows of a query that names no FORMAT: a string as its bytes, another value as text.
    pub async fn rows(&mut self, sql: &str) -> Result<Vec<Vec<Vec<u8>>>> {
        let limit = self.limit;
        let text = self.session()?.tsv(sql, Some(limit)).await?;
        Ok(tsv_byte_rows(&text))
    }

    pub(super) async fn ready(&mut self) -> Result {
        let Some(session) = &mut self.session else { return Ok(()) };
        Ok(session.ready().await?)
    }

    pub(super) fn session(&mut self) -> Result<&mut Session> {
        self.session.as_mut().ok_or_else(|| Error::new("there is no ClickHouse to run SQL on"))
    }
}

/// Opens `count` new sessions like `model`. `table` must display itself quoted.
pub async fn connect(
    model: &Session,
    table: impl Display,
    count: usize,
) -> Result<Vec<Connection>> {
    let sessions = try_join_all((0..count).map(|_| model.side().session(model.config()))).await?;
    let connection = |session| Connection {
        session: Some(session),
        table: table.to_string(),
        limit: STATEMENT_LIMIT,
        batch_bytes: if model.side().inserts_by_select() { SMALL_BATCH_BYTES } else { BATCH_BYTES },
    };
    Ok(sessions.into_iter().map(connection).collect())
}

/// Makes connections for a `Db` that runs no SQL.
pub fn unconnected(count: usize) -> Vec<Connection> {
    let connection = |_| Connection {
        session: None,
        table: String::new(),
        limit: STATEMENT_LIMIT,
        batch_bytes: BATCH_BYTES,
    };
    (0..count).map(connection).collect()
}

/// Any bytes as a SQL string literal, its quotes included.
pub fn literal(bytes: impl AsRef<[u8]>) -> String {
    let mut sql = String::new();
    push_literal(&mut sql, bytes.as_ref());
    sql
}

pub fn push_literal(sql: &mut String, mut bytes: &[u8]) {
    let needs_escape = |&byte: &u8| !(32..128).contains(&byte) || byte == b'\'' || byte == b'\\';
    sql.push('\'');
    while !bytes.is_empty() {
        let (plain, rest) =
            bytes.split_at(bytes.iter().position(needs_escape).unwrap_or(bytes.len()));
        sql.push_str(str::from_utf8(plain).expect("only ASCII needs no escape"));
        let Some((&byte, rest)) = rest.split_first() else { break };
        let hex = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
        match byte {
            b'\'' | b'\\' => sql.extend(['\\', char::from(byte)]),
            _ => sql.extend(['\\', 'x', hex(byte >> 4), hex(byte & 15)]),
        }
        bytes = rest;
    }
    sql.push('\'');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_is_one_line_of_ascii() {
        assert_eq!(literal(b"a'\\{?\n\n\xff"), r"'a\'\\{?\x0a\x0a\xff'");
    }

    #[test]
    fn an_empty_value_is_told_from_no_row() {
        assert!(tsv_byte_rows(b"").is_empty());
        assert_eq!(tsv_byte_rows(b"\n"), [[b""]]);
        assert_eq!(tsv_byte_rows(b"a\\\\n\\n\t\\'\xff\n"), [[&b"a\\n\n"[..], b"'\xff"]]);
    }
}
