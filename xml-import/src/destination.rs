//! The crate that modules go to: a new one, or a test crate that exists.

use std::collections::HashSet;
use std::fs;
use std::path::{self, Path, PathBuf};

use toml_edit::{Array, DocumentMut, Item, value};

use crate::Diagnostics;
use crate::output::Output;
use crate::scaffold::{self, Runtime};

pub(crate) struct Destination {
    pub folder: PathBuf,
    pub edition: String,
    /// Absent while there is no crate.
    pub root: Option<Root>,
    manifest: String,
}

/// The file that declares a crate's modules.
pub(crate) struct Root {
    path: PathBuf,
    text: String,
    modules: HashSet<String>,
}

impl Destination {
    pub fn open(folder: &Path) -> Result<Destination, Diagnostics> {
        let mut destination = Destination {
            folder: folder.to_owned(),
            edition: scaffold::EDITION.into(),
            root: None,
            manifest: String::new(),
        };
        let path = folder.join("Cargo.toml");
        if !path.exists() {
            return Ok(destination);
        }
        let refuse = |path: &Path, cause: String| {
            let fix =
                "give --out a new folder, or a crate whose library calls `perf_runtime::main!()`";
            Diagnostics::of(format!("{}: {cause}", path.display()), fix)
        };
        let read = |path| fs::read_to_string(path).map_err(|error| refuse(path, error.to_string()));
        destination.manifest = read(&path)?;
        let manifest = destination.manifest.parse::<DocumentMut>();
        let manifest = manifest.map_err(|error| refuse(&path, error.message().to_owned()))?;
        let field = |table, key| manifest.get(table).and_then(|it: &Item| it.get(key)?.as_str());
        if manifest.get("package").is_none() {
            return Err(refuse(&path, "this is a workspace, not a crate".into()));
        }
        if let Some(edition) = field("package", "edition") {
            destination.edition = edition.to_owned();
        }
        let library = folder.join(field("lib", "path").unwrap_or("src/lib.rs"));
        let text = read(&library)?;
        if !text.lines().any(calls_main) {
            return Err(refuse(&library, "this is not the root of a test crate".into()));
        }
        destination.root = Some(Root::new(library, text));
        Ok(destination)
    }

    /// The folder of the modules.
    pub fn sources(&self) -> PathBuf {
        let beside_root = self.root.as_ref().and_then(|root| root.path.parent());
        beside_root.map_or_else(|| self.folder.join("src"), Path::to_owned)
    }

    /// The text of the `rustfmt.toml` that will hold for the modules.
    pub fn rustfmt_options(&self) -> String {
        let sources = path::absolute(self.sources()).unwrap_or_default();
        let sources = sources.canonicalize().unwrap_or(sources);
        // A new crate gets its own file, which hides those above it.
        let (reach, default) = match self.root {
            Some(_) => (usize::MAX, ""),
            None => (2, scaffold::RUSTFMT),
        };
        let folders = sources.ancestors().take(reach);
        let mut files = folders.flat_map(|it| [it.join(".rustfmt.toml"), it.join("rustfmt.toml")]);
        files.find_map(|file| fs::read_to_string(file).ok()).unwrap_or_else(|| default.to_owned())
    }

    /// Whether the crate has a module of this name that is not the file `NAME.rs`.
    pub fn has_module_elsewhere(&self, name: &str) -> bool {
        let sources = self.sources();
        let is_inline = |root: &Root| root.modules.contains(&format!("{name} {{"));
        sources.join(name).join("mod.rs").exists() || self.root.as_ref().is_some_and(is_inline)
    }

    /// What to write, apart from the modules, so that the crate has them and the `features` of
    /// perf-runtime that they need.
    pub fn declare<'a>(
        &self,
        modules: impl Iterator<Item = &'a str>,
        runtime: Option<Runtime>,
        features: &[&str],
    ) -> Result<Output, Diagnostics> {
        let Some(root) = &self.root else {
            return scaffold::new_crate(&self.folder, runtime, features, modules);
        };
        let mut output = Output::default();
        output.replace(root.path.clone(), root.with_modules(modules));
        if let Some(manifest) = with_features(&self.manifest, features) {
            output.replace(self.folder.join("Cargo.toml"), manifest);
        }
        Ok(output)
    }
}

impl Root {
    fn new(path: PathBuf, text: String) -> Root {
        let modules = text.lines().filter_map(declared_module).map(str::to_owned).collect();
        Root { path, text, modules }
    }

    /// False also where only the compiler could tell.
    pub fn surely_compiles(&self, module: &str) -> bool {
        self.modules.contains(module)
            && !["/*", "cfg", "#[path"].iter().any(|it| self.text.contains(it))
    }

