//! `chperf run` on two revisions of `.sql` files, XML files, captured folders and init files.

use std::fs;

use serde_json::{Value, json};

use super::{CREATE, FILL, GOOD_KEY, QUERY, Repository};
use crate::support::{Server, statuses};

pub const QUICKLY: &str = "--reference-rev main --max-runs 2";

/// Each side throws unless it runs its own revision's statements.
pub fn expects(value: &str, expression: &str) -> String {
    format!("-- chperf: name check\nSELECT throwIf({expression} != {value});")
}

#[test]
fn a_broken_sorting_key_is_red_and_a_new_query_is_green() {
    let app = Repository::new();
    let test = |key, more| format!("{};\n{FILL};\n{QUERY};\n{more}", CREATE.replace("KEY", key));
    app.write("shop.sql", test(GOOD_KEY, ""));
    app.commit();
    app.write("shop.sql", test("id", ""));
    app.expect_a_broken_key(app.chperf("run shop.sql --reference-rev main").expect_code(1));

    app.write("shop.sql", test(GOOD_KEY, "SELECT count() FROM events;"));
    app.chperf(&format!("run shop.sql {QUICKLY}")).expect_code(0).expect_text("1 new");
    assert_eq!(app.new_queries(), [false, true]);
    assert!(app.0.read("out/report.md").contains("New queries (1)"));
}

#[test]
fn each_side_has_its_own_setup_settings_and_parameters_and_the_rest_is_listed() {
    let app = Repository::new();
    let check =
        |value| expects(value, "(SELECT sum(x) FROM t) + getSetting('max_threads') + {p:UInt8}");
    let create = "CREATE TABLE t ENGINE = Log AS SELECT 10 AS x;";
    app.write(
        "perf/a.sql",
        format!("SET max_threads = 1, param_p = 100; {create}\n{}\nSELECT 'old';", check("111")),
    );
    app.write("perf/gone.sql", "SELECT 1");
    app.commit();
    let more = "INSERT INTO t VALUES (10); CREATE TABLE u ENGINE = Log AS SELECT 1;";
    let head = format!(
        "SET max_threads = 2, param_p = 200; {create} {more}\nSELECT * FROM u;\n{}",
        check("222")
    );
    app.write("perf/a.sql", head);
    app.write("perf/b.sql", "CREATE TABLE v ENGINE = Log AS SELECT 1; SELECT * FROM v;");
    fs::remove_file(app.0.path("app/perf/gone.sql")).unwrap();

    let ran = app.chperf(&format!("run perf {QUICKLY}")).expect_code(0);
    assert_eq!(statuses(&app.0.report()), ["a green", "b green"]);
    assert_eq!((app.new_queries(), app.0.queries()[1].runs), (vec![true, false], 2));
    assert!(app.0.queries()[1].change.is_some(), "{ran}");
    ran.expect_text("removed: SELECT 'old'")
        .expect_text("removed tests: gone")
        .expect_text("only if it has the same name")
        .expect_text("`max_threads = 1` → `max_threads = 2`");
    assert!(app.0.read("out/report.md").contains("Removed (2)"));
    app.chperf(&format!("run perf/b.sql {QUICKLY} --strict"))
        .expect_code(0)
        .expect_text("green: nothing was compared");
}

#[test]
fn a_new_query_that_fails_is_red_and_one_that_writes_runs_on_both_sides() {
    let app = Repository::new();
    let create = "CREATE TABLE t (x UInt8) ENGINE = Log;\n";
    app.write("t.sql", format!("{create}SELECT count() FROM t;"));
    app.commit();
    app.write("t.sql", format!("{create}-- chperf: query\nINSERT INTO t VALUES (1);\nSELECT count() FROM t; SELECT no_such_function();"));
    app.chperf(&format!("run t.sql {QUICKLY} --compare-results")).expect_code(3);
    let queries = app.0.report()["tests"][0]["queries"].take();
    assert_eq!(app.new_queries(), [true, false, false]);
    assert_eq!([&queries[1]["results"], &queries[2]["verdict"]], ["same", "error"]);
}

