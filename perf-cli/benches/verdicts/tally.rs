//! Counts verdicts, and prints them as a Markdown table.

use std::time::Duration;

use perf_runtime::internal::outcome::{Method, TestOutcome, Verdict};

pub const HEADER: &str = "\
| machine | tested side | method | queries | slower | faster | same | unsure | interval holds 0 | median change | by duet | s a query | time / classic |
|---|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|";

#[derive(Default)]
pub struct Tally {
    verdicts: Vec<Verdict>,
    changes: Vec<f64>,
    holding_zero: usize,
    by_duet: usize,
    /// Restarts for confirmation included.
    elapsed: Duration,
}

impl Tally {
    pub fn add(&mut self, test: &TestOutcome) {
        self.elapsed += test.elapsed;
        for query in &test.queries {
            self.verdicts.push(query.verdict);
            self.changes.extend(query.change);
            let holds_zero = query.interval.is_some_and(|[low, high]| low <= 0.0 && 0.0 <= high);
            self.holding_zero += usize::from(holds_zero);
            self.by_duet += usize::from(query.method == Method::Duet);
        }
        self.changes.sort_by(f64::total_cmp);
    }

    /// The cells from "queries" on.
    pub fn cells(&self, classic: Option<&Tally>) -> String {
        let total = self.verdicts.len();
        let share = |count: usize| format!("{:.1}%", 100.0 * count as f64 / total as f64);
        let verdicts =
            [Verdict::Slower, Verdict::Faster, Verdict::Same, Verdict::Unsure].map(|wanted| {
                self.verdicts.iter().filter(|&&verdict| verdict == wanted).count().to_string()
            });
        let ratio =
            classic.map(|classic| format!("{:.2}", self.seconds_each() / classic.seconds_each()));
        format!(
            "{total} | {} | {} | {:+.1}% | {} | {:.2} | {}",
            verdicts.join(" | "),
            share(self.holding_zero),
            100.0 * self.changes[self.changes.len() / 2],
            share(self.by_duet),
            self.seconds_each(),
            ratio.unwrap_or_default(),
        )
    }

    fn seconds_each(&self) -> f64 {
        self.elapsed.as_secs_f64() / self.verdicts.len() as f64
    }
}