    /// The text with a `mod` line for each that lacks one, in rustfmt's order.
    fn with_modules<'a>(&self, modules: impl Iterator<Item = &'a str>) -> String {
        let end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let mut lines: Vec<_> = self.text.split_inclusive('\n').map(str::to_owned).collect();
        for module in modules.filter(|module| !self.modules.contains(*module)) {
            let in_file =
                |line: &String| declared_module(line).is_some_and(|it| !it.ends_with('{'));
            let later =
                lines.iter().position(|it| in_file(it) && declared_module(it) > Some(module));
            let at = match (later, lines.iter().rposition(in_file)) {
                (Some(later), _) => start_of_item(&lines, later),
                (None, Some(last)) if lines[last].ends_with('\n') => last + 1,
                (None, _) => {
                    let main = lines.iter().position(|it| calls_main(it)).unwrap_or(0);
                    let at = start_of_item(&lines, main);
                    lines.insert(at, end.to_owned());
                    at
                }
            };
            lines.insert(at, format!("mod {module};{end}"));
        }
        lines.concat()
    }
}

/// Adds default features of perf-runtime to a manifest that has turned them off. Returns `None` if
/// nothing is missing.
fn with_features(manifest: &str, features: &[&str]) -> Option<String> {
    let mut document: DocumentMut = manifest.parse().ok()?;
    let dependencies = document.get_mut("dependencies")?.as_table_like_mut()?;
    let runtime = dependencies.get_mut("perf-runtime")?.as_table_like_mut()?;
    if runtime.get("default-features")?.as_bool()? {
        return None;
    }
    let listed = runtime.entry("features").or_insert(value(Array::new())).as_array_mut()?;
    let is_missing = |name: &&str| listed.iter().all(|it| it.as_str() != Some(name));
    let missing: Vec<_> = features.iter().copied().filter(is_missing).collect();
    if missing.is_empty() {
        return None;
    }
    listed.extend(missing);
    // The editor ends every line with a bare line feed.
    let end = if manifest.contains("\r\n") { "\r\n" } else { "\n" };
    Some(document.to_string().lines().flat_map(|line| [line, end]).collect())
}

/// `a` of the line `mod a;`, and `a {` of `mod a {`.
fn declared_module(line: &str) -> Option<&str> {
    let (visibility, rest) = line.trim_start_matches('\u{feff}').split_once("mod ")?;
    let name = &rest[..rest.find(';').into_iter().chain(rest.find('{').map(|at| at + 1)).min()?];
    ["", "pub ", "pub(crate) "].contains(&visibility).then_some(name)
}

fn calls_main(line: &str) -> bool {
    let line = line.trim_start_matches('\u{feff}').trim_start_matches("::");
    line.trim_start_matches("perf_runtime::").starts_with("main!")
}

/// The line where the item on line `at` starts, with its attributes and comments.
fn start_of_item(lines: &[String], at: usize) -> usize {
    let is_attached = |line: &&String| {
        line.starts_with("#[") || (line.starts_with("//") && !line.starts_with("//!"))
    };
    at - lines[..at].iter().rev().take_while(is_attached).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(text: &str, modules: &[&str]) -> String {
        Root::new(PathBuf::new(), text.to_owned()).with_modules(modules.iter().copied())
    }

    #[test]
    fn modules_are_added_in_order_and_take_no_attribute_from_another() {
        assert_eq!(
            with(
                "//! Ours.\n#[cfg(unix)]\nmod b;\npub mod d;\n\nmain!();\n",
                &["e", "a", "d", "c"]
            ),
            "//! Ours.\nmod a;\n#[cfg(unix)]\nmod b;\nmod c;\npub mod d;\nmod e;\n\nmain!();\n"
        );
    }

    #[test]
    fn a_feature_is_added_only_to_a_manifest_that_lacks_it() {
        let manifest = |rest| format!("# Mine.\r\n[dependencies.perf-runtime]\r\n{rest}\r\n");
        let added = |rest| with_features(&manifest(rest), &["s3"]);
        let off = "default-features = false";
        assert_eq!(added(off.into()), Some(manifest(format!("{off}\r\nfeatures = [\"s3\"]"))));
        assert_eq!(added(format!("{off}\r\nfeatures = ['tls', 's3']")), None);
        assert_eq!(added("default-features = true".into()), None);
        assert_eq!(added("version = '0.1'".to_owned()), None);
    }

    #[test]
    fn the_first_modules_go_above_main_with_the_files_own_line_ends() {
        assert_eq!(
            with("// mod a;\r\n\r\nperf_runtime::main!();", &["a", "b"]),
            "// mod a;\r\n\r\nmod a;\r\nmod b;\r\n\r\nperf_runtime::main!();"
        );
    }
}
