//! A new test crate, for `xml-import` and `chperf init`.

use std::path::{self, Path, PathBuf};
use std::str::FromStr;

use itertools::Itertools;
use toml_edit::InlineTable;

use crate::Diagnostics;
use crate::names::is_keyword;
use crate::output::Output;

/// perf-runtime's too: the crates are released together.
const VERSION: &str = env!("CARGO_PKG_VERSION");
pub(crate) const EDITION: &str = "2024";
pub(crate) const RUSTFMT: &str = "use_small_heuristics = \"Max\"\n";

/// Where a test crate gets perf-runtime. It parses from `--runtime PATH|GIT-URL`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// The crate's folder, absolute.
    Path(PathBuf),
    /// A repository.
    Git {
        /// As cargo takes it.
        url: String,
        /// Absent for the default branch.
        commit: Option<String>,
    },
    /// This version, from crates.io.
    Registry,
}

/// Writes a crate with these modules, each a name and its source: all of it, or nothing.
///
/// Without a `runtime`, it depends on the one that this program was built from. It takes only
/// the given `features` of it. No file is replaced.
pub fn create(
    folder: &Path,
    runtime: Option<Runtime>,
    features: &[&str],
    modules: &[(&str, &str)],
) -> Result<(), Diagnostics> {
    let mut output = new_crate(folder, runtime, features, modules.iter().map(|(name, _)| *name))?;
    for (name, source) in modules {
        output.add(folder.join(format!("src/{name}.rs")), source);
    }
    output.write("choose a new or empty folder")
}

/// Every file but the modules' own.
pub(crate) fn new_crate<'a>(
    folder: &Path,
    runtime: Option<Runtime>,
    features: &[&str],
    modules: impl Iterator<Item = &'a str>,
) -> Result<Output, Diagnostics> {
    let runtime = runtime.map_or_else(Runtime::built_from, Ok)?;
    let modules = modules.sorted().map(|name| format!("mod {name};\n")).join("");
    let root = format!(
        "//! ClickHouse performance tests: `cargo test`.\n\n{modules}\nperf_runtime::main!();\n"
    );
    let mut output = Output::default();
    output.add(folder.join("Cargo.toml"), manifest(&package_name(folder), &runtime, features));
    output.add(folder.join("src/lib.rs"), root);
    output.add_if_absent(folder.join("rustfmt.toml"), RUSTFMT);
    output.add_if_absent(folder.join(".gitignore"), "/target\n");
    Ok(output)
}

fn manifest(name: &str, runtime: &Runtime, features: &[&str]) -> String {
    let (mut dependency, patch) = (runtime.dependency(), runtime.patch().unwrap_or_default());
    dependency.insert("default-features", false.into());
    dependency.insert("features", features.iter().copied().collect());
    format!(
        r#"[package]
name = "{name}"
version = "0.1.0"
edition = "{EDITION}"
publish = false

[lib]
harness = false
doctest = false

[dependencies]
# Features: "native" for tcp:// sides, "tls" for https:// and tcps://, "s3" for S3 and Iceberg,
# "workloads" for YCSB-style workloads, and "flamegraph". Each makes the first build longer.
perf-runtime = {dependency}
{patch}
# Remove what follows to make the crate a member of a workspace around it.
[workspace]

# Dependencies build faster without these. Your own tests keep them.
[profile.dev.package."*"]
debug = false
incremental = false
"#
    )
}

/// The folder's name, as far as cargo and rustc take it.
fn package_name(folder: &Path) -> String {
    const TAKEN: &str = "alloc core perf_macros perf_runtime proc_macro std test";
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).join("-");
    let taken = is_keyword(&name) || TAKEN.split(' ').contains(&&*name.replace('-', "_"));
    match name.chars().next() {
        None => "perf-suite".to_owned(),
        Some(first) if taken || first.is_ascii_digit() => format!("perf-{name}"),
        Some(_) => name,
    }
}

impl Runtime {
    fn built_from() -> Result<Runtime, Diagnostics> {
        let git = option_env!("CHPERF_GIT_URL").zip(option_env!("CHPERF_GIT_COMMIT"));
        Runtime::of_build(Path::new(perf_runtime::internal::SOURCE_FOLDER), git)
    }

    fn of_build(folder: &Path, git: Option<(&str, &str)>) -> Result<Runtime, Diagnostics> {
        if let Some((url, commit)) = git {
            Ok(Runtime::Git { url: url.to_owned(), commit: Some(commit.to_owned()) })
        } else if folder.ancestors().nth(2).is_some_and(|all| all.ends_with("registry/src")) {
            Ok(Runtime::Registry)
        } else if is_runtime(folder) {
            Ok(Runtime::Path(folder.to_owned()))
        } else {
            let cause = format!("this program was built from {}, which is gone", folder.display());
            Err(Diagnostics::of(cause, "say where perf-runtime is: --runtime PATH|GIT-URL"))
        }
    }

