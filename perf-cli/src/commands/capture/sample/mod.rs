//! Copies some rows of each table from the server.
//!
//! The largest table goes first, and gives rows from all over it. A table that is joined to one
//! already sampled gives the rows that match. Then each filter and join that still finds nothing
//! gets a few rows of its own. Every row is also loaded into the embedded engine, which answers
//! those questions and proves that the file can be read.

mod file;
mod scans;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use itertools::Itertools;
use perf_runtime::internal::side::{QueryError, Request, Session};
use perf_runtime::internal::sql;

use self::file::{RowWriter, escaped};
use self::scans::Scan;
use super::analysis::Analysis;
use super::engine::brief;
use super::error::CaptureError;
use super::server::{Server, TIME_LIMIT};
use super::syntax;

/// A list of keys stays well below the default `max_query_size`, which a reader cannot raise.
const LIST_BYTES: usize = 150_000;
/// A filter or a join that finds nothing gets at most this many rows.
const MOST_EXTRA_ROWS: u64 = 1000;
/// Neighbouring rows are taken together, so that most of the table's granules are never read.
const RUN_LENGTH: u64 = 64;
/// Where rows cannot be chosen by their position, at most this many are read for each one taken.
const MOST_READ_PER_ROW: u64 = 100;

const MANY_PARTITIONS: &str = "SET max_partitions_per_insert_block = 0";
/// With these the engine's memory does not grow with the sample.
const SMALL_BLOCKS: &str = "SET max_insert_block_size = 65536, min_insert_block_size_rows = 65536, \
    input_format_parallel_parsing = 0, storage_file_read_method = 'pread'";

pub struct Table {
    pub name: String,
    /// Its quoted name on the server.
    pub source: String,
}

pub struct Sample {
    /// The statements that load the files.
    pub sql: String,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

struct Sampler<'a> {
    server: &'a mut Server,
    local: &'a mut Session,
    folder: &'a Path,
    tables: &'a [Table],
    scans: Vec<Scan>,
    most_rows: u64,
    done: BTreeSet<&'a str>,
    /// These are done, and lack some of the server's rows.
    partial: BTreeSet<&'a str>,
}

/// One table while its rows are copied.
struct Progress<'a> {
    table: &'a Table,
    columns: String,
    file: File,
    rows: u64,
    /// No further query starts once [`TIME_LIMIT`] has passed.
    started: Instant,
    /// The first query that failed says why rows are missing.
    failure: Option<QueryError>,
}

