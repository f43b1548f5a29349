//! Reads the size on disk of MergeTree tables, and learns what it is once their merges are done.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;

use super::{Host, HostError, within};
use crate::runner::inventory::{Scope, list};
use crate::runner::safety::Ownership;
use crate::side::{QueryError, Session, SessionConfig};
use crate::sql::{self, Object, identifier, literal};

pub type Sizes = BTreeMap<Object, TableSize>;

#[derive(Clone, Debug, Default)]
pub struct TableSize {
    /// Its name, which is the same on any side that has it.
    name: String,
    bytes: u64,
    /// The number of parts in each partition, by the partition's id.
    partitions: BTreeMap<String, u64>,
    /// It is empty for compact parts, whose columns have no sizes of their own.
    columns: BTreeMap<String, u64>,
}

/// Why a table's size is that of unmerged parts.
#[derive(Debug, thiserror::Error)]
pub enum NotMerged {
    #[error("chperf merges nothing in your own databases")]
    NotOurs,
    #[error("{0} is replicated, or on a disk of its own")]
    NotLocal(String),
    #[error("OPTIMIZE did not merge {0}")]
    NoEffect(String),
    #[error("merging {0} failed: {1}")]
    Failed(String, HostError),
}

impl TableSize {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn is_merged(&self) -> bool {
        self.partitions.values().all(|parts| *parts == 1)
    }
}

pub fn total(sizes: &Sizes) -> u64 {
    sizes.values().map(TableSize::bytes).sum()
}

/// Lists the columns whose sizes differ between these sides, the largest difference first.
pub fn differences(sides: &[&Sizes]) -> Vec<(String, Vec<u64>)> {
    let tables = || sides.iter().flat_map(|sizes| sizes.values());
    let whole = tables().filter(|table| table.columns.is_empty()).map(|table| &table.name);
    let whole: std::collections::BTreeSet<_> = whole.collect();
    let mut items = BTreeMap::<String, Vec<u64>>::new();
    for (at, sizes) in sides.iter().enumerate() {
        let mut add = |name, bytes| items.entry(name).or_insert(vec![0; sides.len()])[at] += bytes;
        for TableSize { name, bytes, columns, .. } in sizes.values() {
            if whole.contains(name) {
                add(name.clone(), *bytes);
                continue;
            }
            columns.iter().for_each(|(column, bytes)| add(format!("{name}.{column}"), *bytes));
            let rest = bytes.saturating_sub(columns.values().sum());
            add(format!("{name}: indexes, projections"), rest);
        }
    }
    let spread = |bytes: &[u64]| bytes.iter().minmax().into_option().map_or(0, |(a, b)| b - a);
    // What moves the total by less than a thousandth explains nothing.
    let least = sides.iter().map(|sizes| total(sizes) / 1000).max().unwrap_or(0);
    let changed = items.into_iter().filter(|(_, bytes)| spread(bytes) > least);
    changed.sorted_by_key(|(_, bytes)| std::cmp::Reverse(spread(bytes))).collect()
}

impl Host {
    /// Reads the tables in `scope` that have rows, and that are `wanted`. It changes nothing.
    pub async fn sizes(
        &mut self,
        scope: &Scope,
        wanted: impl Fn(&Object) -> bool,
    ) -> Result<Sizes, QueryError> {
        let databases = scope.databases.iter().map(|name| literal(name)).join(", ");
        let place = match scope.whole_server {
            true => "database != 'system'".to_owned(),
            false => format!("database IN ({databases})"),
        };
        let parts = format!(
            "(SELECT database, `table`, partition_id, toString(count()) AS parts, \
             toString(sum(bytes_on_disk)) AS size FROM system.parts WHERE active AND {place} \
             GROUP BY database, `table`, partition_id)"
        );
        let names = ["database", "`table`", "partition_id", "parts", "size"];
        let mut sizes = Sizes::new();
        for [database, name, partition, parts, bytes] in
            within(self.timeout, list(&mut self.admin, names, &parts)).await?
        {
            let table = Object::table(&database, &name);
            if wanted(&table) {
                let size = sizes.entry(table).or_default();
                size.name = self.comparable_name(&database, &name);
                size.bytes += number(&bytes);
                size.partitions.insert(partition, number(&parts));
            }
        }
        if sizes.is_empty() {
            return Ok(sizes);
        }

        let tables = sizes.keys().map(|table| literal(table.name())).join(", ");
        // A column counts only if nine rows in ten are in parts that tell its size.
        let columns = format!(
            "(SELECT database, `table`, `column`, toString(sum(column_bytes_on_disk)) AS size \
             FROM system.parts_columns WHERE active AND {place} AND `table` IN ({tables}) \
             GROUP BY database, `table`, `column` \
             HAVING sumIf(rows, column_bytes_on_disk = 0) * 10 < sum(rows))"
        );
        let names = ["database", "`table`", "`column`", "size"];
        let listed = match within(self.timeout, list(&mut self.admin, names, &columns)).await {
            // Not every user may read this table, and the totals stand without it.
            Err(QueryError::Server { .. }) => Vec::new(),
            listed => listed?,
        };
        for [database, name, column, bytes] in listed {
            if let Some(size) = sizes.get_mut(&Object::table(&database, &name)) {
                size.columns.insert(column, number(&bytes));
            }
        }
        Ok(sizes)
    }

    /// Merges every table of a side whose data ends with the run, and returns their sizes.
    pub async fn merge_all(&mut self, limit: Duration) -> Result<Sizes, QueryError> {
        let scope = self.scope();
        let sizes = self.sizes(&scope, |_| true).await?;
        let is_ours = self.is_disposable() || self.ownership() == Ownership::OurDatabase;
        if !is_ours || self.init_stops_work {
            return Ok(sizes);
        }
        for (table, size) in &sizes {
            within(limit, merge(&mut self.admin, &qualified(table), size)).await?;
        }
        self.flush_disk().await;
        self.sizes(&scope, |_| true).await
    }

