//! A set of properties, checked and turned into what they describe.

use std::sync::Arc;

use super::db::AnyDb;
use super::operations::AnyWorkload;
use super::settings::{Clocks, Settings};
use super::{PropertySet, Result, no_table, registry};

pub struct Job {
    pub(crate) settings: Arc<Settings>,
    pub(crate) workload: Arc<dyn AnyWorkload>,
    pub(crate) db: Arc<dyn AnyDb>,
    /// Whether the records have a table, which `db=none` does without.
    pub(crate) has_table: bool,
    pub(crate) warnings: Vec<String>,
}

impl Job {
    /// This needs no engine, so bad properties are found before one starts.
    pub(crate) fn new(properties: &PropertySet) -> Result<Job> {
        Ok(Job {
            settings: Arc::new(Settings::read(properties)?),
            workload: registry::init(properties, "workload", "core")?,
            db: registry::init(properties, "db", "clickhouse")?,
            has_table: properties.get("db") != Some(no_table::NAME),
            warnings: properties.unused(),
        })
    }

    /// A job that keeps no records. With a target rate, a latency counts from when the query was
    /// due, so that it includes the wait for a free client.
    pub(super) fn of_sql(
        workload: Arc<dyn AnyWorkload>,
        clients: usize,
        rate: Option<f64>,
    ) -> Result<Job> {
        let defaults = Settings::read(&PropertySet::default())?;
        let settings =
            Settings { workers: clients, target: rate, clocks: Clocks::Scheduled, ..defaults };
        let (settings, db) = (Arc::new(settings), Arc::new(no_table::NoTable));
        Ok(Job { settings, workload, db, has_table: false, warnings: Vec::new() })
    }

    /// Reads `name=value` words.
    pub fn parse(words: &str) -> Result<Job> {
        let pairs = words.split_whitespace().map(|word| word.split_once('=').unwrap_or((word, "")));
        Job::new(&PropertySet::of(pairs, "-p"))
    }

    pub fn workers(&self) -> usize {
        self.settings.workers
    }
}
