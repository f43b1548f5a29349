//! What a statement used, as a real server's `system.query_log` has it.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::call::Context;
use super::{QueryError, Side};
use crate::outcome::Usage;

/// Servers write their log out every 7.5 s unless configured otherwise.
const FLUSH_INTERVAL: Duration = Duration::from_secs(9);
/// ProfileEvents is a Map, and was two arrays in old releases. Later ones keep the arrays as aliases,
/// but 24.8 throws on them.
const EVENT_COLUMNS: [[&str; 2]; 2] = [
    ["mapKeys(ProfileEvents)", "mapValues(ProfileEvents)"],
    ["`ProfileEvents.Names`", "`ProfileEvents.Values`"],
];

/// Completes the usage that the response reported. If we may not flush the log, ProfileEvents alone
/// are not worth the wait.
pub(super) async fn complete(side: &Side, id: &str, reported: Usage) -> Usage {
    let is_enough = reported.rows_read.is_some() && reported.peak_memory.is_some();
    if is_enough && !may_flush(side) && !side.config().needs_profile_events {
        return reported;
    }
    from_query_log(side, id).await.unwrap_or(reported)
}

fn may_flush(side: &Side) -> bool {
    side.spec().is_ours() || side.config().server_wide
}

/// Returns `None` if the server keeps no log, or does not let us read it.
async fn from_query_log(side: &Side, id: &str) -> Option<Usage> {
    const UNKNOWN_TABLE: u32 = 60;
    let lacks_log = &side.server_info().lacks_query_log;
    if lacks_log.load(Ordering::Relaxed) {
        return None;
    }
    let (mut transport, context) = (side.transport().ok()?, Context::default());
    let lookup = |[names, values]: &[&str; 2]| {
        format!(
            "SELECT query_duration_ms, read_rows, read_bytes, memory_usage, \
             arrayStringConcat({names}, ' '), \
             arrayStringConcat(arrayMap(n -> toString(n), {values}), ' ') \
             FROM system.query_log WHERE event_date >= yesterday() AND toUInt8(type) = 2 \
             AND query_id = {} LIMIT 1",
            crate::sql::literal(id)
        )
    };
    let mut forms = EVENT_COLUMNS.iter().peekable();
    let started = Instant::now();
    while started.elapsed() < FLUSH_INTERVAL
        && let Some(columns) = forms.peek()
    {
        if may_flush(side) {
            // A user who may not flush has to wait for the server's own flush.
            _ = transport.ask(&context, "SYSTEM FLUSH LOGS").await;
        }
        match transport.ask(&context, &lookup(columns)).await {
            Ok(rows) if !rows.is_empty() => return parse(&rows[0]),
            // The table is made by the first flush.
            Ok(_) | Err(QueryError::Server { code: Some(UNKNOWN_TABLE), .. }) => {}
            Err(QueryError::Server { .. }) => _ = forms.next(),
            Err(_) => return None,
        }
        tokio::time::sleep(Duration::from_millis(20).max(started.elapsed() / 8)).await;
    }
    lacks_log.store(true, Ordering::Relaxed);
    None
}

fn parse(row: &[String]) -> Option<Usage> {
    let [milliseconds, rows, bytes, memory, names, counts] = row else { return None };
    let events = names.split(' ').zip(counts.split(' '));
    Some(Usage {
        server_time: milliseconds.parse().ok().map(Duration::from_millis),
        rows_read: rows.parse().ok(),
        bytes_read: bytes.parse().ok(),
        peak_memory: memory.parse().ok(),
        events: events.filter_map(|(name, n)| Some((name.to_owned(), n.parse().ok()?))).collect(),
    })
}
