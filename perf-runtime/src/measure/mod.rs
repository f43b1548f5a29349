//! Times one query on both sides and judges it.

mod async_insert;
mod cores;
pub(crate) mod expectations;
mod faults;
mod idle;
mod method;
mod query;
mod repeats;
mod results;
mod rules;
mod sampler;
mod sessions;
mod slices;
mod unqueued;
pub(crate) mod unsure;
mod usage;

pub use cores::Process;
pub use query::{check, confirm, measure, repeat, settle, time_slices};
pub use rules::{FailurePolicy, MethodChoice, PlannedQuery, Purge, Rules};
pub use sessions::{Sessions, purge};
pub use slices::Slices;
pub use unqueued::time_unqueued;
pub use usage::reconcile as reconcile_measures;

pub use crate::stats::classic::ClassicRule;
