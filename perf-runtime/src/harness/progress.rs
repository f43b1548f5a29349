//! Shows what a test is doing: a spinner on a terminal, plain lines in a log.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::runner::Event;

/// A log gets a line no more often than this.
const LOG_PAUSE: Duration = Duration::from_secs(10);

pub struct Progress {
    title: String,
    /// It is hidden unless stderr is a terminal, and is cleared when it is dropped.
    spinner: ProgressBar,
    last_line: Instant,
}

impl Progress {
    pub fn start(title: String) -> Progress {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
        let spinner =
            ProgressBar::new_spinner().with_style(style.expect("the template is constant"));
        Progress { title, spinner, last_line: Instant::now() }
    }

    /// Drawing happens only here, between runs: a ticking thread would compete with the queries.
    pub fn show(&mut self, event: &Event<'_>) {
        let title = &self.title;
        let line = match event {
            Event::Stage(stage) => format!("{title}: {stage}"),
            Event::QueryStarted { index, position, of } => {
                format!("{title}: query {index} ({} of {of})", position + 1)
            }
            _ => return,
        };
        if io::stderr().is_terminal() {
            self.spinner.set_message(line);
            self.spinner.tick();
        } else if self.last_line.elapsed() >= LOG_PAUSE {
            self.last_line = Instant::now();
            let _ = writeln!(io::stderr(), "{line}");
        }
    }
}
