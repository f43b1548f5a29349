//! Gives a connection a session's database and settings. That takes statements: klickhouse's own
//! settings are dropped by old servers, and a misspelt one by new servers too.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::connection::Connection;
use crate::side::QueryError;
use crate::side::call::Context;
use crate::sql;

/// From this major release on, any setting takes a string.
const PARSES_SETTINGS: u64 = 21;

#[derive(Default)]
pub struct State {
    applied: Context,
    /// What numeric settings were before we set them. A time limit comes and goes with each
    /// statement, which must not cost a new connection.
    defaults: BTreeMap<String, String>,
}

impl State {
    /// Whether the connection can undo everything that `wanted` does not have.
    pub fn can_change_to(&self, wanted: &Context) -> bool {
        let Context { database, settings, parameters } = &self.applied;
        let can_go = |name| wanted.settings.contains_key(name) || self.defaults.contains_key(name);
        (database.is_none() || wanted.database.is_some())
            && settings.keys().all(can_go)
            && parameters.keys().all(|name| wanted.parameters.contains_key(name))
    }

    pub async fn change(&mut self, on: &mut Connection, to: &Context) -> Result<(), QueryError> {
        if self.applied == *to {
            return Ok(());
        }
        if let Some(database) =
            to.database.as_ref().filter(|_| to.database != self.applied.database)
        {
            on.run(&format!("USE {}", sql::identifier(database)), "", None).await?;
        }
        self.read_defaults(on, to).await?;

        let Context { settings, parameters, .. } = &self.applied;
        let changed = to.settings.iter().filter(|(name, value)| settings.get(*name) != Some(value));
        let gone = |name: &String| settings.contains_key(name) && !to.settings.contains_key(name);
        let restored = self.defaults.iter().filter(|(name, _)| gone(name));
        let settings = changed.chain(restored).map(|(name, value)| {
            let is_bare = on.major_version < PARSES_SETTINGS && is_number(value);
            (name.clone(), if is_bare { value.clone() } else { sql::literal(value) })
        });
        let parameters = (to.parameters.iter())
            .filter(|(name, value)| parameters.get(*name) != Some(value))
            .map(|(name, value)| (format!("param_{name}"), sql::literal(value)));
        // They are set in one statement, since `readonly` would forbid a second.
        let assignments = (settings.chain(parameters))
            .map(|(name, value)| format!("{} = {value}", sql::identifier(&name)))
            .join(", ");
        if !assignments.is_empty() {
            on.run(&format!("SET {assignments}"), "", None).await?;
        }
        self.applied = to.clone();
        Ok(())
    }

    async fn read_defaults(&mut self, on: &mut Connection, to: &Context) -> Result<(), QueryError> {
        let is_new = |name: &&String| {
            !self.applied.settings.contains_key(*name) && !self.defaults.contains_key(*name)
        };
        let names = to.settings.keys().filter(is_new).map(|name| sql::literal(name)).join(", ");
        if names.is_empty() {
            return Ok(());
        }
        let query = format!("SELECT name, value FROM system.settings WHERE name IN ({names})");
        let rows = sql::tsv_rows(&on.ask(&query).await?).into_iter();
        let pairs = rows.filter_map(|row| row.into_iter().collect_tuple::<(_, _)>());
        self.defaults.extend(pairs.filter(|(_, value)| is_number(value)));
        Ok(())
    }
}

fn is_number(text: &str) -> bool {
    text.parse().is_ok_and(f64::is_finite)
}
