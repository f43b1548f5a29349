//! Verdict rules, as pure functions of samples.
//!
//! The model has two levels. `estimate` sums up the rounds on one pair of processes, `pooled` joins
//! the pairs, and `sequential` turns that into a verdict. `finding` chooses the clock that decides,
//! and `schedule` says what to measure next.

pub mod classic;
pub mod counters;
mod estimate;
mod finding;
mod merges;
pub mod metrics;
mod pooled;
mod ranks;
mod rounds;
mod runqueue;
mod schedule;
mod sequential;
#[cfg(test)]
mod simulation;
mod summary;
mod total;

pub use estimate::Estimate;
pub use finding::{Doubt, Finding, find, judge_cpu_time};
pub use merges::mean_merge_time;
pub use ranks::{comparable_intervals, ranks};
pub use rounds::{Round, Rounds, Run};
pub use runqueue::clamp_runqueue_delay;
pub use schedule::{DEFAULT_THRESHOLD, Next, Schedule};
pub use sequential::{Judgement, ROUNDS_FOR_A_LARGE_CHANGE, Sequential, is_large};
pub use summary::{grows_with_each_run, median, median_lower_bound, welch_p};
pub use total::{Term, Total, total_time};
