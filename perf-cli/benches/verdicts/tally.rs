//! Counts verdicts, and prints them as a Markdown table.

use std::time::Duration;

use itertools::Itertools;
use perf_runtime::internal::outcome::Verdict;

pub const HEADER: &str = "\
| case | machine | queries | comparisons | slower | faster | same | unsure | median change | interval holds 0 | pairs each | past the recording | time / classic |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|";

/// One query's verdict, restarts included.
pub struct Comparison {
    pub query: String,
    pub verdict: Verdict,
    pub change: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub pairs: usize,
    /// Whether a replay asked for more rounds or pairs than were recorded.
    pub ran_out: bool,
}

#[derive(Default)]
pub struct Tally {
    comparisons: Vec<Comparison>,
    pub time: Duration,
    pub classic_time: Duration,
}

impl Tally {
    pub fn add(&mut self, comparison: Comparison) {
        self.comparisons.push(comparison);
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.comparisons.iter().filter(|it| it.verdict == verdict).count()
    }

    /// The cells from "queries" on, if there is anything to count.
    pub fn cells(&self) -> Option<String> {
        let (all, total) = (self.comparisons.iter(), self.comparisons.len());
        let share = |count: usize| format!("{:.1}%", 100.0 * count as f64 / total as f64);
        let verdicts = [Verdict::Slower, Verdict::Faster, Verdict::Same, Verdict::Unsure];
        let mut changes = all.clone().filter_map(|it| it.change).sorted_by(f64::total_cmp);
        let intervals = all.clone().filter_map(|it| it.interval);
        let ratio = self.time.div_duration_f64(self.classic_time);
        Some(format!(
            "{} | {total} | {} | {:+.1}% | {} | {:.2} | {} | {}",
            all.clone().map(|it| &it.query).unique().count(),
            verdicts.map(|verdict| self.count(verdict)).iter().join(" | "),
            100.0 * changes.nth(changes.len() / 2)?,
            share(intervals.filter(|&[low, high]| low <= 0.0 && 0.0 <= high).count()),
            all.clone().map(|it| it.pairs).sum::<usize>() as f64 / total as f64,
            share(all.filter(|it| it.ran_out).count()),
            if ratio.is_finite() { format!("{ratio:.2}") } else { String::new() },
        ))
    }
}
