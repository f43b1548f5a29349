//! The files that a command line names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use itertools::Itertools;

use crate::{Diagnostics, XmlTest};

/// A file to take as a test.
#[derive(Debug)]
pub enum Found {
    /// An XML file, read.
    Xml(Box<XmlTest>),
    /// A file with one of the other extensions, not read.
    Other(PathBuf),
}

/// The tests in these files and folders, each once, and what is wrong with the paths themselves.
///
/// A folder gives the `.xml` files directly in it and those with one of the `other_extensions`, by
/// name, except hidden ones and those that an XML file refers to.
pub fn find(paths: &[PathBuf], other_extensions: &[&str]) -> (Vec<Found>, Diagnostics) {
    let extensions = [&["xml"], other_extensions].concat();
    let kinds = extensions.iter().map(|extension| format!(".{extension}")).join(" or ");
    let is_test = |path: &Path| extensions.iter().any(|extension| has_extension(path, extension));
    let mut diagnostics = Diagnostics::default();
    let (mut files, mut named) = (Vec::new(), HashSet::new());
    for path in paths {
        let mut refuse = |cause: String, fix: &str| {
            diagnostics.error(None, format!("{}: {cause}", path.display()), fix);
        };
        match fs::metadata(path).and_then(|it| it.is_dir().then(|| list(path, is_test)).transpose())
        {
            Err(error) => refuse(error.to_string(), "check the path"),
            Ok(Some(listed)) if listed.is_empty() => refuse(
                format!("there is no {kinds} file in this folder"),
                "folders inside it are not searched; name them too",
            ),
            Ok(Some(listed)) => files.extend(listed),
            Ok(None) if is_test(path) => {
                named.insert(identity(path));
                files.push(path.clone());
            }
            Ok(None) => {
                refuse(format!("a test's file name ends in {kinds}"), "rename it, or leave it out")
            }
        }
    }

    let mut parts = HashSet::new();
    let mut read = |path: PathBuf| {
        if !has_extension(&path, "xml") {
            return Found::Other(path);
        }
        let test = XmlTest::read(&path);
        // A file that includes itself must stay, to be reported.
        let own = identity(&path);
        if !test.refers_to.iter().any(|part| identity(part) == own) {
            parts.extend(test.refers_to.iter().map(|part| identity(part)));
        }
        Found::Xml(Box::new(test))
    };
    // A link under another name is another test, so only the folder is resolved.
    let place = |path: &PathBuf| {
        (identity(&path.with_file_name(".")), path.file_name().map(ToOwned::to_owned))
    };
    let mut found: Vec<_> = files.into_iter().unique_by(place).map(&mut read).collect();
    found.retain(|file| {
        let identity = identity(file.path());
        named.contains(&identity) || !parts.contains(&identity)
    });
    (found, diagnostics)
}

impl Found {
    /// The path as it was given, or as it was found in a given folder.
    pub fn path(&self) -> &Path {
        match self {
            Found::Xml(test) => &test.path,
            Found::Other(path) => path,
        }
    }
}

/// Subfolders are skipped, since those of ClickHouse's tests hold server configuration in XML.
fn list(folder: &Path, is_test: impl Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, hidden) = (entry.path(), entry.file_name().to_string_lossy().starts_with('.'));
        if !hidden && is_test(&path) && !path.is_dir() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|its| its.eq_ignore_ascii_case(extension))
}

pub(crate) fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
