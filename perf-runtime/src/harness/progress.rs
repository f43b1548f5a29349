//! Shows what a test is doing: a spinner on a terminal, plain lines in a log.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::runner::Event;

/// A log gets a line no more often than this.
const LOG_PAUSE: Duration = Duration::from_secs(10);

pub struct Progress {
    title: String,
    style: Style,
}

enum Style {
    Terminal(ProgressBar),
    Log { last_line: Instant },
}

impl Progress {
    pub fn start(title: String) -> Progress {
        let style = if io::stderr().is_terminal() {
            let template = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
            let bar = ProgressBar::new_spinner().with_message(title.clone());
            Style::Terminal(bar.with_style(template.expect("the template is constant")))
        } else {
            Style::Log { last_line: Instant::now() }
        };
        Progress { title, style }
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
        match &mut self.style {
            Style::Terminal(bar) => {
                bar.set_message(line);
                bar.tick();
            }
            Style::Log { last_line } if last_line.elapsed() >= LOG_PAUSE => {
                *last_line = Instant::now();
                let _ = writeln!(io::stderr(), "{line}");
            }
            Style::Log { .. } => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Style::Terminal(bar) = &self.style {
            bar.finish_and_clear();
        }
    }
}
