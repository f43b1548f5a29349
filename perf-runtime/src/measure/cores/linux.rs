//! CPU clocks, run queues and affinity on Linux.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use itertools::Itertools;
use rustix::io::Errno;
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use super::queues::{ThreadTime, ThreadTimes};
use crate::plan::Sides;

/// An engine's process. A figure that cannot be read is zero: the engine has died, and the run that
/// it belongs to fails.
#[derive(Clone, Copy)]
pub struct Process {
    pid: Pid,
    clock: libc::clockid_t,
    /// The cores that it may use when it is not pinned.
    allowed: CpuSet,
}

impl Process {
    #[allow(unsafe_code)]
    pub fn find(pid: u32) -> Option<Process> {
        let pid = Pid::from_raw(pid.try_into().ok()?)?;
        let mut clock = 0;
        // SAFETY: the call only writes a clock id to the place given. rustix has no such call.
        let found = unsafe { libc::clock_getcpuclockid(pid.as_raw_pid(), &mut clock) } == 0;
        found.then_some(Process { pid, clock, allowed: sched_getaffinity(Some(pid)).ok()? })
    }

    pub fn cores(self) -> usize {
        self.allowed.count() as usize
    }

    /// The CPU time of all its threads. A thread that is running on another core is up to a tick behind.
    #[allow(unsafe_code)]
    pub fn cpu_time(self) -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call only writes a time to the place given.
        unsafe { libc::clock_gettime(self.clock, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    pub fn thread_times(self) -> ThreadTimes {
        let of = |thread: Pid| {
            let text = fs::read_to_string(format!("/proc/{}/task/{thread}/schedstat", self.pid));
            let (cpu, delay) = (text.ok()?.split(' '))
                .filter_map(|nanos| nanos.parse().ok().map(Duration::from_nanos))
                .next_tuple()?;
            Some((thread.as_raw_pid(), ThreadTime { cpu, delay }))
        };
        self.threads().filter_map(of).collect()
    }

    /// Whether any of its threads is running, ready to run, or waiting for the disk.
    pub fn has_work(self) -> bool {
        self.threads().any(|thread| {
            let stat = fs::read_to_string(format!("/proc/{}/task/{thread}/stat", self.pid));
            stat.is_ok_and(|stat| {
                stat.rsplit_once(") ").is_some_and(|it| it.1.starts_with(['R', 'D']))
            })
        })
    }

    pub fn forget_peak_memory(self) {
        // If this fails the peak is the process's highest ever, which only makes us more careful.
        let _ = fs::write(format!("/proc/{}/clear_refs", self.pid), "5");
    }

    /// The bytes that it has freed since its peak, and would need again for another run.
    pub fn memory_given_back(self) -> u64 {
        let kilobytes = |name| field(format!("/proc/{}/status", self.pid), name).unwrap_or(0);
        kilobytes("VmHWM:").saturating_sub(kilobytes("VmRSS:")) * 1024
    }

    fn threads(self) -> impl Iterator<Item = Pid> {
        let entries = fs::read_dir(format!("/proc/{}/task", self.pid)).into_iter().flatten();
        entries.filter_map(|entry| Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?))
    }

    fn confine(self, cores: &CpuSet) -> io::Result<()> {
        // A thread born meanwhile inherits the old set, so go round until none is new.
        let mut done = HashSet::new();
        loop {
            let new: Vec<_> = self.threads().filter(|thread| done.insert(*thread)).collect();
            if new.is_empty() {
                return Ok(());
            }
            for thread in new {
                match sched_setaffinity(Some(thread), cores) {
                    Ok(()) | Err(Errno::SRCH) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
    }
}

/// Both engines on one core, until this is dropped.
///
/// The calling thread joins them: no engine thread is then running while it reads their clocks,
/// which makes the readings exact.
pub struct SharedCore {
    processes: Sides<Process>,
    caller: (Pid, CpuSet),
}

impl SharedCore {
    pub fn pin(processes: Sides<Process>) -> io::Result<SharedCore> {
        let shared =
            SharedCore { processes, caller: (rustix::thread::gettid(), sched_getaffinity(None)?) };
        // The scheduler has already put us on a core that was free.
        let mut core = CpuSet::new();
        core.set(sched_getcpu());
        sched_setaffinity(None, &core)?;
        processes.iter().try_for_each(|(_, process)| process.confine(&core))?;
        Ok(shared)
    }
}

impl Drop for SharedCore {
    fn drop(&mut self) {
        // These are the sets that each had before, so only a dead process refuses.
        for (_, process) in self.processes.iter() {
            let _ = process.confine(&process.allowed);
        }
        let _ = sched_setaffinity(Some(self.caller.0), &self.caller.1);
    }
}

/// What the machine, and the container if there is one, can still give.
pub fn free_memory() -> u64 {
    let machine = field("/proc/meminfo", "MemAvailable:").unwrap_or(0) * 1024;
    let container = || -> Option<u64> {
        let group = Path::new("/sys/fs/cgroup");
        let limit: u64 = fs::read_to_string(group.join("memory.max")).ok()?.trim().parse().ok()?;
        Some(limit.saturating_sub(field(group.join("memory.stat"), "anon ")?))
    };
    container().map_or(machine, |container| container.min(machine))
}

/// The number after `name` in one of the kernel's listings.
fn field(path: impl AsRef<Path>, name: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_running_process_has_work_and_an_ended_one_has_none() {
        assert!(Process::find(std::process::id()).unwrap().has_work());
        let mut ended = Command::new("true").stdin(Stdio::null()).spawn().unwrap();
        let process = Process::find(ended.id()).unwrap();
        let exited =
            rustix::process::WaitIdOptions::EXITED | rustix::process::WaitIdOptions::NOWAIT;
        rustix::process::waitid(rustix::process::WaitId::Pid(process.pid), exited).unwrap();
        assert!(!process.has_work());
        ended.wait().unwrap();
    }
}
