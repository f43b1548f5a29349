//! What a run found, as plain data. Serialised, a [`Report`] is `report.json`.
//!
//! Stored reports must open in every later release: a new field takes `#[serde(default)]`.

mod cause;
mod diagnosis;
mod failure;
mod measure;
mod query;
mod ranking;
mod run;
mod seconds;
mod storage;
mod test;
mod verdict;

pub use cause::*;
pub use diagnosis::*;
pub use failure::*;
pub use measure::*;
pub use query::*;
pub use ranking::*;
pub use run::*;
pub use storage::*;
pub use test::*;
pub use verdict::*;
