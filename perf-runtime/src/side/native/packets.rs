//! Tells the server's packets apart, as sent to a client of klickhouse's protocol revision (54448).
//! The blocks in them are passed on or passed over, never decoded.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

const HELLO: u8 = 0;
pub const DATA: u8 = 1;
const EXCEPTION: u8 = 2;
const PROGRESS: u8 = 3;
pub const END_OF_STREAM: u8 = 5;
const PROFILE_INFO: u8 = 6;
const TOTALS: u8 = 7;
const EXTREMES: u8 = 8;
const LOG: u8 = 10;
const TABLE_COLUMNS: u8 = 11;

/// The first revision whose hello has all the fields read here; it dates from 2018.
const REVISION_WITH_PATCH: u64 = 54402;
const REVISION_WITH_WRITTEN_ROWS: u64 = 54420;
const LONGEST_TEXT: u64 = 64 << 20;

/// A checksum of 16 bytes, the codec, the size with these last 9 bytes, and the size unpacked.
pub const FRAME_HEADER: usize = 25;
pub const CHECKSUM: usize = 16;
/// The server cuts a block into frames of this much data, and a last one with the rest.
const FULL_FRAME: u32 = 1 << 20;
const UNCOMPRESSED: u8 = 0x02;
pub const LZ4: u8 = 0x82;
pub const ZSTD: u8 = 0x90;

#[derive(Debug, PartialEq)]
pub enum Packet {
    Hello(Hello),
    /// [`Packets::copy_block`] must be called next. Totals and extremes are a `summary`.
    Block {
        summary: bool,
    },
    Exception {
        code: u32,
        message: String,
    },
    /// Since the last one.
    Progress {
        rows: u64,
        bytes: u64,
    },
    End,
    Other,
}

#[derive(Debug, PartialEq)]
pub struct Hello {
    pub major_version: u64,
    pub time_zone: String,
    /// The packet as it came.
    pub bytes: Vec<u8>,
}

pub struct Column {
    pub name: String,
    pub kind: String,
}

