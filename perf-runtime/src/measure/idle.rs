//! Waits for an engine's background work, such as a merge. Its clock cannot tell that from a
//! query's work: after a write it is part of the cost, and otherwise it would hide a change.

use std::time::{Duration, Instant};

use super::cores::Process;
use crate::plan::Sides;

pub const BUSY: &str =
    "an engine is busy in the background, which would count as the query's CPU time";

/// The engines count as idle if they use under a tenth of a core for this long, a tick or more.
const WINDOW: Duration = Duration::from_millis(4);

/// Waits for the background work that setup, or an earlier query, has left. A query that has
/// shared a core before waits longer, since its verdict rests on that.
pub async fn become_idle(processes: Sides<Process>, has_shared_a_core: bool) -> bool {
    let timeout = Duration::from_secs(if has_shared_a_core { 60 } else { 3 });
    idle_within(&[processes.reference, processes.tested], timeout).await
}

/// Waits only long enough for the last run to free its memory.
pub async fn are_idle(processes: Sides<Process>) -> bool {
    idle_within(&[processes.reference, processes.tested], Duration::from_millis(100)).await
}

pub async fn idle_within(processes: &[Process], timeout: Duration) -> bool {
    let used = || processes.iter().map(|process| process.cpu_time()).sum::<Duration>();
    let start = Instant::now();
    while start.elapsed() < timeout {
        let before = used();
        tokio::time::sleep(WINDOW).await;
        // On a loaded machine a busy thread may get no time at all in one window.
        if used().saturating_sub(before) < WINDOW / 10
            && !processes.iter().any(|process| process.has_work())
        {
            return true;
        }
    }
    false
}
