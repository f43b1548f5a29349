//! The head of an HTTP request, as ClickHouse reads it.

use std::io::{self, BufRead, Read};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use percent_encoding::percent_decode_str;

use crate::side::protocol;

const MAX_HEAD_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Request {
    pub is_post: bool,
    pub path: String,
    pub password: Option<String>,
    pub length: u64,
    pub is_chunked: bool,
    pub is_gzipped: bool,
    pub expects_continue: bool,
    pub accepts_gzip: bool,
    pub closes: bool,
    /// A feature that the request uses and the embedded engine lacks.
    pub unsupported: Option<String>,

    pub query: Vec<u8>,
    pub id: Option<String>,
    pub format: Option<String>,
    pub session: Option<String>,
    pub closes_session: bool,
    pub discards: bool,
    pub inspects: bool,
    pub limit: Option<Duration>,
    pub gzip_level: Option<u32>,
    /// The database, settings and parameters: `name=value`, still encoded.
    pub state: Vec<String>,
}

impl Request {
    /// Returns `None` once the client has closed the connection.
    pub fn read(input: &mut impl BufRead) -> io::Result<Option<Request>> {
        let mut head = Vec::with_capacity(512);
        let mut input = input.take(MAX_HEAD_BYTES);
        while !head.ends_with(b"\n\r\n") {
            if input.read_until(b'\n', &mut head)? == 0 {
                return Ok(None);
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;

        let target = parsed.path.unwrap_or_default();
        let (path, parameters) = target.split_once('?').unwrap_or((target, ""));
        let mut request = Request {
            is_post: parsed.method == Some("POST"),
            path: path.to_owned(),
            closes: parsed.version != Some(1) || parsed.method == Some("HEAD"),
            ..Request::default()
        };
        for header in parsed.headers {
            request.header(header.name, &String::from_utf8_lossy(header.value))?;
        }
        parameters.split('&').for_each(|pair| request.parameter(pair));
        if !request.is_post {
            request.state.retain(|pair| decoded(pair).split('=').next() != Some("readonly"));
            request.state.push("readonly=2".into());
        }
        Ok(Some(request))
    }

    fn header(&mut self, name: &str, value: &str) -> io::Result<()> {
        match name.to_ascii_lowercase().as_str() {
            "content-length" => self.length = value.parse().map_err(io::Error::other)?,
            "x-clickhouse-key" => self.password = Some(value.to_owned()),
            "authorization" => {
                let encoded = value.strip_prefix("Basic ").unwrap_or_default();
                let pair = BASE64_STANDARD.decode(encoded).unwrap_or_default();
                let pair = String::from_utf8_lossy(&pair);
                self.password = pair.split_once(':').map(|(_, password)| password.to_owned());
            }
            "transfer-encoding" => self.is_chunked = value.eq_ignore_ascii_case("chunked"),
            "content-encoding" if value == "gzip" => self.is_gzipped = true,
            "content-encoding" => self.unsupported = Some(format!("Content-Encoding: {value}")),
            "content-type" if value.starts_with("multipart/") => {
                self.unsupported = Some("a multipart form".into());
            }
            "accept-encoding" => self.accepts_gzip = value.contains("gzip"),
            "expect" => self.expects_continue = true,
            "connection" => self.closes |= value.eq_ignore_ascii_case("close"),
            "x-clickhouse-format" => self.format = Some(value.to_owned()),
            "x-clickhouse-query-id" => self.id = Some(value.to_owned()),
            "x-clickhouse-database" => {
                let name = form_urlencoded::byte_serialize(value.as_bytes());
                self.state.push(format!("database={}", name.collect::<String>()));
            }
            _ => {}
        }
        Ok(())
    }

    fn parameter(&mut self, pair: &str) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let is_on = value == "1" || value == "true";
        match name {
            "query_id" => self.id = Some(decoded(value)),
            "default_format" => self.format = Some(decoded(value)),
            protocol::DISCARD => self.discards = is_on,
            protocol::INSPECT => self.inspects = is_on,
            protocol::LIMIT => {
                self.limit =
                    value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            }
            "query" => self.query = percent_decode_str(&value.replace('+', " ")).collect(),
            "password" => self.password = Some(decoded(value)),
            "session_id" => self.session = Some(decoded(value)),
            "close_session" => self.closes_session = is_on,
            "enable_http_compression" => self.accepts_gzip &= is_on,
            "http_zlib_compression_level" => self.gzip_level = value.parse().ok(),
            "compress" | "decompress" if is_on => self.unsupported = Some(pair.to_owned()),
            "" | "user" | "quota_key" | "session_timeout" | "session_check" | "buffer_size"
            | "wait_end_of_query" | "stacktrace" | "compress" | "decompress" => {}
            _ => self.state.push(pair.to_owned()),
        }
    }

    pub fn database_and_settings(&self) -> (Option<String>, Vec<(String, String)>) {
        let (mut database, mut settings) = (None, Vec::new());
        for pair in &self.state {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let (name, value) = (decoded(name), decoded(value));
            match name.as_str() {
                "database" => _ = database.get_or_insert(value),
                _ => settings.push((name, value)),
            }
        }
        (database, settings)
    }
}

fn decoded(text: &str) -> String {
    match text.contains(['%', '+']) {
        true => percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned(),
        false => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_get_is_read_only_however_the_setting_is_spelt() {
        let wire = b"GET /?readonly=0&readonly&reado%6Ely=0 HTTP/1.1\r\n\r\n";
        let request = Request::read(&mut &wire[..]).unwrap().unwrap();
        assert_eq!(request.database_and_settings().1, [("readonly".into(), "2".into())]);
    }
}
