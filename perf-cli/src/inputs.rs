//! Finds and reads the tests that a command line names.

use std::fs;
use std::path::{Path, PathBuf};

use perf_runtime::internal::harness::{BadInput, Extent};
use perf_runtime::internal::plan::{Plan, Problem, sql_file};

pub fn extent(paths: &[PathBuf]) -> Extent {
    if paths.iter().any(|path| path.is_dir()) { Extent::WholeSuite } else { Extent::SomeFiles }
}

/// Every test, or the mistakes of every file.
pub fn load(paths: &[PathBuf]) -> Result<Vec<(PathBuf, Plan)>, BadInput> {
    let mut files = Vec::new();
    for path in paths {
        files.extend(if path.is_dir() { tests_in(path)? } else { vec![path.clone()] });
    }
    let (mut tests, mut mistakes) = (Vec::new(), Vec::new());
    for file in files {
        match read(&file) {
            Ok(plan) => tests.push((file, plan)),
            Err(mistake) => mistakes.push(mistake),
        }
    }
    if mistakes.is_empty() { Ok(tests) } else { Err(BadInput::new(mistakes.join("\n"))) }
}

fn read(file: &Path) -> Result<Plan, String> {
    if has_extension(file, "sql") {
        sql_file::read(file).map_err(|problems| problems.to_string())
    } else if file.exists() {
        Err(format!("{}: a test's file name must end in .sql or .xml", file.display()))
    } else {
        Err(format!("{}: no such file or folder", file.display()))
    }
}

/// The tests directly in a folder, sorted. Hidden files are editors' and other systems' leavings.
fn tests_in(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let unreadable = |error| Problem::at(folder.display(), format!("cannot list it: {error}"));
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let path = entry.path();
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !hidden && !path.is_dir() && has_extension(&path, "sql") {
            files.push(path);
        }
    }
    if files.is_empty() {
        return Err(Problem::at(folder.display(), "the folder has no .sql or .xml file"));
    }
    files.sort();
    Ok(files)
}

fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
