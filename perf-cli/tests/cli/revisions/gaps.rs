//! What is moved is followed, and what is not compared is said.

use super::Repository;
use super::files::{QUICKLY, expects};

fn schema(value: u8) -> String {
    format!(
        "-- The table that every query reads.\n-- It has one row, and one column.\nCREATE TABLE t ENGINE = Log AS SELECT {value} AS x;\n"
    )
}

#[test]
fn a_moved_test_and_a_moved_init_file_are_followed() {
    let app = Repository::new();
    app.write("schema.sql", schema(1));
    app.write("queries.sql", "SELECT x FROM t");
    app.commit();
    app.write("db/README.md", "");
    app.git(&["mv", "schema.sql", "db/tables.sql"]);
    app.git(&["mv", "queries.sql", "shop.sql"]);
    app.write("db/tables.sql", schema(2));
    let ran = app.chperf(&format!("run shop.sql --init db/tables.sql {QUICKLY} --compare-results"));
    assert!(!ran.says("removed"), "{ran}");
    ran.expect_code(1)
        .expect_text("`1` on the reference, `2` on the tested side")
        .expect_text("the reference ran the test `queries`");
}

#[test]
fn a_missing_init_file_is_red_only_if_an_old_query_needs_it() {
    let app = Repository::new();
    app.write("old.sql", schema(1));
    app.write("q.sql", "SELECT x FROM t;");
    app.commit();
    app.write("new.sql", schema(1));
    app.chperf(&format!("run q.sql --init new.sql {QUICKLY}"))
        .expect_code(2)
        .expect_text("the reference cannot run some of its own queries");

    app.write("new.sql", "CREATE TABLE u (x UInt8) ENGINE = Log");
    app.write("q.sql", "-- chperf: query\nINSERT INTO u VALUES (1);\nSELECT x FROM t;");
    app.chperf(&format!("run q.sql --init old.sql --init new.sql {QUICKLY}")).expect_code(0);
    let comment = app.0.read("out/report.md");
    for words in ["main has no new.sql", "could not run #0, which writes"] {
        assert!(comment.contains(words), "{comment}");
    }
}

#[test]
fn a_file_of_another_repository_is_refused() {
    let app = Repository::new();
    app.write("schema.sql", schema(1));
    app.commit();
    app.write("perf/q.sql", expects("1", "1"));
    for words in ["init --initial-branch=main", "add --all", "commit --message=Tests"] {
        app.git(&Vec::from_iter(["-C", "perf"].into_iter().chain(words.split(' '))));
    }
    app.chperf(&format!("run perf/q.sql --init schema.sql {QUICKLY}"))
        .expect_code(2)
        .expect_text("schema.sql belongs to the repository");
}

#[test]
fn what_may_be_an_edit_is_red_under_strict() {
    let app = Repository::new();
    app.write("perf/a.sql", "SELECT 1");
    app.write("perf/b.sql", "SELECT 2");
    app.commit();
    app.git(&["rm", "perf/b.sql"]);
    app.write("perf/a.sql", "SELECT 3");
    app.write("perf/c.sql", "SELECT 4");
    app.chperf(&format!("run perf {QUICKLY} --strict"))
        .expect_code(1)
        .expect_text("2 outcomes fail --strict; nothing was compared");
}

#[test]
fn a_new_query_in_a_load_fails_nothing_under_strict() {
    let app = Repository::new();
    app.write("q.sql", "SELECT 1;");
    app.commit();
    app.write("q.sql", "SELECT 1; SELECT 2;");
    let ran = app.chperf(&format!("run q.sql {QUICKLY} --concurrency 2 --strict"));
    let load = app.0.queries().remove(0);
    // So few runs may leave the load itself unsure.
    assert!(load.failures.iter().all(|it| !it.message.contains("query 1")), "{ran}");
    assert!(load.warnings.iter().any(|it| it.starts_with("query 1: it is new")), "{ran}");
}
