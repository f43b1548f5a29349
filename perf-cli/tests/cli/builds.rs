//! `release:`, `commit:` and `pr:` sides. Every run has `CHPERF_MIRROR` set to a site on loopback.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{Ran, Sandbox, Server, Site, Visit};

const LIST: &str = "data/version_date.tsv";
const RELEASES: &str = "v25.10.1.3-stable\t2025-10-31\nv25.8.10.7-lts\t2025-10-08\n\
                        v25.8.4.13-lts\t2025-09-19\nv18.16.1-stable\t2018-12-20\n";
const PACKAGE: &str = "tgz/lts/clickhouse-common-static-25.8.10.7-amd64.tgz";
const SHA: &str = "0123456789abcdef0123456789abcdef01234567";
const GITHUB: &str = "repos/ClickHouse/ClickHouse";
const SCRIPT: &[u8] = b"#!/bin/sh\necho ClickHouse local version 25.8.10.7\n";

/// Serves the sandbox's folder `site`. Like S3, it answers 403 for what is not there.
struct Mirror {
    sandbox: Sandbox,
    site: Site,
}

impl Mirror {
    fn new() -> Mirror {
        Mirror::sending(|visit, file| visit.reply("200 OK", file))
    }

    fn sending(send: impl Fn(Visit, Vec<u8>) + Send + Sync + 'static) -> Mirror {
        let sandbox = Sandbox::new();
        let root = sandbox.path("site");
        let site = Site::start(move |visit| match fs::read(root.join(&visit.target[1..])) {
            Ok(file) => send(visit, file),
            Err(_) if visit.target.contains(GITHUB) => visit.reply("404 Not Found", ""),
            Err(_) => visit.reply("403 Forbidden", ""),
        });
        let mirror = Mirror { sandbox, site };
        mirror.publish(LIST, RELEASES);
        mirror
    }

    fn publish(&self, path: &str, content: impl AsRef<[u8]>) {
        self.sandbox.write(&format!("site/{path}"), content);
    }

    fn withdraw(&self, path: &str) {
        fs::remove_file(self.sandbox.path("site").join(path)).unwrap();
    }

    /// Packs the binary as ClickHouse does, and publishes the checksum beside it.
    fn publish_package(&self, path: &str, binary: &[u8]) {
        let file = path.rsplit('/').next().unwrap();
        let folder = file.trim_end_matches(".tgz").trim_end_matches("-amd64");
        let binary = self.sandbox.write(&format!("{folder}/usr/bin/clickhouse"), binary);
        fs::set_permissions(binary, Permissions::from_mode(0o755)).unwrap();
        let run = |program, args: &[&str]| Ran::of(self.sandbox.program(program).args(args));
        run("tar", &["-czf", file, folder]).expect_code(0);
        self.publish(path, fs::read(self.sandbox.path(file)).unwrap());
        self.publish(&format!("{path}.sha512"), run("sha512sum", &[file]).expect_code(0).stdout);
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(args);
        command.env("CHPERF_MIRROR", &self.site.url).env("CHPERF_CACHE", "cache");
        command
    }

    fn engine(&self, args: &[&str]) -> Ran {
        Ran::of(self.command(&["engine"]).args(args))
    }

    /// Fetches the build, and returns the binary's content.
    #[track_caller]
    fn fetched(&self, build: &str) -> Vec<u8> {
        fs::read(self.engine(&["fetch", build]).expect_code(0).stdout.trim()).unwrap()
    }

    /// The fetch must fail with this message, and leave nothing but a lock.
    #[track_caller]
    fn refuses(&self, build: &str, message: &str) {
        self.engine(&["fetch", build]).expect_code(3).expect_text(message);
        let entries = fs::read_dir(self.sandbox.path("cache/engines")).into_iter().flatten();
        for entry in entries.map(|entry| entry.unwrap().path()) {
            assert_eq!(entry.extension().unwrap(), "lock", "{entry:?}");
        }
    }
}

/// Like a build from CI, it replaces itself with the real binary when it first runs.
fn self_extracting(binary: &[u8]) -> Vec<u8> {
    let script = "#!/bin/sh\ntail -n +3 \"$0\" >\"$0.new\" && chmod +x \"$0.new\" && \
                  mv \"$0.new\" \"$0\" && echo ClickHouse local version; exit\n";
    [script.as_bytes(), binary].concat()
}

