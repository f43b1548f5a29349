//! Warns of an `async_insert` that the embedded engine ignores: it has no queue for INSERTs.

use itertools::Itertools;

use super::Sessions;
use crate::plan::{Body, Query};
use crate::sql;

const SETTING: &str = "async_insert";

pub fn warnings(query: &Query, sessions: &Sessions) -> Vec<String> {
    let Body::Sql(statements) = &query.body else { return Vec::new() };
    let sessions = sessions.reference.iter().chain([&sessions.tested]);
    let ignoring = sessions.filter(|session| {
        let (side, in_session) = (session.side(), session.setting(SETTING));
        side.spec().is_embedded()
            && statements.iter().any(|sql| would_queue(&sql[side.role()], in_session))
    });
    let warning = |role| {
        format!(
            "{SETTING} has no effect on the {role} side, because the embedded engine writes each \
             INSERT at once; time it on a clickhouse binary or a server"
        )
    };
    ignoring.map(|session| warning(session.side().role())).collect()
}

/// A server queues only an INSERT that brings its rows with it.
fn would_queue(sql: &str, in_session: Option<&str>) -> bool {
    let in_statement = sql::code(sql::without_data(sql))
        .tuple_windows()
        .find(|(name, equals, _)| name.names(SETTING) && equals.is("="))
        .map(|(_, _, value)| value.text.trim_matches('\''));
    let is_on = |value: &str| value == "1" || value.eq_ignore_ascii_case("true");
    sql::insert(sql).is_some_and(|insert| insert.data.is_some())
        && in_statement.or(in_session).is_some_and(is_on)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_statements_own_setting_beats_the_sessions() {
        assert!(would_queue("INSERT INTO t VALUES (1)", Some("1")));
        assert!(would_queue("INSERT INTO t SETTINGS async_insert = 'true' VALUES (1)", Some("0")));
        assert!(!would_queue("INSERT INTO t SETTINGS async_insert = 0 VALUES (1)", Some("1")));
        assert!(!would_queue("INSERT INTO t FORMAT TSV async_insert = 1", None));
        assert!(!would_queue("INSERT INTO t SELECT 1", Some("1")));
    }
}
