//! What a statement used, on an engine that has no `query_log`.
//!
//! ClickHouse also counts by user, and forgets the user's peak memory only when their last query
//! ends. So an idle query is held open around the statement, and the user's figures are read.

use std::collections::BTreeMap;

use super::chdb::Summary;
use super::pool::{Pool, SessionSetup};
use crate::outcome::Usage;

type Events = BTreeMap<String, u64>;

pub(super) fn usage(
    pool: &Pool,
    statement: impl FnOnce() -> Result<Summary, String>,
) -> Result<Usage, String> {
    let (_, _, overhead) = observe(pool, || ())?;
    let (ended, peak_memory, events) = observe(pool, statement)?;
    let summary = ended?;
    Ok(Usage {
        server_time: Some(summary.elapsed),
        rows_read: Some(summary.rows_read),
        bytes_read: Some(summary.bytes_read),
        peak_memory,
        events: less(events, &overhead),
    })
}

fn observe<T>(pool: &Pool, work: impl FnOnce() -> T) -> Result<(T, Option<u64>, Events), String> {
    let mut holder = pool.take(&SessionSetup::default(), None)?;
    let (_, before) = read(pool)?;
    let (done, after) = holder.connection.while_running(|| (work(), read(pool)))?;
    let (peak, after) = after?;
    Ok((done, peak, less(after, &before)))
}

fn read(pool: &Pool) -> Result<(Option<u64>, Events), String> {
    let row = pool.ask(
        "SELECT peak_memory_usage, toJSONString(ProfileEvents) FROM system.user_processes \
         WHERE user = currentUser() SETTINGS output_format_json_quote_64bit_integers = 0",
    )?;
    let (peak, events) = row.split_once('\t').unwrap_or_default();
    Ok((peak.parse().ok(), serde_json::from_str(events).unwrap_or_default()))
}

fn less(mut events: Events, earlier: &Events) -> Events {
    events.retain(|name, count| {
        *count = count.saturating_sub(earlier.get(name).copied().unwrap_or_default());
        *count > 0
    });
    events
}
