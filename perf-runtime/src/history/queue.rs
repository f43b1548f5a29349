//! Moves a folder's queued reports into its tables.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{History, Result, folder};

/// Reports are read until they add up to this size, and are then uploaded together.
const BATCH_BYTES: u64 = 8 << 20;
/// A shorter queue is taken in too quickly to be worth a word.
const LONG_QUEUE: usize = 20;
const PROGRESS_PAUSE: Duration = Duration::from_secs(2);

/// A report leaves the queue only when all its rows are stored, so a stop loses nothing.
pub async fn upload(history: &mut History, queued: &[PathBuf]) -> Result {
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
        history.upload_queued(&reports).await?;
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
