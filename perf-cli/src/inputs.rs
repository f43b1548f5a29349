//! Finds and reads the tests that a command line names.

use std::io::Write;
use std::path::PathBuf;

use perf_runtime::internal::harness::{BadInput, Extent};
use perf_runtime::internal::plan::Plan;
use perf_runtime::internal::source::{captured, sql_file};
use xml_import::{Diagnostics, Found};

pub fn extent(paths: &[PathBuf]) -> Extent {
    let is_suite = |path: &PathBuf| path.is_dir() && !captured::is_captured(path);
    if paths.iter().any(is_suite) { Extent::WholeSuite } else { Extent::SomeFiles }
}

/// Every test, or the mistakes of every file. Warnings are printed.
pub fn load(paths: &[PathBuf]) -> Result<Vec<(PathBuf, Plan)>, BadInput> {
    let (captures, paths): (Vec<_>, Vec<_>) =
        paths.iter().cloned().partition(|path| captured::is_captured(path));
    let (found, about_paths) = xml_import::find(&paths, &["sql"]);
    let (mut tests, mut mistakes) = (Vec::new(), Vec::new());
    for folder in captures {
        match captured::read(&folder) {
            Ok(plan) => tests.push((folder, plan)),
            Err(problems) => mistakes.push(format!("error: {problems}")),
        }
    }
    mistakes.extend(errors_or_warn(&about_paths));
    for file in found {
        match file {
            Found::Xml(test) => {
                mistakes.extend(errors_or_warn(&test.diagnostics));
                tests.extend(Some(test.path).zip(test.plan));
            }
            Found::Other(path) => match sql_file::read(&path) {
                Ok(plan) => tests.push((path, plan)),
                Err(problems) => mistakes.push(format!("error: {problems}")),
            },
        }
    }
    if mistakes.is_empty() { Ok(tests) } else { Err(BadInput::new(mistakes.join("\n\n"))) }
}

/// As [`load`], but a folder may have no test, as it had none before its first was added.
pub fn load_any(paths: &[PathBuf]) -> Result<Vec<Plan>, BadInput> {
    let has_tests = |path: &&PathBuf| {
        !path.is_dir() || !xml_import::find(std::slice::from_ref(path), &["sql"]).0.is_empty()
    };
    let tests = load(&Vec::from_iter(paths.iter().filter(has_tests).cloned()))?;
    Ok(tests.into_iter().map(|(_, plan)| plan).collect())
}

fn errors_or_warn(diagnostics: &Diagnostics) -> Option<String> {
    if !diagnostics.is_empty() && !diagnostics.has_errors() {
        let _ = writeln!(anstream::stderr(), "{diagnostics}\n");
    }
    diagnostics.has_errors().then(|| diagnostics.to_string())
}
