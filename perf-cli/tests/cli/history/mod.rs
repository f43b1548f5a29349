//! Tests history, in a folder and on a server.

mod folder;
pub mod nights;

use std::fs;

use nights::{AWKWARD, Night};
use serde_json::Value;

use crate::on_each_version;
use crate::support::{Ran, Sandbox, Server, Version};

/// The tables as the first release wrote them. It is never edited: a new format adds a file.
const FORMAT_1: &str = include_str!("format-1.sql");
/// This has no FINAL, so a row that was stored twice counts twice.
pub const COUNTS: &str = "SELECT (SELECT count() FROM test_times), (SELECT count() FROM query_metrics), \
                      (SELECT count() FROM raw_runs)";

struct History<'a> {
    sandbox: &'a Sandbox,
    place: &'a str,
}

impl History<'_> {
    fn ask(&self, args: &[&str]) -> Ran {
        Ran::of(self.sandbox.command(&["history"]).args(args).env("PERF_HISTORY", self.place))
    }

    #[track_caller]
    fn text(&self, args: &[&str]) -> String {
        self.ask(args).expect_code(0).stdout
    }

    /// Returns each line with single spaces, and without the bars.
    #[track_caller]
    fn show(&self, args: &[&str]) -> Vec<String> {
        let text = self.text(&[&["show"], args].concat()).replace('█', "");
        text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
    }
}

fn holding(lines: &[String], text: &str) -> Vec<String> {
    lines.iter().filter(|line| line.contains(text)).cloned().collect()
}

