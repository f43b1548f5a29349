//! A `Db` that does nothing, but for running the query that the property `query` names on a read.

use std::hint::black_box;

use perf_runtime::workload::{Connection, Db, Fields, PropertySet, Record, Result, register_db};

/// Each gives one row.
pub const QUERIES: [(&str, &str); 2] = [
    ("constant", "SELECT 1"),
    ("lookup", "SELECT * FROM usertable FINAL WHERE ycsb_key = 'user6284781860667377211'"),
];

register_db!("bare", Bare);

struct Bare {
    query: Option<&'static str>,
}

impl Db for Bare {
    fn init(properties: &PropertySet) -> Result<Self> {
        let queries = QUERIES.map(|(name, query)| (name, Some(query)));
        Ok(Bare { query: properties.choice("query", None, &queries)? })
    }

    fn columns(&self) -> String {
        String::new()
    }

    fn engine(&self) -> String {
        String::new()
    }

    async fn read(&self, on: &mut Connection, key: &[u8], _: Option<&[&str]>) -> Result<Fields> {
        black_box(key);
        if let Some(query) = self.query {
            assert_eq!(on.rows(query).await?.len(), 1);
        }
        Ok(Fields::new())
    }

    async fn scan(
        &self,
        _: &mut Connection,
        _: &[u8],
        _: usize,
        _: Option<&[&str]>,
    ) -> Result<Vec<Record>> {
        Ok(Vec::new())
    }

    async fn update(&self, _: &mut Connection, key: &[u8], fields: &Fields) -> Result {
        black_box((key, fields));
        Ok(())
    }

    async fn insert(&self, _: &mut Connection, records: &[Record]) -> Result {
        black_box(records);
        Ok(())
    }

    async fn delete(&self, _: &mut Connection, _: &[u8]) -> Result {
        Ok(())
    }
}
