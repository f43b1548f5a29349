//! A temporary folder to run `chperf` in, with a report folder and a lock of its own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fmt, fs};

use perf_runtime::internal::outcome::QueryOutcome;
use serde_json::Value;
use tempfile::TempDir;

pub struct Sandbox {
    folder: TempDir,
}

impl Default for Sandbox {
    fn default() -> Sandbox {
        Sandbox::new()
    }
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox { folder: TempDir::new().unwrap() }
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Leaves the first half of a file.
    pub fn cut_short(&self, name: &str) {
        let file = fs::File::options().write(true).open(self.path(name)).unwrap();
        file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    }

    /// `out/report.json`.
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.read("out/report.json")).unwrap()
    }

    /// The queries of the report's first test.
    pub fn queries(&self) -> Vec<QueryOutcome> {
        serde_json::from_value(self.report()["tests"][0]["queries"].take()).unwrap()
    }

    /// Any program, started here with `--out out`, a lock of its own, and none of the caller's
    /// options.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let inherited = ["PERF_", "NEXTEST", "GITHUB_", "CLICOLOR"];
            if inherited.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.current_dir(self.root()).stdin(Stdio::null());
        command.env("PERF_OUT", self.path("out")).env("PERF_LOCK", self.path("lock"));
        command
    }

    /// `chperf`, not yet started; [`Ran::of`] runs it.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_chperf"));
        command.args(args);
        command
    }

    /// Runs `chperf` to its end.
    pub fn chperf(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }
}

/// Each test of a report, as its name and its status.
pub fn statuses(report: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let tests = report["tests"].as_array().unwrap().iter();
    tests.map(|test| format!("{} {}", text(&test["name"]), text(&test["status"]))).collect()
}

/// A later release may add fields; it may not lose or change one.
pub fn assert_keeps(stored: &Value, again: &Value, path: &str) {
    match stored {
        Value::Object(fields) => {
            for (name, value) in fields {
                let kept = again.get(name).unwrap_or_else(|| panic!("{path}/{name} is lost"));
                assert_keeps(value, kept, &format!("{path}/{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(Some(items.len()), again.as_array().map(Vec::len), "{path}");
            for (at, item) in items.iter().enumerate() {
                assert_keeps(item, &again[at], &format!("{path}/{at}"));
            }
        }
        _ => assert_eq!(stored, again, "{path}"),
    }
}

/// A finished process. `Display` shows all of it, for the message of an assertion.
pub struct Ran {
    /// Absent if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Ran {
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")).into()
    }

    #[track_caller]
    pub fn expect_code(self, code: i32) -> Ran {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Whether either stream holds `text`.
    pub fn says(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn expect_text(self, text: &str) -> Ran {
        assert!(self.says(text), "no {text:?} in {self}");
        self
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {:?}\n--- stdout\n{}--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}