fn stores_once_and_tells_what_happened(history: &History) {
    history.sandbox.write("march.json", nights::march().to_string());
    let uploaded = history.text(&["upload", "march.json", "march.json"]);
    let lines = Vec::from_iter(uploaded.lines());
    assert!(lines[0].contains("added: 36,") && lines[1].contains("added: 0,"), "{uploaded}");
    assert_eq!(history.text(&["sql", COUNTS]), "36\t51\t204\n");

    let lines = history.show(&["joins", "scan"]);
    let runs = holding(&lines, "2026-03-");
    assert_eq!(runs.len(), 18);
    assert_eq!(runs[2], "2026-03-03 01:00 26.7 0 100.0 ms +0.0% same");
    assert_eq!(runs[3], "2026-03-04 01:00 26.7 1 100.0 ms +0.0% same");
    assert_eq!(
        holding(&lines, "shift"),
        ["2026-03-07 01:00 26.7 1 200.0 ms +0.0% same <- lasting shift of +100.0%"]
    );
    assert_eq!(
        holding(&lines, "!"),
        [r#"2026-03-13 01:00 26.7 1 600.0 ms +0.0% same ! CPU: "Fast" -> "Slow""#]
    );

    let relative = history.show(&["joins", "1", "--relative"]);
    assert_eq!([holding(&relative, "0.200x").len(), holding(&relative, "0.400x").len()], [6, 12]);
    assert_eq!(
        holding(&history.show(&[]), "since"),
        ["joins 18 2026-03-18 01:00 2 +100.0% since 2026-03-07 01:00 in scan"]
    );

    let text = "SELECT DISTINCT hex(query_display_name) FROM raw_runs \
                WHERE test = 'joins' AND query_index = 0 AND run_id = 'night9'";
    let hex: String = AWKWARD.bytes().map(|byte| format!("{byte:02X}")).collect();
    assert_eq!(history.text(&["sql", text]).trim(), hex);
}

#[test]
fn of_two_shifts_in_one_run_the_larger_is_named() {
    let history = History { sandbox: &Sandbox::new(), place: "kept" };
    let nights = (1..=8).map(|day| {
        let (host, scan) = if day < 5 { (1.0, 0.1) } else { (2.26, 0.1 * 1.56 / 2.26) };
        Night { day, cpu: "Fast", host, scan: (1, scan) }
    });
    let mut report = nights::report(&Vec::from_iter(nights));
    for test in report["tests"].as_array_mut().unwrap() {
        test["queries"][0]["name"] = "totals".into();
    }
    history.sandbox.write("nights.json", report.to_string());
    history.ask(&["upload", "nights.json"]).expect_code(0);
    assert_eq!(
        holding(&history.show(&[]), "joins"),
        ["joins 8 2026-03-08 01:00 2 +126.0% since 2026-03-05 01:00 in totals, and 1 more"]
    );
}

fn reads_and_extends_the_sample(history: &History) {
    let night = Night { day: 3, cpu: "Fast", host: 1.0, scan: (1, 0.3) };
    history.sandbox.write("night.json", nights::report(&[night]).to_string());
    history.ask(&["upload", "night.json"]).expect_code(0).expect_text("added: 2,");
    assert_eq!(
        holding(&history.show(&["joins", "scan", "--relative"]), "2026-03-"),
        [
            "2026-03-01 01:00 26.7 0 0.200x +0.0% same",
            "2026-03-02 01:00 26.7 0 0.200x +0.0% same",
            "2026-03-03 01:00 26.7 1 0.600x +0.0% same",
        ]
    );
}

#[test]
fn a_folder_stores_once_follows_a_name_and_tells_a_shift_from_a_new_machine() {
    stores_once_and_tells_what_happened(&History { sandbox: &Sandbox::new(), place: "kept" });
}

on_each_version!(a_server_does_the_same_over_either_protocol);

fn a_server_does_the_same_over_either_protocol(version: Version) {
    let (sandbox, server) = (&Sandbox::new(), version.start());
    stores_once_and_tells_what_happened(&History { sandbox, place: &server.http() });
    server.query("CREATE DATABASE own");
    stores_once_and_tells_what_happened(&History { sandbox, place: &(server.tcp() + "/own") });
    for database in ["chperf_history", "own"] {
        assert_eq!(server.query(&format!("SELECT count() FROM {database}.test_times")), "36\n");
    }
}

on_each_version!(a_real_runs_many_rows_are_stored_alike_over_either_protocol);

fn a_real_runs_many_rows_are_stored_alike_over_either_protocol(version: Version) {
    let (sandbox, server) = (&Sandbox::new(), version.start());
    let mut report: Value = serde_json::from_str(include_str!("../reports/format-1.json")).unwrap();
    let tests = report["tests"].as_array_mut().unwrap();
    let lookup = tests.iter_mut().find(|test| test["name"] == "lookup").unwrap();
    lookup["queries"][0]["text"] = "ю".repeat(1000).into();
    lookup["queries"][0]["sides"]["tested"]["usage"]["bytes_read"] = (1_u64 << 40).into();
    sandbox.write("real.json", report.to_string());
    server.query("CREATE DATABASE own");
    let [http, tcp] = [server.http(), server.tcp() + "/own"].map(|place| {
        let history = History { sandbox, place: &place };
        history.text(&["upload", "real.json"]);
        history.text(&["sql", COUNTS])
    });
    assert_eq!(http, tcp);
}

#[test]
fn real_runs_are_kept_with_their_labels_without_being_asked() {
    let sandbox = &Sandbox::new();
    sandbox.write("suite/calibration.sql", "SELECT 0");
    for above in ["", "SELECT 2;"] {
        let named = "-- chperf: name scan\nSELECT sum(number) FROM numbers(1000)";
        sandbox.write("suite/joins.sql", format!("{above}\n{named}"));
        let mut run = sandbox.command(&["run", "suite", "--nightly", "--max-runs=2"]);
        run.args(["--workflow-name=Night", "--instance-type=m7i", "--image=ami-1"]);
        Ran::of(run.env_remove("PERF_HISTORY")).expect_code(0);
    }
    let history = History { sandbox, place: ".perf-history" };
    history.ask(&["upload", "out"]).expect_code(0).expect_text("added: 0,");

    // A CI cache may restore the folder in this way.
    fs::rename(sandbox.path(".perf-history"), sandbox.path("moved")).unwrap();
    let history = History { sandbox, place: "moved" };
    let labels = "SELECT workflow_name, instance_type, image, kernel, format_version, count() \
                  FROM test_times GROUP BY ALL";
    let kernel = &sandbox.report()["runs"][0]["machine"]["kernel"];
    let expected = format!("Night\tm7i\tami-1\t{}\t1\t4\n", kernel.as_str().unwrap());
    assert_eq!(history.text(&["sql", labels]), expected);
    let rows = history.show(&["joins", "scan", "--metric=read_rows", "--workflow=Night"]);
    let counts =
        [" 0 1000 ", " 1 1000 "].map(|index_and_rows| holding(&rows, index_and_rows).len());
    assert_eq!(counts, [1, 1], "{rows:#?}");
    let relative = history.show(&["joins", "scan", "--relative"]);
    assert_eq!(holding(&relative, "x ").len(), 3, "the heading and two runs: {relative:#?}");
}

#[test]
fn a_folder_that_cannot_be_written_is_red_and_the_upload_can_be_repeated() {
    let sandbox = &Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    sandbox.write("file", "mine");
    let ran = sandbox.chperf(&["run", "q.sql", "--max-runs=1", "--history=file"]);
    ran.expect_code(3).expect_text("chperf history upload");
    assert_eq!(sandbox.report()["status"], "red");
    assert_eq!(sandbox.read("file"), "mine");
    let history = History { sandbox, place: "folder" };
    history.ask(&["upload", "out/report.json"]).expect_code(0).expect_text("added: 1,");
}

on_each_version!(a_failed_upload_is_red_shows_no_password_and_is_finished_by_repeating_it);

fn a_failed_upload_is_red_shows_no_password_and_is_finished_by_repeating_it(version: Version) {
    let (sandbox, server) = (&Sandbox::new(), version.start());
    let url = |login: &str| server.http().replace("://", &format!("://{login}@"));
    sandbox.write("q.sql", "SELECT 1");
    let run = |place: &str| sandbox.chperf(&["run", "q.sql", "--max-runs=1", "--history", place]);
    let ran = run(&url("guarded:mistyped-w0rd")).expect_code(3).expect_text("history upload");
    assert_eq!(sandbox.report()["status"], "red");
    assert!(ran.says("PERF_HISTORY_PASSWORD") && !ran.says("w0rd"), "{ran}");
    for name in ["report.json", "report.html", "report.md", "junit.xml"] {
        let text = sandbox.read(&format!("out/{name}"));
        assert!(text.contains("the upload to the history") && !text.contains("w0rd"), "{name}");
    }

    let upload = || {
        let mut upload =
            sandbox.command(&["history", "upload", "out", "--history", &url("guarded")]);
        Ran::of(upload.env("PERF_HISTORY_PASSWORD", Server::PASSWORD)).expect_code(0)
    };
    let history = History { sandbox, place: &server.http() };
    upload().expect_text("added: 1,");
    let whole = history.text(&["sql", COUNTS]);
    // This is what an upload leaves if it is cut off before the last table.
    server.query("TRUNCATE TABLE chperf_history.query_metrics");
    upload().expect_text("added: 1,");
    upload().expect_text("added: 0,");
    assert_eq!(history.text(&["sql", COUNTS]), whole);

    run(&server.http()).expect_code(0);
    assert_eq!(server.query("SELECT count() FROM chperf_history.test_times"), "2\n");
}

#[test]
fn format_1_in_a_folder_of_an_older_engine_still_opens() {
    let sandbox = &Sandbox::new();
    let qualified =
        ["CREATE TABLE ", "INSERT INTO "].iter().fold(FORMAT_1.to_owned(), |sql, start| {
            sql.replace(start, &format!("{start}chperf_history."))
        });
    sandbox.write("sample.sql", format!("CREATE DATABASE chperf_history;\n{qualified}"));
    sandbox.write("q.sql", "SELECT 1");
    let mut load = sandbox.command(&["run", "q.sql", "--init=sample.sql", "--data=kept"]);
    Ran::of(load.args(["--reference=none", "--tested=embedded:26.5", "--max-runs=0"]))
        .expect_code(0);
    fs::rename(sandbox.path("kept/tested"), sandbox.path("kept/engine")).unwrap();
    reads_and_extends_the_sample(&History { sandbox, place: "kept" });
}

on_each_version!(format_1_on_a_server_still_opens_and_what_is_not_ours_is_left_alone);

fn format_1_on_a_server_still_opens_and_what_is_not_ours_is_left_alone(version: Version) {
    let (sandbox, server) = (&Sandbox::new(), version.start());
    for statement in FORMAT_1.split_terminator(";\n") {
        server.query(statement);
    }
    let history = History { sandbox, place: &(server.http() + "/default") };
    reads_and_extends_the_sample(&history);

    server.query("INSERT INTO raw_runs (format_version) VALUES (2)");
    for args in [&["show"][..], &["upload", "night.json"]] {
        history.ask(args).expect_code(2).expect_text("format 2").expect_text("upgrade chperf");
    }

    server.query("CREATE DATABASE theirs");
    let history = History { sandbox, place: &(server.http() + "/theirs") };
    history.ask(&["show"]).expect_code(2).expect_text("there is no history");
    server.query("CREATE TABLE theirs.raw_runs (miles UInt8) ENGINE = Memory");
    history.ask(&["upload", "night.json"]).expect_code(2).expect_text("not a history table");
    assert_eq!(server.query("SHOW TABLES FROM theirs"), "raw_runs\n");
}

#[test]
fn what_cannot_be_done_is_refused_with_the_way_out() {
    let sandbox = &Sandbox::new();
    let history = History { sandbox, place: "kept" };
    sandbox.write("broken.json", "{");
    history.ask(&["show"]).expect_code(2).expect_text("there is no history in kept");
    history.ask(&["upload", "broken.json"]).expect_code(2).expect_text("broken.json");
    assert!(!sandbox.path("kept").exists());
    let ran = history.ask(&["show", "--history", "me:w0rd@127.0.0.1:9"]).expect_code(2);
    assert!(ran.says("http[s]://") && !ran.says("w0rd"), "{ran}");

    sandbox.write("march.json", nights::march().to_string());
    history.text(&["upload", "march.json"]);
    for (args, message) in [
        (&["sql", "SELECT 1; DROP TABLE raw_runs"][..], "one that reads"),
        (&["sql", "SELECT miles FROM raw_runs"], "miles"),
        (&["show", "join"], "no run of `join`"),
        (&["show", "joins", "7"], "no query `7`"),
    ] {
        history.ask(args).expect_code(2).expect_text(message);
    }
}
