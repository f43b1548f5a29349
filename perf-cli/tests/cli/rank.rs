//! `chperf rank`.

use perf_runtime::internal::outcome::{Ranking, Subject};

use crate::support::{Ran, Sandbox, Server};

const TEST: &str = "\
CREATE TABLE t (id UInt64, user UInt64, text String) ENGINE = MergeTree ORDER BY id;
INSERT INTO t SELECT number, number % 100, repeat(toString(number), 20) FROM numbers(100000);
-- chperf: name one user
SELECT sum(sipHash64(text) % 7) FROM t WHERE user = 7;";
const BY_USER: &str =
    "CREATE TABLE t (id UInt64, user UInt64, text String) ENGINE = MergeTree ORDER BY user";

/// Ranks `now`, which changes nothing, and these candidates.
fn rank(sandbox: &Sandbox, candidates: &[(&str, &str)], flags: &[&str]) -> Ran {
    if !sandbox.path("q.sql").exists() {
        sandbox.write("q.sql", TEST);
    }
    let mut command = sandbox.command(&["rank", "q.sql", "--candidate"]);
    for (name, sql) in [("now", "")].iter().chain(candidates) {
        command.arg(sandbox.write(&format!("{name}.sql"), sql));
    }
    Ran::of(command.args(flags))
}

fn ranking(sandbox: &Sandbox) -> Ranking {
    serde_json::from_value(sandbox.report()["tests"][0]["ranking"].take()).unwrap()
}

/// A candidate with no figure has the rank 0.
fn ranks(sandbox: &Sandbox, is_wanted: fn(&Subject) -> bool) -> Vec<usize> {
    let row = ranking(sandbox).rows.into_iter().find(|row| is_wanted(&row.subject)).unwrap();
    row.scores.iter().map(|score| score.map_or(0, |score| score.rank)).collect()
}

fn is_query(subject: &Subject) -> bool {
    matches!(subject, Subject::Query { .. })
}

fn is_disk(subject: &Subject) -> bool {
    *subject == Subject::Disk
}

#[test]
fn a_trade_off_is_green_and_twins_tie() {
    let sandbox = Sandbox::new();
    let plain = "ALTER TABLE t MODIFY COLUMN text CODEC(NONE)";
    let candidates = [("by_user", BY_USER), ("plain", plain), ("twin", BY_USER)];
    // This threshold is far above any noise, and far below what these schemas change.
    let ran = rank(&sandbox, &candidates, &["--threshold=50", "--max-runs=8", "--no-confirm"]);
    let ran = ran.expect_code(0).expect_text("1 ranked");
    assert_eq!(ranks(&sandbox, is_disk), [1, 2, 4, 2]);
    let times = ranks(&sandbox, is_query);
    assert!(times[1] == times[3] && times[1] > 0, "{ran}");
    let files =
        ["report.md", "report.html", "junit.xml"].map(|it| sandbox.read(&format!("out/{it}")));
    for text in files.iter().chain([&ran.stdout]) {
        let wanted = ["by_user", "#0 one user", "insert", "size on disk", "iB (2=)", "MiB (4)"];
        assert!(wanted.iter().all(|it| text.contains(it)), "{text}");
    }
    assert!(files[1].contains("<title>plain: "), "the page has no plot");
}

#[test]
fn each_candidate_is_built_once_although_a_slowdown_is_confirmed() {
    let sandbox = Sandbox::new();
    let log = sandbox.path("builds.tsv");
    let view = |seconds| format!("CREATE VIEW v AS SELECT sleep({seconds})");
    let note = format!("INSERT INTO FUNCTION file('{}', TSV) SELECT 1", log.display());
    sandbox.write("q.sql", format!("{}; {note}; SELECT * FROM v", view(0.0)));
    rank(&sandbox, &[("slow", &view(0.2)), ("same", &view(0.0))], &["--threshold=100"])
        .expect_code(0);
    assert_eq!(ranks(&sandbox, is_query), [1, 3, 1]);
    assert_eq!(sandbox.read("builds.tsv").lines().count(), 3);
}

#[test]
fn a_different_result_is_red_and_the_rerun_finds_it_again() {
    let sandbox = Sandbox::new();
    let lossy = BY_USER.replace("MergeTree", "ReplacingMergeTree");
    let ran = rank(&sandbox, &[("lossy", &lossy)], &["--max-runs=1"])
        .expect_code(1)
        .expect_text("#0 on lossy (tested) against now (reference): the results differ");
    assert_eq!(ranks(&sandbox, is_query), [1, 0]);
    let (_, rerun) = ran.stdout.split_once("rerun: chperf ").unwrap();
    let words = Vec::from_iter(rerun.lines().next().unwrap().split(' '));
    sandbox.chperf(&words).expect_code(1).expect_text("the results differ");
}

