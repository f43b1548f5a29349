//! Tests what is refused where, and with which flags it is allowed.

use super::{Ownership, Preflight, Work};
use crate::plan::{Body, Failpoint, Plan, Query, Role, Sides, Step};
use crate::runner::inventory::Inventory;
use crate::runner::{Permissions, RunConfig};
use crate::sql::{GlobalKind, Object};

const CHANGE: &str = "change-existing";
const OUTSIDE: &str = "write-outside";
const SERVER: &str = "server-wide";
const ANYTHING: [&str; 3] = [CHANGE, OUTSIDE, SERVER];

/// Tests run in `home`, which holds the user's table `old`.
fn server() -> Inventory {
    let databases = [("home", "Atomic"), ("prod", "Atomic"), ("lake", "DataLakeCatalog")];
    let databases = databases.map(|(name, engine)| (Object::Database(name.into()), engine));
    let others = [
        (Object::table("home", "old"), "MergeTree"),
        (Object::table("default", "ledger"), "Log"),
        (Object::table("prod", "users"), "MergeTree"),
        (Object::table("prod", "spread"), "Distributed"),
        (Object::Global(GlobalKind::Function, "theirs".into()), ""),
    ];
    let objects =
        databases.into_iter().chain(others).map(|(object, engine)| (object, engine.into()));
    Inventory {
        objects: objects.collect(),
        unlisted: [GlobalKind::User].into(),
        ..Inventory::default()
    }
}

fn steps(statements: &[&str]) -> Vec<Step> {
    let step = |sql: &&str| Step { sql: Sides::both((*sql).to_owned()), ..Step::default() };
    statements.iter().map(step).collect()
}

fn setting_up(statements: &[&str]) -> Plan {
    Plan { setup: steps(statements), ..Plan::default() }
}

fn work(plan: &Plan) -> Work {
    let all = Vec::from_iter(0..plan.queries.len());
    Work::of_test(plan, &all, &RunConfig::default(), Role::Tested, "home")
}

fn preflight(work: Work, ownership: Ownership) -> Preflight {
    let database = "home".to_owned();
    Preflight { work, ownership, database, before: server(), ..Preflight::default() }
}

/// The flags that the refusal names, once it is shown that each is needed and together they do.
fn flags(work: Work, ownership: Ownership) -> Vec<&'static str> {
    let preflight = preflight(work, ownership);
    let refusal_of = |granted| preflight.check(granted).err().map(|refusal| refusal.to_string());
    let granting = |flags: &[&str]| Permissions {
        change_existing: flags.contains(&CHANGE),
        write_outside: flags.contains(&OUTSIDE),
        server_wide: flags.contains(&SERVER),
        shell: flags.contains(&"shell"),
    };
    let refusal = refusal_of(Permissions::default()).unwrap_or_default();
    let mut named = vec![CHANGE, OUTSIDE, SERVER, "shell"];
    named.retain(|flag| refusal.contains(&format!("--allow-{flag}")));
    assert_eq!(refusal_of(granting(&named)), None);
    for left_out in 0..named.len() {
        let fewer = [&named[..left_out], &named[left_out + 1..]].concat();
        assert!(refusal_of(granting(&fewer)).is_some(), "{refusal}");
    }
    named
}

/// Each line is a statement, in a database that the URL names.
#[track_caller]
fn each_needs(expected: &[&str], statements: &str) {
    for sql in statements.lines().map(str::trim) {
        assert_eq!(flags(work(&setting_up(&[sql])), Ownership::TheirDatabase), expected, "{sql}");
    }
}

