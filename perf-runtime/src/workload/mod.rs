//! YCSB-style workloads: many clients at once, on a data set and a mix of transactions.
//!
//! Most are defined by properties alone and need nothing from here; see
//! [`Test::workload`](crate::Test::workload). Implement [`Workload`] for transactions of your own,
//! and [`Db`] for another way to keep the records in a table.

// Modules that allow missing docs are reached only through the hidden `internal`.
mod clickhouse;
mod client;
mod compare;
mod connection;
mod core_workload;
mod db;
#[allow(missing_docs)]
mod driver;
mod error;
mod field_names;
mod hash;
#[allow(missing_docs)]
mod job;
mod measurements;
mod no_table;
mod operations;
#[allow(missing_docs)]
mod output;
mod properties;
#[allow(missing_docs)]
mod registry;
mod settings;
#[allow(missing_docs)]
mod table;
#[cfg(test)]
mod tests;
#[allow(missing_docs)]
mod worker;

pub use client::{Client, Span};
pub use connection::{Connection, literal};
pub use db::{Db, Fields, Record};
pub use error::{Error, Result};
pub use operations::Workload;
pub use properties::PropertySet;

#[doc(inline)]
pub use crate::{__register_db as register_db, __register_workload as register_workload};

/// What the runner, the command line and our benchmark use.
pub(crate) mod internal {
    pub use super::compare::{check, confirm, measure, statements, writes_the_tests_tables};
    pub use super::connection::{connect, unconnected};
    pub use super::driver::{Driver, Status, Summary};
    pub use super::job::Job;
    pub use super::output::{status_line, write_summary};
    pub use super::registry::Entry;
    pub use super::table::{Creator, Table};
    pub use super::worker::{Phase, PhaseKind};
}
