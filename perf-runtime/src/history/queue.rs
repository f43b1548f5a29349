//! Moves a folder's queued reports into its tables.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{History, Result, folder};
use crate::side::BrokenParts;

/// Reports are read until they add up to this size, and are then uploaded together.
const BATCH_BYTES: u64 = 8 << 20;
/// A shorter queue is taken in too quickly to be worth a word.
const LONG_QUEUE: usize = 20;
const PROGRESS_PAUSE: Duration = Duration::from_secs(2);

/// A report leaves the queue only when all its rows are stored, so a stop loses nothing.
pub async fn upload(history: &mut History, path: &Path) -> Result {
    if let Some(began) = folder::failed_upload(path) {
        let broken = history.broken_parts().await?;
        let mut parts = broken.iter().flat_map(BrokenParts::folders);
        parts.try_for_each(|part| folder::ignore_part_made_since(began, part))?;
    }
    let queued = folder::queued(path)?;
    let (mut done, mut last_line) = (0, None::<Instant>);
    while done < queued.len() {
        if queued.len() >= LONG_QUEUE && last_line.is_none_or(|at| at.elapsed() >= PROGRESS_PAUSE) {
            last_line = Some(Instant::now());
            _ = writeln!(
                io::stderr(),
                "adding new runs to the history: {done} of {}",
                queued.len()
            );
        }
        let batch = next_batch(&queued[done..]);
        let reports = batch.iter().map(|file| folder::read(file)).collect::<Result<Vec<_>>>()?;
        folder::begin_upload(path)?;
        history.upload_queued(&reports).await?;
        folder::end_upload(path)?;
        batch.iter().try_for_each(|file| folder::dequeue(file))?;
        done += batch.len();
    }
    Ok(())
}

fn next_batch(queued: &[PathBuf]) -> &[PathBuf] {
    let mut bytes = 0;
    let last = queued.iter().position(|file| {
        bytes += file.metadata().map_or(0, |about| about.len());
        bytes >= BATCH_BYTES
    });
    last.map_or(queued, |last| &queued[..=last])
}