#[test]
fn a_test_is_free_to_read_and_to_work_on_new_tables() {
    each_needs(
        &[],
        "SELECT 'DROP TABLE old', `INSERT INTO` FROM prod.users; -- DROP TABLE old
         EXPLAIN INSERT INTO old SELECT 1
         CREATE TABLE t (engine String) ENGINE = MergeTree ORDER BY engine SETTINGS a = 1
         CREATE TABLE IF NOT EXISTS old (x UInt8) ENGINE = Memory
         CREATE OR REPLACE TABLE home.t AS prod.users
         CREATE TABLE t AS prod.spread ENGINE = Log
         CREATE TABLE t ENGINE = File(CSV) AS SELECT * FROM prod.users
         CREATE TABLE b AS t ENGINE = Buffer(currentDatabase(), t, 1, 1, 1, 1, 1, 1, 1)
         CREATE TABLE b AS t ENGINE = Buffer('', t, 1, 1, 1, 1, 1, 1, 1)
         CREATE VIEW v AS SELECT * FROM prod.users
         INSERT INTO t SELECT Settings, query FROM system.processes ORDER BY a, role = 1
         SYSTEM RELOAD DICTIONARY home.d
         CREATE MATERIALIZED VIEW v TO u AS SELECT * FROM t
         INSERT INTO t SELECT * FROM system.parts WHERE database = 'a' SETTINGS max_threads = 1
         INSERT INTO t FORMAT CSV it's; data
         INSERT INTO FUNCTION null('x UInt8') SELECT 1
         ALTER TABLE t ATTACH PARTITION 1 FROM old
         RENAME TABLE t TO u
         SYSTEM STOP MERGES t
         SET max_threads = 1
         DROP TABLE IF EXISTS Old SYNC
         DROP TABLE `home.old`",
    );
}

#[test]
fn a_table_that_was_there_is_recognised_however_it_is_named_or_changed() {
    each_needs(
        &[CHANGE],
        r#"DROP TABLE old
           drop table if exists `home` . "old" ;
           /* SELECT */ DROP /* TABLE t */ TABLE old -- t
           DROP TABLE t, old
           DROP VIEW old
           DETACH TABLE old PERMANENTLY
           TRUNCATE old
           TRUNCATE TABLE IF EXISTS old
           CREATE OR REPLACE TABLE old (x UInt8) ENGINE = Memory
           CREATE OR REPLACE VIEW old AS SELECT 1
           REPLACE TABLE old (x UInt8) ENGINE = Memory
           RENAME TABLE t TO u, old TO t
           EXCHANGE TABLES t AND old
           INSERT INTO TABLE old VALUES (1)
           WITH 1 AS x INSERT INTO old SELECT x
           ALTER TABLE old DROP PARTITION 1
           ALTER TABLE t MOVE PARTITION 1 TO TABLE old
           DELETE FROM old WHERE 1
           UPDATE old SET x = 1 WHERE 1
           OPTIMIZE TABLE old FINAL DEDUPLICATE
           CREATE INDEX i ON old (x) TYPE minmax
           DROP INDEX i ON old
           DROP INDEX IF EXISTS on ON old
           EXPLAIN PIPELINE INSERT INTO old SELECT 1
           SELECT * FROM queue SETTINGS stream_like_engine_allow_direct_select = 1
           CREATE MATERIALIZED VIEW v TO t AS SELECT * FROM 'old'
           SYSTEM STOP MERGES old
           CREATE MATERIALIZED VIEW v TO old AS SELECT * FROM t
           CREATE MATERIALIZED VIEW v REFRESH EVERY 1 SECOND TO old AS SELECT 1
           CREATE MATERIALIZED VIEW v ENGINE = Memory AS SELECT * FROM old
           CREATE TABLE b AS t ENGINE = Buffer('', 'old', 1, 1, 1, 1, 1, 1, 1)"#,
    );
}

