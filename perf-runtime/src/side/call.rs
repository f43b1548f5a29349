//! What a session hands to a transport, and what it gets back.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::outcome::Usage;

pub const TSV_WITH_TYPES: &str = "TabSeparatedWithNamesAndTypes";

/// The state of a session. It is sent with every statement, so a reconnect loses nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Context {
    pub database: Option<String>,
    pub settings: BTreeMap<String, String>,
    pub parameters: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    /// Nothing is timed, and the result is small.
    Plain,
    /// Nobody reads the result.
    Timed,
    /// The result is read, and may be large.
    Streamed,
    /// Nobody reads the result, and [`Reply::usage`] is wanted.
    Inspected,
}

#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub sql: &'a str,
    /// The query id is empty if the server may choose one.
    pub id: &'a str,
    pub format: &'a str,
    pub purpose: Purpose,
}

pub(super) struct Reply {
    pub timing: Timing,
    /// This holds only the figures that are known to be final.
    pub usage: Usage,
}

pub(super) type Sink<'a> = &'a mut (dyn FnMut(&[u8]) + Send);

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The time from sending to the last byte, without any connecting or retry.
    pub wall: Duration,
    pub server_time: Option<Duration>,
}
