//! Keeps a side's connections to one replica behind a load balancer. On any other, `KILL QUERY`, the
//! query log and the scratch database would miss, and the caches would be cold.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::QueryError;
use super::error::code;
use super::spec::Endpoint;
use crate::sql;

/// Among eight replicas chosen at random, this many connections all miss one time in 26 million.
const MAX_CONNECTIONS: usize = 128;

/// The replica for each address and user. Two sides that have both in common share it, or a
/// difference between two machines would pass for a change. A proxy may route each user elsewhere.
#[derive(Default)]
pub struct Replicas(Mutex<BTreeMap<AddressAndUser, Arc<Replica>>>);

type AddressAndUser = (String, Option<String>);

impl Replicas {
    pub(super) fn at(&self, endpoint: &Endpoint) -> Arc<Replica> {
        let key = (endpoint.to_string(), endpoint.user.clone());
        self.0.lock().unwrap().entry(key).or_default().clone()
    }
}

#[derive(Default)]
pub(super) struct Replica {
    /// The replica that answered first.
    chosen: OnceLock<Identity>,
    has_seen_another: AtomicBool,
    is_reported: AtomicBool,
    /// The server is too old for `tcpPort()`, which tells apart replicas on one host.
    lacks_port: AtomicBool,
}

#[derive(Clone, PartialEq)]
pub(super) struct Identity {
    name: String,
    /// HTTP repeats this in every response.
    display_name: Option<Vec<u8>>,
}

impl Identity {
    /// `answer` is the TabSeparated result of the question that [`Replica::connect`] gave.
    pub fn new(answer: &[u8], display_name: Option<&[u8]>) -> Identity {
        let name = sql::tsv_rows(answer).concat().join(":");
        Identity { name, display_name: display_name.map(<[u8]>::to_vec) }
    }
}

impl Replica {
    /// Calls `ask`, which opens a connection and runs a query on it, until the chosen replica
    /// answers. Returns `None` if the server refuses that query: a busy one still takes `KILL QUERY`.
    pub async fn connect<C, F: Future<Output = Result<(C, Identity), QueryError>>>(
        &self,
        endpoint: &Endpoint,
        ask: impl Fn(&'static str) -> F,
    ) -> Result<Option<C>, QueryError> {
        let mut last = String::new();
        for _ in 0..MAX_CONNECTIONS {
            let lacks_port = self.lacks_port.load(Ordering::Relaxed);
            let question =
                if lacks_port { "SELECT hostName()" } else { "SELECT hostName(), tcpPort()" };
            match ask(question).await {
                Ok((connection, found)) if *self.chosen.get_or_init(|| found.clone()) == found => {
                    return Ok(Some(connection));
                }
                Ok((_, found)) => {
                    self.has_seen_another.store(true, Ordering::Relaxed);
                    last = found.name;
                }
                Err(why) if why.code() == Some(code::UNKNOWN_FUNCTION) && !lacks_port => {
                    self.lacks_port.store(true, Ordering::Relaxed);
                }
                Err(QueryError::Server { .. }) => return Ok(None),
                Err(why) => return Err(why),
            }
        }
        Err(QueryError::Connection(format!(
            "{endpoint} no longer leads to the replica {}, on which this run began, but to {last}; \
             run again, or give the address of one replica",
            self.name()
        )))
    }

    /// Checks the display name in an HTTP response. Some balancers choose a replica for each request.
    pub fn check(
        &self,
        endpoint: &Endpoint,
        display_name: Option<&[u8]>,
    ) -> Result<(), QueryError> {
        let chosen = self.chosen.get().and_then(|chosen| chosen.display_name.as_deref());
        match chosen.zip(display_name).filter(|(chosen, found)| chosen != found) {
            None => Ok(()),
            Some((chosen, found)) => Err(QueryError::Connection(format!(
                "{endpoint} spreads requests over several replicas, among them {} and {}, but a \
                 test must stay on one; give the address of one replica, or use tcp://",
                String::from_utf8_lossy(chosen),
                String::from_utf8_lossy(found),
            ))),
        }
    }

    /// Says once that there are several replicas, after that has shown.
    pub fn take_warning(&self, endpoint: &Endpoint) -> Option<String> {
        let is_news = self.has_seen_another.load(Ordering::Relaxed)
            && !self.is_reported.swap(true, Ordering::Relaxed);
        is_news.then(|| {
            format!(
                "{endpoint} leads to several replicas; chperf keeps to {}, but a shell query may \
                 reach any of them",
                self.name()
            )
        })
    }

    fn name(&self) -> &str {
        self.chosen.get().map_or("", |chosen| &chosen.name)
    }
}
