//! Verdict rules, as pure functions of samples.

pub mod classic;
pub mod counters;
mod estimate;
mod evidence;
mod rounds;
mod runqueue;
mod schedule;
mod sequential;
#[cfg(test)]
mod simulation;
mod summary;

pub use estimate::Estimate;
pub use rounds::{Round, Rounds, Run};
pub use schedule::{Finding, Next, Schedule};
pub use sequential::{Judgement, ROUNDS_FOR_A_LARGE_CHANGE, Sequential, Stage, is_large};
pub use summary::{grows_with_each_run, median, median_lower_bound, welch_p};
