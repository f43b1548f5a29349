//! A history folder holds the embedded engine's data, and a queue of reports that wait to enter it.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::{HistoryError, Result};
use crate::outcome::Report;

const ENGINE: &str = "engine";
const QUEUE: &str = "queue";

pub fn exists(folder: &Path) -> bool {
    [QUEUE, ENGINE].iter().any(|part| folder.join(part).is_dir())
}

pub fn engine_data(folder: &Path) -> PathBuf {
    folder.join(ENGINE)
}

/// Waits until no other process has the folder open; one engine at a time may use its data.
pub fn lock(folder: &Path) -> Result<File> {
    let locked = || {
        create(folder)?;
        let file = File::create(folder.join(QUEUE).join("lock"))?;
        file.lock()?;
        Ok(file)
    };
    locked().map_err(|error| failed(folder, error))
}

/// Adds the report to the queue, whole or not at all.
pub fn enqueue(folder: &Path, report: &Report) -> Result {
    let mut report = report.clone();
    for query in report.tests.iter_mut().flat_map(|test| &mut test.queries) {
        // Plans and stacks are most of a report, and history keeps neither.
        query.cause = None;
    }
    let written = || {
        create(folder)?;
        let mut file = BufWriter::new(tempfile::NamedTempFile::new_in(folder.join(QUEUE))?);
        serde_json::to_writer(&mut file, &report)?;
        file.flush()?;
        let name = format!("{:032x}.json", rand::random::<u128>());
        file.into_inner()?.persist(folder.join(QUEUE).join(name))?;
        Ok(())
    };
    written().map_err(|error| failed(folder, error))
}

pub fn queued(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder.join(QUEUE));
    let paths: io::Result<Vec<_>> =
        entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths = paths.map_err(|error| failed(folder, error))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    Ok(paths)
}

pub fn read(report: &Path) -> Result<Report> {
    let broken = |error| format!("{error}\nmove that file away to go on without it");
    crate::store::read(report).map_err(|error| HistoryError::Broken(broken(error)))
}

pub fn dequeue(report: &Path) -> Result {
    fs::remove_file(report).map_err(|error| failed(report, error))
}

fn create(folder: &Path) -> io::Result<()> {
    // A folder that the user made may hold files of theirs, which Git must go on seeing.
    let is_new = !folder.exists();
    fs::create_dir_all(folder.join(QUEUE))?;
    if is_new { fs::write(folder.join(".gitignore"), "*\n") } else { Ok(()) }
}

fn failed(path: &Path, error: io::Error) -> HistoryError {
    HistoryError::Broken(format!("cannot use {} for history: {error}", path.display()))
}
