//! The trait that keeps a workload's records in a table.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;

use super::{Connection, PropertySet, Result};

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

pub(super) type Pending<'a, T = ()> = BoxFuture<'a, Result<T>>;

/// A [`Db`] as a trait object.
pub trait AnyDb: Send + Sync {
    /// The columns and the engine.
    fn schema(&self) -> (String, String);
    fn read<'a>(
        &'a self,
        on: &'a mut Connection,
        key: &'a [u8],
        fields: Option<&'a [&'a str]>,
    ) -> Pending<'a, Fields>;
    fn scan<'a>(
        &'a self,
        on: &'a mut Connection,
        start: &'a [u8],
        count: usize,
        fields: Option<&'a [&'a str]>,
    ) -> Pending<'a, Vec<Record>>;
    fn update<'a>(&'a self, on: &'a mut Connection, key: &'a [u8], to: &'a Fields) -> Pending<'a>;
    fn insert<'a>(&'a self, on: &'a mut Connection, records: &'a [Record]) -> Pending<'a>;
    fn delete<'a>(&'a self, on: &'a mut Connection, key: &'a [u8]) -> Pending<'a>;
}

impl<D: Db> AnyDb for D {
    fn schema(&self) -> (String, String) {
        (self.columns(), self.engine())
    }

    fn read<'a>(
        &'a self,
        on: &'a mut Connection,
        key: &'a [u8],
        fields: Option<&'a [&'a str]>,
    ) -> Pending<'a, Fields> {
        Box::pin(Db::read(self, on, key, fields))
    }

    fn scan<'a>(
        &'a self,
        on: &'a mut Connection,
        start: &'a [u8],
        count: usize,
        fields: Option<&'a [&'a str]>,
    ) -> Pending<'a, Vec<Record>> {
        Box::pin(Db::scan(self, on, start, count, fields))
    }

    fn update<'a>(&'a self, on: &'a mut Connection, key: &'a [u8], to: &'a Fields) -> Pending<'a> {
        Box::pin(Db::update(self, on, key, to))
    }

    fn insert<'a>(&'a self, on: &'a mut Connection, records: &'a [Record]) -> Pending<'a> {
        Box::pin(Db::insert(self, on, records))
    }

    fn delete<'a>(&'a self, on: &'a mut Connection, key: &'a [u8]) -> Pending<'a> {
        Box::pin(Db::delete(self, on, key))
    }
}
