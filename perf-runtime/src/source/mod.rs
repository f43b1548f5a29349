//! Reads the files that users write, and checks the plans that come of them.

pub mod candidates;
#[cfg(feature = "workloads")]
pub mod properties_file;
pub mod quantity;
pub mod query_file;
pub mod settings_file;
pub mod sql_file;
pub mod text;
mod validate;
mod validate_ranking;

pub use sql_file::captured;
pub use validate::validate;
