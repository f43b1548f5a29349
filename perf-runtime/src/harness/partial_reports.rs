//! Gathers the reports of the processes of one `cargo test` or nextest run.
//!
//! Each process keeps its report in a file under `OUT/.parts/INVOCATION`. Everything there but the
//! queue is used only under the measuring lock.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::outcome::Report;
use crate::{draft, lock_file, store};

/// An invocation that has added nothing for this long is over.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);
const FINISHED: &str = "finished";
const DIGEST_BYTES: usize = 8;

pub struct PartialReports {
    folder: PathBuf,
    own: PathBuf,
    halt: PathBuf,
}

impl PartialReports {
    /// A retry has the name of the first attempt, and so replaces it.
    pub fn new(out: &Path, invocation: &str, own: &Report) -> PartialReports {
        let folder = out.join(".parts").join(digest(invocation));
        let run = own.runs.iter().map(|run| &run.id).join(" ");
        let tests = own.tests.iter().map(|test| &test.name).join(" ");
        PartialReports {
            own: folder.join(format!("{}.json", digest(&format!("{run} {tests}")))),
            halt: folder.join(format!("{run}.halted")),
            folder,
        }
    }

    /// While the file is open, other processes know that one more will write the report after them.
    pub fn join_queue(&self) -> io::Result<File> {
        let file = lock_file::open(&self.folder.join("queue"))?;
        file.lock_shared()?;
        Ok(file)
    }

    pub fn anyone_queued(&self) -> bool {
        let queue = lock_file::open(&self.folder.join("queue"));
        queue.is_ok_and(|file| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)))
    }

    pub fn is_first(&self) -> io::Result<bool> {
        Ok(self.files()?.next().is_none())
    }

    pub fn store(&self, own: &Report) -> io::Result<()> {
        draft::replace_json(&self.own, own)
    }

    /// Notes that the report in `OUT` is about to be a finished one, and so may be green.
    pub fn mark_finished(&self) -> io::Result<()> {
        fs::write(self.folder.join(FINISHED), "")
    }

    /// Removes that note, and returns whether it was there.
    pub fn unmark_finished(&self) -> bool {
        fs::remove_file(self.folder.join(FINISHED)).is_ok()
    }

    pub fn gather(&self) -> io::Result<Report> {
        let read = |path| io::Result::Ok(serde_json::from_slice::<Report>(&fs::read(path)?)?);
        let mut reports: Vec<_> = self.files()?.map(read).try_collect()?;
        reports.sort_by_key(|report| report.runs.first().map(|run| run.started));
        Ok(store::merge(reports))
    }

    /// Tells the processes that have yet to run this binary's tests not to.
    pub fn halt(&self, reason: &str) -> io::Result<()> {
        fs::write(&self.halt, reason)
    }

    pub fn halted(&self) -> Option<String> {
        fs::read_to_string(&self.halt).ok()
    }

    /// Removes the folders of old invocations. A failure only wastes space, so it is ignored.
    pub fn remove_abandoned(&self) {
        let siblings = self.folder.parent().and_then(|parent| fs::read_dir(parent).ok());
        let is_ours = |entry: &fs::DirEntry| {
            let name = entry.file_name().into_encoded_bytes();
            name.len() == 2 * DIGEST_BYTES && name.iter().all(u8::is_ascii_hexdigit)
        };
        for entry in siblings.into_iter().flatten().flatten().filter(is_ours) {
            let modified = entry.metadata().and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED)) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    fn files(&self) -> io::Result<impl Iterator<Item = PathBuf>> {
        let paths: Vec<_> =
            fs::read_dir(&self.folder)?.map_ok(|entry| entry.path()).try_collect()?;
        Ok(paths.into_iter().filter(|path| path.extension().is_some_and(|end| end == "json")))
    }
}

/// Returns a short hash of `text`, fit for a file name.
pub fn digest(text: &str) -> String {
    Sha256::digest(text).iter().take(DIGEST_BYTES).map(|byte| format!("{byte:02x}")).collect()
}
