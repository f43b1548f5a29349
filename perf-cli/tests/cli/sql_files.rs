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