    fn dependency(&self) -> InlineTable {
        match self {
            Runtime::Path(folder) => path_dependency(folder),
            Runtime::Git { url, commit } => {
                let rev = commit.iter().map(|commit| ("rev", commit));
                InlineTable::from_iter([("git", url)].into_iter().chain(rev))
            }
            Runtime::Registry => InlineTable::from_iter([("version", format!("={VERSION}"))]),
        }
    }

    /// An unpacked `.crate` file asks crates.io for the macros, even if they lie beside it.
    fn patch(&self) -> Option<String> {
        let Runtime::Path(folder) = self else { return None };
        let macros = folder.with_file_name(format!("perf-macros-{VERSION}"));
        (folder.join("Cargo.toml.orig").exists() && macros.is_dir())
            .then(|| format!("\n[patch.crates-io]\nperf-macros = {}\n", path_dependency(&macros)))
    }
}

impl FromStr for Runtime {
    type Err = String;

    fn from_str(text: &str) -> Result<Runtime, String> {
        let git = |url| Ok(Runtime::Git { url, commit: None });
        if text.contains("://") {
            return git(text.to_owned());
        }
        // Cargo does not take git's short form of an SSH address.
        if let Some((host, path)) = text.split_once(':').filter(|_| text.starts_with("git@")) {
            return git(format!("ssh://{host}/{path}"));
        }
        let given = Path::new(text).canonicalize().or_else(|_| path::absolute(text));
        let given = given.map_err(|error| error.to_string())?;
        let found = [given.join("perf-runtime"), given].into_iter().find(|it| is_runtime(it));
        found.map(Runtime::Path).ok_or_else(|| {
            "perf-runtime is not there; name its folder, a checkout of chperf, or a git URL".into()
        })
    }
}

fn path_dependency(folder: &Path) -> InlineTable {
    InlineTable::from_iter([("path", &*folder.to_string_lossy())])
}

fn is_runtime(folder: &Path) -> bool {
    let name = || {
        let text = std::fs::read_to_string(folder.join("Cargo.toml")).ok()?;
        let manifest: toml_edit::DocumentMut = text.parse().ok()?;
        Some(manifest.get("package")?.get("name")?.as_str()?.to_owned())
    };
    name().is_some_and(|name| name == "perf-runtime")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dependency(folder: &str, git: Option<(&str, &str)>) -> String {
        Runtime::of_build(Path::new(folder), git).unwrap().dependency().to_string()
    }

    #[test]
    fn the_dependency_follows_how_this_program_was_installed() {
        let here = perf_runtime::internal::SOURCE_FOLDER;
        assert_eq!(dependency(here, None), format!("{{ path = {here:?} }}"));
        assert_eq!(
            dependency("/gone", Some(("https://example.org/chperf", "abc1234"))),
            r#"{ git = "https://example.org/chperf", rev = "abc1234" }"#
        );
        let unpacked = "/gone/.cargo/registry/src/index/perf-runtime-0.1.0";
        assert_eq!(dependency(unpacked, None), format!("{{ version = \"={VERSION}\" }}"));
        let gone = Runtime::of_build(Path::new("/gone/perf-runtime"), None).unwrap_err();
        assert!(gone.to_string().contains("--runtime"), "{gone}");
    }

    #[test]
    fn a_runtime_is_a_folder_a_checkout_or_a_url() {
        let here = Path::new(perf_runtime::internal::SOURCE_FOLDER).canonicalize().unwrap();
        for given in [&here, here.parent().unwrap()] {
            assert_eq!(given.to_str().unwrap().parse(), Ok(Runtime::Path(here.clone())));
        }
        let url = "ssh://git@example.org/a/chperf.git".to_owned();
        assert_eq!("git@example.org:a/chperf.git".parse(), Ok(Runtime::Git { url, commit: None }));
        assert!(env!("CARGO_MANIFEST_DIR").parse::<Runtime>().is_err());
    }

    #[test]
    fn any_folder_gives_a_package_name() {
        let names = ["My Suite", "2026", "test", "perf_runtime", "тесты"];
        let names = names.map(|name| package_name(&Path::new("/absent").join(name)));
        assert_eq!(
            names,
            ["my-suite", "perf-2026", "perf-test", "perf-perf-runtime", "perf-suite"]
        );
    }
}
