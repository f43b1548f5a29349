use super::*;
use crate::plan::Role;

fn plan(text: &str) -> Plan {
    parse(Path::new("q.sql"), text).unwrap()
}

/// Setup, queries and teardown, each joined by `|`.
fn outline(text: &str) -> [String; 3] {
    let plan = plan(text);
    let steps = |steps: &[Step]| steps.iter().map(|step| step.sql.tested.clone()).collect();
    let queries = plan.queries.iter().map(|query| query.text(Role::Tested)).collect();
    [steps(&plan.setup), queries, steps(&plan.teardown)].map(|texts: Vec<_>| texts.join("|"))
}

#[track_caller]
fn assert_refused(text: &str, start: &str) {
    let message = parse(Path::new("q.sql"), text).unwrap_err().to_string();
    assert!(message.starts_with(start), "{message}");
}

#[test]
fn statements_around_the_queries_are_setup_and_teardown() {
    let text = "DROP TABLE IF EXISTS t; USE d; create table t; INSERT INTO t; OPTIMIZE TABLE t;
                SELECT {'a': 1} FROM t; (SELECT 2); DROP TABLE d.`t`";
    let setup = "DROP TABLE IF EXISTS t|USE d|create table t|INSERT INTO t|OPTIMIZE TABLE t";
    assert_eq!(outline(text), [setup, "SELECT {'a': 1} FROM t|(SELECT 2)", "DROP TABLE d.`t`"]);
}

#[test]
fn comments_and_semicolons_change_nothing() {
    let clean = plan("SELECT ';', `;`, $$;$$; SELECT 2;").to_json();
    let untidy = "-- it's; a\n/* b /* ; */ */ SELECT ';', `;`, $$;$$ # c;\n;; // d\nSELECT 2 -- e";
    assert_eq!(plan(untidy).to_json(), clean);
}

#[test]
fn inline_data_is_not_read_as_sql() {
    let text = "INSERT INTO t (format) FORMAT TSV\nO'Hara; #1\t\n\nINSERT INTO d.format FORMAT CSV\n\nit's;
                INSERT INTO t FORMAT Values (';\n'); SELECT 1";
    let setup = "INSERT INTO t (format) FORMAT TSV\nO'Hara; #1\t|INSERT INTO d.format FORMAT CSV\n\nit's|INSERT INTO t FORMAT Values (';\n')";
    assert_eq!(outline(text), [setup, "SELECT 1", ""]);
}

