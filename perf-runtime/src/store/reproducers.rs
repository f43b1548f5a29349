//! Writes each regression's reproducer and tracker text, and never over a file of the user's.

use std::fs;
use std::io::Write;
use std::path::Path;

use super::ReportError;
use crate::draft::Draft;
use crate::outcome::Report;
use crate::report::{reproducer, tracker};

/// Those of earlier runs stay, since one of them may be what this run is measuring.
pub fn write(report: &Report, folder: &Path) -> Result<(), ReportError> {
    let folder = folder.join(reproducer::FOLDER);
    for (name, text) in tracker::files(report) {
        let path = folder.join(name);
        match fs::read(&path) {
            // A run writes its report many times.
            Ok(old) if old == text.as_bytes() => continue,
            Ok(old) if !is_ours(&old) => return Err(ReportError::NotOurs { path }),
            _ => {}
        }
        let written = fs::create_dir_all(&folder)
            .and_then(|()| Draft::write(&path, |to| to.write_all(text.as_bytes()))?.publish(&path));
        written.map_err(|cause| ReportError::Write { path, cause })?;
    }
    Ok(())
}

fn is_ours(content: &[u8]) -> bool {
    String::from_utf8_lossy(content).lines().next().is_none_or(|it| it.contains(tracker::MARK))
}
