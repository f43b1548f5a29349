//! Plain `.sql` files as tests.

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

const QUERIES: &str = "\
SET max_threads = 1;
CREATE TABLE t (id UInt32, note String) ENGINE = Memory;
INSERT INTO t VALUES (1, 'a;{b}'), (2, 'é');

-- chperf: name one row
SELECT throwIf(count() != 1) FROM t
WHERE id = {id:UInt32};

DROP TABLE t;
";

fn plan(text: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", text);
    let ran = sandbox.chperf(&["plan", "q.sql", "--param", "id=2"]).expect_code(0);
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn a_file_gives_one_plan_however_it_was_saved() {
    let expected = json!({
        "name": "q",
        "long": false,
        "settings": {"max_threads": "1"},
        "parameters": {"id": "2"},
        "setup": [
            "CREATE TABLE t (id UInt32, note String) ENGINE = Memory",
            "INSERT INTO t VALUES (1, 'a;{b}'), (2, 'é')",
        ],
        "queries": [{
            "name": "one row",
            "sql": ["SELECT throwIf(count() != 1) FROM t\nWHERE id = {id:UInt32}"],
        }],
        "teardown": ["DROP TABLE t"],
    });
    assert_eq!(plan(QUERIES), expected);
    let from_windows = format!("\u{feff}{}", QUERIES.replace('\n', "\r\n"));
    assert_eq!(plan(&from_windows), expected);
    assert_eq!(plan(QUERIES.trim_end_matches([';', '\n'])), expected);
}

#[test]
fn a_parameter_without_a_value_is_bad_input() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", QUERIES);
    sandbox.chperf(&["run", "q.sql"]).expect_code(2).expect_text("q.sql:6: the parameter `id`");
}

#[test]
fn the_mistakes_of_every_file_are_told_at_once() {
    let sandbox = Sandbox::new();
    sandbox.write("suite/a.sql", "SELECT 1;\nSELECT 'open");
    sandbox.write("suite/b.SQL", "-- nothing yet");
    sandbox.write("suite/c.sql", "SELECT 1");
    let ran = sandbox.chperf(&["plan", "suite"]).expect_code(2);
    assert_eq!(ran.stdout, "");
    ran.expect_text("a.sql:2: a quote").expect_text("b.SQL: the file has no query");
}

#[test]
fn parameters_reach_setup_queries_resets_and_teardown() {
    let sandbox = Sandbox::new();
    let file = r"
        -- chperf: param table = made
        SET param_id = 7, param_list = [1, 2], param_beaten = 'file';
        CREATE TABLE {table:Identifier} (id UInt32) ENGINE = Memory;
        TRUNCATE TABLE {table:Identifier}; -- chperf: reset
        INSERT INTO made SELECT {id:UInt32}; -- chperf: query
        SELECT throwIf((SELECT groupArray(id) FROM made) != [7] OR {list:Array(UInt8)} != [1, 2]);
        SELECT throwIf({beaten:String} != 'it''s é & a+b=%20; --' OR {empty:String} != '');
        SELECT throwIf({escaped:String} != 'a\tb\\c' OR isNotNull({none:Nullable(UInt8)}));
        DROP TABLE {table:Identifier};";
    sandbox.write("q.sql", file);
    let run = |beaten: &str| {
        let values = [beaten, "empty=", r"escaped=a\tb\\c", r"none=\N"];
        let mut run = sandbox.command(&["run", "q.sql", "--max-runs", "1"]);
        Ran::of(run.args(values.iter().flat_map(|value| ["--param", value])))
    };
    run("beaten=it's é & a+b=%20; --").expect_code(0);
    assert_eq!(sandbox.report()["tests"][0]["teardown"], "complete");
    run("beaten=other").expect_code(3).expect_text("throwIf");
}

#[track_caller]
fn assert_refused(text: &str, message: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", text);
    sandbox.chperf(&["plan", "q.sql"]).expect_code(2).expect_text(message);
}

#[test]
fn a_missing_semicolon_is_refused_at_its_line() {
    let one_per_line = "SELECT count() FROM numbers(10)\nSELECT max(number) FROM numbers(20)\n";
    assert_refused(one_per_line, "q.sql:1: a `;` is missing");
    let create = "SELECT 1;\nCREATE TABLE pets (id UInt32)\nENGINE = MergeTree ORDER BY id\n\n";
    assert_refused(&format!("{create}INSERT INTO pets SELECT 1;"), "q.sql:3: a `;` is missing");
}