/// Writes a file for each table into `folder`'s `data`. `local` has the tables, empty.
pub async fn take(
    server: &mut Server,
    local: &mut Session,
    analysis: &Analysis,
    tables: &[Table],
    most_rows: u64,
    folder: &Path,
) -> Result<Sample, CaptureError> {
    let (mut sized, mut notes, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    for (at, table) in tables.iter().enumerate() {
        match server.rows(&format!("SELECT count() FROM {}", table.source)).await {
            Ok(count) => sized.push((count.concat().concat().parse::<u64>().unwrap_or(0), at)),
            Err(why) => {
                warnings.push(format!("{} is empty: {}", table.name, tolerated(server, why)?))
            }
        }
    }
    let data = folder.join("data");
    fs::create_dir(&data).map_err(CaptureError::writing(&data))?;
    local.execute(MANY_PARTITIONS).await?;
    local.execute(SMALL_BLOCKS).await?;
    let (scans, done, partial) = (scans::of(analysis), BTreeSet::new(), BTreeSet::new());
    let mut sampler = Sampler { server, local, folder, tables, scans, most_rows, done, partial };
    let (mut inserts, mut all_rows) = (Vec::new(), 0);
    for (size, at) in sized.into_iter().sorted().rev() {
        let (table, name) = (&tables[at], file_name(tables, at));
        let Progress { rows, columns, failure, .. } = sampler.table(table, size, &name).await?;
        let failure = failure.map(|why| brief(&why.to_string()));
        warnings.extend(failure.map(|why| format!("{} may lack rows: {why}", table.name)));
        if rows < size.min(most_rows) / 10 {
            warnings.push(format!(
                "{} has only {rows} of {size} rows, so a query of it alone says little",
                table.name
            ));
        }
        all_rows += rows;
        notes.push(format!("{} has {rows} of {size} rows", table.name));
        inserts.push((at, insert(table, &columns, &name, "TSVWithNames") + ";\n"));
    }
    if all_rows == 0 && !warnings.is_empty() {
        return Err(CaptureError::EmptySample(warnings.join("\n  ")));
    }
    // A default may look a value up in a table that comes earlier.
    let inserts: String = inserts.into_iter().sorted().map(|(_, insert)| insert).collect();
    Ok(Sample { sql: format!("{MANY_PARTITIONS};\n\n{inserts}"), notes, warnings })
}

/// A table's name may hold any character, and some file systems ignore case.
fn file_name(tables: &[Table], at: usize) -> String {
    let plain =
        |table: &Table| table.name.replace(|c: char| !c.is_alphanumeric(), "_").to_lowercase();
    let name = plain(&tables[at]);
    match tables[..at].iter().any(|earlier| plain(earlier) == name) {
        true => format!("data/{name}-{at}.tsv"),
        false => format!("data/{name}.tsv"),
    }
}

fn insert(table: &Table, columns: &str, file: &str, format: &str) -> String {
    let (name, file) = (syntax::quoted(&table.name), sql::literal(file));
    format!("INSERT INTO {name} ({columns}) FROM INFILE {file} FORMAT {format}")
}

/// A server that refuses one query may answer the next, but one that is gone ends the capture.
fn tolerated(server: &Server, why: QueryError) -> Result<String, CaptureError> {
    match why {
        QueryError::Connection(_) => Err(server.unreadable("a sample", why)),
        why => Ok(brief(&why.to_string())),
    }
}

impl<'a> Sampler<'a> {
    async fn table(
        &mut self,
        table: &'a Table,
        size: u64,
        file: &str,
    ) -> Result<Progress<'a>, CaptureError> {
        let stored = format!(
            "SELECT name FROM system.columns WHERE database = currentDatabase() AND table = {} \
             AND default_kind IN ('', 'DEFAULT') ORDER BY position",
            sql::literal(&table.name)
        );
        let names = self.local.tsv(&stored, None).await?;
        let columns =
            sql::tsv_rows(&names).concat().iter().map(|name| syntax::quoted(name)).join(", ");
        let path = self.folder.join(file);
        let header = escaped(&names).lines().join("\t");
        let file =
            File::create(&path).and_then(|mut file| writeln!(file, "{header}").map(|()| file));
        let file = file.map_err(CaptureError::writing(&path))?;
        let mut progress =
            Progress { table, columns, file, rows: 0, started: Instant::now(), failure: None };
        if size <= self.most_rows {
            self.copy(&mut progress, &table.source, self.most_rows).await?;
        } else {
            // A tenth is kept for the filters and joins that the rest does not serve.
            let share = self.most_rows - self.most_rows / 10;
            self.copy_matching(&mut progress, share).await?;
            if progress.rows == 0 {
                self.copy_spread(&mut progress, size, share).await?;
            }
            self.copy_missing(&mut progress).await?;
            self.partial.insert(&table.name);
        }
        self.done.insert(&table.name);
        Ok(progress)
    }

    /// Takes the rows that match those of the tables which are partly sampled.
    async fn copy_matching(
        &mut self,
        progress: &mut Progress<'_>,
        most: u64,
    ) -> Result<(), CaptureError> {
        let scans = self.scans.iter().filter(|scan| scan.table == progress.table.name);
        let mut joins = scans.flat_map(|scan| &scan.joins);
        let Some(join) = joins.find(|join| self.partial.contains(&*join.other_table)).cloned()
        else {
            return Ok(());
        };
        let (key, other) = (&join.other_key, syntax::quoted(&join.other_table));
        let keys = format!("SELECT DISTINCT toString(tuple({key})) AS chperf_key FROM {other}");
        let lists = format!(
            "SELECT arrayStringConcat(groupArray(chperf_key), ',') FROM ({keys}) GROUP BY cityHash64(chperf_key) % \
             (SELECT 1 + intDiv(sum(length(chperf_key) + 1), {LIST_BYTES}) FROM ({keys}))"
        );
        for list in sql::tsv_byte_rows(&self.local.tsv(&lists, None).await?).concat() {
            let rows =
                format!("{} WHERE ({}) IN ({})", progress.table.source, join.key, escaped(&list));
            self.copy(progress, &rows, most - progress.rows).await?;
        }
        Ok(())
    }

    async fn copy_spread(
        &mut self,
        progress: &mut Progress<'_>,
        size: u64,
        most: u64,
    ) -> Result<(), CaptureError> {
        let source = &progress.table.source;
        let length = RUN_LENGTH.min(most / 100).max(1);
        let runs = format!("cityHash64(_part, intDiv(_part_offset, {length})) % {size} < {most}");
        self.copy(progress, &format!("{source} WHERE {runs}"), most).await?;
        if progress.rows == 0 {
            // Only the MergeTree tables of recent servers have `_part_offset`.
            let read = size.min(most.saturating_mul(MOST_READ_PER_ROW));
            let first = format!("SELECT {} FROM {source} LIMIT {read}", progress.columns);
            progress.failure.take_if(|why| matches!(why, QueryError::Server { .. }));
            self.copy(progress, &format!("({first}) WHERE rand64() % {read} < {most}"), most)
                .await?;
        }
        Ok(())
    }

    /// Takes a few rows for each scan that finds none. They cannot be among those already taken.
    async fn copy_missing(&mut self, progress: &mut Progress<'_>) -> Result<(), CaptureError> {
        let scans = self
            .scans
            .iter()
            .filter(|scan| scan.table == progress.table.name)
            .cloned()
            .collect_vec();
        for (at, scan) in scans.iter().enumerate() {
            let most = (self.most_rows - progress.rows)
                .div_ceil((scans.len() - at) as u64)
                .min(MOST_EXTRA_ROWS);
            let before = progress.rows;
            if most == 0 {
                break;
            }
            for condition in
                [self.with_joins(scan, progress.started).await?, scan.condition.clone()]
                    .into_iter()
                    .dedup()
            {
                let any = format!(
                    "SELECT 1 FROM {} WHERE {condition} LIMIT 1",
                    syntax::quoted(&scan.table)
                );
                if self.local.rows(&any).await.is_ok_and(|found| found.is_empty()) {
                    let rows = format!("{} WHERE {condition}", progress.table.source);
                    self.copy(progress, &rows, most - (progress.rows - before)).await?;
                }
            }
        }
        Ok(())
    }

    /// The scan's condition, and that each of its keys is among some that the other table offers.
    async fn with_joins(&mut self, scan: &Scan, started: Instant) -> Result<String, CaptureError> {
        let mut conditions = vec![scan.condition.clone()];
        for join in &scan.joins {
            let keys = |table: &str| {
                let (key, condition) = (&join.other_key, &join.other_condition);
                format!(
                    "SELECT DISTINCT toString(tuple({key})) FROM {table} WHERE {condition} LIMIT {MOST_EXTRA_ROWS}"
                )
            };
            let Some(other) = self.tables.iter().find(|table| table.name == join.other_table)
            else {
                continue;
            };
            let limit = TIME_LIMIT.saturating_sub(started.elapsed());
            let found = match self.done.contains(&*other.name) {
                true => self.local.tsv(&keys(&syntax::quoted(&other.name)), None).await,
                false if limit.is_zero() => continue,
                false => self.server.session.tsv(&keys(&other.source), Some(limit)).await,
            };
            let found = found.or_else(|why| tolerated(self.server, why).map(|_| Vec::new()))?;
            let mut room = LIST_BYTES / scan.joins.len();
            let keys = sql::tsv_byte_rows(&found).concat().into_iter().map(|key| escaped(&key));
            let list = keys
                .take_while(|key| room.checked_sub(key.len() + 1).map(|left| room = left).is_some())
                .join(",");
            conditions.extend((!list.is_empty()).then(|| format!("({}) IN ({list})", join.key)));
        }
        Ok(conditions.join(" AND "))
    }

    /// Adds at most `most` rows to the table's file. `rows` is what follows FROM.
    async fn copy(
        &mut self,
        progress: &mut Progress<'_>,
        rows: &str,
        most: u64,
    ) -> Result<(), CaptureError> {
        let limit = TIME_LIMIT.saturating_sub(progress.started.elapsed());
        if limit.is_zero() {
            progress.failure.get_or_insert(QueryError::Timeout(TIME_LIMIT));
        }
        if most == 0 || limit.is_zero() {
            return Ok(());
        }
        let piece = self.folder.join("piece.tsv");
        let unwritable = CaptureError::writing(&piece);
        let mut writer = RowWriter::create(&piece).map_err(&unwritable)?;
        let select = format!("SELECT {} FROM {rows} LIMIT {most}", progress.columns);
        let id =
            format!("chperf-{}-{}", std::process::id(), jiff::Timestamp::now().as_nanosecond());
        let request = Request { sql: &select, id: &id, limit, format: "TabSeparated" };
        let read = self.server.session.stream_tsv(request, &mut |chunk| writer.write(chunk)).await;
        let count = writer.finish().map_err(&unwritable)?;
        // Rows that came before an error of the server's may be followed by its text.
        let is_usable = matches!(read, Ok(()) | Err(QueryError::Timeout(_))) && count > 0;
        if let Err(why) = read {
            tolerated(self.server, why.clone())?;
            progress.failure.get_or_insert(why);
        }
        if is_usable {
            let load = insert(progress.table, &progress.columns, &piece.to_string_lossy(), "TSV");
            match self.local.execute(&load).await {
                Ok(()) => {
                    let copied =
                        File::open(&piece).and_then(|mut it| io::copy(&mut it, &mut progress.file));
                    copied.map_err(&unwritable)?;
                    progress.rows += count;
                }
                Err(why @ QueryError::Server { .. }) => _ = progress.failure.get_or_insert(why),
                Err(why) => return Err(why.into()),
            }
        }
        fs::remove_file(&piece).map_err(&unwritable)
    }
}
