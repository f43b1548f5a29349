//! Times one query on both sides and judges it.

mod cores;
pub(crate) mod expectations;
mod faults;
mod fingerprint;
mod idle;
mod method;
mod query;
mod results;
mod rules;
mod sampler;
mod sessions;

pub use query::{confirm, measure, repeat};
pub use rules::{MethodChoice, Purge, Reading, Rules, Subject};
pub use sessions::{Sessions, purge};

pub use crate::stats::classic::ClassicRule;
