//! Tells which processes belong to one `cargo test` or `cargo nextest run`.

use std::env;
use std::os::unix::process::parent_id;

/// The command that started this process, and may start others like it.
#[derive(Clone, Debug, PartialEq)]
pub enum Invocation {
    Alone,
    /// Cargo starts a process for each test binary. The id is the same in all of them, and unique.
    Cargo(String),
    /// Nextest starts a process for each test.
    Nextest(String),
}

impl Invocation {
    pub fn of_this_test_binary() -> Invocation {
        match env::var("NEXTEST_RUN_ID") {
            Ok(id) => Invocation::Nextest(id),
            Err(_) => cargo_identity(parent_id()).map_or(Invocation::Alone, Invocation::Cargo),
        }
    }

    pub fn shared_id(&self) -> Option<&str> {
        match self {
            Invocation::Alone => None,
            Invocation::Cargo(id) | Invocation::Nextest(id) => Some(id),
        }
    }
}

/// Process ids repeat, above all in containers, so the start time is part of it.
#[cfg(target_os = "linux")]
fn cargo_identity(pid: u32) -> Option<String> {
    /// `starttime` is the 22nd field, and the first two have been cut off.
    const START_TIME: usize = 19;
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (_, fields) = stat.rsplit_once(" (cargo) ")?;
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    Some(format!("{boot} {pid} {}", fields.split(' ').nth(START_TIME)?))
}

#[cfg(not(target_os = "linux"))]
fn cargo_identity(pid: u32) -> Option<String> {
    let args = ["-o", "lstart=", "-o", "comm=", "-p", &pid.to_string()];
    let output = std::process::Command::new("ps").args(args).output().ok()?;
    let line = String::from_utf8_lossy(&output.stdout);
    line.trim().ends_with("cargo").then(|| format!("{pid} {line}"))
}
