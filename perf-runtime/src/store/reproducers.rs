//! Writes each regression's reproducer and tracker text, and never over a file that was edited.

use std::fs;
use std::io::Write;
use std::path::Path;

use super::ReportError;
use crate::draft::Draft;
use crate::outcome::Report;
use crate::report::{reproducer, tracker};

/// Returns why some could not be written. That breaks no run, since the report holds the SQL too.
///
/// The files of earlier runs stay, because one of them may be what this run is measuring.
pub fn write_reproducers(report: &Report, folder: &Path) -> Vec<ReportError> {
    let folder = folder.join(reproducer::FOLDER);
    tracker::files(report).filter_map(|(name, text)| write(&folder, &name, &text).err()).collect()
}

fn write(folder: &Path, name: &str, text: &str) -> Result<(), ReportError> {
    let path = folder.join(name);
    if let Ok(found) = path.symlink_metadata() {
        match found.is_file().then(|| fs::read_to_string(&path)) {
            // A run writes its report many times.
            Some(Ok(old)) if old == text => return Ok(()),
            Some(Ok(old)) if tracker::is_unedited(&old) => {}
            _ => return Err(ReportError::Edited { path }),
        }
    }
    let written = fs::create_dir_all(folder)
        .and_then(|()| Draft::write(&path, |to| to.write_all(text.as_bytes()))?.publish(&path));
    written.map_err(|cause| ReportError::Write { path, cause })
}
