//! Renders, stores and merges reports.
#![allow(unused)]

use std::path::Path;

use crate::outcome::{Report, TestOutcome};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ReportError(String);

/// Writes `report.json`, `report.html`, `report.md` and `junit.xml`, each whole or not at all.
pub fn write_all(report: &Report, folder: &Path) -> Result<(), ReportError> {
    todo!()
}
/// Opens a `report.json`, or the one in a folder.
pub fn read(path: &Path) -> Result<Report, ReportError> {
    todo!()
}
/// One report of all their runs and tests; a run given twice counts once.
pub fn merge(reports: Vec<Report>) -> Report {
    todo!()
}
/// A test's table, warnings, failures and rerun commands, with ANSI colours for `anstream` to strip.
pub fn terminal_test(test: &TestOutcome) -> String {
    todo!()
}
/// The closing counts and status.
pub fn terminal_summary(report: &Report) -> String {
    todo!()
}
