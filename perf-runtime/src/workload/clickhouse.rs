//! The built-in `Db`: a row for each record and a column for each field.

use std::collections::BTreeSet;

use itertools::Itertools;
use tokio::sync::{Mutex, MutexGuard};

use super::connection::push_literal;
use super::field_names::field_names;
use super::hash::fnv;
use super::{Connection, Db, Error, Fields, PropertySet, Record, Result, literal};
use crate::sql::identifier;

const KEY: &str = "ycsb_key";
/// Where every write is an insert, a delete is an insert with this column set.
const DELETED: &str = "ycsb_deleted";
const LOCKS: usize = 4096;

crate::__register_db!("clickhouse", ClickHouse);

/// How an update is done.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Update {
    Replace,
    Lightweight,
    RocksDb,
}

struct ClickHouse {
    update: Update,
    fields: Vec<String>,
    known: BTreeSet<String>,
    field_type: String,
    engine: String,
    /// An update reads the row before it writes, so writes to one key must not overlap.
    locks: Vec<Mutex<()>>,
}

impl Db for ClickHouse {
    fn init(properties: &PropertySet) -> Result<Self> {
        let ways = [
            ("replace", Update::Replace),
            ("lightweight", Update::Lightweight),
            ("rocksdb", Update::RocksDb),
        ];
        let update = properties.choice("clickhouse.update", Update::Replace, &ways)?;
        let granularity = properties.number("clickhouse.granularity", 128, 1..=1 << 30)?;
        let merge_tree =
            format!("ReplacingMergeTree ORDER BY {KEY} SETTINGS index_granularity = {granularity}");
        let engine = match update {
            Update::Replace => merge_tree,
            Update::Lightweight => format!(
                "{merge_tree}, enable_block_number_column = 1, enable_block_offset_column = 1"
            ),
            Update::RocksDb => format!("EmbeddedRocksDB PRIMARY KEY {KEY}"),
        };
        let fields = field_names(properties)?;
        Ok(ClickHouse {
            update,
            known: fields.iter().cloned().collect(),
            fields,
            field_type: properties.get("clickhouse.fieldtype").unwrap_or("String").to_owned(),
            engine: properties.get("clickhouse.engine").map_or(engine, str::to_owned),
            locks: (0..LOCKS).map(|_| Mutex::new(())).collect(),
        })
    }

    fn columns(&self) -> String {
        let fields =
            self.fields.iter().map(|name| format!("{} {}", identifier(name), self.field_type));
        let deleted = (self.update == Update::Replace).then(|| format!("{DELETED} UInt8"));
        [format!("{KEY} String")].into_iter().chain(fields).chain(deleted).join(", ")
    }

    fn engine(&self) -> String {
        self.engine.clone()
    }

    async fn read(
        &self,
        on: &mut Connection,
        key: &[u8],
        fields: Option<&[&str]>,
    ) -> Result<Fields> {
        let mut found = self.select(on, fields, &format!("= {}", literal(key))).await?;
        Ok(found.swap_remove(0).fields)
    }

    async fn scan(
        &self,
        on: &mut Connection,
        start: &[u8],
        count: usize,
        fields: Option<&[&str]>,
    ) -> Result<Vec<Record>> {
        self.select(on, fields, &format!(">= {} ORDER BY {KEY} LIMIT {count}", literal(start)))
            .await
    }

    async fn update(&self, on: &mut Connection, key: &[u8], fields: &Fields) -> Result {
        self.check_names(fields.keys().map(String::as_str))?;
        let _guard = self.lock(key).await;
        // The record is read even if no field is kept, since nothing else tells whether it exists.
        let kept =
            self.fields.iter().map(String::as_str).filter(|name| !fields.contains_key(*name));
        let kept = if self.update == Update::Lightweight { Vec::new() } else { kept.collect() };
        let mut whole = self.read(on, key, Some(&kept)).await?;
        if fields.is_empty() {
            return Ok(());
        }
        if self.update == Update::Lightweight {
            let set =
                |(name, value): (&String, _)| format!("{} = {}", identifier(name), literal(value));
            let (table, changes) = (on.table(), fields.iter().map(set).join(", "));
            let update = format!("UPDATE {table} SET {changes} WHERE {KEY} = {}", literal(key));
            return on.execute(&update).await;
        }
        whole.extend(fields.clone());
        on.execute(&self.insert_sql(on.table(), &[Record { key: key.into(), fields: whole }])?)
            .await
    }

