//! Settings that keep a repeated query from inheriting the work of its last run.
//!
//! `docs/verdicts.md` gives the reason for each, and for the caches that stay on.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::call::Context;
use super::transport::Transport;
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

#[derive(Default)]
pub(super) struct TimingSettings {
    /// Any session's own value replaces one of these.
    pub applied: BTreeMap<String, String>,
    /// The settings that the user may not change.
    pub locked: Vec<String>,
}

impl TimingSettings {
    /// Finds the settings that the server has and that are not 0 yet, except those that the user
    /// set.
    pub async fn find(
        transport: &mut Transport,
        is_our_binary: bool,
        is_named: impl Fn(&str) -> bool,
    ) -> Self {
        let names = NAMES.into_iter().chain(PROFILERS.into_iter().filter(|_| is_our_binary));
        let names = names.filter(|name| !is_named(name)).map(sql::literal).join(", ");
        let query = format!(
            "SELECT name, readonly FROM system.settings WHERE has([{names}], name) AND value != '0'"
        );
        // Servers that lack the column `readonly` are older than all of these caches.
        let rows = transport.ask(&Context::default(), &query).await.unwrap_or_default();
        let mut found = TimingSettings::default();
        for (name, readonly) in rows.into_iter().filter_map(|row| row.into_iter().collect_tuple()) {
            match readonly.as_str() {
                "0" => _ = found.applied.insert(name, "0".to_owned()),
                _ => found.locked.push(name),
            }
        }
        found
    }
}
