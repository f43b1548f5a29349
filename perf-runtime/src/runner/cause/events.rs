//! Finds the ProfileEvents that only one side's release has.

use std::collections::BTreeSet;

use super::TIMEOUT;
use crate::outcome::QueryOutcome;
use crate::runner::host::within;
use crate::side::Session;

const COUNTED: &str = "SELECT event FROM system.events";

/// Returns the events that the other side counted in this query, and that this side lacks. A side
/// reports only what happened, so its silence alone does not tell a zero from an unknown event.
pub(super) async fn lacking(session: &mut Session, outcome: &QueryOutcome) -> BTreeSet<String> {
    let role = session.side().role();
    let (Some(own), Some(other)) = (&outcome.sides[role].usage, &outcome.sides[role.other()].usage)
    else {
        return BTreeSet::new();
    };
    let unseen = other.events.keys().filter(|name| !own.events.contains_key(*name));
    let mut unseen: BTreeSet<_> = unseen.cloned().collect();
    if unseen.is_empty() {
        return unseen;
    }
    let all = format!("{COUNTED} SETTINGS system_events_show_zero_values = 1");
    let known = match within(TIMEOUT, session.rows(&all)).await {
        // A read-only user or an old server shows only the events that have ever happened there.
        Err(_) => within(TIMEOUT, session.rows(COUNTED)).await,
        known => known,
    };
    known.into_iter().flatten().flatten().for_each(|name| _ = unseen.remove(&name));
    unseen
}
