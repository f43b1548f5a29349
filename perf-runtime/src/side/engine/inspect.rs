//! What a statement used, on an engine that has no `query_log`.
//!
//! ClickHouse also counts by user, and forgets the user's peak memory only when their last query
//! ends. So an idle query is held open around the statement, and the user's figures are read.

use std::collections::BTreeMap;

use super::chdb::Summary;
use super::links::{Links, Prelude};
use crate::outcome::Usage;

type Events = BTreeMap<String, u64>;

pub(super) fn usage(
    links: &Links,
    statement: impl FnOnce() -> Result<Summary, String>,
) -> Result<Usage, String> {
    let (_, _, overhead) = observe(links, || ())?;
    let (ended, peak_memory, events) = observe(links, statement)?;
    let summary = ended?;
    Ok(Usage {
        server_time: Some(summary.elapsed),
        rows_read: Some(summary.rows_read),
        bytes_read: Some(summary.bytes_read),
        peak_memory,
        events: less(events, &overhead),
    })
}

fn observe<T>(links: &Links, work: impl FnOnce() -> T) -> Result<(T, Option<u64>, Events), String> {
    let mut holder = links.take(&Prelude::default(), None)?;
    let (_, before) = read(links)?;
    let (done, after) = holder.connection.while_running(|| (work(), read(links)))?;
    let (peak, after) = after?;
    Ok((done, peak, less(after, &before)))
}

fn read(links: &Links) -> Result<(Option<u64>, Events), String> {
    let row = links.ask(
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
