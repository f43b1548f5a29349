//! Lists the settings that differ between the sides.
//!
//! The sides' own tables give most of them. `system.settings_changes` adds those that the reference
//! is too old to have, and ClickHouse's note on each. It has had gaps, so it is never the only source.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::outcome::{Setting, SettingChange, SettingLevel, SideInfo};
use crate::plan::{Role, Sides};
use crate::runner::host::Host;
use crate::side::{QueryError, Session};
use crate::sql;

/// These say who the user is, or are how chperf limits and finds a query.
const NEVER_CHANGED: [&str; 5] =
    ["readonly", "allow_ddl", "profile", "max_execution_time", "idle_connection_timeout"];

#[derive(Debug, Default)]
pub struct Candidates {
    pub settings: Vec<Setting>,
    /// These differ too, but the tested side does not let this user change them.
    pub locked: Vec<String>,
}

/// What one side says of its settings.
#[derive(Default)]
pub struct Listing {
    info: SideInfo,
    rows: BTreeMap<(SettingLevel, String), Row>,
    /// This is read only where the versions differ.
    history: Vec<Change>,
}

#[derive(Default)]
struct Row {
    default: String,
    /// The value that the test's session sends.
    sent: Option<String>,
    is_locked: bool,
    /// It is obsolete, or another name of a setting.
    is_redundant: bool,
}

struct Change {
    key: (SettingLevel, String),
    previous: String,
    entry: SettingChange,
}

impl Listing {
    /// The lists are read in the host's own session, since the test's settings could trim them.
    pub async fn read(
        host: &mut Host,
        session: &Session,
        with_history: bool,
    ) -> Result<Listing, QueryError> {
        const COLUMNS: [&str; 4] = [
            "readonly, is_obsolete OR alias_for != ''",
            "readonly, is_obsolete",
            "readonly, 0",
            "0, 0",
        ];
        // This setting changes the defaults of the others.
        let clause = (session.setting("compatibility"))
            .map(|version| format!(" SETTINGS compatibility = {}", sql::literal(version)));
        let queries = COLUMNS.map(|columns| {
            let clause = clause.as_deref().unwrap_or_default();
            format!("SELECT name, value, {columns} FROM system.settings{clause}")
        });
        let of_queries = first_answer(host, &queries).await?;
        let queries =
            COLUMNS.map(|it| format!("SELECT name, value, {it} FROM system.merge_tree_settings"));
        // Not every user may read this table, or the history.
        let of_tables = first_answer(host, &queries[1..]).await.unwrap_or_default();

        let mut listing = Listing { info: host.side.info(), ..Listing::default() };
        for (level, rows) in [(SettingLevel::Query, of_queries), (SettingLevel::Table, of_tables)] {
            for (name, default, locked, redundant) in rows.into_iter().flatten().tuples() {
                let sent = session.setting(&name).filter(|_| level == SettingLevel::Query);
                let row = Row {
                    default: normalized(&default),
                    sent: sent.map(normalized),
                    // For a table it means only that ALTER cannot change the setting.
                    is_locked: locked != "0" && level == SettingLevel::Query,
                    is_redundant: redundant != "0",
                };
                listing.rows.insert((level, name), row);
            }
        }
        if with_history {
            listing.history = history(host).await;
        }
        Ok(listing)
    }

    fn is_set_for_timing(&self, name: &str) -> bool {
        self.info.timing_settings.contains_key(name)
    }
}

impl Row {
    fn value(&self) -> &str {
        self.sent.as_deref().unwrap_or(&self.default)
    }
}

/// Older releases lack some columns, so each query asks for less than the one before.
async fn first_answer(host: &mut Host, queries: &[String]) -> Result<Vec<Vec<String>>, QueryError> {
    let mut answer = Ok(Vec::new());
    for query in queries {
        answer = host.rows(query).await;
        if !matches!(answer, Err(QueryError::Server { .. })) {
            break;
        }
    }
    answer
}

/// The oldest change comes first.
async fn history(host: &mut Host) -> Vec<Change> {
    let queries = ["toString(type)", "'Session'"].map(|level| {
        format!("SELECT {level}, version, c.1, c.2, c.4 FROM system.settings_changes ARRAY JOIN changes AS c")
    });
    let rows = first_answer(host, &queries).await.unwrap_or_default().into_iter().flatten();
    let changes = rows.tuples().map(|(level, version, name, previous, reason)| Change {
        key: (if level == "MergeTree" { SettingLevel::Table } else { SettingLevel::Query }, name),
        previous: normalized(&previous),
        entry: SettingChange { version, reason },
    });
    changes.sorted_by_cached_key(|change| release(&change.entry.version)).collect()
}