    async fn insert(&self, on: &mut Connection, records: &[Record]) -> Result {
        let _guard = match records {
            [record] => Some(self.lock(&record.key).await),
            _ => None,
        };
        on.execute(&self.insert_sql(on.table(), records)?).await
    }

    async fn delete(&self, on: &mut Connection, key: &[u8]) -> Result {
        let _guard = self.lock(key).await;
        self.read(on, key, Some(&[])).await?;
        let (table, key) = (on.table(), literal(key));
        let delete = match self.update {
            Update::Replace => format!("INSERT INTO {table} ({KEY}, {DELETED}) VALUES ({key}, 1)"),
            Update::Lightweight | Update::RocksDb => {
                format!("DELETE FROM {table} WHERE {KEY} = {key}")
            }
        };
        on.execute(&delete).await
    }
}

impl ClickHouse {
    /// Returns the records whose key meets `condition`, or `NotFound` if there are none.
    async fn select(
        &self,
        on: &mut Connection,
        fields: Option<&[&str]>,
        condition: &str,
    ) -> Result<Vec<Record>> {
        let names =
            fields.map_or_else(|| self.fields.iter().map(String::as_str).collect(), Vec::from);
        self.check_names(fields.into_iter().flatten().copied())?;
        let current = match self.update {
            Update::Replace => &format!("FINAL WHERE {DELETED} = 0 AND"),
            Update::Lightweight => "FINAL WHERE",
            Update::RocksDb => "WHERE",
        };
        let columns = column_list(&names);
        // Over HTTP, a result that ends like an exception is taken for one. This one ends in 0.
        let select = format!("SELECT {columns}, 0 FROM {} {current} {KEY} {condition}", on.table());
        let record = |row: Vec<Vec<u8>>| {
            let mut values = row.into_iter();
            let key = values.next().unwrap_or_default();
            Record { key, fields: names.iter().map(|&name| name.to_owned()).zip(values).collect() }
        };
        let records: Vec<_> = on.rows(&select).await?.into_iter().map(record).collect();
        if records.is_empty() { Err(Error::NotFound) } else { Ok(records) }
    }

    /// A field that a record lacks is stored empty.
    fn insert_sql(&self, table: &str, records: &[Record]) -> Result<String> {
        let mut sql = format!("INSERT INTO {table} ({}) VALUES", column_list(&self.fields));
        for record in records {
            sql.push_str(" (");
            push_literal(&mut sql, &record.key);
            let mut stored = 0;
            for value in self.fields.iter().map(|name| record.fields.get(name)) {
                sql.push(',');
                push_literal(&mut sql, value.map_or(&[], Vec::as_slice));
                stored += usize::from(value.is_some());
            }
            sql.push_str("),");
            if stored < record.fields.len() {
                self.check_names(record.fields.keys().map(String::as_str))?;
            }
        }
        sql.pop();
        Ok(sql)
    }

    fn check_names<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> Result {
        let Some(name) = names.find(|name| !self.known.contains(*name)) else { return Ok(()) };
        Err(Error::new(format!("the table has no field `{name}`; list the fields in `fieldnames`")))
    }

    async fn lock(&self, key: &[u8]) -> MutexGuard<'_, ()> {
        self.locks[fnv(key) as usize % LOCKS].lock().await
    }
}

/// Lists the key column and then these fields.
fn column_list(names: &[impl AsRef<str>]) -> String {
    [KEY.to_owned()]
        .into_iter()
        .chain(names.iter().map(|name| identifier(name.as_ref())))
        .join(", ")
}
