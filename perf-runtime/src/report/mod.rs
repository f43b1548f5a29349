//! Renders, stores and merges reports.

mod cause;
mod conditions;
mod figures;
pub mod history;
mod html;
mod junit;
mod markdown;
mod merge;
mod sections;
mod store;
mod summary;
mod terminal;
mod text;
mod units;

pub use merge::{merge, require_jobs, sibling_batches};
pub use store::{ReportError, json_path, read, write_all, write_renderings};
pub use summary::Summary;
pub use terminal::{terminal_summary, terminal_test, terminal_titled};
