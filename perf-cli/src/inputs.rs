//! Finds and reads the tests that a command line names.

use std::path::PathBuf;

use perf_runtime::internal::harness::{BadInput, Extent};
use perf_runtime::internal::plan::Plan;

pub fn extent(paths: &[PathBuf]) -> Extent {
    if paths.iter().any(|path| path.is_dir()) { Extent::WholeSuite } else { Extent::SomeFiles }
}

pub fn load(paths: &[PathBuf]) -> Result<Vec<(PathBuf, Plan)>, BadInput> {
    Err(BadInput::new(format!("{}: no reader for this kind of file", paths[0].display())))
}