#[test]
fn writing_elsewhere_needs_a_flag() {
    each_needs(
        &[OUTSIDE],
        "CREATE DATABASE other
         CREATE TABLE prod.t (x UInt8) ENGINE = Memory
         RENAME TABLE t TO prod.t
         SELECT 1 INTO OUTFILE 'f' TRUNCATE
         INSERT INTO FUNCTION file('f') SELECT 1
         INSERT INTO TABLE FUNCTION s3('u') SELECT 1
         CREATE TABLE t (x UInt8) ENGINE = File(CSV, 'f')
         CREATE TABLE t (x UInt8) ENGINE URL('u', CSV)
         CREATE TABLE t AS s3('u')
         CREATE MATERIALIZED VIEW v ENGINE = Log SETTINGS disk = disk(path = 'p') AS SELECT 1
         CREATE DICTIONARY d (x UInt64) PRIMARY KEY x LAYOUT(SSD_CACHE(PATH 'p'))
         ALTER TABLE t FREEZE",
    );
    each_needs(
        &[CHANGE, OUTSIDE],
        "DROP TABLE prod.users
         DROP DATABASE home
         TRUNCATE DATABASE home
         TRUNCATE ALL TABLES FROM IF EXISTS prod
         CREATE TABLE t (x UInt8) ENGINE = ReplicatedMergeTree({path:String}, {r:String})
         RENAME DATABASE prod TO other
         DROP TABLE lake.unlisted
         INSERT INTO FUNCTION remote('h', prod, users) SELECT 1
         CREATE TABLE t AS prod.spread
         CREATE TABLE b AS t ENGINE = Buffer('', ledger, 1, 1, 1, 1, 1, 1, 1)
         CREATE TABLE t AS lake.unlisted
         CREATE TABLE t AS remote('h', prod, users)
         CREATE TABLE t (x UInt8) ENGINE = Distributed(c, prod, users)
         CREATE TABLE t (x UInt8) ENGINE = ReplicatedMergeTree('/users', 'r') ORDER BY x
         CREATE TABLE t (x UInt8) ENGINE = InventedNextYear
         CREATE DATABASE d ENGINE = MySQL('h', 'd', 'u', 'p')
         CREATE MATERIALIZED VIEW v TO prod.users AS SELECT * FROM t",
    );
    each_needs(&[CHANGE, OUTSIDE], "ALTER TABLE prod\u{200b}.users DELETE WHERE 1");
}

#[test]
fn acting_on_the_whole_server_needs_a_flag() {
    each_needs(
        &[SERVER],
        "SYSTEM STOP MERGES
         SYSTEM DROP MARK CACHE
         SYSTEM RELOAD DICTIONARY `prod.d`
         KILL QUERY WHERE 1
         CREATE FUNCTION f AS x -> x",
    );
    each_needs(
        &[CHANGE, SERVER],
        "DROP FUNCTION theirs
         DROP USER unlisted
         GRANT ALL ON *.* TO u
         CREATE ROW POLICY p ON prod.users USING 0 TO ALL",
    );
}

#[test]
fn what_is_not_understood_needs_every_flag() {
    each_needs(
        &ANYTHING,
        r"SELECT 1; DROP TABLE old
          DROP TABLE t ON CLUSTER c
          DROP TABLE t PARALLEL WITH DROP TABLE old
          SELECT 1 PARALLEL WITH DROP TABLE old
          /* /* */ DROP TABLE old -- */ SELECT 1
          DROP TABLE `\x6fld`
          DROP TABLE {name:Identifier}
          DROP TABLE “old”
          DROP TABLE 'old
          ALTER TABLE t MODIFY COMMENT ‘ -- ’, MOVE PARTITION 1 TO TABLE old
          SET ROLE admin
          ATTACH TABLE t FROM 'path'
          RESTORE TABLE old FROM Disk('d', 'b')
          SELECT * FROM executable('script', CSV, 'x UInt8')
          SET max_threads = 1, dialect = 'kusto'
          SET additional_table_filters = {'a': '1', 'b': '1'}, `d\x61tabase` = 'prod'
          DROP TABLE users SETTINGS a = ['b', 'c'], database = 'prod'
          DROP TABLE users SETTINGS database = 'prod'
          USE {name:Identifier}",
    );
    for name in ["dialect", "database", "query", "role"] {
        let plan = Plan { settings: [(name.into(), "x".into())].into(), ..Plan::default() };
        assert_eq!(flags(work(&plan), Ownership::OurDatabase), ANYTHING);
    }
}

#[test]
fn every_place_that_holds_a_statement_is_refusal_of() {
    let drop = || vec![Sides::both("DROP TABLE old".to_owned())];
    let asking = |query| Plan { queries: vec![query], ..Plan::default() };
    for plan in [
        Plan { teardown: steps(&["DROP TABLE IF EXISTS old"]), ..Plan::default() },
        asking(Query::new(Body::Sql(drop()))),
        asking(Query { reset: drop(), ..Query::new(Body::Sql(Vec::new())) }),
    ] {
        assert_eq!(flags(work(&plan), Ownership::TheirDatabase), [CHANGE], "{plan:?}");
    }
    let config = RunConfig { init: steps(&["DROP TABLE old"]), ..RunConfig::default() };
    let init = Work::of_init(&config, Role::Tested, "home");
    assert_eq!(flags(init, Ownership::TheirDatabase), [CHANGE]);

    let shell = asking(Query::new(Body::Shell("true".into())));
    assert_eq!(flags(work(&shell), Ownership::OurDatabase), ["shell"]);
    let failpoints = vec![Failpoint { name: "f".into(), enable: true }];
    let failing = Plan { failpoints, ..Plan::default() };
    assert_eq!(flags(work(&failing), Ownership::OurDatabase), [SERVER]);
}

