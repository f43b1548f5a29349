//! Kills statements that nobody waits for any more.

use std::time::Duration;

use tokio::time::sleep;

use super::call::Context;
use super::{QueryError, Side};
use crate::sql;

/// Returns once the statement is gone from the server, which may be never.
pub(super) async fn kill(side: &Side, id: &str) -> Result<(), QueryError> {
    let (mut transport, context) = (side.transport()?, Context::default());
    // Ids are unique only among one user's statements.
    let ours = format!(
        "query_id = {} AND user = {} AND is_initial_query",
        sql::literal(id),
        sql::literal(side.endpoint().user())
    );
    // A statement that was sent a moment ago may not be listed yet, so one miss proves nothing.
    let mut misses = 0;
    loop {
        let killed = transport.ask(&context, &format!("KILL QUERY WHERE {ours} ASYNC")).await?;
        misses = if killed.is_empty() { misses + 1 } else { 0 };
        if misses == 2 {
            return Ok(());
        }
        sleep(Duration::from_millis(50)).await;
    }
}

/// Kills the queries that a killed script left running, which would spoil later timings. On a
/// server that we did not start, we cannot tell which queries those are.
pub(super) async fn kill_orphaned_queries(side: &Side) {
    const ALL_OTHERS: &str = "KILL QUERY WHERE query NOT LIKE '%chperf-kill%' SYNC";
    if side.spec().is_ours()
        && let Ok(mut transport) = side.transport()
    {
        let context = Context::default();
        _ = tokio::time::timeout(Duration::from_secs(2), transport.ask(&context, ALL_OTHERS)).await;
    }
}
