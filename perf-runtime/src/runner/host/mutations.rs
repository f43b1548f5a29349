//! Waits for the mutations that a statement has started, and reports one that fails.
//!
//! By default a server answers `ALTER … UPDATE` at once, and then retries a failing one for ever.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::Host;
use crate::runner::safety::Work;
use crate::side::QueryError;
use crate::sql::{self, Effect, Object, literal};

const POLL: Duration = Duration::from_millis(20);
/// How long a mutation is given to move where merges may have been stopped.
const STOPPED_WAIT: Duration = Duration::from_millis(200);
/// A mutation that `SYSTEM STOP MERGES` interrupts gives this reason, ABORTED.
const INTERRUPTED: &str = "Code: 236";

/// `statement` is part of `work`, and has run in `database`. The wait ends with an error once
/// nothing has happened for `limit`.
pub async fn wait(
    host: &mut Host,
    work: &Work,
    statement: &str,
    database: &str,
    limit: Duration,
) -> Result<(), QueryError> {
    let Some(Object::Table { database, name }) = mutated(statement, database) else {
        return Ok(());
    };
    let of_table = format!("database = {} AND `table` = {}", literal(&database), literal(&name));
    let merging = format!("SELECT 1 FROM system.merges WHERE {of_table} LIMIT 1");
    // A test may stop merges in order to read a table with its mutations still pending.
    let may_be_stopped = work.resumptions().next().is_some() || host.init_stops_work;
    let (mut earlier, mut last_progress) = (Vec::new(), Instant::now());
    loop {
        let pending = pending(host, &of_table).await?;
        let error = |id: &str, what: String| {
            let message = format!("the mutation {id} of table {database}.{name} {what}");
            Err(QueryError::Server { code: None, message })
        };
        for (id, _, reason) in &pending {
            if !reason.is_empty() && !reason.starts_with(INTERRUPTED) {
                return error(id, format!("failed in the background: {reason}"));
            }
        }
        let Some((id, ..)) = pending.first() else { return Ok(()) };
        if pending != earlier || host.rows(&merging).await.is_ok_and(|rows| !rows.is_empty()) {
            last_progress = Instant::now();
        } else if may_be_stopped && last_progress.elapsed() > STOPPED_WAIT {
            return Ok(());
        } else if last_progress.elapsed() > limit {
            let advice = "look in the server's log, or raise --prewarm-max-query-seconds";
            return error(
                id,
                format!("has made no progress in {limit:?}, and may be failing; {advice}"),
            );
        }
        earlier = pending;
        tokio::time::sleep(POLL.max(last_progress.elapsed() / 10)).await;
    }
}

fn mutated(statement: &str, current: &str) -> Option<Object> {
    sql::code(statement).next().filter(|verb| verb.is_any(&["ALTER", "DELETE", "UPDATE"]))?;
    match sql::named_effects(statement).into_iter().next()? {
        Effect::Change(Object::Table { database, name }) => {
            Some(Object::table(if database.is_empty() { current } else { &database }, &name))
        }
        _ => None,
    }
}

/// Lists each unfinished mutation's id, the parts that it has left, and why it last failed.
async fn pending(
    host: &mut Host,
    of_table: &str,
) -> Result<Vec<(String, String, String)>, QueryError> {
    // Old servers do not tell the reason.
    for reason in ["latest_fail_reason", "''"] {
        let sql = format!(
            "SELECT mutation_id, parts_to_do, {reason} FROM system.mutations \
             WHERE {of_table} AND NOT is_done"
        );
        match host.rows(&sql).await {
            Ok(rows) => return Ok(rows.into_iter().flatten().tuples().collect()),
            // The code is UNKNOWN_IDENTIFIER.
            Err(QueryError::Server { code: Some(47), .. }) => {}
            // The code is ACCESS_DENIED. Such a user can still set `mutations_sync`.
            Err(QueryError::Server { code: Some(497), .. }) => break,
            Err(why) => return Err(why),
        }
    }
    Ok(Vec::new())
}
