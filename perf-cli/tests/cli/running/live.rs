//! A run that a test can watch and disturb. Its temporary folder is the sandbox's `tmp`.

use std::fs::{self, File};
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::checkpoint::{Arrival, Checkpoint, Decision};
use crate::support::{Ran, Sandbox};

/// A run that takes this long has hung.
const TIMEOUT: Duration = Duration::from_secs(180);

/// This launcher undoes a `nohup` that the tests themselves may run under.
#[cfg(target_os = "linux")]
pub const DEFAULT_SIGNALS: [&str; 2] = ["env", "--default-signal"];

pub struct Live {
    process: Child,
    started: Instant,
    output: NamedTempFile,
    /// What [`Live::watch`] has seen so far.
    pub seen: Vec<String>,
}

impl Live {
    /// Starts `chperf run`.
    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Live {
        Live::launch(sandbox, &[], &[&["run"], args].concat())
    }

    /// Starts any command of `chperf`, through a `launcher` such as `nohup` that replaces itself.
    pub fn launch(sandbox: &Sandbox, launcher: &[&str], args: &[&str]) -> Live {
        fs::create_dir_all(sandbox.path("tmp")).unwrap();
        let output = NamedTempFile::new_in(sandbox.root()).unwrap();
        let log = File::create(output.path()).unwrap();
        let words = [launcher, &[env!("CARGO_BIN_EXE_chperf")], args].concat();
        let mut command = sandbox.program(words[0]);
        command.args(&words[1..]).env("TMPDIR", sandbox.path("tmp"));
        let process = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        Live { process, started: Instant::now(), output, seen: Vec::new() }
    }

    /// Runs to the end, with `decide` in charge of each request that comes to the checkpoint.
    pub fn watch(
        &mut self,
        at: &Checkpoint,
        mut decide: impl FnMut(&Live, &str) -> Decision,
    ) -> Ran {
        while let Some(arrival) = self.next(at) {
            arrival.decide(decide(self, &arrival.text));
            self.seen.push(arrival.text);
        }
        let code = self.process.wait().unwrap().code();
        Ran { code, stdout: self.said(), stderr: String::new() }
    }

    /// Runs to the end, undisturbed.
    pub fn finish(&mut self, at: &Checkpoint) -> Ran {
        self.watch(at, |_, _| Decision::Pass)
    }

    /// Lets requests pass until one holds `text`, and leaves that one waiting.
    pub fn pause_at(&mut self, at: &Checkpoint, text: &str) -> Arrival {
        loop {
            let arrival = self.expect_next(at);
            if arrival.text.contains(text) {
                return arrival;
            }
            arrival.decide(Decision::Pass);
        }
    }

    pub fn expect_next(&mut self, at: &Checkpoint) -> Arrival {
        self.next(at).unwrap_or_else(|| panic!("the run has ended early:\n{}", self.said()))
    }

    /// Returns `None` once the run has ended.
    fn next(&mut self, at: &Checkpoint) -> Option<Arrival> {
        loop {
            assert!(self.started.elapsed() < TIMEOUT, "the run hangs:\n{}", self.said());
            let arrival = at.arrivals.recv_timeout(Duration::from_millis(10)).ok();
            if arrival.is_some() || self.process.try_wait().unwrap().is_some() {
                return arrival;
            }
        }
    }

    pub fn count(&self, text: &str) -> usize {
        self.seen.iter().filter(|seen| seen.contains(text)).count()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    /// The engines that this run has started.
    #[cfg(target_os = "linux")]
    pub fn engines(&self) -> Vec<Pid> {
        let parent = format!("\nPPid:\t{}\n", self.process.id());
        let is_child = |pid: &Pid| {
            let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero()));
            status.is_ok_and(|status| status.contains(&parent))
        };
        processes_naming("chperf-engine\0server").into_iter().filter(is_child).collect()
    }

    pub fn said(&self) -> String {
        fs::read_to_string(self.output.path()).unwrap()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub fn temporary_files(sandbox: &Sandbox) -> Vec<String> {
    names_in(sandbox, "tmp")
}

pub fn names_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[cfg(target_os = "linux")]
#[track_caller]
pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "never came true: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Waits until no process is left that runs in the sandbox's temporary folder.
#[cfg(target_os = "linux")]
#[track_caller]
pub fn expect_no_engines(sandbox: &Sandbox) {
    let folder = sandbox.path("tmp").display().to_string();
    eventually("the engines have ended", || processes_naming(&folder).is_empty());
}

#[cfg(target_os = "linux")]
fn processes_naming(text: &str) -> Vec<Pid> {
    let found = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        fs::read_to_string(entry.path().join("cmdline")).ok()?.contains(text).then_some(pid)
    });
    found.collect()
}
