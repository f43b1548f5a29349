//! Looks at a process that a test has caused to start, through Linux's `/proc`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::Sandbox;

pub fn script(sandbox: &Sandbox, name: &str, body: &str) -> PathBuf {
    let path = sandbox.write(name, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
    path
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(300), "gave up waiting until {what}");
        sleep(Duration::from_millis(50));
    }
}

pub struct Process(PathBuf);

impl Process {
    pub fn with_id(id: &str) -> Process {
        Process(PathBuf::from("/proc").join(id.trim()))
    }

    pub fn is_gone(&self) -> bool {
        !self.0.exists()
    }

    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap()
    }

    /// The local address of each of its TCP and UDP sockets, in the kernel's hex.
    pub fn addresses(&self) -> Vec<String> {
        ["tcp", "tcp6", "udp", "udp6"].iter().flat_map(|table| self.sockets(table, 9, 1)).collect()
    }

    pub fn socket_files(&self) -> Vec<PathBuf> {
        let folder = fs::read_link(self.0.join("cwd")).unwrap();
        self.sockets("unix", 6, 7).iter().map(|name| folder.join(name)).collect()
    }

    fn sockets(&self, table: &str, inode_column: usize, wanted_column: usize) -> Vec<String> {
        let descriptors = fs::read_dir(self.0.join("fd")).unwrap().flatten();
        let open: Vec<_> = descriptors.flat_map(|entry| fs::read_link(entry.path())).collect();
        let table = fs::read_to_string(self.0.join("net").join(table)).unwrap_or_default();
        let wanted = table.lines().filter_map(|line| {
            let cells = Vec::from_iter(line.split_whitespace());
            let is_own = open.contains(&format!("socket:[{}]", cells.get(inode_column)?).into());
            cells.get(wanted_column).filter(|_| is_own).map(|cell| cell.to_string())
        });
        wanted.collect()
    }
}
