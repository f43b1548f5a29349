//! How an exchange with the server fails.

use std::io::{self, ErrorKind};

use super::codec::CodecError;
use crate::side::QueryError;

pub enum Failure {
    Socket(io::Error),
    Statement(QueryError),
}

impl From<io::Error> for Failure {
    fn from(why: io::Error) -> Failure {
        Failure::Socket(match why.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("the server closed it"),
            _ => why,
        })
    }
}

impl From<CodecError> for Failure {
    fn from(_: CodecError) -> Failure {
        Failure::Statement(needs_http("reading a result of these types"))
    }
}

pub fn needs_http(what: &str) -> QueryError {
    let message =
        format!("{what} is not supported over the native protocol; use the server's http:// port");
    QueryError::Server { code: None, message }
}
