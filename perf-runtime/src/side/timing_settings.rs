//! Settings that keep a repeated query from inheriting the work of its last run.
//!
//! `docs/verdicts.md` gives the reason for each, and for the caches that stay on.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::call::Context;
use super::error::code;
use super::transport::Transport;
use super::{QueryError, SideConfig};
use crate::sql;

/// Each of these is set to 0.
const NAMES: [&str; 8] = [
    "use_query_condition_cache",
    "use_query_cache",
    "use_cache_for_count_from_files",
    "use_hash_table_stats_for_join_reordering",
    "min_count_to_compile_expression",
    "min_count_to_compile_aggregate_expression",
    "min_count_to_compile_sort_description",
    "min_count_to_compile_regular_expression",
];

/// A binary that we start has a `trace_log`, which turns these on. They too are set to 0.
const PROFILERS: [&str; 3] = [
    "query_profiler_real_time_period_ns",
    "query_profiler_cpu_time_period_ns",
    "memory_profiler_step",
];

/// These are for writes on a real server. The embedded engine queues no INSERT and has no Keeper.
const FOR_WRITES: [(&str, &str); 2] = [
    // A small INSERT would otherwise wait for a timer, which is the default from 26.2 on.
    ("async_insert", "0"),
    // A dropped table would otherwise keep its files and its Keeper path for eight minutes.
    ("database_atomic_wait_for_drop_and_detach_synchronously", "1"),
];

#[derive(Default)]
pub(super) struct TimingSettings {
    /// Any session's own value replaces one of these.
    pub applied: BTreeMap<String, String>,
    /// The settings that the user may not change.
    pub locked: Vec<String>,
}

impl TimingSettings {
    /// Finds the settings that the server has with another value, except those that the user set.
    pub async fn find(
        transport: &mut Transport,
        config: &SideConfig,
        user_is_read_only: bool,
    ) -> Result<Self, QueryError> {
        let mut found = TimingSettings::default();
        if config.keeps_server_settings {
            return Ok(found);
        }
        let mut wanted = BTreeMap::from(NAMES.map(|name| (name, "0")));
        if config.spec.is_ours() && !config.spec.is_embedded() {
            wanted.extend(PROFILERS.map(|name| (name, "0")));
        }
        if !(config.spec.is_embedded() || config.read_only || user_is_read_only) {
            wanted.extend(FOR_WRITES);
        }
        wanted.retain(|name, _| {
            !config.settings.contains_key(*name)
                && !config.extra_config.contains(&format!("<{name}>"))
        });
        let names = wanted.keys().map(|name| sql::literal(name)).join(", ");
        let query =
            format!("SELECT name, value, readonly FROM system.settings WHERE has([{names}], name)");
        let rows = match transport.ask(&Context::default(), &query).await {
            // Servers that lack the column `readonly` are older than all of these caches.
            Err(why) if why.code() == Some(code::UNKNOWN_IDENTIFIER) => return Ok(found),
            rows => rows?,
        };
        for (name, value, readonly) in rows.into_iter().flatten().tuples() {
            let Some(wanted) = wanted.get(&*name).filter(|wanted| **wanted != value) else {
                continue;
            };
            match readonly.as_str() {
                "0" => _ = found.applied.insert(name, wanted.to_string()),
                _ => found.locked.push(name),
            }
        }
        Ok(found)
    }
}
