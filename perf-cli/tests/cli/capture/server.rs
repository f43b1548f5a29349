//! A capture from a running server, by a user with `readonly = 1`.

use std::process::Command;
use std::time::{Duration, Instant};

use super::{all_text, assert_holds, plan};
use crate::support::{Protocol, Ran, Sandbox, Server, Version, lock_versions};
use crate::{on_each_server, on_each_version};

const TABLES: [&str; 7] = [
    "CREATE DATABASE shop",
    "CREATE TABLE shop.sales (id UInt64, buyer UInt64, note String) ENGINE = MergeTree ORDER BY id",
    "CREATE TABLE shop.buyers (buyer UInt64, name String) ENGINE = MergeTree ORDER BY buyer",
    "CREATE TABLE shop.flagged (buyer UInt64) ENGINE = Log",
    "INSERT INTO shop.sales SELECT number, 7654321 + intHash32(number) % 50000, \
     if(number = 77777, 'rare', 'private\\t\\xff') FROM system.numbers LIMIT 100000",
    "INSERT INTO shop.buyers SELECT 7654321 + number, concat('private', toString(number)) \
     FROM system.numbers LIMIT 50000",
    "INSERT INTO shop.flagged SELECT buyer FROM shop.sales WHERE id = 55555",
];
const QUERIES: [&str; 3] = [
    "SELECT count() FROM sales ALL INNER JOIN buyers USING buyer",
    "SELECT count() FROM sales WHERE note = 'rare'",
    "SELECT count() FROM sales WHERE buyer IN (SELECT buyer FROM flagged)",
];