pub struct Packets<R> {
    reader: BufReader<R>,
    revision: u64,
    /// Read to see whether a block goes on, which it did not; last byte first.
    unread: Vec<u8>,
    /// The bytes of the current packet so far.
    seen: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Packets<R> {
    pub fn new(reader: R) -> Packets<R> {
        let reader = BufReader::with_capacity(1 << 16, reader);
        Packets { reader, revision: 0, unread: Vec::new(), seen: Vec::new() }
    }

    pub fn stream(&mut self) -> &mut R {
        self.reader.get_mut()
    }

    pub async fn next(&mut self) -> io::Result<Packet> {
        self.seen.clear();
        Ok(match self.byte().await? {
            HELLO => Packet::Hello(self.hello().await?),
            kind @ (DATA | TOTALS | EXTREMES) => {
                let _table = self.text().await?;
                Packet::Block { summary: kind != DATA }
            }
            EXCEPTION => self.exception().await?,
            PROGRESS => {
                let (rows, bytes) = (self.number().await?, self.number().await?);
                self.skip_numbers(if self.revision < REVISION_WITH_WRITTEN_ROWS { 1 } else { 3 })
                    .await?;
                Packet::Progress { rows, bytes }
            }
            END_OF_STREAM => Packet::End,
            // Its two flags are bytes of 0 or 1, which read as numbers too.
            PROFILE_INFO => self.skip_numbers(6).await.map(|()| Packet::Other)?,
            TABLE_COLUMNS => {
                let _table_and_columns = (self.text().await?, self.text().await?);
                Packet::Other
            }
            LOG => {
                return Err(invalid(
                    "it sent its log, as it does when it crashes or when send_logs_level is set",
                ));
            }
            _ => return Err(invalid("what it sent is not ClickHouse's native protocol")),
        })
    }

    /// Copies the compressed frames of the block that was announced.
    pub async fn copy_block(&mut self, to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let mut header = self.frame_header().await?;
        let mut frame = Frame::of(&header).ok_or_else(|| invalid("it sent a malformed block"))?;
        loop {
            to.write_all(&header).await?;
            let mut payload = (&mut self.reader).take(frame.payload);
            if tokio::io::copy_buf(&mut payload, to).await? < frame.payload {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if frame.unpacked < FULL_FRAME {
                return Ok(());
            }
            // A block may end with a full frame. Looking ahead cannot stall: a result ends with
            // an empty block or an exception, and either is longer than a header.
            header = self.frame_header().await?;
            let Some(next) = Frame::of(&header) else {
                self.unread.extend(header.iter().rev());
                return Ok(());
            };
            frame = next;
        }
    }

    /// Reads a decompressed block that has no rows.
    pub async fn columns(&mut self) -> io::Result<Vec<Column>> {
        // Two numbered fields about aggregation come first, and a 0 that ends them.
        self.bytes::<8>().await?;
        let (count, rows) = (self.number().await?, self.number().await?);
        if rows > 0 {
            return Err(invalid("it sent rows before their header"));
        }
        let mut columns = Vec::new();
        for _ in 0..count {
            columns.push(Column { name: self.text().await?, kind: self.text().await? });
        }
        Ok(columns)
    }

    async fn hello(&mut self) -> io::Result<Hello> {
        let _name = self.text().await?;
        let (major_version, _minor) = (self.number().await?, self.number().await?);
        self.revision = self.number().await?;
        if self.revision < REVISION_WITH_PATCH {
            return Err(invalid("it is older than ClickHouse 18.12"));
        }
        let time_zone = self.text().await?;
        let _name_and_patch = (self.text().await?, self.number().await?);
        Ok(Hello { major_version, time_zone, bytes: self.seen.clone() })
    }

    /// The outermost of a chain of them.
    async fn exception(&mut self) -> io::Result<Packet> {
        let mut outermost = None;
        loop {
            let code = u32::from_le_bytes(self.bytes().await?);
            let (_class, message, _trace) =
                (self.text().await?, self.text().await?, self.text().await?);
            let exception = outermost.take().unwrap_or(Packet::Exception { code, message });
            if self.byte().await? == 0 {
                return Ok(exception);
            }
            outermost = Some(exception);
        }
    }

    async fn frame_header(&mut self) -> io::Result<[u8; FRAME_HEADER]> {
        self.seen.clear();
        self.bytes().await
    }

    async fn text(&mut self) -> io::Result<String> {
        let length = self.number().await?;
        if length > LONGEST_TEXT {
            return Err(invalid(format!("it sent a text of {length} bytes")));
        }
        let start = self.seen.len();
        for _ in 0..length {
            self.byte().await?;
        }
        Ok(String::from_utf8_lossy(&self.seen[start..]).into_owned())
    }

    async fn skip_numbers(&mut self, count: usize) -> io::Result<()> {
        for _ in 0..count {
            self.number().await?;
        }
        Ok(())
    }

    /// Seven bits a byte, the lowest first.
    async fn number(&mut self) -> io::Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte().await?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(invalid("it sent a number without an end"))
    }

    async fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        for byte in &mut bytes {
            *byte = self.byte().await?;
        }
        Ok(bytes)
    }

    async fn byte(&mut self) -> io::Result<u8> {
        let byte = match self.unread.pop() {
            Some(byte) => byte,
            None => self.reader.read_u8().await?,
        };
        self.seen.push(byte);
        Ok(byte)
    }
}

pub struct Frame {
    pub codec: u8,
    pub payload: u64,
    pub unpacked: u32,
}

impl Frame {
    pub fn of(header: &[u8; FRAME_HEADER]) -> Option<Frame> {
        let [.., codec, a, b, c, d, e, f, g, h] = *header;
        let (size, unpacked) = (u32::from_le_bytes([a, b, c, d]), u32::from_le_bytes([e, f, g, h]));
        let plausible =
            (10..2 * FULL_FRAME).contains(&size) && (1..=FULL_FRAME).contains(&unpacked);
        ([UNCOMPRESSED, LZ4, ZSTD].contains(&codec) && plausible).then(|| Frame {
            codec,
            payload: (size - 9).into(),
            unpacked,
        })
    }
}

pub fn invalid(why: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.into())
}
