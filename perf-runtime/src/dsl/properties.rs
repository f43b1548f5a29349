//! A workload's properties, as a test gives them.

use std::collections::BTreeMap;
use std::fmt::Display;

/// The properties of a YCSB-style workload, for [`Test::workload`](crate::Test::workload).
///
/// ```
/// # use perf_runtime::prelude::*;
/// #[perf_test]
/// fn mostly_reads(t: &mut Test, #[values(1, 4)] threads: Subst<u32>) {
///     let file = "recordcount=1000\noperationcount=1000\nreadproportion=0.95";
///     t.workload(Properties::from_text(file).set("threadcount", threads));
/// }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "properties do nothing until they are given to `t.workload(…)`"]
pub struct Properties {
    pub(super) file_text: String,
    pub(super) overrides: BTreeMap<String, String>,
}

impl Properties {
    /// No properties.
    pub fn new() -> Properties {
        Properties::default()
    }

    /// The properties in a workload file's text, which [`include_str!`] gives.
    pub fn from_text(text: impl Into<String>) -> Properties {
        Properties { file_text: text.into(), ..Properties::default() }
    }

    /// Sets a property, in place of any earlier value. A [`Subst`](crate::Subst) repeats the
    /// workload for each value, and [`Sides`](crate::Sides) gives each side its own.
    pub fn set(mut self, name: &str, value: impl Display) -> Properties {
        self.overrides.insert(name.to_owned(), value.to_string());
        self
    }
}