#[test]
#[ignore = "needs clickhouse-server"]
fn a_release_runs_against_a_pull_request_and_then_from_the_cache() {
    let (mirror, binary) = (Mirror::new(), fs::read(Server::PROGRAM).unwrap());
    mirror.publish_package("tgz/stable/clickhouse-common-static-18.16.1-amd64.tgz", &binary);
    mirror.publish(&format!("{GITHUB}/pulls/7"), format!(r#"{{"head": {{"sha": "{SHA}"}}}}"#));
    let build = format!("PRs/7/{SHA}/pr/build_amd_release/clickhouse");
    mirror.publish(&build, self_extracting(&binary));
    mirror.sandbox.write("q.sql", "SELECT 1");
    let run = |sides: [&str; 2]| {
        let mut run = mirror.command(&["run", "q.sql", "--max-runs=0", "--no-inspect"]);
        Ran::of(run.args(["--reference", sides[0], "--tested", sides[1]])).expect_code(0)
    };

    let exact = format!("pr:7@{SHA}");
    run(["release:18.16", "pr:7"]).expect_text(&format!("pr:7 is {exact}"));
    let sides = &mirror.sandbox.report()["runs"][0]["sides"];
    assert_eq!(sides["reference"]["address"], "release:18.16.1");
    assert_eq!(sides["reference"]["version"], "18.16.1");
    assert_eq!(sides["tested"]["address"], exact);

    let requests = mirror.site.count("GET ");
    run([&exact, &exact]);
    assert_eq!(mirror.site.count("GET "), requests);
}

#[test]
#[ignore = "needs clickhouse-server"]
fn bisect_steps_over_a_release_that_cannot_be_fetched() {
    let (mirror, binary) = (Mirror::new(), fs::read(Server::PROGRAM).unwrap());
    for version in ["18.16.1", "25.10.1.3"] {
        let path = format!("tgz/stable/clickhouse-common-static-{version}-amd64.tgz");
        mirror.publish_package(&path, &binary);
    }
    mirror.sandbox.write("q.sql", "SELECT 1");
    let bisect =
        ["bisect", "q.sql", "--reference=release:18.16", "--threshold=2000", "--no-inspect"];
    Ran::of(&mut mirror.command(&bisect))
        .expect_code(0)
        .expect_text("bisect: no change was found from 18.16 to 25.10")
        .expect_text("bisect: 25.8 cannot run it: ");
}

#[test]
fn a_series_is_its_newest_release_or_else_the_newest_in_the_cache() {
    let mirror = Mirror::new();
    mirror.publish_package(PACKAGE, b"newest");
    mirror.publish_package(&PACKAGE.replace("10.7", "4.13"), b"older");
    assert_eq!(mirror.fetched("release:25.8.4.13"), b"older");
    assert_eq!(mirror.fetched("release:25.8"), b"newest");
    assert_eq!(mirror.fetched("release:25.8"), b"newest");
    assert_eq!(mirror.site.count(&format!("{PACKAGE} ")), 1);

    let list = mirror.engine(&["list", "--releases"]).expect_code(0).stdout;
    let row = |side: &str| list.lines().find(|line| line.starts_with(side)).unwrap().to_owned();
    assert!(row("release:25.8 ").contains("LTS") && row("release:25.8 ").contains("25.8.10.7"));
    assert!(!row("release:25.10 ").contains("LTS"), "{list}");

    mirror.withdraw(LIST);
    let ran = mirror.engine(&["fetch", "release:25.8"]).expect_code(0);
    ran.expect_text("from the cache").expect_text("release:25.8 is release:25.8.10.7");

    let requests = mirror.site.count("GET ");
    assert_eq!(mirror.fetched("release:25.8.4.13"), b"older");
    mirror.engine(&["list"]).expect_text("release:25.8.4.13").expect_text("release:25.8.10.7");
    mirror.engine(&["remove", "release:25.1"]).expect_text("release:25.1 was not fetched");
    let removed = mirror.engine(&["remove", "release:25.8"]).expect_code(0).stdout;
    assert_eq!(removed.matches("removed").count(), 2);
    assert!(!mirror.engine(&["list"]).says("release:25.8."));
    assert_eq!(mirror.site.count("GET "), requests);
}

#[test]
fn older_layouts_and_short_commits_are_found() {
    let mirror = Mirror::new();
    let old = "tgz/stable/clickhouse-common-static-18.16.1.tgz";
    mirror.publish_package(old, b"old");
    mirror.withdraw(&format!("{old}.sha512"));
    mirror.engine(&["fetch", "release:18.16"]).expect_code(0).expect_text("has no checksum");

    let build = |folder: &str| format!("{folder}/build_amd_release/clickhouse");
    mirror.publish(&format!("{GITHUB}/commits/0123456"), format!(r#"{{"sha": "{SHA}"}}"#));
    for (name, folder) in [
        ("commit:0123456".to_owned(), format!("REFs/master/{SHA}/masterci")),
        (format!("commit:{SHA}"), format!("REFs/master/{SHA}")),
        ("pr:7@0123456".to_owned(), format!("PRs/7/{SHA}")),
    ] {
        mirror.publish(&build(&folder), self_extracting(folder.as_bytes()));
        assert_eq!(mirror.fetched(&name), folder.as_bytes());
        mirror.engine(&["remove", &name]).expect_text("removed");
        mirror.withdraw(&build(&folder));
    }
}

#[test]
fn a_pull_request_is_never_an_earlier_push_from_the_cache() {
    let mirror = Mirror::new();
    mirror.publish(&format!("PRs/7/{SHA}/pr/build_amd_release/clickhouse"), SCRIPT);
    mirror.fetched(&format!("pr:7@{SHA}"));
    mirror.publish(&format!("{GITHUB}/pulls/7"), "<html>Sign in</html>");
    mirror.engine(&["fetch", "pr:7"]).expect_code(3).expect_text("names no commit");
}

#[test]
fn what_does_not_exist_is_explained() {
    let mirror = Mirror::new();
    mirror.refuses("release:25.9", "The nearest are 18.16, 25.8, 25.10");
    mirror.refuses("release:25.8.5.1", "The nearest are 25.8.4.13, 25.8.10.7");
    mirror.refuses("release:25.8", &format!("no binary is published at {}/", mirror.site.url));
    mirror.refuses(&format!("commit:{SHA}"), "merge commits of master");
    mirror.refuses(&format!("pr:7@{SHA}"), "may be running still");
    mirror.refuses("pr:7", "GitHub does not know it");
    mirror.engine(&["fetch", "release:latest"]).expect_code(2).expect_text("release:25.8.4.13");

    mirror.sandbox.write("q.sql", "SELECT 1");
    let run = |side| Ran::of(&mut mirror.command(&["run", "q.sql", "--reference=none", side]));
    run("--tested=release:25.9").expect_code(3).expect_text("The nearest are");
    run("--tested=commit:master").expect_code(2).expect_text("hexadecimal");
    mirror.publish(LIST, "<html>Sign in</html>");
    mirror.refuses("release:25.8", "is no list of releases");
}

#[test]
fn a_damaged_download_leaves_nothing() {
    let mirror = Mirror::new();
    mirror.publish_package(PACKAGE, SCRIPT);
    mirror.publish(PACKAGE, "other bytes");
    mirror.refuses("release:25.8", "is damaged or altered");
    mirror.withdraw(&format!("{PACKAGE}.sha512"));
    mirror.refuses("release:25.8", ".sha512 answers");
    // Only a package under the older name may lack its checksum.
    mirror.withdraw(PACKAGE);
    mirror.publish(&PACKAGE.replace("-amd64", ""), "other bytes");
    mirror.refuses("release:25.8", "could not be unpacked");

    let build = format!("REFs/master/{SHA}/masterci/build_amd_release/clickhouse");
    mirror.publish(&build, "#!/bin/sh\necho no space left >&2; exit 1");
    mirror.refuses(&format!("commit:{SHA}"), "no space left");
    mirror.publish(&build, b"\x7fELF");
    mirror.refuses(&format!("commit:{SHA}"), "clickhouse holds d");
}

#[test]
fn a_download_that_keeps_breaking_leaves_nothing() {
    let mirror = Mirror::sending(|visit, file| match visit.target.ends_with(".tgz") {
        true => visit.reply_in_part("200 OK", &file, file.len() / 2),
        false => visit.reply("200 OK", file),
    });
    mirror.publish_package(PACKAGE, SCRIPT);
    mirror.refuses("release:25.8", "the download broke off");
    assert_eq!(mirror.site.count(PACKAGE), 5);
}

#[test]
fn a_download_outlasts_a_busy_site_a_broken_connection_and_a_redirect() {
    let attempts = AtomicUsize::new(0);
    let mirror = Mirror::sending(move |visit, file| {
        let attempt =
            visit.target.ends_with(".tgz").then(|| attempts.fetch_add(1, Ordering::SeqCst));
        match attempt {
            Some(0) => visit.reply("503 Service Unavailable", ""),
            Some(1) => visit.reply_in_part("200 OK", &file, file.len() / 2),
            Some(_) => visit.reply("302 Found\r\nLocation: /moved", ""),
            None => visit.reply("200 OK", file),
        }
    });
    mirror.publish_package(PACKAGE, SCRIPT);
    mirror.publish("moved", fs::read(mirror.sandbox.path("site").join(PACKAGE)).unwrap());
    assert_eq!(mirror.fetched("release:25.8"), SCRIPT);
}
