//! Shows what a run is doing, its verdicts so far and the time left: in place on a terminal, and as
//! plain lines in a log.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use itertools::Itertools;

use super::schedule::ScheduledTest;
use crate::report::{self, text};
use crate::runner::{Event, RunConfig};

/// A log is told of a stage no more often than this.
const LOG_PAUSE: Duration = Duration::from_secs(10);
/// A log gets single verdicts only from a test that lasts this long, since its table repeats them.
const LOG_DELAY: Duration = Duration::from_secs(3);
const MOST_VERDICTS_ON_SCREEN: usize = 10;

pub struct Progress {
    /// The number of queries that each test has yet to measure.
    queries_left: Vec<usize>,
    started: Instant,
    tests_begun: usize,
    queries_done: usize,
    /// The time that those queries took. The rest went to setup, confirmation and teardown.
    measuring: Duration,
}

pub struct TestProgress<'a> {
    run: &'a mut Progress,
    position: usize,
    title: String,
    /// It is hidden unless stderr is a terminal, and is cleared when it is dropped.
    spinner: ProgressBar,
    /// A log is given each of these once, and a terminal shows the latest.
    verdicts: Vec<String>,
    started: Instant,
    last_line: Instant,
}

impl Progress {
    pub fn new(scheduled: &[ScheduledTest], config: &RunConfig) -> Progress {
        let most = config.queries_to_run.as_ref().map(Vec::len).or(config.max_queries);
        let queries = |entry: &ScheduledTest| {
            let enabled = entry.test.queries.iter().filter(|query| !query.disabled).count();
            if entry.skip_reason.is_some() { 0 } else { enabled.min(most.unwrap_or(usize::MAX)) }
        };
        Progress {
            queries_left: scheduled.iter().map(queries).collect(),
            started: Instant::now(),
            tests_begun: 0,
            queries_done: 0,
            measuring: Duration::ZERO,
        }
    }

    pub fn of_test(&mut self, position: usize, name: &str) -> TestProgress<'_> {
        self.tests_begun += 1;
        let title =
            format!("[{}/{}] {}", position + 1, self.queries_left.len(), text::visible(name));
        let style = ProgressStyle::with_template("{prefix}{spinner} {elapsed:>3} {msg}");
        let spinner =
            ProgressBar::new_spinner().with_style(style.expect("the template is constant"));
        let (started, verdicts) = (Instant::now(), Vec::new());
        TestProgress { run: self, position, title, spinner, verdicts, started, last_line: started }
    }

    /// Assumes that the queries and the tests to come will take as long as those so far.
    fn time_left(&self, position: usize, elapsed: Duration) -> Option<Duration> {
        let queries: usize = self.queries_left[position..].iter().sum();
        let tests = self.queries_left[position + 1..].iter().filter(|&&left| left > 0).count();
        let per_query = self.measuring.checked_div(self.queries_done as u32)?;
        let per_test = elapsed.saturating_sub(self.measuring) / self.tests_begun as u32;
        (queries > 0).then(|| per_query * queries as u32 + per_test * tests as u32)
    }
}

impl TestProgress<'_> {
    /// Drawing happens only here, between runs: a ticking thread would compete with the queries.
    pub fn show(&mut self, event: &Event<'_>) {
        let activity = match event {
            Event::Stage(stage) => (*stage).to_owned(),
            Event::QueryStarted { index, position, of } => {
                self.run.queries_left[self.position] = of - position;
                format!("query {index} ({} of {of})", position + 1)
            }
            Event::QueryMeasured(query) => {
                let left = &mut self.run.queries_left[self.position];
                *left = left.saturating_sub(1);
                self.run.queries_done += 1;
                self.run.measuring += query.elapsed;
                return self.verdicts.push(report::terminal_verdict(query));
            }
            _ => return,
        };
        let left = self.run.time_left(self.position, self.run.started.elapsed());
        let left = left.map(|left| format!(", about {} left", HumanDuration(left)));
        let status = format!("{}: {activity}{}", self.title, left.unwrap_or_default());
        if io::stderr().is_terminal() { self.draw(status) } else { self.log(&status) }
    }

    fn draw(&self, status: String) {
        let latest = self.verdicts.iter().tail(MOST_VERDICTS_ON_SCREEN);
        self.spinner.set_prefix(latest.map(|verdict| format!("  {verdict}\n")).join(""));
        self.spinner.set_message(status);
        self.spinner.tick();
        // A frame that the rate limit skips would stay stale for as long as the next query takes.
        self.spinner.force_draw();
    }

    fn log(&mut self, status: &str) {
        let has_news = !self.verdicts.is_empty() && self.started.elapsed() >= LOG_DELAY;
        if has_news || self.last_line.elapsed() >= LOG_PAUSE {
            self.last_line = Instant::now();
            let verdicts = self.verdicts.drain(..).map(|it| format!("{}: {it}\n", self.title));
            let _ = writeln!(io::stderr(), "{}{status}", verdicts.format(""));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_counts_the_queries_and_the_setups_to_come() {
        let seconds = Duration::from_secs;
        let mut progress = Progress::new(&[], &RunConfig::default());
        (progress.queries_left, progress.tests_begun) = (vec![3, 0, 5], 1);
        assert_eq!(progress.time_left(0, seconds(10)), None);
        (progress.queries_done, progress.measuring) = (2, seconds(4));
        assert_eq!(progress.time_left(0, seconds(14)), Some(seconds(8 * 2 + 10)));
    }
}
