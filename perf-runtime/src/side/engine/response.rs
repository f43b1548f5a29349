//! An HTTP response, held back while it is small so that an error can still be its status.

use std::io::{self, Write};
use std::net::TcpStream;

use super::chdb::Summary;

const MAX_BUFFERED_BYTES: usize = 1 << 20;

pub(super) struct Response<'a> {
    stream: &'a TcpStream,
    /// The extra header lines of a successful response.
    headers: &'static str,
    buffer: Vec<u8>,
    has_begun: bool,
}

impl<'a> Response<'a> {
    pub fn new(stream: &'a TcpStream, is_gzipped: bool) -> Self {
        let headers = if is_gzipped { "Content-Encoding: gzip\r\n" } else { "" };
        Response { stream, headers, buffer: Vec::new(), has_begun: false }
    }

    pub fn succeed(mut self, summary: Option<Summary>) -> io::Result<()> {
        if self.has_begun {
            self.send_chunk()?;
            return self.stream.write_all(b"0\r\n\r\n");
        }
        let summary = summary.map(|Summary { elapsed, rows_read, bytes_read }| {
            let read = rows_read.zip(bytes_read).map(|(rows, bytes)| {
                format!("\"read_rows\":\"{rows}\",\"read_bytes\":\"{bytes}\",")
            });
            let (read, elapsed) = (read.unwrap_or_default(), elapsed.as_nanos());
            format!("X-ClickHouse-Summary: {{{read}\"elapsed_ns\":\"{elapsed}\"}}\r\n")
        });
        let headers = summary.unwrap_or_default() + self.headers;
        self.send_whole("200 OK", &headers)
    }

    /// An error means that the connection must be closed.
    pub fn fail(mut self, status: &str, message: &str) -> io::Result<()> {
        if !self.has_begun {
            self.buffer = format!("{message}\n").into_bytes();
            return self.send_whole(status, "");
        }
        // Like a server, we put the exception between markers and leave out the final chunk.
        let (marker, length) = ("\r\n__exception__\r\n", message.len() + 1);
        write!(self.buffer, "{marker}chperf\r\n{message}\n{length} chperf{marker}")?;
        self.send_chunk()?;
        Err(io::Error::other("the result was cut short"))
    }

    fn send_whole(mut self, status: &str, headers: &str) -> io::Result<()> {
        let length = self.buffer.len();
        let head = format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {length}\r\n\r\n");
        self.stream.write_all(&[head.as_bytes(), &self.buffer].concat())
    }

    fn send_chunk(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_begun, true) {
            let head =
                format!("HTTP/1.1 200 OK\r\n{}Transfer-Encoding: chunked\r\n\r\n", self.headers);
            self.stream.write_all(head.as_bytes())?;
        }
        if !self.buffer.is_empty() {
            self.stream.write_all(format!("{:x}\r\n", self.buffer.len()).as_bytes())?;
            self.buffer.extend_from_slice(b"\r\n");
            self.stream.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }
}

impl Write for Response<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= MAX_BUFFERED_BYTES {
            self.send_chunk()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
