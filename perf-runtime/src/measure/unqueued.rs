//! Times a statement of ours as a query's runs alone are timed.

use std::time::Duration;

use super::cores::{self, Process};
use crate::side::{QueryError, Request, Session};

/// Returns the wall time, less the wait for a core where the scheduler tells it.
pub async fn time_unqueued(
    session: &mut Session,
    request: Request<'_>,
) -> Result<Duration, QueryError> {
    let process = session.side().pid().and_then(Process::find);
    let before = process.map(|process| (process, process.thread_times()));
    let wall = session.timed(request).await?.wall;
    let queued = before.map(|(process, before)| {
        cores::queued(wall, &before, &process.thread_times(), process.cores())
    });
    Ok(wall.saturating_sub(queued.unwrap_or_default()))
}
