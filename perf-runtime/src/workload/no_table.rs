//! The `Db` of a workload that keeps no records, and only runs SQL.

use super::{Connection, Db, Error, Fields, PropertySet, Record, Result, register_db};

pub const NAME: &str = "none";

register_db!(NAME, NoTable);

pub struct NoTable;

fn refusal<T>() -> Result<T> {
    Err(Error::new("`db=none` keeps no records; remove it, or call only `execute` and `rows`"))
}

impl Db for NoTable {
    fn init(_: &PropertySet) -> Result<NoTable> {
        Ok(NoTable)
    }

    fn columns(&self) -> String {
        String::new()
    }

    fn engine(&self) -> String {
        String::new()
    }

    async fn read(&self, _: &mut Connection, _: &[u8], _: Option<&[&str]>) -> Result<Fields> {
        refusal()
    }

    async fn scan(
        &self,
        _: &mut Connection,
        _: &[u8],
        _: usize,
        _: Option<&[&str]>,
    ) -> Result<Vec<Record>> {
        refusal()
    }

    async fn update(&self, _: &mut Connection, _: &[u8], _: &Fields) -> Result {
        refusal()
    }

    async fn insert(&self, _: &mut Connection, _: &[Record]) -> Result {
        refusal()
    }

    async fn delete(&self, _: &mut Connection, _: &[u8]) -> Result {
        refusal()
    }
}