/// The year and month of a version.
pub fn release(version: &str) -> Vec<u32> {
    version.split('.').take(2).filter_map(|part| part.parse().ok()).collect()
}

/// Releases and users write the same value in several ways.
fn normalized(value: &str) -> String {
    match value {
        _ if value.eq_ignore_ascii_case("true") => "1",
        _ if value.eq_ignore_ascii_case("false") => "0",
        _ if value.trim_start_matches('\'').starts_with("auto(") => "0",
        _ => value,
    }
    .to_owned()
}

/// Each setting of the tested side that has another value on the reference.
pub fn differences(sides: &Sides<Listing>) -> Candidates {
    let Sides { reference, tested } = sides;
    let older = release(&reference.info.version).min(release(&tested.info.version));
    let changes = reference.history.iter().chain(&tested.history);
    let history = changes.filter(|it| release(&it.entry.version) >= older);
    let history = history.into_group_map_by(|change| &change.key);
    let mut found = Candidates::default();
    for (key @ (level, name), row) in &tested.rows {
        let is_users = Role::BOTH.iter().any(|&role| sides[role].info.settings.contains_key(name));
        let is_ours = sides.iter().any(|(_, side)| side.is_set_for_timing(name));
        let is_guarded = NEVER_CHANGED.contains(&&**name) || sql::setting_effect(name).is_some();
        if is_guarded || !is_users && (is_ours || row.is_redundant) {
            continue;
        }
        let changes = history.get(key).map_or(&[][..], Vec::as_slice);
        let wanted = match (reference.rows.get(key), changes.first()) {
            (Some(row), _) => row.value(),
            (None, Some(oldest)) => &oldest.previous,
            (None, None) => &row.default,
        };
        if wanted == row.value() {
            continue;
        }
        if row.is_locked {
            found.locked.push(name.clone());
            continue;
        }
        // The entry that left the older side's value explains the difference, if a default made it.
        let values = Sides { reference: wanted, tested: row.value() };
        let explains = |it: &&&Change| !is_users && values.iter().any(|(_, at)| *at == it.previous);
        let change = changes.iter().rfind(explains).map(|change| change.entry.clone());
        let values = values.map(str::to_owned);
        found.settings.push(Setting { name: name.clone(), level: *level, values, change });
    }
    // The search names the first setting that is enough, and this one stands for many.
    found.settings.sort_by_key(|setting| (setting.level, setting.name == "compatibility"));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(version: &str, rows: &[(&str, &str)], history: &[(&str, &str, &str)]) -> Listing {
        let key = |name: &str| (SettingLevel::Query, name.to_owned());
        let row = |value| Row { default: normalized(value), ..Row::default() };
        let change = |&(version, name, previous): &(&str, &str, &str)| Change {
            key: key(name),
            previous: normalized(previous),
            entry: SettingChange { version: version.to_owned(), reason: String::new() },
        };
        Listing {
            info: SideInfo { version: version.to_owned(), ..SideInfo::default() },
            rows: rows.iter().map(|(name, value)| (key(name), row(value))).collect(),
            history: history.iter().map(change).collect(),
        }
    }

    #[test]
    fn both_sources_give_candidates_and_the_guarded_settings_are_none() {
        let old = [("gap", "1"), ("threads", "'auto(2)'"), ("readonly", "0"), ("dialect", "a")];
        let new = [
            ("gap", "2"),
            ("threads", "auto(8)"),
            ("readonly", "2"),
            ("dialect", "b"),
            ("added", "2"),
            ("neutral", "1"),
            ("cache", "1"),
        ];
        let history = [
            ("25.1", "added", "9"),
            ("25.9", "added", "false"),
            ("25.10", "added", "1"),
            ("25.10", "neutral", "true"),
            ("25.10", "cache", "0"),
        ];
        let mut tested = listing("25.10.1.1", &new, &history);
        tested.info.timing_settings.insert("cache".into(), "1".into());
        let found = differences(&Sides { reference: listing("25.8.2.1", &old, &[]), tested });
        let shown = found.settings.iter().map(|it| {
            let version = it.change.as_ref().map(|change| change.version.as_str());
            (it.name.as_str(), it.values.reference.as_str(), version)
        });
        assert_eq!(shown.collect_vec(), [("added", "0", Some("25.9")), ("gap", "1", None)]);
    }
}
