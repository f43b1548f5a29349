//! What a user implements: a workload, or a way to keep its records.

use std::collections::BTreeMap;

use super::{Client, Connection, PropertySet, Result};

/// A record's values by field name.
pub type Fields = BTreeMap<String, Vec<u8>>;

/// A key and its fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Any bytes; scans follow their order.
    pub key: Vec<u8>,
    /// The values, any bytes too.
    pub fields: Fields,
}

/// A data set and a mix of transactions. Name it with [`register_workload!`](super::register_workload).
///
/// One value is shared by all workers of one side. It never counts, throttles or times anything:
/// the [`Client`] does. Take all randomness from the client, so that both sides of a test get the
/// same operations.
pub trait Workload: Sized + Send + Sync + 'static {
    /// What one worker keeps between operations; `()` if nothing.
    type Worker: Send;

    /// Reads the properties. It is also called just to check them, before any engine starts.
    fn init(properties: &PropertySet) -> Result<Self>;

    /// Makes the state of one worker; `index` counts from 0.
    fn init_worker(&self, index: usize) -> Result<Self::Worker>;

    /// Loads the record with this number. Each of the `insertcount` numbers from `insertstart`
    /// goes to one worker.
    fn insert(
        &self,
        worker: &mut Self::Worker,
        client: &mut Client,
        number: u64,
    ) -> impl Future<Output = Result> + Send;

    /// Does one operation, which may make any number of calls.
    fn transaction(
        &self,
        worker: &mut Self::Worker,
        client: &mut Client,
    ) -> impl Future<Output = Result> + Send;

    /// Runs once after the last operation. Its calls are left out of the figures, but its error
    /// fails the run, so it is the place to check an invariant.
    fn cleanup(&self, _client: &mut Client) -> impl Future<Output = Result> + Send {
        async { Ok(()) }
    }
}

/// A way to keep records in one ClickHouse table. Name it with [`register_db!`](super::register_db).
///
/// One value is shared by all workers of one side; each brings its own [`Connection`]. The driver
/// creates the table, and [`Connection::table`] names it. A read must see every write that
/// returned before it.
pub trait Db: Sized + Send + Sync + 'static {
    /// Reads the properties. It is also called just to check them, before any engine starts.
    fn init(properties: &PropertySet) -> Result<Self>;

    /// The column list of `CREATE TABLE`, without its brackets.
    fn columns(&self) -> String;

    /// All that follows `ENGINE =` in `CREATE TABLE`.
    fn engine(&self) -> String;

    /// The named fields of a record, or all of them.
    fn read(
        &self,
        connection: &mut Connection,
        key: &[u8],
        fields: Option<&[&str]>,
    ) -> impl Future<Output = Result<Fields>> + Send;

    /// Up to `count` records in key order, from the first whose key is not below `start`.
    fn scan(
        &self,
        connection: &mut Connection,
        start: &[u8],
        count: usize,
        fields: Option<&[&str]>,
    ) -> impl Future<Output = Result<Vec<Record>>> + Send;

    /// Changes these fields of a record and keeps its others.
    fn update(
        &self,
        connection: &mut Connection,
        key: &[u8],
        fields: &Fields,
    ) -> impl Future<Output = Result> + Send;

    /// Stores records: a batch during the load, one at a time afterwards.
    fn insert(
        &self,
        connection: &mut Connection,
        records: &[Record],
    ) -> impl Future<Output = Result> + Send;

    /// Removes a record.
    fn delete(
        &self,
        connection: &mut Connection,
        key: &[u8],
    ) -> impl Future<Output = Result> + Send;
}
