//! What a statement used, on an engine that has no `query_log`.
//!
//! ClickHouse also counts by user, and forgets the user's peak memory only when their last query
//! ends. So an idle query is held open around the statement, and the user's figures are read. A
//! release with one session can hold no query open, and prints each statement's peak instead.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::execute::{Engine, Job, exception};
use super::pool::{Pool, SessionSetup};
use crate::outcome::Usage;
use crate::side::protocol;

type Events = BTreeMap<String, u64>;

pub(super) fn usage(
    engine: &Engine,
    log: &Path,
    job: Job<'_>,
    head: Vec<u8>,
    rest: &mut dyn Read,
) -> Result<Usage, String> {
    let pool = &engine.pool;
    let (setup, limit) = (job.setup, job.limit);
    let run = || engine.run(job, head, rest);
    let (overhead, (ended, peak_memory, events)) = if pool.has_one_session() {
        // The statements that change the session are counted too, so the overhead has them.
        let enter = Job { setup, session: None, id: None, format: "Null", limit, out: None };
        let enter = || engine.run(enter, protocol::ENTER_SESSION.into(), &mut io::empty());
        (observe_printed(pool, log, enter)?.2, observe_printed(pool, log, run)?)
    } else {
        (observe(pool, || ())?.2, observe(pool, run)?)
    };
    let (summary, events) = (ended?, less(events, &overhead));
    let counted = |name| Some(events.get(name).copied().unwrap_or_default());
    Ok(Usage {
        server_time: Some(summary.elapsed),
        rows_read: summary.rows_read.or(counted("SelectedRows")),
        bytes_read: summary.bytes_read.or(counted("SelectedBytes")),
        peak_memory,
        events,
    })
}

fn observe<T>(pool: &Pool, work: impl FnOnce() -> T) -> Result<(T, Option<u64>, Events), String> {
    let mut holder = pool.take(&SessionSetup::default(), None)?;
    let (_, before) = read(pool)?;
    let (done, after) = holder.connection.while_running(|| (work(), read(pool)))?;
    let (peak, after) = after?;
    Ok((done, peak, less(after, &before)))
}

fn observe_printed<T>(
    pool: &Pool,
    log: &Path,
    work: impl FnOnce() -> T,
) -> Result<(T, Option<u64>, Events), String> {
    let unreadable = |why| exception(33, format!("Cannot read the engine's log: {why}"));
    let (_, before) = read(pool)?;
    let mut log = File::open(log).map_err(unreadable)?;
    log.seek(SeekFrom::End(0)).map_err(unreadable)?;
    let (done, mut printed) = (work(), Vec::new());
    log.read_to_end(&mut printed).map_err(unreadable)?;
    let peak = String::from_utf8_lossy(&printed).lines().filter_map(peak_memory_in).max();
    // It prints 0 where it has no figure, as for INSERT … SELECT.
    Ok((done, peak.filter(|bytes| *bytes > 0), less(read(pool)?.1, &before)))
}

/// Reads a line of the log that `--memory-usage` printed.
pub(in crate::side) fn peak_memory_in(line: &str) -> Option<u64> {
    line.parse().ok()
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
