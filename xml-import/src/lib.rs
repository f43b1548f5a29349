//! Reads ClickHouse's XML performance tests, and converts them to chperf tests in Rust.
//!
//! This library is what the `xml-import` and `chperf` programs share. It may change in any release.

#![doc(hidden)]

mod check;
mod command;
mod convert;
mod destination;
mod diagnostic;
mod expand;
mod find;
mod model;
mod names;
mod output;
mod read;
pub mod scaffold;
mod template;

use std::path::{Path, PathBuf};

pub use command::run;
pub use convert::literal::string as rust_string;
pub use diagnostic::Diagnostics;
pub use find::{Found, find};
use perf_runtime::internal::plan::Plan;

/// One XML file, read and expanded.
#[derive(Debug)]
pub struct XmlTest {
    /// The file, whose name without the extension is the test's.
    pub path: PathBuf,
    /// This is `None` if there is an error among the diagnostics.
    pub plan: Option<Plan>,
    /// Errors and warnings.
    pub diagnostics: Diagnostics,
    model: model::Test,
    refers_to: Vec<PathBuf>,
}

impl XmlTest {
    /// Reads the file and those that it names.
    pub fn read(path: &Path) -> XmlTest {
        let read::Reading { test, root, mut diagnostics, refers_to } = read::read(path);
        let plan = root.map(|root| {
            let plan = expand::plan(&test, &mut diagnostics);
            if !diagnostics.has_errors() {
                expand::validate(&plan, &test, &root, &mut diagnostics);
            }
            plan
        });
        let plan = plan.filter(|_| !diagnostics.has_errors());
        XmlTest { path: path.to_owned(), plan, diagnostics, model: test, refers_to }
    }
}
