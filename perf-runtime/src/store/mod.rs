//! Reads, writes and merges the files of a report.

mod merge;

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use merge::{jobs, merge, require_jobs};

use crate::outcome::{FORMAT, Failure, FailureKind, Report};
use crate::report::{Summary, html, junit, markdown};

const JSON: &str = "report.json";

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("cannot write {path}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("{path} is not UTF-8; save it as UTF-8, the way chperf wrote it")]
    Encoding { path: PathBuf },
    #[error("{path} is not a whole {JSON}: {cause}")]
    Malformed { path: PathBuf, cause: serde_json::Error },
    #[error("{path} is in format {format}, and this chperf reads up to {FORMAT}; upgrade chperf")]
    Newer { path: PathBuf, format: u32 },
}

/// Writes `report.json`, `report.html`, `report.md` and `junit.xml`, each whole or not at all.
///
/// If one cannot be written the run is broken, and the others say so.
pub fn write_all(report: &Report, folder: &Path) -> Result<(), ReportError> {
    fs::create_dir_all(folder)
        .map_err(|cause| ReportError::Write { path: folder.to_owned(), cause })?;
    write_each(report, folder).inspect_err(|error| {
        let mut broken = report.clone();
        broken.failures.push(Failure::new(FailureKind::Error, None, error.to_string()));
        // The file that failed will fail again.
        let _ = write_each(&broken, folder);
    })
}

fn write_each(report: &Report, folder: &Path) -> Result<(), ReportError> {
    let summary = &Summary::of(report);
    let stored = replace(folder, JSON, |to| write_json(report, summary, to));
    stored.and(write_renderings(report, folder))
}

/// Writes all but `report.json`, which may hold fields that only a later release knows.
pub fn write_renderings(report: &Report, folder: &Path) -> Result<(), ReportError> {
    let summary = &Summary::of(report);
    let written = [
        replace(folder, "report.html", |to| html::write(report, summary, to)),
        replace(folder, "report.md", |to| {
            to.write_all(markdown::render(report, summary).as_bytes())
        }),
        replace(folder, "junit.xml", |to| {
            junit::render(report, summary).serialize(to).map_err(io::Error::other)
        }),
    ];
    written.into_iter().collect()
}

fn write_json(report: &Report, summary: &Summary, mut to: impl Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Stored<'a> {
        #[serde(flatten)]
        summary: &'a Summary,
        #[serde(flatten)]
        report: &'a Report,
    }
    serde_json::to_writer(&mut to, &Stored { summary, report })?;
    writeln!(to)
}

fn replace(
    folder: &Path,
    name: &str,
    fill: impl FnOnce(&mut BufWriter<&fs::File>) -> io::Result<()>,
) -> Result<(), ReportError> {
    let path = folder.join(name);
    let write = || {
        // A temporary file would be private, so it gets the mode of any other new file.
        let mode = Permissions::from_mode(0o666);
        let file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        let mut buffered = BufWriter::new(file.as_file());
        fill(&mut buffered)?;
        buffered.into_inner()?;
        file.persist(&path)?;
        Ok(())
    };
    write().map_err(|cause| ReportError::Write { path, cause })
}

/// Returns the file that [`read`] opens for `path`.
pub fn json_path(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(JSON) } else { path.to_owned() }
}

/// Opens a `report.json`, or the one in a folder.
pub fn read(path: &Path) -> Result<Report, ReportError> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let path = json_path(path);
    let bytes = fs::read(&path).map_err(|cause| ReportError::Read { path: path.clone(), cause })?;
    let Ok(text) = str::from_utf8(&bytes) else { return Err(ReportError::Encoding { path }) };
    let text = text.trim_start_matches('\u{feff}');
    match serde_json::from_str::<Report>(text) {
        Ok(report) if report.format <= FORMAT => Ok(report),
        Ok(report) => Err(ReportError::Newer { path, format: report.format }),
        Err(cause) => match serde_json::from_str(text) {
            Ok(Version { format }) if format > FORMAT => Err(ReportError::Newer { path, format }),
            _ => Err(ReportError::Malformed { path, cause }),
        },
    }
}
