//! Logs in, and runs one statement at a time.

use std::io;
use std::time::{Duration, Instant};

use klickhouse::ClientOptions;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use super::codec::{Codec, Login};
use super::error::{Failure, needs_http};
use super::insert;
use super::packets::{Packet, Packets, invalid};
use super::reader::{Mode, Reader};
use crate::outcome::Usage;
use crate::side::QueryError;
use crate::side::call::{Reply, Timing};
use crate::side::socket::{self, Stream};
use crate::side::spec::Endpoint;

const LOGIN_LIMIT: Duration = Duration::from_secs(10);

/// A connection cannot be used again after any error.
pub struct Connection {
    pub major_version: u64,
    is_in_utc: bool,
    endpoint: Endpoint,
    packets: Packets<Box<dyn Stream>>,
    codec: Codec,
}

impl Connection {
    pub async fn open(endpoint: &Endpoint) -> Result<Connection, QueryError> {
        let silent = || io::Error::other(format!("no answer in {LOGIN_LIMIT:?}")).into();
        let opened = timeout(LOGIN_LIMIT, Connection::log_in(endpoint)).await;
        opened.unwrap_or_else(|_| Err(silent())).map_err(|failure| match failure {
            Failure::Socket(why) => socket::handshake_failed(endpoint, &why),
            Failure::Statement(why) => why,
        })
    }

    async fn log_in(endpoint: &Endpoint) -> Result<Connection, Failure> {
        let mut packets =
            Packets::new(socket::connect(endpoint).await.map_err(Failure::Statement)?);
        let (username, password) = (endpoint.user().to_owned(), endpoint.password().to_owned());
        let login =
            Login::start(ClientOptions { username, password, ..Default::default() }).await?;
        send(packets.stream(), &login.hello).await?;
        match packets.next().await? {
            Packet::Hello(hello) => Ok(Connection {
                major_version: hello.major_version,
                is_in_utc: matches!(hello.time_zone.as_str(), "UTC" | "Etc/UTC"),
                endpoint: endpoint.clone(),
                packets,
                codec: login.finish(&hello.bytes).await?,
            }),
            Packet::Exception { code, message } => Err(exception(code, &message)),
            _ => Err(invalid("it did not greet us").into()),
        }
    }

    /// Returns the small result of a query of our own, as TabSeparated.
    pub async fn ask(&mut self, sql: &str) -> Result<Vec<u8>, QueryError> {
        let mut result = Vec::new();
        let mut keep = |chunk: &[u8]| result.extend_from_slice(chunk);
        self.run(sql, "", Some(&mut Reader::new(&mut keep, Mode::AnyType, false))).await?;
        Ok(result)
    }

    /// Without a reader, no block is decoded.
    pub async fn run(
        &mut self,
        sql: &str,
        id: &str,
        reader: Option<&mut Reader<'_>>,
    ) -> Result<Reply, QueryError> {
        self.exchange(sql, id, reader).await.map_err(|failure| match failure {
            Failure::Socket(why) => socket::broken(&self.endpoint, &why),
            Failure::Statement(why) => why,
        })
    }

    async fn exchange(
        &mut self,
        sql: &str,
        id: &str,
        mut reader: Option<&mut Reader<'_>>,
    ) -> Result<Reply, Failure> {
        let takes_rows = insert::takes_rows(sql);
        let query = self.codec.query(sql, id).await?;
        let (mut rows_read, mut bytes_read) = (0_u64, 0_u64);
        let sent = Instant::now();
        send(self.packets.stream(), &query).await?;
        loop {
            match self.packets.next().await? {
                // This block is the table's header, after which the server would wait for rows for
                // ever.
                Packet::Block { .. } if takes_rows => {
                    return Err(Failure::Statement(needs_http("an INSERT that waits for rows")));
                }
                Packet::Block { summary } => match &mut reader {
                    Some(reader) if reader.mode != Mode::PassOver => {
                        let mut frames = Vec::new();
                        self.packets.copy_block(&mut frames).await?;
                        reader.read(&frames, summary, &mut self.codec, self.is_in_utc).await?;
                    }
                    _ => self.packets.copy_block(&mut tokio::io::sink()).await?,
                },
                Packet::Progress { rows, bytes } => {
                    rows_read = rows_read.saturating_add(rows);
                    bytes_read = bytes_read.saturating_add(bytes);
                }
                Packet::Exception { code, message } => return Err(exception(code, &message)),
                Packet::Hello(_) => return Err(invalid("it greeted us again").into()),
                Packet::Other => {}
                Packet::End => break,
            }
        }
        let timing = Timing { wall: sent.elapsed(), server_time: None };
        let (rows_read, bytes_read) = (Some(rows_read), Some(bytes_read));
        Ok(Reply { timing, usage: Usage { rows_read, bytes_read, ..Usage::default() } })
    }
}

async fn send(stream: &mut Box<dyn Stream>, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    stream.flush().await
}

fn exception(code: u32, message: &str) -> Failure {
    let message = format!("Code: {code}. {}", message.trim());
    Failure::Statement(QueryError::Server { code: Some(code), message })
}
