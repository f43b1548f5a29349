//! Runs klickhouse on a pipe in place of the socket. It encodes what we send, and decodes the
//! blocks that we hand it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::stream::{BoxStream, StreamExt};
use klickhouse::block::Block;
use klickhouse::{Client, ClientOptions};
use tokio::io::{AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

use super::packets::{DATA, END_OF_STREAM};

/// A query packet begins with its kind and the length of the UUID that klickhouse chose.
const QUERY_START: [u8; 2] = [1, 36];

/// klickhouse failed, most likely on a type that it does not know.
#[derive(Debug)]
pub struct CodecError;

/// A login whose hello has yet to be answered.
pub struct Login {
    pub hello: Vec<u8>,
    pipes: Pipes,
    client: JoinHandle<klickhouse::Result<Client>>,
}

pub struct Codec {
    client: Client,
    pipes: Pipes,
    blocks: Option<BoxStream<'static, klickhouse::Result<Block>>>,
}

struct Pipes {
    to_client: DuplexStream,
    from_client: UnboundedReceiver<Vec<u8>>,
}

impl Login {
    pub async fn start(options: ClientOptions) -> Result<Login, CodecError> {
        let (to_client, client_reads) = tokio::io::duplex(1 << 16);
        let (sender, mut from_client) = unbounded_channel();
        let client_writes = WholePackets { unflushed: Vec::new(), sender };
        let client = tokio::spawn(Client::connect_stream(client_reads, client_writes, options));
        let hello = from_client.recv().await.ok_or(CodecError)?;
        Ok(Login { hello, pipes: Pipes { to_client, from_client }, client })
    }

    pub async fn finish(mut self, servers_hello: &[u8]) -> Result<Codec, CodecError> {
        self.pipes.feed(servers_hello).await?;
        // It opens with a SET of its own, which would change how dates are read and is refused to
        // a read-only user. That never reaches the server.
        self.pipes.query().await?;
        self.pipes.feed(&[END_OF_STREAM]).await?;
        let client = self.client.await.or(Err(CodecError))?.or(Err(CodecError))?;
        Ok(Codec { client, pipes: self.pipes, blocks: None })
    }
}

impl Codec {
    /// The bytes that start a query. With an empty id the server chooses one.
    pub async fn query(&mut self, sql: &str, id: &str) -> Result<Vec<u8>, CodecError> {
        if let Some(mut last) = self.blocks.take() {
            self.pipes.feed(&[END_OF_STREAM]).await?;
            last.next().await;
        }
        self.blocks = Some(self.client.query_raw(sql, None).await.or(Err(CodecError))?.boxed());
        let bytes = self.pipes.query().await?;
        let after_id =
            bytes.strip_prefix(&QUERY_START).and_then(|id| id.get(QUERY_START[1].into()..));
        Ok([&QUERY_START[..1], &length(id.len()), id.as_bytes(), after_id.ok_or(CodecError)?]
            .concat())
    }

    /// Decodes the frames of one block of the last query's result.
    pub async fn decode(&mut self, frames: &[u8]) -> Result<Block, CodecError> {
        let no_table_name = 0;
        self.pipes.feed(&[DATA, no_table_name]).await?;
        self.pipes.feed(frames).await?;
        self.blocks.as_mut().ok_or(CodecError)?.next().await.and_then(Result::ok).ok_or(CodecError)
    }
}

impl Pipes {
    async fn feed(&mut self, bytes: &[u8]) -> Result<(), CodecError> {
        self.to_client.write_all(bytes).await.or(Err(CodecError))
    }

    /// A query's packet, and the empty block that must follow it.
    async fn query(&mut self) -> Result<Vec<u8>, CodecError> {
        let mut bytes = self.from_client.recv().await.ok_or(CodecError)?;
        bytes.extend(self.from_client.recv().await.ok_or(CodecError)?);
        Ok(bytes)
    }
}

/// Seven bits a byte, the lowest first.
fn length(mut length: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
    bytes
}

/// klickhouse flushes once at the end of each packet.
struct WholePackets {
    unflushed: Vec<u8>,
    sender: UnboundedSender<Vec<u8>>,
}

impl AsyncWrite for WholePackets {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.unflushed.extend(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        let packet = std::mem::take(&mut self.unflushed);
        Poll::Ready(self.sender.send(packet).map_err(|_| io::ErrorKind::BrokenPipe.into()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
