//! The search for the setting behind a regression, and the reproducer.
//!
//! These regressions are in rows read, which repeat exactly. `regressions` has those in time.

use perf_runtime::internal::outcome::{Cause, Cure, SettingLevel};

use crate::support::{Ran, Sandbox, Server};

/// One table is pruned by its key, and the other by its index.
const LOOKUPS: &str = "
    CREATE TABLE keyed ENGINE = MergeTree ORDER BY id AS SELECT number AS id FROM numbers(200000);
    CREATE TABLE unused (id UInt64) ENGINE = MergeTree ORDER BY id;
    CREATE TABLE skipped (id UInt64, INDEX i id TYPE minmax) ENGINE = MergeTree ORDER BY ();
    INSERT INTO skipped SELECT number FROM numbers(200000);
    SELECT sum(id) FROM keyed WHERE id = 7 UNION ALL SELECT sum(id) FROM skipped WHERE id = 7;
    DROP TABLE keyed; DROP TABLE unused; DROP TABLE skipped;";
const NO_KEY: &str = "--tested-set=use_primary_key=0";
const HARMLESS: &str = "--tested-set=format_csv_delimiter=; --reference-set=s3_max_get_rps=7";
/// Too few runs for a verdict on time, so that rows are the only symptom.
const BY_ROWS: &str = "--fail-on=rows-read --max-runs=2 --history=off";

fn run(sandbox: &Sandbox, sql: &str, flags: &str) -> (Ran, Cause) {
    sandbox.write("t.sql", sql);
    let flags = BY_ROWS.split(' ').chain(flags.split_whitespace());
    let ran = Ran::of(sandbox.command(&["run", "t.sql"]).args(flags));
    (ran, sandbox.queries().remove(0).cause.unwrap_or_default())
}

#[test]
fn a_pair_is_named_in_every_report_and_its_reproducer_runs_alone() {
    let sandbox = Sandbox::new();
    let flags = format!("{NO_KEY} --tested-set=use_skip_indexes=0 {HARMLESS}");
    let (ran, cause) = run(&sandbox, LOOKUPS, &flags);
    let line = "`SETTINGS use_primary_key = 1, use_skip_indexes = 1` cures it: rows read";
    ran.expect_code(1).expect_text(line).expect_text("reproducers/t.0.sql");
    assert_eq!(
        sandbox.report()["tests"][0]["queries"][0]["cause"]["settings"],
        serde_json::json!({"use_primary_key": "1", "use_skip_indexes": "1"})
    );
    assert_eq!(cause.searches[0].candidates, 4);
    for file in ["report.md", "report.html", "junit.xml", "reproducers/t.0.md"] {
        assert!(sandbox.read(&format!("out/{file}")).contains(line), "{file}");
    }

    let sql = sandbox.read("out/reproducers/t.0.sql");
    assert!(sql.contains("It holds your SQL") && !sql.contains("unused"), "{sql}");
    let command = sql.lines().find_map(|line| line.strip_prefix("-- $ chperf ")).unwrap();
    let alone = Sandbox::new();
    alone.write("t.0.sql", &sql);
    let script = format!("\"$0\" {command} --max-runs=2 --no-confirm");
    Ran::of(alone.program("sh").args(["-c", &script, env!("CARGO_BIN_EXE_chperf")]))
        .expect_code(1)
        .expect_text("more rows read than on the reference");

    let edited = sql.replace("200000", "100000");
    sandbox.write("out/reproducers/t.0.sql", &edited);
    let (ran, _) = run(&sandbox, LOOKUPS, &format!("{NO_KEY} --no-confirm"));
    ran.expect_code(1).expect_text("t.0.sql has been edited, so it was not replaced");
    assert_eq!(sandbox.read("out/reproducers/t.0.sql"), edited);
    assert!(!sandbox.read("out/reproducers/t.0.md").contains(line));
}

#[test]
fn a_load_is_searched_and_reproduced_as_one() {
    let sql = "-- chperf: concurrency 2\nSELECT 1;
        SELECT toTypeName(toTime(toDateTime(0, 'UTC')));";
    let flags = format!("--compare-results --tested-set=use_legacy_to_time=1 {HARMLESS}");
    let (_, cause) = run(&Sandbox::new(), sql, &flags);
    assert_eq!(cause.settings, [("use_legacy_to_time".into(), "0".into())].into(), "{cause:?}");
    assert!(cause.reproducer.unwrap().sql.unwrap().contains("-- chperf: concurrency 2"));
}

