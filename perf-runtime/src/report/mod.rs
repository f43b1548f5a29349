//! Renders a report for the terminal, and as HTML, Markdown and JUnit XML.

mod cause;
mod conditions;
pub(crate) mod differences;
mod disk;
mod figures;
pub(crate) mod html;
pub(crate) mod junit;
pub(crate) mod markdown;
mod method;
mod notes;
mod overview;
mod ranking;
pub(crate) mod reproducer;
mod sections;
mod setting;
mod summary;
mod terminal;
pub mod text;
pub(crate) mod tracker;
pub mod units;

pub use summary::Summary;
pub(crate) use terminal::terminal_verdict;
pub use terminal::{terminal_summary, terminal_test, terminal_titled};
pub(crate) use units::several;
