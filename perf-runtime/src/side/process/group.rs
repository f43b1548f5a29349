//! A process group that cannot outlive us.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::side::child;

/// Its leader is a shell that waits for our end of a pipe to close, as it does however we end,
/// and then kills the group. Being a group of its own, it does not get the terminal's Ctrl-C.
pub(in crate::side) struct Group {
    leader: Child,
}

impl Group {
    pub fn new() -> io::Result<Group> {
        let leader = child::command("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0"])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Group { leader })
    }

    /// Makes the process that `command` starts join the group.
    pub fn add(&self, command: &mut Command) {
        command.process_group(self.leader.id() as i32);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // The leader has not been waited for, so its id still means this group.
        _ = kill_process_group(Pid::from_child(&self.leader), Signal::KILL);
        _ = self.leader.wait();
    }
}