#[test]
fn text_from_a_console_or_another_tool_is_refused_at_its_line() {
    let output = "q.sql:2: this line has the prompt or the output of a console";
    for (text, message) in [
        ("SELECT count() FROM pets\n1 row in set. Elapsed: 0.002 sec.", output),
        ("SELECT 1\nQuery id: 5f\n", output),
        ("SELECT 1;\n   ┌─it's─┐\n", output),
        ("SELECT 1;\nhost :) SELECT 2;", output),
        ("SELECT 1;\nSELECT 2\\G\nSELECT 3\\G", "q.sql:2: a backslash command"),
        ("SELECT 1\ngo\nSELECT 2\ngo", "q.sql:2: this line separates statements"),
        ("SELECT 1;\nGO\n", "q.sql:2: this line separates statements"),
        ("@set day = 1\nSELECT 1;", "q.sql:1: a line that starts with `@`"),
    ] {
        assert_refused(text, message);
    }
    let alike = "SELECT '\\\\G', '┌',\ngo\n, {id:UInt8},\n@@version -- :)\nFROM\nGO";
    assert_eq!(plan(alike)["queries"][0]["sql"][0], alike);
}

#[test]
fn a_statement_among_inline_data_is_a_question() {
    let insert = "INSERT INTO t FORMAT CSV\nselect,1\nb\n";
    for rest in ["SELECT nosuch FROM t;\nSELECT 1;", "DROP\u{a0}TABLE t", "select\n  1\n\n"] {
        assert_refused(&format!("{insert}{rest}"), "q.sql:4: this line looks like a statement");
    }
    let answered = plan(&format!("{insert}SELECT 1\n\n;\nSELECT {{id:UInt8}}"));
    assert_eq!(answered["setup"], json!([format!("{insert}SELECT 1")]));
}

#[test]
fn data_for_the_input_function_is_not_read_as_sql() {
    let sandbox = Sandbox::new();
    let file = "CREATE TABLE names (name String) ENGINE = Memory;
INSERT INTO names SELECT upper(n) FROM input('n String') FORMAT TSV
d'Arc

INSERT INTO names SELECT * FROM input() FORMAT Values ('b');
SELECT throwIf(arraySort(groupArray(name)) != ['D''ARC', 'b']) FROM names;
DROP TABLE names;";
    sandbox.write("q.sql", file);
    sandbox.chperf(&["run", "q.sql", "--reference", "none", "--max-runs", "1"]).expect_code(0);
}

#[test]
fn a_schema_that_is_named_as_a_test_is_sent_to_init() {
    let sandbox = Sandbox::new();
    sandbox.write("schema.sql", "CREATE TABLE t (x UInt8) ENGINE = Memory");
    sandbox.write("queries.sql", "SELECT * FROM t");
    let ran = sandbox.chperf(&["run", "schema.sql", "queries.sql"]);
    ran.expect_code(2).expect_text("pass it as `--init schema.sql`");
}

#[test]
fn a_folder_of_migrations_runs_upwards_in_numeric_order() {
    let sandbox = Sandbox::new();
    for (name, text) in [
        ("1_create.up.sql", "CREATE TABLE t (a UInt8) ENGINE = Memory"),
        ("1_create.down.sql", "DROP TABLE t"),
        ("U1__create.sql", "DROP TABLE t"),
        ("2_rename.up.sql", "RENAME TABLE t TO u"),
        ("V2.1__rename.sql", "RENAME TABLE u TO v"),
        ("10_fill.sql", "-- +goose Up\nINSERT INTO v VALUES (1);\n-- +goose Down\nTRUNCATE v;"),
        ("Views.sql", "CREATE VIEW w AS SELECT * FROM v"),
        ("README.md", "Not SQL"),
    ] {
        sandbox.write(&format!("migrations/{name}"), text);
    }
    sandbox.write("q.sql", "SELECT throwIf(count() != 1) FROM w");
    let run = |folder| {
        sandbox.chperf(&[
            "run",
            "q.sql",
            "--init",
            folder,
            "--reference",
            "none",
            "--max-runs",
            "1",
        ])
    };
    run("migrations/").expect_code(0);
    sandbox.write("other/1.down.sql", "DROP TABLE t");
    run("other").expect_code(2).expect_text("other: the folder has no .sql file that migrates up");
}
