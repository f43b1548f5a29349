//! Stores reports, adding only what the tables lack.
//!
//! An INSERT holds whole units of one month, so it is one block in one partition and is stored
//! whole or not at all. An upload that was cut short is therefore finished by repeating it.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::tables::Table;
use super::{History, HistoryError, Result, rows};
use crate::outcome::{Report, Run, Status, TestOutcome};
use crate::sql::literal;

/// Far fewer rows fit in this than the million at which a server splits an INSERT into blocks.
const STATEMENT_BYTES: usize = 8 << 20;
/// This size applies where each row becomes a SELECT, which costs the server far more.
const SMALL_STATEMENT_BYTES: usize = 48 << 10;
/// The ids of so many runs fit in a server's default `max_query_size`.
const RUNS_IN_A_QUERY: usize = 1000;
/// One query's rows may exceed the server's default limits, and cannot be split.
const RAISE_LIMITS: &str = "SET max_query_size = 100000000, max_ast_elements = 10000000, \
                               max_expanded_ast_elements = 10000000";

/// How many tests an upload added, and how many it found already stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uploaded {
    pub added: usize,
    pub already_there: usize,
}

/// A test, with its run and the position of its report.
struct Entry<'a> {
    report: usize,
    run: &'a Run,
    test: &'a TestOutcome,
}

/// A run's id, a test's name and a [`Table::unit`].
type Units = HashSet<Vec<String>>;

impl History {
    /// Returns the counts for each report. It also restores rows that were lost from any one table.
    pub async fn upload(&mut self, reports: &[Report]) -> Result<Vec<Uploaded>> {
        self.add_missing(reports, false).await
    }

    /// As [`History::upload`], but a long queue of new runs takes about as few statements as one.
    pub(super) async fn upload_queued(&mut self, reports: &[Report]) -> Result<Vec<Uploaded>> {
        self.add_missing(reports, true).await
    }

    async fn add_missing(&mut self, reports: &[Report], are_queued: bool) -> Result<Vec<Uploaded>> {
        // Where each row reaches the server as a SELECT, the limits of a query apply to an INSERT.
        if self.session.side().inserts_by_select() {
            self.execute(RAISE_LIMITS).await?;
        }
        let entries = entries(reports)?;
        let mut runs = entries.iter().map(|entry| entry.run.id.clone()).unique().collect_vec();
        let mut is_added = vec![false; entries.len()];
        for table in Table::ALL {
            let stored = self.stored(table, &runs).await?;
            if are_queued && table == Table::ALL[0] {
                // The later tables are large, and hold only runs that the first one holds.
                runs = stored.iter().map(|unit| unit[0].clone()).unique().collect();
            }
            self.insert_missing(table, &entries, stored, &mut is_added).await?;
        }
        let mut uploaded = vec![Uploaded::default(); reports.len()];
        for (entry, is_added) in entries.iter().zip(is_added) {
            let counts = &mut uploaded[entry.report];
            *(if is_added { &mut counts.added } else { &mut counts.already_there }) += 1;
        }
        Ok(uploaded)
    }

    async fn stored(&mut self, table: Table, runs: &[String]) -> Result<Units> {
        let (name, unit, mut stored) = (table.name(), table.unit(), Units::new());
        for runs in runs.chunks(RUNS_IN_A_QUERY) {
            let ids = runs.iter().map(|id| literal(id)).join(", ");
            let sql =
                format!("SELECT DISTINCT run_id, test, {unit} FROM {name} WHERE run_id IN ({ids})");
            stored.extend(self.rows(&sql).await?);
        }
        Ok(stored)
    }

    /// Inserts the rows that the table lacks, and marks the entries that they are for.
    async fn insert_missing(
        &mut self,
        table: Table,
        entries: &[Entry<'_>],
        mut stored: Units,
        is_added: &mut [bool],
    ) -> Result {
        let by_select = self.session.side().inserts_by_select();
        let full = if by_select { SMALL_STATEMENT_BYTES } else { STATEMENT_BYTES };
        let (mut batch, mut last_month) = (String::new(), None);
        for (entry, is_added) in entries.iter().zip(is_added) {
            if last_month.replace(entry.month()) != Some(entry.month()) {
                self.send(&mut batch).await?;
            }
            let Entry { run, test, .. } = entry;
            for (unit, rows) in rows::units(table, run, test) {
                if !stored.insert(vec![run.id.clone(), test.name.clone(), unit.to_string()]) {
                    continue;
                }
                *is_added = true;
                batch += &if batch.is_empty() { table.insert() } else { ",".into() };
                batch += &rows;
                if batch.len() >= full {
                    self.send(&mut batch).await?;
                }
            }
        }
        self.send(&mut batch).await
    }

    async fn send(&mut self, batch: &mut String) -> Result {
        if !batch.is_empty() {
            self.execute(batch).await?;
            batch.clear();
        }
        Ok(())
    }
}

impl Entry<'_> {
    fn month(&self) -> String {
        self.run.started.strftime("%Y%m").to_string()
    }
}

/// Lists the tests that ran, by month.
fn entries(reports: &[Report]) -> Result<Vec<Entry<'_>>> {
    let mut entries = Vec::new();
    for (at, report) in reports.iter().enumerate() {
        let runs: HashMap<_, _> = report.runs.iter().rev().map(|run| (&run.id, run)).collect();
        // An unfinished report lists the tests to come as skipped; their rows must not be taken.
        for test in report.tests.iter().filter(|test| test.status != Status::Skipped) {
            let Some(run) = runs.get(&test.run).filter(|run| !run.id.is_empty()) else {
                return Err(HistoryError::Refused(format!(
                    "the report does not say which run measured `{}`; upload a report.json as \
                     chperf wrote it",
                    test.name
                )));
            };
            entries.push(Entry { report: at, run, test });
        }
    }
    entries.sort_by_cached_key(Entry::month);
    Ok(entries)
}
