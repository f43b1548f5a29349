//! The client through which a worker calls the database. It counts and times each call.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, sleep};

use super::db::AnyDb;
use super::measurements::{Call, Recorder};
use super::settings::Settings;
use super::{Connection, Error, Fields, Record, Result};
use crate::sql::{self, Effect};

/// What a key or a field costs in memory beside its bytes.
const OVERHEAD_BYTES: usize = 48;

pub(super) type Random = Xoshiro256PlusPlus;

/// One worker's calls, its measurements and its random numbers.
///
/// A call that fails is counted and fails the run, whatever the workload does with its result.
pub struct Client {
    db: Arc<dyn AnyDb>,
    pub(super) connection: Connection,
    settings: Arc<Settings>,
    written_tables: Vec<String>,
    recorder: Recorder,
    pub(super) random: Random,
    lateness: Duration,
    /// Whether a failure was counted during this operation.
    failed: bool,
    /// Inserts are batched only during the load.
    batch: Option<Batch>,
}

#[derive(Default)]
struct Batch {
    records: Vec<Record>,
    bytes: usize,
}

/// A measurement under a tag of the workload's own, from [`Client::start`] to [`Client::finish`].
#[must_use = "nothing is recorded until this is given to `Client::finish`"]
pub struct Span<'a> {
    tag: &'a str,
    started: Instant,
}

impl Client {
    /// The named fields of a record, or all of them.
    pub async fn read(&mut self, key: impl AsRef<[u8]>, fields: Option<&[&str]>) -> Result<Fields> {
        let span = self.begin("READ").await?;
        let result = self.db.read(&mut self.connection, key.as_ref(), fields).await;
        self.finish(span, result)
    }

    /// Up to `count` records in key order, from the first whose key is not below `start`.
    pub async fn scan(
        &mut self,
        start: impl AsRef<[u8]>,
        count: usize,
        fields: Option<&[&str]>,
    ) -> Result<Vec<Record>> {
        let span = self.begin("SCAN").await?;
        let result = self.db.scan(&mut self.connection, start.as_ref(), count, fields).await;
        self.finish(span, result)
    }

    /// Changes these fields of a record and keeps its others.
    pub async fn update(&mut self, key: impl AsRef<[u8]>, fields: Fields) -> Result {
        let span = self.begin("UPDATE").await?;
        let result = self.db.update(&mut self.connection, key.as_ref(), &fields).await;
        self.finish(span, result)
    }

    /// Stores a record. During the load it joins a batch, which is sent when it is full or
    /// before this worker's next call of another kind.
    pub async fn insert(&mut self, key: impl Into<Vec<u8>>, fields: Fields) -> Result {
        let record = Record { key: key.into(), fields };
        let Some(batch) = &mut self.batch else { return self.send(&[record]).await };
        let parts = record.fields.values().chain([&record.key]);
        batch.bytes += parts.map(|part| part.len() + OVERHEAD_BYTES).sum::<usize>();
        batch.records.push(record);
        if batch.records.len() < self.settings.batch_records
            && batch.bytes < self.connection.batch_bytes
        {
            return Ok(());
        }
        self.flush().await
    }

    /// Removes a record.
    pub async fn delete(&mut self, key: impl AsRef<[u8]>) -> Result {
        let span = self.begin("DELETE").await?;
        let result = self.db.delete(&mut self.connection, key.as_ref()).await;
        self.finish(span, result)
    }

    /// Runs a statement in the test's database and with its settings, discards any result, and
    /// reports the time under `tag`. It may read any table, and change the rows of the workload's
    /// [`written_tables`](super::Workload::written_tables).
    pub async fn execute(&mut self, tag: &str, sql: &str) -> Result {
        let span = self.begin_sql(tag, sql).await?;
        let result = self.connection.execute(sql).await;
        self.finish(span, result)
    }

    /// As [`execute`](Client::execute), for a query that names no FORMAT. It returns the rows: a
    /// string as its bytes, another value as text.
    pub async fn rows(&mut self, tag: &str, sql: &str) -> Result<Vec<Vec<Vec<u8>>>> {
        let span = self.begin_sql(tag, sql).await?;
        let result = self.connection.rows(sql).await;
        self.finish(span, result)
    }

