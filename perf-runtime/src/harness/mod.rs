//! The `main` of a test crate, and what it shares with `chperf run`.

mod batch;
#[cfg(feature = "criterion")]
mod criterion;
mod environment;
mod invocation;
mod libtest;
mod listing;
mod lock;
mod messages;
mod options;
mod partial_reports;
mod progress;
mod project;
mod report_writer;
mod rerun;
mod revision;
mod schedule;
mod suite;

#[cfg(feature = "criterion")]
pub use criterion::criterion_main;
pub use invocation::Invocation;
pub use libtest::{Target, test_main};
pub use listing::Listing;
pub use messages::{BadInput, parse_or_exit, print, print_error, warn, word_without_password};
pub use options::values::{fraction, limit, pair, seconds};
pub use options::{Flags, Layer, Options, RawOption, read_init, with_password};
pub use revision::BaseTests;
pub use schedule::{Extent, schedule};
pub use suite::{Reporter, Suite, exit_code, summarize};
