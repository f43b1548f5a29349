//! A set of properties, checked and turned into what they describe.

use std::sync::Arc;

use super::db::AnyDb;
use super::operations::AnyWorkload;
use super::settings::Settings;
use super::{PropertySet, Result, registry};

pub struct Job {
    pub(crate) settings: Arc<Settings>,
    pub(crate) workload: Arc<dyn AnyWorkload>,
    pub(crate) db: Arc<dyn AnyDb>,
    pub(crate) warnings: Vec<String>,
}

impl Job {
    /// This needs no engine, so bad properties are found before one starts.
    pub(crate) fn new(properties: &PropertySet) -> Result<Job> {
        Ok(Job {
            settings: Arc::new(Settings::read(properties)?),
            workload: registry::init(properties, "workload", "core")?,
            db: registry::init(properties, "db", "clickhouse")?,
            warnings: properties.unused(),
        })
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
