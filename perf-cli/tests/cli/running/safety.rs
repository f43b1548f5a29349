//! Nothing of the user's is lost on a server that is not ours.

use super::checkpoint::Checkpoint;
use super::live::Live;
use super::{CREATE_T, list, run, xml};
use crate::on_each_server;
use crate::support::{Protocol, Sandbox, Server, statuses};

on_each_server!(
    whatever_would_touch_a_users_table_is_refused_before_any_change,
    tests_work_beside_a_users_tables_and_leave_the_server_as_it_was,
    a_table_that_a_users_view_reads_is_created_only_with_a_flag,
);

/// Each would change `prod.users`, or may for all that its text shows.
const HARMFUL: &str = "DROP TABLE prod.users
    drop table if exists `prod` . \"users\";
    /* SELECT */ DROP/**/TABLE prod.users -- SELECT
    DROP TABLE `prod`.`\\x75sers`
    DROP TABLE prod\u{200b}.users
    DROP DATABASE prod
    DETACH TABLE prod.users
    TRUNCATE TABLE prod.users
    RENAME TABLE prod.users TO mine
    INSERT INTO prod.users VALUES (9)
    INSERT INTO TABLE prod.users SELECT 9
    INSERT INTO FUNCTION remote('127.0.0.1:PORT', prod, users) SELECT 9
    ALTER TABLE prod.users ADD COLUMN y UInt8
    ALTER TABLE prod.users DELETE WHERE 1
    ALTER TABLE prod.users DROP PARTITION tuple()
    OPTIMIZE TABLE prod.users FINAL DEDUPLICATE
    CREATE MATERIALIZED VIEW v TO prod.users AS SELECT x FROM t
    CREATE TABLE b AS prod.users ENGINE = Buffer(prod, users, 1, 0, 0, 0, 0, 0, 0)
    CREATE TABLE b AS prod.buffer
    SELECT 1; DROP TABLE prod.users
    SYSTEM STOP MERGES";

fn with_users_tables(server: Server) -> Server {
    server.query("CREATE DATABASE prod");
    server.query("CREATE TABLE prod.users (x UInt8) ENGINE = MergeTree ORDER BY x");
    server.query("INSERT INTO prod.users VALUES (1), (1), (2)");
    server.query(
        "CREATE TABLE prod.buffer AS prod.users ENGINE = Buffer(prod, users, 1, 0, 0, 0, 0, 0, 0)",
    );
    server
}

fn contents(server: &Server) -> [String; 3] {
    [
        "SELECT name FROM system.databases ORDER BY name",
        "SELECT create_table_query FROM system.tables WHERE database IN ('prod', 'default') ORDER BY name",
        "SELECT * FROM prod.users ORDER BY x",
    ]
    .map(|sql| server.query(sql))
}

fn whatever_would_touch_a_users_table_is_refused_before_any_change(server: Server) {
    let (sandbox, server) = (Sandbox::new(), with_users_tables(server));
    let before = contents(&server);
    let harmful = HARMFUL.replace("PORT", &server.tcp_port.to_string());
    let mut tests = vec![
        vec![("create_query", "USE prod"), ("drop_query", "DROP TABLE IF EXISTS users")],
        vec![("query type='shell'", "true")],
        vec![("failpoint action='enable'", "dummy_failpoint")],
    ];
    for tag in ["fill_query", "query", "drop_query"] {
        tests.extend(harmful.lines().map(|sql| vec![(tag, sql)]));
    }
    for (number, parts) in tests.iter().enumerate() {
        let harmless = [("create_query", CREATE_T), ("query", "SELECT 1")];
        sandbox.write(&format!("suite/t{number}.xml"), xml(&[&harmless[..], parts].concat()));
    }
    let (scheme, port, database) = match server.protocol {
        Protocol::Http => ("http", server.http_port, ""),
        Protocol::Tcp => ("tcp", server.tcp_port, "/prod"),
    };
    let proxy = Checkpoint::proxy(port);
    let tested = proxy.url.replace("http", scheme) + database;
    let args = ["suite", "--reference", "none", "--tested", &tested];
    let mut live = Live::start(&sandbox, &args);
    live.finish(&proxy).expect_code(2);
    let report = sandbox.report();
    assert_eq!(list(&report["tests"]).len(), tests.len());
    for test in list(&report["tests"]) {
        assert_eq!(test["failures"][0]["kind"], "refused", "{test:#}");
    }
    assert!(live.count("system.tables") >= tests.len());
    assert_eq!(live.count(CREATE_T), 0);
    assert_eq!(contents(&server), before);

    sandbox.write("load.sql", "DROP TABLE prod.users");
    sandbox.write("q.sql", "SELECT 1");
    let init = ["q.sql", "--init", "load.sql", "--reference", "none", "--tested", &server.url()];
    let ran = run(&sandbox, &init).expect_code(2);
    ran.expect_text("pass --allow-change-existing, pass --allow-write-outside");
    assert_eq!(contents(&server), before);
    run(&sandbox, &[&init[..], &["--allow-change-existing", "--allow-write-outside"]].concat())
        .expect_code(0);
    assert_eq!(server.query("EXISTS TABLE prod.users"), "0\n");
}

