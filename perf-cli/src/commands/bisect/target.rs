//! Finds the tests to search, and the command that runs each.

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use perf_runtime::internal::harness::{BadInput, Options, warn};
use perf_runtime::internal::plan::Plan;
use serde_json::Value;

use crate::inputs;

pub struct Test {
    pub name: String,
    /// The program, and the arguments that select this test.
    pub command: Vec<OsString>,
    /// As `--print-plan` gives it.
    pub plan: Value,
    /// The indexes of the queries to search.
    pub queries: Vec<usize>,
}

/// Returns the crate's folder, if the path is that or its `Cargo.toml`.
pub fn crate_folder(path: &Path) -> Option<PathBuf> {
    let manifest = if path.is_dir() { path.join("Cargo.toml") } else { path.to_owned() };
    let is_manifest = manifest.ends_with("Cargo.toml") && manifest.is_file();
    path::absolute(manifest).ok()?.parent().filter(|_| is_manifest).map(Path::to_owned)
}

/// `path` is absent for the crate in the working directory.
pub fn find(
    path: Option<&Path>,
    name: Option<&str>,
    options: &Options,
) -> Result<Vec<Test>, BadInput> {
    let mut tests = match path {
        None => of_crate()?,
        Some(path) if is_program(path) => of_program(path, Stdio::inherit()).ok_or_else(|| {
            BadInput::new(format!("{} is no test binary of chperf's", path.display()))
        })?,
        Some(path) => of_files(path)?,
    };
    if let Some(name) = name {
        let known = tests.iter().map(|test| &test.name).take(20).join(", ");
        tests.retain(|test| test.name == name);
        if tests.is_empty() {
            return Err(BadInput::new(format!(
                "--test: there is no test `{name}`; there are {known}"
            )));
        }
    }
    if tests.len() > 1 && !options.selection.long {
        for test in tests.extract_if(.., |test| test.plan["long"] == true) {
            warn(format_args!("{} is left out, since it is long; add --long", test.name));
        }
    }
    tests.iter_mut().try_for_each(|test| test.select(&options.selection.queries_to_run))?;
    tests.retain(|test| !test.queries.is_empty());
    if tests.is_empty() { Err(BadInput::new("there is no query to search")) } else { Ok(tests) }
}

/// Files from a Windows disk may all be marked executable.
fn is_program(path: &Path) -> bool {
    let is_executable =
        |about: std::fs::Metadata| about.is_file() && about.permissions().mode() & 0o111 != 0;
    path.extension().is_none() && path.metadata().is_ok_and(is_executable)
}

fn of_files(path: &Path) -> Result<Vec<Test>, BadInput> {
    let chperf = env::current_exe().map_err(BadInput::new)?;
    let test = |(path, plan): (PathBuf, Plan)| {
        let path =
            if path.to_string_lossy().starts_with('-') { Path::new(".").join(path) } else { path };
        Test::of(&plan.to_json(), |_| vec![chperf.clone().into(), "run".into(), path.into()])
    };
    Ok(inputs::load(&[path.to_owned()])?.into_iter().filter_map(test).collect())
}

/// The binaries are built once and then run directly, so that signals reach them.
fn of_crate() -> Result<Vec<Test>, BadInput> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["test", "--no-run", "--tests", "--message-format=json-render-diagnostics"]);
    let built = cargo.stderr(Stdio::inherit()).output();
    let built = built.map_err(|why| BadInput::new(format!("cannot run cargo: {why}")))?;
    if !built.status.success() {
        return Err(BadInput::new("cargo could not build the crate's tests"));
    }
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>();
    let binaries = messages.map_while(Result::ok).filter(|it| it["profile"]["test"] == true);
    let binaries = binaries.filter_map(|it| Some(PathBuf::from(it["executable"].as_str()?)));
    let tests = binaries.filter_map(|it| of_program(&it, Stdio::null())).flatten().collect_vec();
    if tests.is_empty() {
        let why = "the crate gave no #[perf_test]; `cargo test -- --list-queries` shows why";
        return Err(BadInput::new(why));
    }
    Ok(tests)
}

/// Returns `None` for a binary of another harness, which refuses our option.
fn of_program(program: &Path, errors: Stdio) -> Option<Vec<Test>> {
    let program = path::absolute(program).ok()?;
    let listed = Command::new(&program).arg("--print-plan").stderr(errors).output().ok()?;
    let plans = String::from_utf8(listed.stdout).ok().filter(|_| listed.status.success())?;
    let command = |name: &str| vec![program.clone().into(), name.into(), "--exact".into()];
    Some(plans.lines().filter_map(|plan| Test::of(plan, command)).collect())
}

impl Test {
    fn of(plan: &str, command: impl FnOnce(&str) -> Vec<OsString>) -> Option<Test> {
        let plan: Value = serde_json::from_str(plan).ok()?;
        let name = plan["name"].as_str()?.to_owned();
        let mut command = command(&name);
        command.extend((plan["long"] == true).then(|| "--long".into()));
        Some(Test { name, command, plan, queries: Vec::new() })
    }

    fn select(&mut self, wanted: &[usize]) -> Result<(), BadInput> {
        let (name, all) =
            (&self.name, self.plan["queries"].as_array().map_or(&[][..], Vec::as_slice));
        if let Some(index) = wanted.iter().find(|index| **index >= all.len()) {
            return Err(BadInput::new(format!(
                "--queries-to-run: there is no query {index}; {name} has {}, counted from 0",
                all.len()
            )));
        }
        let is_timed =
            |query: &Value| query["disabled"] != true && query["background_every"].is_null();
        let timed = all.iter().positions(is_timed);
        self.queries = timed.filter(|index| wanted.is_empty() || wanted.contains(index)).collect();

        let parts = self.queries.iter().map(|index| &all[*index]).chain([&self.plan]);
        let mut fields = parts.filter_map(Value::as_object).flat_map(|part| part.keys());
        if fields.any(|field| field.starts_with("reference_") || field == "candidates") {
            return Err(BadInput::new(format!(
                "{name} gives each side its own SQL, so every build would seem to differ from the \
                 one before; choose a test without `Sides` or candidates with --test"
            )));
        }
        Ok(())
    }
}
