//! Turns what the HTTP stack reports into a cause and a fix.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};

use clickhouse::error::Error;

use crate::side::QueryError;
use crate::side::spec::{Endpoint, Protocol};

pub(super) fn causes(error: &Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &(dyn StdError + 'static)), |error| (*error).source())
}

pub(in crate::side) fn explain(endpoint: &Endpoint, error: &Error) -> QueryError {
    match error {
        Error::BadResponse(text) if text.contains("Code: ") => QueryError::exception(text),
        Error::BadResponse(text) if text.contains("is for clickhouse-client") => {
            let native = Endpoint { protocol: Protocol::Native, ..endpoint.clone() };
            QueryError::Connection(format!(
                "{endpoint} is the port of the native protocol: use {native}, or the server's \
                 HTTP port"
            ))
        }
        // A proxy's answer, which says nothing of whether the statement ran.
        Error::BadResponse(text) => QueryError::Connection(format!(
            "{endpoint} gave an answer that is not ClickHouse's: {}",
            endpoint.without_password(text).chars().take(300).collect::<String>()
        )),
        // The crate drops the last chunk of an exception that came in several.
        Error::Other(why) if why.to_string().starts_with("found exception tag") => {
            let message = "the server sent an exception after the first rows".to_owned();
            QueryError::Server { code: None, message }
        }
        Error::InvalidParams(why) => QueryError::Server {
            code: None,
            message: format!("the request cannot be sent over HTTP: {why}"),
        },
        _ => QueryError::Connection(broken(endpoint, error)),
    }
}

fn broken(endpoint: &Endpoint, error: &Error) -> String {
    let why = causes(error).last().map(ToString::to_string).unwrap_or_default();
    let kind = causes(error).find_map(|cause| cause.downcast_ref()).map(io::Error::kind);
    let connecting = causes(error)
        .find_map(|cause| cause.downcast_ref())
        .is_some_and(hyper_util::client::legacy::Error::is_connect);
    let garbled =
        causes(error).find_map(|cause| cause.downcast_ref()).is_some_and(hyper::Error::is_parse);
    let other = Endpoint { secure: !endpoint.secure, ..endpoint.clone() };

    let fix = if why.contains("not valid for name") {
        "give the host's name as its certificate has it".into()
    } else if why.contains("certificate") {
        "if a private authority signed it, set SSL_CERT_FILE to that authority's PEM file".into()
    } else if garbled || why.contains("corrupt message") {
        format!("check the port, or try {other}")
    } else if !connecting {
        return format!("the connection to {endpoint} broke: {why}");
    } else if kind == Some(ErrorKind::ConnectionRefused) {
        "nothing listens there; check that the server runs, and its port".into()
    } else {
        "check the host's name, the port and the network".to_owned()
    };
    format!("cannot connect to {endpoint}: {why}; {fix}")
}