#[test]
fn a_merge_tree_setting_is_found_on_new_tables() {
    let sandbox = Sandbox::new();
    let settings =
        "<index_granularity>65536</index_granularity><old_parts_lifetime>9</old_parts_lifetime>";
    sandbox.write("c.xml", format!("<clickhouse><merge_tree>{settings}</merge_tree></clickhouse>"));
    let (ran, cause) = run(&sandbox, LOOKUPS, &format!("--tested-config=c.xml {HARMLESS}"));
    ran.expect_code(1)
        .expect_text("`SETTINGS index_granularity = 8192` in CREATE TABLE cures it")
        .expect_text("it needs the same --tested-config");
    assert_eq!(cause.settings, [("index_granularity".into(), "8192".into())].into());
}

#[test]
fn a_setting_that_acts_in_setup_is_told_from_one_for_the_query() {
    let flags = format!("--tested-set=materialize_skip_indexes_on_insert=0 {HARMLESS}");
    let (ran, cause) = run(&Sandbox::new(), LOOKUPS, &flags);
    ran.expect_text("`SET materialize_skip_indexes_on_insert = 1` before the tables are filled");
    assert_eq!(cause.searches[0].settings[0].level, SettingLevel::Setup);
}

#[test]
fn a_partial_cure_is_called_one() {
    // The last part stands for a change in the code: only the tested side has this macro.
    let sandbox = Sandbox::new();
    for (role, rows) in [("reference", 1), ("tested", 30_000)] {
        let macros = format!("<clickhouse><macros><rows>{rows}</rows></macros></clickhouse>");
        sandbox.write(&format!("{role}.xml"), macros);
    }
    let more = "id = 7 UNION ALL SELECT sum(number) FROM numbers(toUInt64(getMacro('rows')));";
    let flags = format!("{NO_KEY} --reference-config=reference.xml --tested-config=tested.xml");
    let (ran, cause) = run(&sandbox, &LOOKUPS.replace("id = 7;", more), &flags);
    ran.expect_text("`SETTINGS use_primary_key = 1` cures only a part of it");
    assert_eq!((cause.searches[0].cure, cause.settings.len()), (Cure::Partial, 0));
}

#[test]
fn the_search_can_be_switched_off_and_the_reproducer_stays() {
    let by_comment = format!("-- chperf: no_diagnose\n{LOOKUPS}");
    for (sql, flag) in [(LOOKUPS, "--no-diagnose"), (&by_comment, "")] {
        let (_, cause) = run(&Sandbox::new(), sql, &format!("{NO_KEY} {flag}"));
        assert!(cause.searches.is_empty() && cause.reproducer.is_some(), "{cause:?}");
    }
}

#[test]
fn a_server_gets_only_queries_and_none_without_a_regression() {
    let (server, sandbox) = (Server::modern(), Sandbox::new());
    let sides = format!("--reference={0} --tested={0} {HARMLESS}", server.url());
    let logged = |condition: &str| {
        server.query("SYSTEM FLUSH LOGS");
        let of_ours = "type = 'QueryFinish' AND query NOT LIKE '%query_log%'";
        let count = format!("SELECT count() FROM system.query_log WHERE {of_ours} AND {condition}");
        server.query(&count).trim().parse::<u32>().unwrap()
    };
    run(&sandbox, LOOKUPS, &sides).0.expect_code(0);
    assert_eq!(logged("(query LIKE '%merge_tree_settings%' OR query_id LIKE '%diagnose%')"), 0);
    let writes = "query_kind IN ('Create', 'Insert', 'Alter')";
    let of_one_run = logged(writes);

    let (ran, _) = run(&sandbox, LOOKUPS, &format!("{sides} {NO_KEY}"));
    ran.expect_code(1).expect_text("`SETTINGS use_primary_key = 1` cures it");
    assert_ne!(logged("query_id LIKE '%diagnose%'"), 0);
    assert_eq!(logged(writes), 2 * of_one_run);
    let text = sandbox.read("out/reproducers/t.0.md");
    assert!(text.contains("--tested=release:26.7") && !text.contains("127.0.0.1"), "{text}");
}
