//! The body of an HTTP request. One that is cut short is an error, never a shorter statement.

use std::io::{self, BufRead, ErrorKind, Read};

use super::request::Request;

pub(super) struct Body<'a, R> {
    input: &'a mut R,
    /// The number of bytes left in the whole body, or in the current chunk.
    left: u64,
    has_more_chunks: bool,
}

impl<'a, R: BufRead> Body<'a, R> {
    pub fn new(input: &'a mut R, request: &Request) -> Self {
        let left = if request.is_chunked { 0 } else { request.length };
        Body { input, left, has_more_chunks: request.is_chunked }
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.input.take(1024).read_line(&mut line)? {
            0 => Err(ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim().to_owned()),
        }
    }

    fn next_chunk(&mut self) -> io::Result<()> {
        let mut line = self.line()?;
        if line.is_empty() {
            // That was the end of the chunk before.
            line = self.line()?;
        }
        let size = line.split(';').next().unwrap_or_default();
        self.left = u64::from_str_radix(size, 16).map_err(io::Error::other)?;
        self.has_more_chunks = self.left > 0;
        while !self.has_more_chunks && !self.line()?.is_empty() {}
        Ok(())
    }
}

impl<R: BufRead> Read for Body<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 && self.has_more_chunks {
            self.next_chunk()?;
        }
        if self.left == 0 || buffer.is_empty() {
            return Ok(0);
        }
        match self.input.take(self.left).read(buffer)? {
            0 => Err(ErrorKind::UnexpectedEof.into()),
            count => {
                self.left -= count as u64;
                Ok(count)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(mut wire: &[u8], request: &Request) -> io::Result<(String, usize)> {
        let text = io::read_to_string(Body::new(&mut wire, request))?;
        Ok((text, wire.len()))
    }

    #[test]
    fn a_body_ends_where_it_says_and_not_before() {
        let chunked = Request { is_chunked: true, ..Request::default() };
        let wire = b"3\r\nabc\r\n2;x\r\n\r\n\r\n0\r\n\r\nPOST";
        assert_eq!(read(wire, &chunked).unwrap(), ("abc\r\n".into(), 4));
        for cut in 0..wire.len() - 6 {
            assert!(read(&wire[..cut], &chunked).is_err(), "{cut}");
        }
        let sized = Request { length: 3, ..Request::default() };
        assert_eq!(read(b"abcPOST", &sized).unwrap(), ("abc".into(), 4));
        assert!(read(b"ab", &sized).is_err());
    }
}
