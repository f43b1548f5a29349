//! Turns a failure of the HTTP stack into a cause and a fix.

use std::error::Error;
use std::io::{self, ErrorKind};

use crate::side::QueryError;
use crate::side::spec::{Endpoint, Protocol};

/// Explains the body of a response whose status or headers report a failure.
pub(super) fn refused(endpoint: &Endpoint, text: &str) -> QueryError {
    if text.contains("Code: ") {
        return QueryError::exception(text);
    }
    QueryError::Connection(if text.contains("is for clickhouse-client") {
        let native = Endpoint { protocol: Protocol::Native, ..endpoint.clone() };
        format!(
            "{endpoint} is the port of the native protocol: use {native}, or the server's HTTP port"
        )
    } else {
        // A proxy's answer does not say whether the statement ran.
        let text: String = endpoint.without_password(text).chars().take(300).collect();
        format!("{endpoint} gave an answer that is not ClickHouse's: {text}")
    })
}

pub(super) fn cannot_connect(endpoint: &Endpoint, error: &(dyn Error + 'static)) -> QueryError {
    let why = root_cause(error);
    let kind = causes(error).find_map(|cause| cause.downcast_ref()).map(io::Error::kind);
    let is_garbled = error.downcast_ref().is_some_and(hyper::Error::is_parse);
    let fix = if why.contains("not valid for name") {
        "give the host's name as its certificate has it"
    } else if why.contains("certificate") {
        "if a private authority signed it, set SSL_CERT_FILE to that authority's PEM file"
    } else if is_garbled || why.contains("corrupt message") {
        let other = Endpoint { secure: !endpoint.secure, ..endpoint.clone() };
        &format!("check the port, or try {other}")
    } else if kind == Some(ErrorKind::ConnectionRefused) {
        "nothing listens there; check that the server runs, and its port"
    } else {
        "check the host's name, the port and the network"
    };
    QueryError::Connection(format!("cannot connect to {endpoint}: {why}; {fix}"))
}

pub(super) fn broken(endpoint: &Endpoint, error: &hyper::Error) -> QueryError {
    let why = root_cause(error);
    // Another protocol, or a TLS server that wants a certificate, shows only in the first answer.
    if error.is_parse() || why.contains("certificate") || why.contains("corrupt message") {
        return cannot_connect(endpoint, error);
    }
    QueryError::Connection(format!("the connection to {endpoint} broke: {why}"))
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}