#[test]
fn on_a_server_a_broken_candidate_is_named_and_nothing_is_left() {
    let (sandbox, server) = (Sandbox::new(), Server::modern());
    let before = server.databases();
    let broken = BY_USER.replace("BY user", "BY nothing");
    let candidates = [("broken", broken.as_str()), ("by_user", BY_USER)];
    rank(&sandbox, &candidates, &["--max-runs=1", "--tested", &server.url()])
        .expect_code(3)
        .expect_text("broken: `CREATE TABLE t");
    assert_eq!(ranks(&sandbox, is_query), [1, 0, 1]);
    assert_eq!(server.databases(), before);

    let named = format!("{}/default", server.url());
    rank(&sandbox, &candidates, &["--tested", &named])
        .expect_code(2)
        .expect_text("scratch database");
}

#[test]
fn a_timed_insert_is_ranked_and_is_not_in_the_size() {
    let sandbox = Sandbox::new();
    let insert = "-- chperf: reset\nTRUNCATE TABLE sink;\n-- chperf: query\nINSERT INTO sink SELECT * FROM t";
    sandbox.write("q.sql", format!("{TEST}\nCREATE TABLE sink AS t;\n{insert}"));
    rank(&sandbox, &[("a", ""), ("b", "")], &["--max-runs=1"]).expect_code(0);
    assert_eq!(ranks(&sandbox, |it| matches!(it, Subject::Query { index: 1, .. })), [1, 1, 1]);
    assert_eq!(ranks(&sandbox, is_disk), [1, 1, 1]);
}

#[test]
fn an_alter_waits_for_its_table_and_the_settings_of_init_stay_there() {
    let sandbox = Sandbox::new();
    let init =
        "SET max_block_size = 777; CREATE TABLE d (x UInt8) ENGINE = Log; INSERT INTO d SELECT 1";
    sandbox.write("init.sql", init);
    sandbox.write("q.sql", format!("{TEST}\nSELECT throwIf(getSetting('max_block_size') = 777)"));
    let plain = "ALTER TABLE t MODIFY COLUMN text CODEC(NONE)";
    rank(&sandbox, &[("plain", plain)], &["--init=init.sql", "--max-runs=1"]).expect_code(0);
    assert_eq!(ranks(&sandbox, is_disk), [1, 2]);
}

#[test]
fn versions_are_ranked() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", TEST);
    let versions = ["embedded:26.5", "embedded:26.7"];
    Ran::of(sandbox.command(&["rank", "q.sql", "--max-runs=1", "--candidate"]).args(versions))
        .expect_code(0);
    let found = ranking(&sandbox).candidates.into_iter().map(|it| it.version.unwrap());
    assert!(found.zip(["26.5.", "26.7."]).all(|(version, start)| version.starts_with(start)));
}

#[test]
fn mistakes_are_refused_before_anything_is_built() {
    let sandbox = Sandbox::new();
    let misnamed = BY_USER.replace("TABLE t", "TABLE tt");
    for (candidates, flags, message) in [
        (&[][..], &[][..], "from 2 to 32 candidates"),
        (&[("a", misnamed.as_str())], &[], "a.sql:1: no other statement uses `tt`"),
        (&[], &["missing.sql"], "missing.sql"),
        (&[], &["by_user"], "there is no file by_user; a candidate is a .sql file"),
        (&[], &["http://me:hunter2@127.0.0.1:1"], "a server cannot be a candidate"),
        (&[("a", "")], &["--concurrency=2"], "leave out --concurrency"),
    ] {
        let ran = rank(&sandbox, candidates, flags).expect_code(2).expect_text(message);
        assert!(!ran.says("hunter2"), "{ran}");
    }
    sandbox.write("q.sql", format!("{TEST}\n-- chperf: query\nINSERT INTO t SELECT * FROM t"));
    rank(&sandbox, &[("a", "")], &[]).expect_code(2).expect_text("q.sql:6: this query writes");
    let codec = "ALTER TABLE t MODIFY COLUMN text CODEC(NONE)";
    sandbox.write("q.sql", TEST.replace("INSERT", &format!("{codec};\nINSERT")));
    rank(&sandbox, &[("a", BY_USER)], &[]).expect_code(2).expect_text("q.sql:2: `t` is changed");
    sandbox.write("q.sql", "CREATE TABLE t ORDER BY text AS SELECT '' AS text; SELECT * FROM t");
    rank(&sandbox, &[("a", codec)], &[]).expect_code(2).expect_text("a.sql:1: `t` is filled");
}
