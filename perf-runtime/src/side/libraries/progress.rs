//! Shows a download: a bar on a terminal, only the opening line in a log.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::pin::pin;
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Neither npm nor pip tells an archive's size beforehand; every release is close to this.
const USUAL_BYTES: u64 = 178_000_000;
const REDRAW: Duration = Duration::from_millis(200);

/// The two sides may fetch at once. It draws nothing unless stderr is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub fn print_line(line: impl Display) {
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{line}"));
}

pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> Progress {
        let style = ProgressStyle::with_template("[{bar:30}] {bytes} {msg}");
        let style = style.expect("the template is constant").progress_chars("=> ");
        let bar = ProgressBar::new(USUAL_BYTES).with_style(style);
        Progress(BARS.add(bar.with_finish(ProgressFinish::AndClear)))
    }

    /// Awaits `download`, which writes its archive somewhere under `folder`.
    pub async fn watch<T>(&self, folder: &Path, download: impl Future<Output = T>) -> T {
        let mut download = pin!(download);
        loop {
            if let Ok(result) = tokio::time::timeout(REDRAW, &mut download).await {
                return result;
            }
            self.0.set_position(largest_file(folder));
        }
    }

    /// Starts from nothing, for a download that reports its own progress.
    pub fn restart(&self, bytes: Option<u64>) {
        self.0.set_length(bytes.unwrap_or(USUAL_BYTES));
        self.0.set_position(0);
    }

    pub fn advance(&self, bytes: u64) {
        self.0.inc(bytes);
    }

    pub fn stage(&self, stage: &'static str) {
        self.0.set_length(self.0.position());
        self.0.set_message(stage);
    }
}

fn largest_file(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let sizes = entries.filter_map(|entry| {
        let about = entry.metadata().ok()?;
        Some(if about.is_dir() { largest_file(&entry.path()) } else { about.len() })
    });
    sizes.max().unwrap_or(0)
}
