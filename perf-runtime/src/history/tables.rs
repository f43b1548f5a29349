//! Defines the three tables, with types that old servers have too.

use itertools::Itertools;

/// The version of the tables that this release writes, held by every row.
pub const FORMAT: u16 = 1;

type Column = (&'static str, &'static str);

const COMMON: &[Column] = &[
    ("format_version", "UInt16"),
    ("event_date", "Date"),
    ("check_start_time", "DateTime"),
    ("run_id", "String"),
    ("pr_number", "UInt32"),
    ("old_sha", "String"),
    ("new_sha", "String"),
    ("arch", "String"),
    ("workflow_name", "String"),
    ("report_url", "String"),
    ("instance_type", "String"),
    ("instance_id", "String"),
    ("test", "String"),
];

const TEST_TIMES: &[Column] = &[
    ("wall_clock_sec", "Float64"),
    ("total_client_sec", "Float64"),
    ("queries", "UInt32"),
    ("longest_query_sec", "Nullable(Float64)"),
    ("avg_query_sec", "Nullable(Float64)"),
    ("shortest_query_sec", "Nullable(Float64)"),
    ("runs", "UInt32"),
    ("status", "String"),
    ("exit_status", "Nullable(Int32)"),
    ("message", "String"),
    ("job", "String"),
    ("old_version", "String"),
    ("new_version", "String"),
    ("old_settings", "String"),
    ("new_settings", "String"),
    ("kernel", "String"),
    ("os", "String"),
    ("cpu", "String"),
    ("cores", "UInt32"),
    ("memory_bytes", "UInt64"),
    ("image", "String"),
];

const RAW_RUNS: &[Column] = &[
    ("query_index", "UInt32"),
    ("query_display_name", "String"),
    ("side", "String"),
    ("sample", "UInt32"),
    ("sample_kind", "String"),
    ("censored", "UInt8"),
    ("query_id", "String"),
    ("metric_name", "String"),
    ("metric_value", "Float64"),
];

const QUERY_METRICS: &[Column] = &[
    ("query_index", "UInt32"),
    ("query_display_name", "String"),
    ("query_name", "String"),
    ("query_values", "String"),
    ("query_hash", "String"),
    ("verdict", "String"),
    ("method", "String"),
    ("censored", "UInt8"),
    ("metric", "String"),
    ("old_value", "Nullable(Float64)"),
    ("new_value", "Nullable(Float64)"),
    ("diff", "Nullable(Float64)"),
    ("stat_threshold", "Nullable(Float64)"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    TestTimes,
    RawRuns,
    QueryMetrics,
}

impl Table {
    /// They are written in this order, so a query that shows in a series has all its rows.
    pub const ALL: [Table; 3] = [Table::TestTimes, Table::RawRuns, Table::QueryMetrics];

    pub fn name(self) -> &'static str {
        match self {
            Table::TestTimes => "test_times",
            Table::RawRuns => "raw_runs",
            Table::QueryMetrics => "query_metrics",
        }
    }

    pub fn columns(self) -> impl Iterator<Item = &'static Column> {
        COMMON.iter().chain(match self {
            Table::TestTimes => TEST_TIMES,
            Table::RawRuns => RAW_RUNS,
            Table::QueryMetrics => QUERY_METRICS,
        })
    }

    /// With the run and the test, this names the rows that are always inserted together.
    pub fn unit(self) -> &'static str {
        if self == Table::TestTimes { "0" } else { "query_index" }
    }

    /// A row's key is its identity, so that the rows of two uploads that raced become one.
    pub fn create(self) -> String {
        let key = match self {
            Table::TestTimes => "",
            Table::RawRuns => ", query_index, side, `sample`, metric_name",
            Table::QueryMetrics => ", query_index, metric",
        };
        format!(
            "CREATE TABLE IF NOT EXISTS {} ({}) ENGINE = ReplacingMergeTree() \
             PARTITION BY toYYYYMM(event_date) ORDER BY (test, run_id{key})",
            self.name(),
            self.columns().map(|(name, kind)| format!("`{name}` {kind}")).join(", "),
        )
    }

    /// Returns an INSERT statement up to its rows.
    pub fn insert(self) -> String {
        let columns = self.columns().map(|(name, _)| format!("`{name}`")).join(", ");
        format!("INSERT INTO {} ({columns}) VALUES ", self.name())
    }
}