/// Runs the queries in the database `shop`, and waits until the log has them.
fn serve(server: &Server, statements: &[&str], queries: &[&str]) {
    statements.iter().for_each(|statement| _ = server.query(statement));
    for query in queries {
        let url =
            format!("{}/?database=shop&log_queries=1&query_id=app-{}", server.http(), query.len());
        let options = ["-sS", "--fail-with-body", "--noproxy", "*", "--data-raw", query, &url];
        Ran::of(Command::new("curl").args(options)).expect_code(0);
    }
    let (started, all) = (Instant::now(), format!("{}\n", 2 * queries.len()));
    while server.ask("SELECT count() FROM system.query_log WHERE query_id LIKE 'app-%'").stdout
        != all
    {
        assert!(started.elapsed() < Duration::from_secs(120), "the log was not flushed");
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn contents(server: &Server) -> String {
    let rows =
        |table| server.query(&format!("SELECT count(), sum(cityHash64(*)) FROM shop.{table}"));
    let definitions = "SELECT create_table_query FROM system.tables WHERE database != 'system' ORDER BY database, name";
    ["sales", "buyers", "flagged"].map(rows).concat() + &server.query(definitions)
}

/// An old server does not log a query's database, so the URL names it.
fn capture(sandbox: &Sandbox, server: &Server, options: &[&str]) -> Ran {
    let url = server.url_as("reader") + "/shop";
    let mut capture = sandbox.command(&["capture", &url, "--out=shop", "--coverage=100"]);
    Ran::of(capture.args(options)).expect_code(0)
}

on_each_server!(a_sample_keeps_joins_matching_and_filters_finding_rows);

fn a_sample_keeps_joins_matching_and_filters_finding_rows(server: Server) {
    let sandbox = Sandbox::new();
    serve(&server, &TABLES, &QUERIES);
    let before = contents(&server);
    let ran = capture(&sandbox, &server, &["--sample=1000"]);
    assert!(
        !ran.says("warning") && !all_text(&sandbox.path("shop")).contains(Server::PASSWORD),
        "{ran}"
    );
    let conditions = [
        "(SELECT count() FROM sales) BETWEEN 500 AND 1000",
        "(SELECT count() = uniqExact(id) AND max(id) - min(id) > 50000 FROM sales)",
        "(SELECT count() FROM buyers) <= 1000",
        "(SELECT avg(buyer IN (SELECT buyer FROM buyers)) FROM sales) > 0.95",
        "(SELECT groupUniqArray(hex(note)) FROM sales WHERE id != 77777) = ['7072697661746509FF']",
        &format!("({}) = 1", QUERIES[1]),
        &format!("({}) > 0", QUERIES[2]),
    ];
    // The sample is also sent to a server, which may be the one that it came from.
    let reference = if server.version == Version::Modern { server.url() } else { "none".into() };
    assert_holds(&sandbox, "shop", &conditions, &["--reference", &reference]);
    let original = format!("--tested={}/shop", server.url());
    let ran = sandbox.chperf(&[
        "run",
        "shop",
        "--reference=none",
        &original,
        "--allow-change-existing",
        "--history=off",
    ]);
    assert!(ran.code != Some(0) && ran.says("exist"), "{ran}");
    assert_eq!(contents(&server), before);
}

on_each_version!(stand_in_data_holds_no_value_of_the_server);

fn stand_in_data_holds_no_value_of_the_server(version: Version) {
    let (sandbox, server) = (Sandbox::new(), version.start());
    serve(&server, &TABLES, &QUERIES);
    let ran = capture(&sandbox, &server, &["--rows=10000"]);
    let written = all_text(&sandbox.path("shop"));
    for value in ["private", "7654", "7704"] {
        assert!(!written.contains(value), "{value} in {ran}\n{written}");
    }
    let conditions = QUERIES.map(|query| format!("({query}) > 0"));
    assert_holds(
        &sandbox,
        "shop",
        &conditions.each_ref().map(String::as_str),
        &["--reference=none"],
    );
}

#[test]
fn states_json_and_dictionaries_are_sampled_and_become_a_crate() {
    let (sandbox, server) = (Sandbox::new(), Server::modern().over(Protocol::Tcp));
    let more = [
        "CREATE MATERIALIZED VIEW shop.totals ENGINE = AggregatingMergeTree ORDER BY bucket POPULATE \
         AS SELECT id % 3 AS bucket, uniqExactState(id) AS ids FROM shop.sales WHERE id < 300 GROUP BY bucket",
        "CREATE TABLE shop.docs (id UInt64, body JSON, tags Map(String, UInt8)) ENGINE = MergeTree ORDER BY id",
        "INSERT INTO shop.docs VALUES (1, '{\"a\": {\"b\": \"x\\\\ty\"}}', {'k': 1})",
        "CREATE DICTIONARY shop.lookup (id UInt64, size UInt64) PRIMARY KEY id LAYOUT(HASHED()) LIFETIME(9) \
         SOURCE(CLICKHOUSE(QUERY 'SELECT id, length(tags) AS size FROM shop.docs'))",
        "CREATE TABLE shop.buffered AS shop.flagged ENGINE = Buffer(shop, flagged, 1, 1, 1, 1, 1, 1, 1)",
    ];
    let queries = [
        "SELECT throwIf(uniqExactMerge(ids) != 300) FROM totals",
        "SELECT throwIf(dictGet('shop.lookup', 'size', id) != 1 OR body.a.b::String != 'x\\ty') FROM docs",
        "SELECT throwIf(count() != 1) FROM buffered",
    ];
    serve(&server, &[&TABLES[..], &more].concat(), &queries);
    let ran = capture(&sandbox, &server, &["--sample=1000"]);
    assert!(!ran.says("warning") && !sandbox.path("shop/data/sales.tsv").exists(), "{ran}");
    let sides = ["--reference", &server.http(), "--tested", &server.tcp()];
    assert_holds(&sandbox, "shop", &["(SELECT count() FROM docs) = 1"], &sides);

    let edited = sandbox.read("shop/queries.sql") + "-- chperf: expect max_time 9s\nSELECT '{}';";
    sandbox.write("shop/queries.sql", edited);
    sandbox.chperf(&["init", "captured", "--from-capture=shop"]).expect_code(0);
    lock_versions(&sandbox.path("captured"));
    let cargo_test = |option| {
        let mut cargo = sandbox.cargo(&sandbox.path("captured"), &["test"]);
        Ran::of(cargo.args(["--", option])).expect_code(0).stdout
    };
    let of_crate = cargo_test("--print-plan").replace("/captured/data/", "/shop/data/");
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&of_crate).unwrap(),
        plan(&sandbox, "shop")
    );
    std::fs::remove_dir_all(sandbox.path("shop")).unwrap();
    cargo_test("--max-runs=1");
}