#[test]
fn a_new_table_needs_the_flags_of_the_objects_that_lead_to_it() {
    let new = Object::table("home", "t");
    for (database, remedy) in [
        ("home", "this, pass --allow-change-existing"),
        ("prod", "this, pass --allow-change-existing, pass --allow-write-outside"),
    ] {
        let renaming = work(&setting_up(&["RENAME TABLE draft TO t"]));
        let dependents = [(new.clone(), [Object::table(database, "v")].into())].into();
        let preflight = Preflight { dependents, ..preflight(renaming, Ownership::TheirDatabase) };
        let refusal = preflight.check(Permissions::default()).unwrap_err().to_string();
        assert!(
            refusal.contains(&format!("{database}.v")) && refusal.ends_with(remedy),
            "{refusal}"
        );
    }
}

#[test]
fn use_counts_for_every_statement_of_the_test() {
    // The drop queries also run first, when no USE has.
    let plan = Plan { teardown: steps(&["DROP TABLE old"]), ..setting_up(&["USE prod"]) };
    assert_eq!(flags(work(&plan), Ownership::TheirDatabase), [CHANGE, OUTSIDE]);
    let plan = setting_up(&["USE `prod`;", "TRUNCATE users"]);
    assert_eq!(flags(work(&plan), Ownership::OurDatabase), [CHANGE, OUTSIDE]);
    let plan = setting_up(&["USE prod", "SELECT * FROM users"]);
    assert!(flags(work(&plan), Ownership::OurDatabase).is_empty());
}

#[test]
fn on_our_own_server_only_datasets_are_guarded() {
    let of = |sql| flags(work(&setting_up(&[sql])), Ownership::OurServer);
    for sql in ["DROP TABLE IF EXISTS old", "TRUNCATE ALL TABLES FROM home"] {
        assert_eq!(of(sql), [CHANGE], "{sql}");
    }
    for sql in ["OPTIMIZE TABLE old", "SYSTEM STOP MERGES", "CREATE DATABASE d", "DROP USER u"] {
        assert!(of(sql).is_empty(), "{sql}");
    }
}

#[test]
fn no_flag_allows_writing_under_read_only_or_moving_a_table_into_scratch() {
    for (sql, ownership, remedy) in [
        ("CREATE TABLE t AS old", Ownership::ReadOnly, "leave out --read-only"),
        ("RENAME TABLE prod.users TO t", Ownership::OurDatabase, "name a database"),
        ("EXCHANGE TABLES t AND prod.users", Ownership::OurDatabase, "name a database"),
    ] {
        let refusal = preflight(work(&setting_up(&[sql])), ownership).check(Permissions::ALL);
        let refusal = refusal.unwrap_err().to_string();
        assert!(refusal.contains(remedy), "{refusal}");
    }
}

#[test]
fn data_that_was_there_is_followed_through_its_new_names() {
    let moves = ["RENAME TABLE b TO c", "RENAME TABLE old TO a, x TO y", "EXCHANGE TABLES a AND b"];
    let preflight = preflight(work(&setting_up(&moves)), Ownership::TheirDatabase);
    let expected = ["a", "b", "c"].map(|name| Object::table("home", name));
    assert_eq!(preflight.move_targets(), expected.iter().collect());
}

#[test]
fn what_is_stopped_is_started_by_its_full_name() {
    let stops = ["system stop merges;", "SYSTEM STOP TTL MERGES old", "SYSTEM STOP MOVES a . `b`;"];
    let work = work(&setting_up(&stops));
    let starts: Vec<_> = work.resumptions().map(|resumption| resumption.sql.as_str()).collect();
    assert_eq!(
        starts,
        [
            "SYSTEM START MOVES `a`.`b`",
            "SYSTEM START TTL MERGES `home`.`old`",
            "SYSTEM START merges;"
        ]
    );
}
