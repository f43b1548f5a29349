//! SYSTEM statements: a few act on one table, and the rest on the whole server.

use super::cursor::Cursor;
use super::effects::{Effect, Reach};

/// `at` follows SYSTEM.
pub(super) fn effects(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    const ACTIVITIES: [&str; 8] = [
        "MERGES",
        "TTL MERGES",
        "MOVES",
        "FETCHES",
        "REPLICATED SENDS",
        "DISTRIBUTED SENDS",
        "CLEANUP",
        "VIEW",
    ];
    const OF_A_TABLE: [&str; 6] = [
        "RELOAD DICTIONARY",
        "SYNC REPLICA",
        "FLUSH DISTRIBUTED",
        "REFRESH VIEW",
        "WAIT VIEW",
        "WAIT LOADING PARTS",
    ];
    if ["DROP REPLICA", "DROP DATABASE REPLICA", "UNFREEZE"].iter().any(|words| at.sees(words)) {
        return None;
    }
    let may_name_a_table =
        at.eat_any(&OF_A_TABLE) || at.eat_any(&["STOP", "START"]) && at.eat_any(&ACTIVITIES);
    match at.table() {
        Some(table) if may_name_a_table && at.rest.is_empty() => Some(vec![Effect::Change(table)]),
        _ => Some(vec![Effect::Beyond(Reach::Server)]),
    }
}
