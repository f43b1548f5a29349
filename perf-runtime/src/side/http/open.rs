//! Keeps track of the open connections, so that those to a server can be closed before it stops.

use std::sync::Mutex;

use tokio::task::AbortHandle;

use crate::side::spec::Endpoint;

/// The address of each connection, and the task that owns its socket.
static OPEN: Mutex<Vec<(String, AbortHandle)>> = Mutex::new(Vec::new());

pub(super) fn track(endpoint: &Endpoint, task: AbortHandle) {
    let mut open = OPEN.lock().unwrap();
    open.retain(|(_, task)| !task.is_finished());
    open.push((endpoint.host_and_port(), task));
}

/// The sockets close as soon as the caller yields. A session reconnects when it is next used.
pub(in crate::side) fn close_connections(endpoint: &Endpoint) {
    let (open, address) = (OPEN.lock().unwrap(), endpoint.host_and_port());
    open.iter().filter(|(to, _)| *to == address).for_each(|(_, task)| task.abort());
}