#[test]
fn init_files_come_from_the_revision_and_from_its_perf_toml() {
    let app = Repository::new();
    app.write(".gitignore", "local/");
    app.write(".gitattributes", "*.sql export-ignore");
    app.write("local/rows.sql", "INSERT INTO t VALUES (100);");
    app.write("old/1.sql", "CREATE TABLE t ENGINE = Log AS SELECT 1 AS x;");
    app.write("perf.toml", "init = ['old', 'local/rows.sql']");
    app.write("q.sql", expects("101", "(SELECT sum(x) FROM t)"));
    app.commit();
    app.git(&["mv", "old", "new"]);
    app.write("new/2.sql", "INSERT INTO t VALUES (10);");
    app.write("perf.toml", "init = ['new', 'local/rows.sql']");
    app.write("q.sql", expects("111", "(SELECT sum(x) FROM t)"));
    let ran = app.chperf(&format!("run q.sql {QUICKLY}")).expect_code(0);
    assert!(app.0.queries()[0].change.is_some(), "{ran}");
    ran.expect_text("only the tested side runs `INSERT INTO t VALUES (10)`");

    let ran = app.chperf(&format!("run q.sql {QUICKLY} --init new --init local")).expect_code(0);
    assert!(app.0.queries()[0].change.is_some(), "{ran}");
    assert!(app.0.read("out/report.md").contains("git has no version of local/rows.sql in main"));
}

#[test]
fn each_side_may_have_an_init_file_of_its_own_without_git() {
    let app = Repository::new();
    app.write("common.sql", "CREATE TABLE t ENGINE = Log AS SELECT 1 AS x;");
    app.write("a.sql", "INSERT INTO t VALUES (10);");
    app.write("b.sql", "INSERT INTO t VALUES (20); INSERT INTO t VALUES (30);");
    app.write("q.sql", "SELECT sum(x) FROM t");
    let inits = "--init common.sql --reference-init a.sql --tested-init b.sql";
    let ran = app.chperf(&format!("run q.sql {inits} --max-runs 0 --compare-results"));
    ran.expect_code(1).expect_text("`11` on the reference, `51` on the tested side");
}

#[test]
fn an_xml_test_and_a_captured_folder_take_their_other_files_from_the_revision() {
    let app = Repository::new();
    let write = |n: u8| {
        app.write(
            "perf/t.xml",
            "<test><include file='../sql/create.inc'/><query>SELECT * FROM t</query></test>",
        );
        app.write("sql/create.inc", format!("<fragment><create_query>CREATE TABLE t ENGINE = Log AS SELECT {n}</create_query></fragment>"));
        app.write("shop/schema.sql", "CREATE TABLE t (x UInt8) ENGINE = Log;");
        app.write("shop/data.sql", "INSERT INTO t FROM INFILE 'data/t.tsv' FORMAT TSV;");
        app.write("shop/data/t.tsv", format!("{n}\n"));
        app.write("shop/queries.sql", "-- chperf: captured sample\nSELECT x FROM t;");
    };
    write(1);
    app.commit();
    write(2);
    let ran = app
        .chperf("run perf shop --reference-rev main --max-runs 0 --compare-results")
        .expect_code(1);
    assert_eq!(
        ran.stdout.matches("`1` on the reference, `2` on the tested side").count(),
        2,
        "{ran}"
    );
    assert!(!ran.says("chperf-revision-"), "{ran}");
    ran.expect_text("`a file of 2 B` → `another file of 2 B`");

    let plan: Value =
        serde_json::from_str(&app.chperf("plan perf --reference-rev main").stdout).unwrap();
    assert_eq!(plan["reference_setup"], json!(["CREATE TABLE t ENGINE = Log AS SELECT 1"]));
}

#[test]
fn the_statements_of_both_revisions_must_pass_the_safety_checks() {
    let (app, server) = (Repository::new(), Server::modern());
    server.query("CREATE DATABASE prod");
    server.query("CREATE TABLE prod.users ENGINE = Log AS SELECT 1 AS x");
    let harmful = "DROP TABLE prod.users;";
    let in_teardown = format!("-- chperf: teardown\n{harmful}");
    let write = |[init, test]: [&str; 2]| {
        app.write("init.sql", format!("SELECT 1; {init}"));
        app.write("t.sql", format!("SELECT 1;\n{test}"));
    };
    let run =
        format!("run t.sql --init init.sql {QUICKLY} --reference {0} --tested {0}", server.http());
    for (files, place) in [([harmful, ""], "init.sql:1"), (["", &in_teardown], "t.sql:3")] {
        write(files);
        app.commit();
        write(["", ""]);
        app.chperf(&run)
            .expect_code(2)
            .expect_text(&format!("main:{place}"))
            .expect_text("refused on the reference side");
        app.commit();
        write(files);
        app.chperf(&run).expect_code(2).expect_text("refused on the tested side");
    }
    assert_eq!(server.query("SELECT x FROM prod.users"), "1\n");
}