    /// Begins a measurement that is reported under `tag`, like the calls' own.
    pub fn start<'a>(&self, tag: &'a str) -> Span<'a> {
        Span { tag, started: Instant::now() }
    }

    /// Records the time since [`start`](Client::start) and how it ended, and hands `result` back.
    pub fn finish<T>(&mut self, span: Span<'_>, result: Result<T>) -> Result<T> {
        self.record(span, result, 1)
    }

    /// A number from `range`, each as likely as the others. The n-th operation of a worker draws
    /// the same numbers on both sides.
    ///
    /// # Panics
    /// If the range is empty.
    pub fn random(&mut self, range: Range<u64>) -> u64 {
        self.random.random_range(range)
    }
}

impl Client {
    pub(super) fn new(
        db: Arc<dyn AnyDb>,
        settings: Arc<Settings>,
        written_tables: Vec<String>,
        connection: Connection,
    ) -> Client {
        Client {
            recorder: Recorder::new(&settings, Instant::now()),
            db,
            connection,
            settings,
            written_tables,
            random: Random::seed_from_u64(0),
            lateness: Duration::ZERO,
            failed: false,
            batch: None,
        }
    }

    /// Reconnects if that is needed. If that fails, the first call fails too and is counted.
    pub(super) async fn prepare(&mut self, statement_limit: Duration) {
        self.connection.limit = self.settings.statement_limit.unwrap_or(statement_limit);
        let _ = self.connection.ready().await;
    }

    pub(super) fn begin_phase(&mut self, recorder: Recorder, batched: bool) {
        self.recorder = recorder;
        self.batch = batched.then(Batch::default);
    }

    /// Seeding each operation keeps the sides in step even where one of them draws a key again.
    pub(super) fn begin_operation(&mut self, seed: u64, lateness: Duration) {
        self.random = Random::seed_from_u64(seed);
        self.lateness = lateness;
        self.failed = false;
    }

    /// Counts the operation, and its error if no call or tag has.
    pub(super) fn end_operation(&mut self, span: Span<'_>, result: Result) -> Result {
        self.recorder.count_operation();
        if result.is_err() && !self.failed { self.finish(span, result) } else { result }
    }

    /// Sends the batch, again if it fails and the properties ask for that.
    pub(super) async fn flush(&mut self) -> Result {
        let Some(batch) = self.batch.as_mut().filter(|batch| !batch.records.is_empty()) else {
            return Ok(());
        };
        let records = std::mem::take(batch).records;
        for _ in 0..self.settings.retries {
            if self.send(&records).await.is_ok() {
                return Ok(());
            }
            sleep(self.settings.retry_interval).await;
        }
        self.send(&records).await
    }

    async fn send(&mut self, records: &[Record]) -> Result {
        let count = records.len() as u64;
        let span = self.connect("INSERT", count).await?;
        let result = self.db.insert(&mut self.connection, records).await;
        self.record(span, result, count)
    }

    /// Refuses a statement that does more than the safety checks have seen.
    async fn begin_sql<'t>(&mut self, tag: &'t str, sql: &str) -> Result<Span<'t>> {
        let database = self.connection.session()?.database();
        let is_declared = |effect: &Effect| {
            let mut tables = self.written_tables.iter();
            tables.any(|it| {
                sql::table_named(it, database).map(Effect::Change).as_ref() == Some(effect)
            })
        };
        if sql::effects(sql, database).iter().all(is_declared) {
            return self.begin(tag).await;
        }
        let refusal = Error::new(
            "a workload's SQL may only read, or change the tables that its `written_tables` returns; \
             add the table there, or move the statement to the test's setup",
        );
        self.finish(self.start(tag), Err(refusal))
    }

    pub(super) async fn begin<'t>(&mut self, tag: &'t str) -> Result<Span<'t>> {
        self.flush().await?;
        self.connect(tag, 1).await
    }

    /// Connects if need be, and only then starts the clock.
    async fn connect<'t>(&mut self, tag: &'t str, count: u64) -> Result<Span<'t>> {
        let ready = self.connection.ready().await;
        let span = self.start(tag);
        match ready {
            Ok(()) => Ok(span),
            Err(error) => self.record(span, Err(error), count),
        }
    }

    fn record<T>(&mut self, span: Span<'_>, result: Result<T>, count: u64) -> Result<T> {
        let (Span { tag, started }, error) = (span, result.as_ref().err());
        self.recorder.record(&Call { tag, started, lateness: self.lateness, error, count });
        self.failed |= error.is_some();
        result
    }
}
