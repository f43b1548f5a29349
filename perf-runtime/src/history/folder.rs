//! A history folder holds the embedded engine's data, and a queue of reports that wait to enter it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{HistoryError, Result};
use crate::draft::Draft;
use crate::lock_file;
use crate::outcome::Report;

const ENGINE: &str = "engine";
const QUEUE: &str = "queue";
/// This file is in the engine's folder from the start of an upload until it has succeeded.
const UPLOADING: &str = "uploading";
/// A queued report is named by so many hexadecimal digits.
const NAME_DIGITS: usize = 32;
/// A report leaves the queue once it is inserted, so the rows must then be on the disk.
pub const ENGINE_CONFIG: &str = "<merge_tree><fsync_after_insert>1</fsync_after_insert>\
    <fsync_part_directory>1</fsync_part_directory>\
    <min_rows_to_fsync_after_merge>1</min_rows_to_fsync_after_merge></merge_tree>";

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
        let file = lock_file::open(&folder.join(QUEUE).join("lock"))?;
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
        let queue = folder.join(QUEUE);
        let draft =
            Draft::write(&queue.join("report"), |to| Ok(serde_json::to_writer(to, &report)?))?;
        draft.publish(&queue.join(format!("{:0NAME_DIGITS$x}.json", rand::random::<u128>())))
    };
    written().map_err(|error| failed(folder, error))
}

/// Lists the queued reports, the oldest first. A file of any other name is the user's.
pub fn queued(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder.join(QUEUE));
    let paths: io::Result<Vec<_>> =
        entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths = paths.map_err(|error| failed(folder, error))?;
    paths.retain(|path| {
        let id = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
        id.is_some_and(|id| id.len() == NAME_DIGITS && id.bytes().all(|it| it.is_ascii_hexdigit()))
    });
    paths.sort_by_cached_key(|path| modified(path));
    Ok(paths)
}

pub fn read(report: &Path) -> Result<Report> {
    let broken = |error| format!("{error}\nmove that file away to go on without it");
    crate::store::read(report).map_err(|error| HistoryError::Broken(broken(error)))
}

pub fn dequeue(report: &Path) -> Result {
    fs::remove_file(report).map_err(|error| failed(report, error))
}

pub fn begin_upload(folder: &Path) -> Result {
    File::create(engine_data(folder).join(UPLOADING))
        .map(drop)
        .map_err(|error| failed(folder, error))
}

pub fn end_upload(folder: &Path) -> Result {
    fs::remove_file(engine_data(folder).join(UPLOADING)).map_err(|error| failed(folder, error))
}

/// Returns when the last upload began, if it did not succeed.
pub fn failed_upload(folder: &Path) -> Option<SystemTime> {
    modified(&engine_data(folder).join(UPLOADING))
}

/// A full disk can leave a broken part behind. If the failed upload made it, its rows are still in
/// the queue, so it is no damage, and gets ClickHouse's prefix for a part that it ignores.
pub fn ignore_part_made_since(began: SystemTime, part: &Path) -> Result {
    if modified(part) < Some(began) {
        return Ok(());
    }
    let ignored = part.with_file_name(format!("ignored_{:016x}", rand::random::<u64>()));
    fs::rename(part, ignored).map_err(|error| failed(part, error))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|about| about.modified()).ok()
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