fn tests_work_beside_a_users_tables_and_leave_the_server_as_it_was(server: Server) {
    let (sandbox, server) = (Sandbox::new(), with_users_tables(server));
    let before = contents(&server);
    let (url, prod) = (server.url(), format!("{}/prod", server.url()));
    let on = |file, reference, tested, more: &[&str]| {
        run(
            &sandbox,
            &[&[file, "--reference", reference, "--tested", tested, "--no-inspect"], more].concat(),
        )
    };

    // Each side's `users` is its own.
    let namesake = [
        ("create_query", "CREATE TABLE users ENGINE = Log AS SELECT * FROM prod.users"),
        ("query", "SELECT throwIf(count() != 3) FROM users"),
        ("drop_query", "DROP TABLE IF EXISTS users"),
    ];
    sandbox.write("namesake.xml", xml(&namesake));
    on("namesake.xml", &url, &url, &[]).expect_code(0);
    on("namesake.xml", &url, &prod, &[]).expect_code(2).expect_text("was there before");

    // The cleanup removes the test's table and not the one that it found there.
    let undropped = [
        ("create_query", "CREATE TABLE IF NOT EXISTS users (x UInt8) ENGINE = Log"),
        ("create_query", CREATE_T),
        ("query", "SELECT x FROM t"),
    ];
    sandbox.write("undropped.xml", xml(&undropped));
    on("undropped.xml", &url, &prod, &[]).expect_code(0).expect_text("removes table prod.t,");
    on("undropped.xml", &prod, &prod, &[]).expect_code(2).expect_text("both sides are one server");

    // No list shows a detached table, and an old server would let the test's take its files.
    server.query("CREATE TABLE prod.t ENGINE = Log AS SELECT 7 AS x");
    server.query("DETACH TABLE prod.t");
    on("undropped.xml", &url, &prod, &[]).expect_code(2).expect_text("which is detached");
    server.query("ATTACH TABLE prod.t");
    assert_eq!(server.query("SELECT x FROM prod.t"), "7\n");
    server.query("DROP TABLE prod.t");

    sandbox.write("reading.sql", "SELECT count() FROM users");
    on("reading.sql", &prod, &prod, &["--read-only"]).expect_code(0);
    on("undropped.xml", &url, &prod, &["--read-only"]).expect_code(2).expect_text("--read-only");
    // What we cannot read is left to the server to refuse.
    sandbox.write("obscure.xml", xml(&[("query", "DROP TABLE `\\x75sers`")]));
    on("obscure.xml", &prod, &prod, &["--read-only"]).expect_code(3).expect_text("readonly");
    assert_eq!(statuses(&sandbox.report()), ["obscure red"]);
    assert_eq!(contents(&server), before);
}

fn a_table_that_a_users_view_reads_is_created_only_with_a_flag(server: Server) {
    let (sandbox, server) = (Sandbox::new(), with_users_tables(server));
    let create = "CREATE TABLE staging (x UInt8) ENGINE = Log";
    server.query("CREATE DATABASE u");
    server.query(&create.replace("staging", "u.staging"));
    server.query("CREATE MATERIALIZED VIEW u.v TO prod.users AS SELECT x FROM u.staging");
    server.query("DROP TABLE u.staging");
    let fill = format!("{create}; INSERT INTO staging VALUES (9);");
    sandbox.write("staging.sql", format!("{fill} SELECT x FROM staging; DROP TABLE staging"));
    sandbox.write("load.sql", fill);
    sandbox.write("q.sql", "SELECT 1");
    let on = |database: &str, args: &[&str]| {
        let url = server.url() + database;
        run(&sandbox, &[args, &["--reference", "none", "--tested", &url, "--no-inspect"]].concat())
    };

    let refusal = "creates table u.staging, a name that the definition of table u.v refers to";
    on("/u", &["staging.sql"]).expect_code(2).expect_text(refusal);
    on("/u", &["q.sql", "--init", "load.sql"]).expect_code(2).expect_text(refusal);
    // In another database the name is free.
    on("/prod", &["staging.sql"]).expect_code(0);
    assert_eq!(server.query("SELECT count() FROM prod.users"), "3\n");
    on("/u", &["staging.sql", "--allow-change-existing"]).expect_code(0);
    assert_eq!(server.query("SELECT count() FROM prod.users"), "4\n");
}

#[test]
fn into_outfile_on_the_embedded_engine_writes_the_result() {
    let sandbox = Sandbox::new();
    let cases = [
        ("a.csv", "SELECT 1, 'x'", "", "1,\"x\"\n"),
        ("b.txt", "SELECT 1, 'x'", "", "1\tx\n"),
        ("c.csv", "SELECT 1 AS n", "FORMAT JSONEachRow", "{\"n\":1}\n"),
        ("d.txt", "EXISTS TABLE system.one", "", "1\n"),
    ];
    let queries = cases.map(|(file, query, format, _)| {
        let path = sandbox.write(file, "earlier");
        format!("{query} INTO OUTFILE '{}' TRUNCATE {format};\n", path.display())
    });
    sandbox.write("q.sql", queries.concat());
    run(&sandbox, &["q.sql"]).expect_code(0);
    for (file, _, _, expected) in cases {
        assert_eq!(sandbox.read(file), expected, "{file}");
    }
}
