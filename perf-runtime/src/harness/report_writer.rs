//! Keeps the report on disk in step with the run.
//!
//! Until the run ends, the report there is red and says that it is unfinished, so neither an
//! earlier run's report nor a killed run's can pass for green.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use super::lock;
use super::messages::{BadInput, warn};
use super::partial_reports::PartialReports;
use crate::outcome::{Failure, FailureKind, Report};
use crate::store;

/// During a run the report is rewritten at most at this rate, so a large suite takes linear time.
const BYTES_PER_SECOND: f64 = 100_000.0;

type Written = Result<(), Box<dyn Error>>;

pub struct ReportWriter {
    /// This process's tests, with placeholders for those that have not run yet.
    pub report: Report,
    folder: PathBuf,
    /// These exist if other processes add to the same report.
    parts: Option<PartialReports>,
    _lock: fs::File,
}

impl ReportWriter {
    /// Waits for the measuring lock, and checks that the folder can be written.
    pub fn open(
        mut report: Report,
        folder: PathBuf,
        lock: Option<&Path>,
        invocation: Option<&str>,
    ) -> Result<ReportWriter, BadInput> {
        store::check_folder(&folder).map_err(BadInput::new)?;
        let unwritable = |error: Box<dyn Error>| {
            store::remove_stale(&folder, &[]);
            BadInput::new(format!("{}; choose another folder with --out", describe(&folder, error)))
        };
        fs::create_dir_all(&folder).map_err(|error| unwritable(error.into()))?;
        let parts = invocation.map(|id| PartialReports::new(&folder, id, &report));
        let queue = parts.as_ref().map(PartialReports::join_queue).transpose();
        let _queue = queue.map_err(|error| unwritable(error.into()))?;
        let _lock = lock::acquire(lock)?;
        report.runs.iter_mut().for_each(|run| run.started = jiff::Timestamp::now());
        let writer = ReportWriter { report, folder: folder.clone(), parts, _lock };
        writer.begin().map_err(unwritable)?;
        Ok(writer)
    }

    /// Returns why an earlier process of this run stopped the batch, if one did.
    pub fn halted(&self) -> Option<String> {
        self.parts.as_ref().and_then(PartialReports::halted)
    }

    /// Saves the tests so far, unless the report was written very recently.
    pub fn checkpoint(&self) {
        if self.is_due() {
            self.save();
        }
    }

    pub fn save(&self) {
        if let Err(error) = self.publish(&self.unfinished()) {
            warn(describe(&self.folder, error));
        }
    }

    /// Writes the final report, unless a process that is waiting for the lock will.
    pub fn close(mut self, halted: Option<&str>) -> Report {
        if let Err(error) = self.end(halted) {
            let message = describe(&self.folder, error);
            self.report.failures.push(Failure::new(FailureKind::Error, None, message));
            // Whichever files can still be written must be red too.
            let _ = self.publish(&self.report);
        }
        // Every write of the report has tried these. What failed is said once, here.
        store::write_reproducers(&self.report, &self.folder).into_iter().for_each(warn);
        self.report
    }

    fn begin(&self) -> Written {
        match &self.parts {
            Some(parts) if parts.is_first()? => parts.remove_abandoned(),
            // An earlier process has left a report that would pass for the whole run's.
            Some(parts) if parts.unmark_finished() => {}
            Some(parts) if !self.is_due() => return Ok(parts.store(&self.unfinished())?),
            _ => {}
        }
        self.publish(&self.unfinished())
    }

    fn end(&self, halted: Option<&str>) -> Written {
        match (&self.parts, halted) {
            (Some(parts), Some(reason)) => parts.halt(reason)?,
            (Some(parts), None) if parts.anyone_queued() => return Ok(parts.store(&self.report)?),
            _ => {}
        }
        self.parts.iter().try_for_each(PartialReports::mark_finished)?;
        self.publish(&self.report)
    }

    fn publish(&self, own: &Report) -> Written {
        let Some(parts) = &self.parts else {
            return Ok(store::write_all(own, &self.folder)?);
        };
        parts.store(own)?;
        Ok(store::write_all(&parts.gather()?, &self.folder)?)
    }

    fn unfinished(&self) -> Report {
        let mut report = self.report.clone();
        let message = "the run has not finished: it is still going, or it was killed";
        report.failures.push(Failure::new(FailureKind::Error, None, message));
        report
    }

    fn is_due(&self) -> bool {
        let Ok(last) = fs::metadata(self.folder.join("report.json")) else {
            return true;
        };
        let age = last.modified().ok().and_then(|time| time.elapsed().ok());
        age.is_none_or(|age| age.as_secs_f64() * BYTES_PER_SECOND >= last.len() as f64)
    }
}

fn describe(folder: &Path, error: Box<dyn Error>) -> String {
    format!("cannot write the report to {}: {error}", folder.display())
}
