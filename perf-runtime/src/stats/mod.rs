//! Verdict rules, as pure functions of samples.

pub mod classic;
mod estimate;
mod sequential;
mod summary;

pub use estimate::Estimate;
pub use sequential::{Judgement, Sequential, Stage};
pub use summary::{grows_with_each_run, median, welch_p};