    /// The size that the table will have once it is merged. The table itself stays as it is: its
    /// parts are linked into a copy, which is merged and dropped. `config` is the test's.
    pub async fn merged_size(
        &mut self,
        table: &Object,
        size: &TableSize,
        config: SessionConfig,
        limit: Duration,
    ) -> Result<TableSize, NotMerged> {
        match self.ownership() {
            Ownership::OurServer => {}
            Ownership::OurDatabase if table.database() == Some(&self.database) => {}
            _ => return Err(NotMerged::NotOurs),
        }
        let failed = |why| NotMerged::Failed(size.name.clone(), why);
        if !self.can_be_copied(table).await.map_err(|why| failed(why.into()))? {
            return Err(NotMerged::NotLocal(size.name.clone()));
        }
        let merged = self.merge_a_copy(table, size, config, limit).await;
        let dropped = self.drop_copy().await;
        let merged = dropped.and(merged).map_err(failed)?;
        if merged.is_merged() { Ok(merged) } else { Err(NotMerged::NoEffect(merged.name)) }
    }

    /// Removes the copy that [`Host::merged_size`] has made, if it is still there.
    pub async fn drop_copy(&mut self) -> Result<(), HostError> {
        let Some(copy) = self.copy.clone() else { return Ok(()) };
        let sql = copy.drop_statement("");
        self.execute(&sql).await.map_err(|why| HostError::statement(&sql, None, why))?;
        self.copy = None;
        self.journal.unfinished.remove(&copy);
        self.journal.save()
    }

    async fn merge_a_copy(
        &mut self,
        table: &Object,
        size: &TableSize,
        config: SessionConfig,
        limit: Duration,
    ) -> Result<TableSize, HostError> {
        self.drop_copy().await?;
        let name = format!("chperf_copy_{:016x}", rand::random::<u64>());
        let copy = self.copy.insert(Object::table(&self.database, &name)).clone();
        self.journal.unfinished.insert(copy.clone());
        self.journal.save()?;
        // The table's types may need the test's settings.
        let mut session = self.session(config).await?;
        let (from, to) = (qualified(table), qualified(&copy));
        let copying = async {
            session.execute(&format!("CREATE TABLE {to} AS {from}")).await?;
            for id in size.partitions.keys().map(|id| literal(id)) {
                let attach = format!("ALTER TABLE {to} ATTACH PARTITION ID {id} FROM {from}");
                session.execute(&attach).await?;
            }
            merge(&mut session, &to, size).await
        };
        let copied = within(limit, copying).await;
        if copied.is_err() {
            // This kills a merge that has passed its limit.
            _ = within(self.timeout, session.ready()).await;
        }
        copied?;
        let mut sizes = self.sizes(&self.scope(), |it| *it == copy).await?;
        Ok(TableSize { name: size.name.clone(), ..sizes.remove(&copy).unwrap_or_default() })
    }

    /// A copy of a replicated table would be its replica, and one on a table's own disk may share
    /// its files.
    async fn can_be_copied(&mut self, table: &Object) -> Result<bool, QueryError> {
        let (database, name) =
            (literal(table.database().unwrap_or_default()), literal(table.name()));
        let sql = format!(
            "SELECT engine_full FROM system.tables WHERE database = {database} AND name = {name}"
        );
        let engine = self.rows(&sql).await?.concat().concat();
        let names_a_disk = sql::code(&engine)
            .tuple_windows()
            .any(|(name, next)| name.is_any(&["disk", "storage_policy"]) && next.is("="));
        let is_shared = engine.starts_with("Replicated") || engine.starts_with("Shared");
        Ok(engine.contains("MergeTree") && !is_shared && !names_a_disk)
    }

    /// The scratch database and a view's inner table have another name on each side.
    fn comparable_name(&self, database: &str, name: &str) -> String {
        let name = if name.starts_with(".inner_id.") { ".inner" } else { name };
        if database == self.database { name.to_owned() } else { format!("{database}.{name}") }
    }
}

async fn merge(session: &mut Session, table: &str, size: &TableSize) -> Result<(), QueryError> {
    for (id, _) in size.partitions.iter().filter(|(_, parts)| **parts > 1) {
        let id = literal(id);
        session.execute(&format!("OPTIMIZE TABLE {table} PARTITION ID {id} FINAL")).await?;
    }
    Ok(())
}

fn qualified(table: &Object) -> String {
    format!("{}.{}", identifier(table.database().unwrap_or_default()), identifier(table.name()))
}

fn number(text: &str) -> u64 {
    text.parse().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(bytes: u64, columns: &[(&str, u64)]) -> Sizes {
        let columns = columns.iter().map(|(name, bytes)| (name.to_string(), *bytes)).collect();
        let size = TableSize { name: "events".into(), bytes, columns, ..TableSize::default() };
        [(Object::table("default", "events"), size)].into()
    }

    #[test]
    fn columns_are_compared_only_if_every_side_knows_them() {
        let old = events(100, &[("id", 40), ("url", 50), ("gone", 9)]);
        let new = events(150, &[("id", 40), ("url", 20)]);
        let expected = [
            ("events: indexes, projections".to_owned(), vec![1, 90]),
            ("events.url".to_owned(), vec![50, 20]),
            ("events.gone".to_owned(), vec![9, 0]),
        ];
        assert_eq!(differences(&[&old, &new]), expected);
        assert_eq!(differences(&[&old, &events(70, &[])]), [("events".to_owned(), vec![100, 70])]);
    }
}
