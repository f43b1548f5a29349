//! Stores a report, adding only what the tables lack.
//!
//! An INSERT holds whole units of one run, so it is one block in one partition and is stored whole
//! or not at all. An upload that was cut short is therefore finished by repeating it.

use std::collections::HashSet;

use itertools::Itertools;

use super::tables::Table;
use super::{History, HistoryError, Result, rows};
use crate::outcome::{Report, Run, Status, TestOutcome};
use crate::sql::literal;

/// Far fewer rows fit in this than the million at which a server splits an INSERT into blocks.
const STATEMENT_BYTES: usize = 8 << 20;
/// This size applies where each row becomes a SELECT, which costs the server far more.
const SMALL_STATEMENT_BYTES: usize = 48 << 10;
/// One query's rows may exceed the server's default limits, and cannot be split.
const RAISE_LIMITS: &str = "SET max_query_size = 100000000, max_ast_elements = 10000000, \
                               max_expanded_ast_elements = 10000000";

/// How many tests an upload added, and how many it found already stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uploaded {
    pub added: usize,
    pub already_there: usize,
}

impl History {
    pub async fn upload(&mut self, report: &Report) -> Result<Uploaded> {
        // Where each row reaches the server as a SELECT, the limits of a query apply to an INSERT.
        if self.session.side().inserts_by_select() {
            self.execute(RAISE_LIMITS).await?;
        }
        let mut uploaded = Uploaded::default();
        for (run, tests) in tests_by_run(report)? {
            let mut touched = HashSet::new();
            for table in Table::ALL {
                touched.extend(self.insert_missing(table, run, &tests).await?);
            }
            uploaded.added += touched.len();
            uploaded.already_there += tests.len() - touched.len();
        }
        Ok(uploaded)
    }

    /// Inserts the rows that the table lacks, and returns the names of the tests that they are for.
    async fn insert_missing<'a>(
        &mut self,
        table: Table,
        run: &Run,
        tests: &[&'a TestOutcome],
    ) -> Result<HashSet<&'a str>> {
        let (name, unit, id) = (table.name(), table.unit(), literal(&run.id));
        let stored = format!("SELECT DISTINCT test, {unit} FROM {name} WHERE run_id = {id}");
        let mut stored: HashSet<Vec<String>> = self.rows(&stored).await?.into_iter().collect();
        let mut touched = HashSet::new();
        let mut batch = String::new();
        let by_select = self.session.side().inserts_by_select();
        let full = if by_select { SMALL_STATEMENT_BYTES } else { STATEMENT_BYTES };
        for test in tests {
            for (unit, rows) in rows::units(table, run, test) {
                if !stored.insert(vec![test.name.clone(), unit.to_string()]) {
                    continue;
                }
                touched.insert(test.name.as_str());
                batch += &if batch.is_empty() { table.insert() } else { ",".into() };
                batch += &rows;
                if batch.len() >= full {
                    self.execute(&std::mem::take(&mut batch)).await?;
                }
            }
        }
        if !batch.is_empty() {
            self.execute(&batch).await?;
        }
        Ok(touched)
    }
}

fn tests_by_run(report: &Report) -> Result<Vec<(&Run, Vec<&TestOutcome>)>> {
    // An unfinished report lists the tests to come as skipped; their rows must not be taken.
    let tests = report.tests.iter().filter(|test| test.status != Status::Skipped);
    let groups = tests.into_group_map_by(|test| test.run.as_str());
    let with_run = groups.into_iter().map(|(id, tests)| {
        match report.runs.iter().find(|run| run.id == id && !id.is_empty()) {
            Some(run) => Ok((run, tests)),
            None => Err(HistoryError::Refused(format!(
                "the report does not say which run measured `{}`; upload a report.json as chperf \
                 wrote it",
                tests[0].name
            ))),
        }
    });
    with_run.collect()
}