#[test]
fn inline_data_swallows_no_query() {
    for (insert, end) in [
        (r#"INSERT INTO t FORMAT JSONEachRow {"a": "\";"}"#, "; "),
        ("INSERT INTO t FORMAT CSV\na;b", "; -- two columns\n"),
        ("INSERT INTO t FORMAT TSV\na", "\n-- chperf: name one\n"),
    ] {
        assert_eq!(
            outline(&format!("{insert}{end}SELECT 1;\nSELECT 2")),
            [insert, "SELECT 1|SELECT 2", ""]
        );
    }
}

#[test]
fn a_comment_is_never_given_to_the_wrong_statement() {
    assert_eq!(outline("SELECT 1; /** chperf: setup */ SELECT 2"), ["SELECT 2", "SELECT 1", ""]);
    assert_eq!(
        outline("-- chperf run q.sql\nSELECT 1 -- chperf: setup\n+ 1; SELECT 2")[1],
        "SELECT 2"
    );
    assert_refused(
        "SELECT 1\n-- chperf: setup\nFROM t; SELECT 3",
        "q.sql:2: this comment is inside",
    );
    assert_refused("\n-- chperf disabled\nSELECT 1", "q.sql:2: this comment lacks the colon");
}

#[test]
fn independent_sections_are_merged() {
    let section = |t| {
        format!(
            "DROP TABLE IF EXISTS {t}; CREATE TABLE {t}; INSERT INTO {t}; SELECT * FROM {t}; DROP TABLE {t};"
        )
    };
    let [setup, queries, teardown] = outline(&(section("a") + &section("b")));
    assert!(
        setup.ends_with("INTO a|DROP TABLE IF EXISTS b|CREATE TABLE b|INSERT INTO b"),
        "{setup}"
    );
    assert_eq!(
        [queries, teardown],
        ["SELECT * FROM a|SELECT * FROM b", "DROP TABLE a|DROP TABLE b"]
    );
}

#[test]
fn a_statement_is_never_moved_past_a_query_that_could_see_it() {
    let start = "CREATE TABLE t; SELECT * FROM t;\n";
    for rest in [
        "INSERT INTO t; SELECT * FROM t",
        "INSERT INTO behind_a_view; SELECT 1",
        "ALTER TABLE t ADD INDEX i; SELECT * FROM t",
        "DROP TABLE t; CREATE TABLE t; SELECT * FROM t",
        "CREATE OR REPLACE TABLE t",
        "CREATE INDEX i ON t (x) TYPE minmax; SELECT * FROM t",
        "DROP INDEX i ON u; SELECT * FROM t",
        "TRUNCATE TABLE t; SELECT * FROM view_of_t",
        "SYSTEM DROP MARK CACHE; SELECT 1",
        "CREATE MATERIALIZED VIEW feed TO d.t AS SELECT * FROM u; SELECT * FROM t",
        "CREATE TABLE u; ALTER TABLE u MOVE PARTITION 1 TO TABLE t; SELECT * FROM t",
    ] {
        assert_refused(&format!("{start}{rest}"), "q.sql:2: this statement follows a query");
    }
    assert_refused("SELECT 1;\nSET max_threads = 1; SELECT 1", "q.sql:2: SET and USE");
}

#[test]
fn a_view_may_read_an_older_table_and_an_attached_table_is_the_files_own() {
    let view = "CREATE MATERIALIZED VIEW v ENGINE = Memory AS SELECT * FROM t";
    let text = format!("ATTACH TABLE t; SELECT * FROM t; {view}; SELECT * FROM v; DETACH TABLE t");
    let [setup, _, teardown] = outline(&text);
    assert_eq!([setup, teardown], [format!("ATTACH TABLE t|{view}"), "DETACH TABLE t".into()]);
}

#[test]
fn what_the_file_does_not_create_is_not_dropped_unasked() {
    for object in ["TABLE theirs", "TABLE behind_it", "DATABASE default", "INDEX i ON theirs"] {
        let text = format!("SELECT * FROM theirs;\nDROP {object}");
        assert_refused(&text, "q.sql:2: this removes something");
    }
    assert_eq!(outline("CREATE USER u; SELECT 1; drop user u")[2], "drop user u");
    for (create, drop) in [
        ("CREATE USER a; CREATE USER b", "DROP USER a, b"),
        ("CREATE RESOURCE r (MASTER THREAD)", "DROP RESOURCE r"),
        ("CREATE TABLE b (x Int8) ENGINE = Buffer(lower('D'), t)", "DROP TABLE b"),
    ] {
        assert_eq!(outline(&format!("{create}; SELECT 1; {drop}"))[2], drop);
    }
    let both = "CREATE TABLE own; SELECT * FROM own, theirs;\nDROP TABLE own, d.theirs";
    assert_refused(both, "q.sql:2: this removes something");
    assert_eq!(outline("SELECT * FROM t;\n-- chperf: teardown\nDROP TABLE t")[2], "DROP TABLE t");
}

#[test]
fn comments_name_queries_and_overrule_their_purpose() {
    let plan = plan(
        "-- chperf: setup\nSELECT 'warm';
         /* chperf: reset */ TRUNCATE t;
         -- chperf: name top users\nINSERT INTO t;
         SELECT 1; --ChPerf : name = one
         # chperf: disabled\nSELECT 2",
    );
    assert_eq!(plan.setup[0].sql.tested, "SELECT 'warm'");
    let names: Vec<_> = plan.queries.iter().map(|query| query.name.as_deref()).collect();
    assert_eq!(names, [Some("top users"), Some("one"), None]);
    assert_eq!(plan.queries[0].reset, [Sides::both("TRUNCATE t".to_owned())]);
    assert_eq!(plan.queries[0].origin.as_deref(), Some("q.sql:5"));
    assert!(
        plan.queries[1].reset.is_empty() && !plan.queries[1].disabled && plan.queries[2].disabled
    );
}

#[test]
fn a_wrong_expectation_is_refused_with_what_to_write() {
    for (comment, message) in [
        ("expect faster", "write `expect` and one of `same_result`, "),
        ("expect speedup 1,5", "write a number after the name"),
        ("expect max_time 50", "write a time with its unit"),
        ("expect max_rows_read 1.5", "write a whole number"),
        ("expect max_peak_memory 5 M", "write a number of bytes"),
        ("expect same_result, speedup 2", "write nothing after"),
    ] {
        let start = format!("q.sql:1: `chperf: {comment}` is not understood; {message}");
        assert_refused(&format!("-- chperf: {comment}\nSELECT 1"), &start);
    }
    assert_refused(
        "SELECT 1 -- chperf: expect max_time_ratio 0",
        "q.sql:1: an expectation's factor",
    );
    assert_refused("SELECT 1 -- chperf: expect max_time 0s", "q.sql:1: an expected time");
    assert_refused("OPTIMIZE t -- chperf: expect same_result", "q.sql:1: a statement that writes");
    assert_refused(
        "-- chperf: setup\n-- chperf: expect speedup 2\nSELECT 1",
        "q.sql:2: this comment",
    );
}

#[test]
fn set_gives_settings_and_parameters() {
    let plan = plan(
        "SET a = -1.5e-3, b = 'it''s \\'x\\' 5\\%', c = {'t': 'x, y', 'u': ''}; set param_id=[1, 2]; SET ROLE r; SET z = DEFAULT;
         SELECT 1; \n-- chperf: param day = '2026-01-01';",
    );
    let values = |map: BTreeMap<_, String>| map.into_values().collect::<Vec<_>>();
    assert_eq!(values(plan.settings), ["-1.5e-3", "it's 'x' 5\\%", "{'t': 'x, y', 'u': ''}"]);
    assert_eq!(values(plan.parameters), ["2026-01-01", "[1, 2]"]);
    assert_eq!(plan.setup[0].sql.tested, "SET ROLE r");
}

#[test]
fn a_parameter_without_a_value_is_found() {
    let mut plan =
        plan("CREATE VIEW v AS SELECT {own:UInt8};\nSELECT { id : UInt8 }, '{no:T}', {1:2}");
    let Problems(problems) = check_parameters(&plan).unwrap_err();
    assert_eq!(problems.len(), 1);
    assert!(problems[0].to_string().starts_with("q.sql:2: the parameter `id` has no value"));
    plan.parameters.insert("id".into(), "1".into());
    assert_eq!(check_parameters(&plan), Ok(()));
}

#[test]
fn parameters_are_sought_in_reset_statements_but_not_in_data() {
    let text =
        "INSERT INTO t FORMAT CSV\n{a:b};\nTRUNCATE {t:Identifier}; -- chperf: reset\nSELECT 1";
    let Problems(problems) = check_parameters(&plan(text)).unwrap_err();
    assert_eq!(problems.len(), 1);
    assert!(problems[0].message.starts_with("the parameter `t`"));
}

#[test]
fn invisible_characters_between_statements_are_space() {
    let joined = "CREATE TABLE t;\n\u{feff}SELECT 1;\u{a0}\u{200b}DROP TABLE t;\u{feff}\n";
    assert_eq!(outline(joined), ["CREATE TABLE t", "SELECT 1", "DROP TABLE t"]);
}

#[test]
fn mistakes_give_their_line() {
    assert_refused("SELECT 1;\nSELECT 'a;\n", "q.sql:2: a quote or comment");
    assert_refused("SELECT 1;\nSales report\nSELECT 2", "q.sql:2: this does not start like");
    assert_refused("\n\n/* a", "q.sql:3: a quote or comment");
    assert_refused("\n-- chperf: nmae x\nSELECT 1", "q.sql:2: `chperf: nmae x` is not understood");
    assert_refused(
        "-- chperf: name a\nSELECT 1\n-- chperf: name b\nSELECT 2",
        "q.sql:2: a `;` is missing",
    );
    assert_refused("-- chperf: setup\n-- chperf: name a\nSELECT 1", "q.sql:2: this comment");
    assert_refused("SELECT 1;\n-- chperf: name a", "q.sql:2: no statement follows");
    assert_refused("SELECT 1;\nTRUNCATE t -- chperf: reset", "q.sql:2: no query follows");
    assert_refused("SET a = 1;\nSET a = 2; SELECT 1", "q.sql:2: `a` already has the value `1`");
    assert_refused("SET a = 1;\nSET a = DEFAULT; SELECT 1", "q.sql:2: `a` already has");
    assert_refused("\nCREATE TEMPORARY TABLE t; SELECT 1", "q.sql:2: a temporary table");
    assert_refused("-- nothing\nINSERT INTO t;", "q.sql: the file has no query");
}
