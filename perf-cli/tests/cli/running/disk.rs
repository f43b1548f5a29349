//! A real disk that a test can fill: a small tmpfs in a mount namespace of its own.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use crate::support::Sandbox;

pub struct Disk {
    /// It keeps the namespace until its input closes.
    holder: Child,
    holder_id: String,
    filler: PathBuf,
}

impl Disk {
    /// Puts these folders of the sandbox on the disk, behind symbolic links.
    pub fn holding(sandbox: &Sandbox, folders: &[&str]) -> Disk {
        let script =
            "mkdir disk && mount -t tmpfs -o size=16m disk disk && echo mounted && read -r _";
        let mut unshare = sandbox.program("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", script]);
        let mut holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "this test needs user namespaces");
        let holder_id = holder.id().to_string();
        let root =
            PathBuf::from(format!("/proc/{holder_id}/root{}/disk", sandbox.root().display()));
        for folder in folders {
            fs::create_dir(root.join(folder)).unwrap();
            symlink(root.join(folder), sandbox.path(folder)).unwrap();
        }
        Disk { holder, holder_id, filler: root.join("filler") }
    }

    /// The start of a command that sees the disk even if it resolves those links.
    pub fn launcher(&self) -> [&str; 7] {
        let id = &self.holder_id;
        ["nsenter", "--target", id, "--user", "--mount", "--preserve-credentials", "--wd"]
    }

    /// Leaves room for so many pages of 4 KiB.
    pub fn fill(&self, pages: u64) {
        let mut filler = File::create(&self.filler).unwrap();
        let full = io::copy(&mut io::repeat(0), &mut filler).unwrap_err();
        assert_eq!(full.kind(), ErrorKind::StorageFull);
        filler.set_len(filler.metadata().unwrap().len() - pages * 4096).unwrap();
    }

    pub fn make_room(&self) {
        File::create(&self.filler).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        _ = self.holder.wait();
    }
}
