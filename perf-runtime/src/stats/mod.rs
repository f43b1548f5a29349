//! Verdict rules, as pure functions of samples.

pub mod classic;
mod crowding;
mod estimate;
mod evidence;
mod rounds;
mod schedule;
mod sequential;
#[cfg(test)]
mod simulation;
mod summary;

pub use estimate::Estimate;
pub use rounds::{Round, Rounds, Run};
pub use schedule::{Finding, Next, Schedule};
pub use sequential::{Judgement, Sequential, Stage};
pub use summary::{grows_with_each_run, median, welch_p};
