//! Reads, writes and merges the files of a report.

mod files;
mod merge;
mod reproducers;

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;

pub use files::{check_folder, remove_stale, write_all, write_renderings};
pub use merge::{jobs, merge, require_jobs};
pub use reproducers::write_reproducers;

use crate::outcome::{FORMAT, Report};

const JSON: &str = "report.json";

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("cannot write {path}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
    #[error("{path} is not a report that chperf wrote; move it away, or give another --out")]
    NotOurs { path: PathBuf },
    #[error("{path} has been edited, so it was not replaced; remove it to get a new one")]
    Edited { path: PathBuf },
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("{path} is not UTF-8; save it as UTF-8, the way chperf wrote it")]
    Encoding { path: PathBuf },
    #[error("{path} is not a whole {JSON}: {cause}")]
    Malformed { path: PathBuf, cause: serde_json::Error },
    #[error("{path} is in format {format}, and this chperf reads up to {FORMAT}; upgrade chperf")]
    Newer { path: PathBuf, format: u32 },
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
