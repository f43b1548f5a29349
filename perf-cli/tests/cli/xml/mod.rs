//! XML tests: reading them, and converting them to Rust.

mod awkward;
mod converting;
pub mod corpus;
mod mistakes;
mod reading;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{Ran, Sandbox, lock_versions};

type Plans = BTreeMap<String, Value>;

/// `xml-import INPUTS --out OUT FLAGS`, in this process: cargo builds no other package's binary
/// for a test.
fn import(inputs: &[PathBuf], out: &Path, flags: &[&str]) -> Ran {
    let mut args: Vec<OsString> = vec!["xml-import".into(), "--out".into(), out.into()];
    args.extend(inputs.iter().map(OsString::from).chain(flags.iter().map(OsString::from)));
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let code = Some(xml_import::run(args, &mut stdout, &mut stderr).into());
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code, stdout, stderr }
}

fn plans(command: &mut Command) -> Plans {
    let named = |line| {
        let plan: Value = serde_json::from_str(line).unwrap();
        (plan["name"].as_str().unwrap().to_owned(), plan)
    };
    Ran::of(command).expect_code(0).stdout.lines().map(named).collect()
}

fn plans_of_xml(sandbox: &Sandbox, inputs: &[PathBuf]) -> Plans {
    plans(sandbox.command(&["plan"]).args(inputs))
}

/// The plans of a converted crate, which must pass rustfmt and clippy.
fn plans_of_crate(sandbox: &Sandbox, folder: &Path) -> Plans {
    let mut rustfmt = sandbox.program(env!("CARGO"));
    Ran::of(rustfmt.current_dir(folder).args(["fmt", "--check"])).expect_code(0);
    lock_versions(folder);
    let root = folder.join("src/lib.rs");
    fs::write(&root, format!("#![deny(warnings)]\n{}", fs::read_to_string(&root).unwrap()))
        .unwrap();
    // Lints while it builds; `cargo clippy` would go through every dependency again.
    let mut cargo = sandbox.cargo(folder, &["test"]);
    plans(cargo.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver").args(["--", "--print-plan"]))
}

#[track_caller]
fn assert_same(left: &Plans, right: &Plans) {
    assert_eq!(left.keys().collect::<Vec<_>>(), right.keys().collect::<Vec<_>>());
    for (name, plan) in left {
        assert_eq!(*plan, right[name], "{name}");
    }
}

/// Every file below the folder, with its text.
fn tree(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (name, path) = (PathBuf::from(entry.file_name()), entry.path());
        if path.is_dir() {
            files.extend(tree(&path).into_iter().map(|(inner, text)| (name.join(inner), text)));
        } else {
            files.insert(name, fs::read_to_string(path).unwrap());
        }
    }
    files
}
