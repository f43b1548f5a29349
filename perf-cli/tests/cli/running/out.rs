//! Checks what becomes of the files in `--out`, and of a `--lock` file that users share.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::GREEN_REPORT;
use super::checkpoint::Checkpoint;
use super::disk::Disk;
use super::live::{Live, eventually, names_in};
use crate::support::{Ran, Sandbox};

const FILES: [&str; 4] = ["junit.xml", "report.html", "report.json", "report.md"];
const RUN: [&str; 5] = ["run", "q.sql", "--max-runs=0", "--reference=none", "--history=off"];

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    sandbox.write("green.json", GREEN_REPORT);
    sandbox
}

fn render(sandbox: &Sandbox) -> Ran {
    sandbox.chperf(&["report", "green.json", "--out", "out"])
}

#[test]
fn a_users_own_file_is_never_replaced() {
    for (name, text) in [
        ("report.md", &b"### Notes on chperf\n"[..]),
        ("report.md", b"\xff\xfe#\0"),
        ("report.html", b"<title>chperf notes</title>"),
        ("report.json", br#"{"format": 2, "status": "green"}"#),
        ("junit.xml", br#"<testsuites name="nextest-run"/>"#),
    ] {
        let sandbox = sandbox();
        let path = sandbox.write(&format!("out/{name}"), text);
        for ran in [sandbox.chperf(&RUN), render(&sandbox)] {
            ran.expect_code(2).expect_text(&format!("{name} is not a report that chperf wrote"));
        }
        assert_eq!(fs::read(path).unwrap(), text);
        assert_eq!(names_in(&sandbox, "out"), [name]);
    }

    let sandbox = sandbox();
    fs::create_dir(sandbox.path("out")).unwrap();
    symlink("../elsewhere", sandbox.path("out/report.md")).unwrap();
    render(&sandbox).expect_code(2);
    assert!(sandbox.path("out/report.md").is_symlink());
}

#[test]
fn our_files_are_replaced_however_they_were_saved_and_by_whichever_release() {
    let sandbox = sandbox();
    let replaces = || {
        render(&sandbox).expect_code(0);
        assert_eq!(names_in(&sandbox, "out"), FILES);
    };
    replaces();
    for path in FILES.map(|name| format!("out/{name}")) {
        sandbox.write(&path, format!("\u{feff}{}", sandbox.read(&path).replace('\n', "\r\n")));
    }
    replaces();
    FILES.iter().for_each(|name| sandbox.cut_short(&format!("out/{name}")));
    sandbox.write("out/report.md", "");
    replaces();
    sandbox.write("out/report.json", format!("{:#}", sandbox.report()));
    replaces();

    // Release 04a386b began its files like this.
    let released = include_str!("../../compatibility/04a386b/project/report.json");
    sandbox.write("out/report.json", released);
    sandbox.write("out/report.md", "### ❌ chperf red: 1 test (1 red)\n");
    sandbox.write("out/report.html", "<!doctype html>\n<title>chperf skipped: no tests</title>");
    sandbox.write("out/junit.xml", "<?xml version=\"1.0\"?>\n<testsuites name=\"chperf\" tests=");
    replaces();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_leaves_no_earlier_report_but_one_that_is_being_merged() {
    let sandbox = sandbox();
    let disk = Disk::holding(&sandbox, &["out"]);
    sandbox.write("out/mine.md", "mine");
    for (args, code, left) in [
        (&RUN[..], 2, &["mine.md"][..]),
        (&["report", "green.json", "--out", "out"], 3, &["mine.md"]),
        (&["report", "out", "green.json", "--out", "out"], 3, &["mine.md", "report.json"]),
    ] {
        disk.make_room();
        render(&sandbox).expect_code(0);
        disk.fill(0);
        sandbox.chperf(args).expect_code(code).expect_text("No space left");
        assert_eq!(names_in(&sandbox, "out"), left);
    }
}

#[test]
fn a_new_lock_file_is_open_to_other_users_whatever_the_umask() {
    let sandbox = sandbox();
    let launcher = ["sh", "-c", r#"umask 077; exec "$@""#, "sh"];
    Live::launch(&sandbox, &launcher, &RUN).finish(&Checkpoint::gate()).expect_code(0);
    assert_eq!(sandbox.path("lock").metadata().unwrap().permissions().mode() & 0o777, 0o666);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_user_who_may_only_read_the_lock_file_takes_turns() {
    let sandbox = sandbox();
    let other_user = File::create(sandbox.path("lock")).unwrap();
    other_user.set_permissions(Permissions::from_mode(0o444)).unwrap();
    other_user.lock().unwrap();
    // In a namespace of its own, even root must obey the file's mode.
    let mut live = Live::launch(&sandbox, &["unshare", "--user"], &RUN);
    eventually("it has tried the lock", || live.said().ends_with('\n'));
    assert!(live.said().contains("another run is measuring"), "{}", live.said());
    other_user.unlock().unwrap();
    live.finish(&Checkpoint::gate()).expect_code(0);
}
