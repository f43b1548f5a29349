//! The native protocol, against real servers.

use std::time::Duration;

use perf_runtime::internal::plan::Role;
use perf_runtime::internal::side::{
    QueryError, Request, Session, SessionConfig, Side, SideConfig, TSV_WITH_TYPES,
};

use crate::on_each_version;
use crate::support::{Protocol, Ran, Sandbox, Server, Version, statuses};

/// Rows come for as long as anyone waits.
const ENDLESS: &str = "SELECT sleep(0.1) FROM system.numbers SETTINGS max_block_size = 1";

async fn side(url: &str) -> Result<Side, String> {
    let config = SideConfig { spec: url.parse().unwrap(), ..SideConfig::default() };
    Side::start(Role::Tested, config).await.map_err(|why| why.to_string())
}

async fn session(url: &str) -> Session {
    side(url).await.unwrap().session(SessionConfig::default()).await.unwrap()
}

fn request(sql: &str) -> Request<'_> {
    Request { sql, id: "native-test", limit: Duration::from_secs(60), format: "Native" }
}

async fn text(session: &mut Session, sql: &str) -> Result<String, QueryError> {
    let mut text = Vec::new();
    session.stream_tsv(request(sql), &mut |chunk| text.extend(chunk)).await?;
    Ok(String::from_utf8(text).unwrap())
}

fn running(server: &Server) -> bool {
    server.query("SELECT count() FROM system.processes WHERE query_id = 'native-test'") != "0\n"
}

on_each_version!(a_result_reads_as_it_does_over_http);

#[tokio::main(flavor = "current_thread")]
async fn a_result_reads_as_it_does_over_http(version: Version) {
    let server = Server::new(version, "<timezone>UTC</timezone>", "");
    let mut session = session(&server.tcp()).await;
    for sql in [
        r"SELECT 'a\tb\n''ü\\', -1, 0.1, 1e100, 1e-7, nan, -inf, toFloat32(0.1), 1 ? '?' : '$1'",
        "SELECT toNullable(1), nullIf(1, 1), ['a', NULL], (1, 'b'), toFixedString('a', 3)",
        "SELECT toDate('2020-02-29'), toDateTime(1000000, 'UTC'), toDecimal64(-0.25, 2)",
        "SELECT CAST('x' AS Enum8('x' = 3)), toUUID('61f0c404-5cb3-11e7-907b-a6006ad3dba0')",
        "SELECT number % 2 AS k, count() FROM numbers(5) GROUP BY k WITH TOTALS ORDER BY k",
        "SELECT 1 WHERE 0",
        "SELECT 1, 2, 1",
        "SELECT number FROM numbers(200000) SETTINGS max_block_size = 150000",
    ] {
        let (native, http) = (text(&mut session, sql).await.unwrap(), server.query(sql));
        assert!(native == http, "{sql}\n{native:.200}\n{http:.200}");
    }
}

on_each_version!(a_block_is_whole_even_if_it_ends_exactly_with_a_frame);

#[tokio::main(flavor = "current_thread")]
async fn a_block_is_whole_even_if_it_ends_exactly_with_a_frame(version: Version) {
    let server = version.start();
    let mut session = session(&server.tcp()).await;
    // A byte a row, and a header of about 20.
    for rows in (1 << 20) - 30..(1 << 20) - 10 {
        let sql = format!(
            "SELECT toUInt8(number) AS x FROM numbers({rows}) SETTINGS max_block_size = {rows}"
        );
        session.timed(request(&sql)).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs Debian's clickhouse-server"]
async fn on_an_old_server_any_type_is_timed_and_one_that_cannot_be_read_is_an_error() {
    let server = Server::start();
    let mut session = session(&server.tcp()).await;
    for sql in ["SELECT NULL", "SELECT uniqState(1)", "SELECT toDateTime(1, 'Asia/Tokyo')"] {
        session.timed(request(sql)).await.unwrap();
        let why = text(&mut session, sql).await.unwrap_err().to_string();
        assert!(why.contains("use the server's http:// port"), "{sql}: {why}");
    }
}

on_each_version!(an_error_after_rows_is_an_error_and_the_session_keeps_its_state);

#[tokio::main(flavor = "current_thread")]
async fn an_error_after_rows_is_an_error_and_the_session_keeps_its_state(version: Version) {
    let server = version.start();
    let mut session = session(&server.tcp()).await;
    for sql in ["CREATE DATABASE `a b`", "USE `a b`", "SET max_block_size = 77"] {
        session.execute(sql).await.unwrap();
    }
    let late = "SELECT throwIf(number = 5000) FROM system.numbers";
    let mut rows = 0;
    let streamed = session.stream_tsv(request(late), &mut |chunk| rows += chunk.len() / 2).await;
    assert!(rows > 0 && matches!(streamed, Err(QueryError::Server { code: Some(395), .. })));
    let timed = session.timed(request(late)).await;
    assert!(matches!(timed, Err(QueryError::Server { code: Some(395), .. })), "{timed:?}");
    let why = session.execute("SET max_thraeds = 1").await.unwrap_err().to_string();
    assert!(why.contains("max_thraeds"), "{why}");

    let state = "SELECT currentDatabase(), max(blockSize()) FROM numbers(1000)";
    assert_eq!(session.rows(state).await.unwrap(), [["a b", "77"]]);
}

on_each_version!(a_time_limit_comes_and_goes_on_one_connection);

#[tokio::main(flavor = "current_thread")]
async fn a_time_limit_comes_and_goes_on_one_connection(version: Version) {
    let server = version.start();
    let mut session = session(&server.tcp()).await;
    session.execute("CREATE TEMPORARY TABLE this_connection (a UInt8)").await.unwrap();
    let limit = "SELECT value FROM system.settings WHERE name = 'max_execution_time'";
    assert_ne!(text(&mut session, limit).await.unwrap(), "0\n");
    assert_eq!(session.rows(limit).await.unwrap(), [["0"]]);
    session.execute("SELECT * FROM this_connection").await.unwrap();
}

on_each_version!(an_insert_with_its_rows_runs_or_is_refused_but_never_hangs);

#[tokio::main(flavor = "current_thread")]
async fn an_insert_with_its_rows_runs_or_is_refused_but_never_hangs(version: Version) {
    let server = version.start();
    let mut session = session(&server.tcp()).await;
    server.query("CREATE TABLE t (a UInt8, s String, d Date) ENGINE = Memory");
    let values = "INSERT INTO t VALUES (1, 'a),(', '2020-01-02'), (1 + 1, '', '1970-01-04');";
    session.timed(request(values)).await.unwrap();
    let csv = session.timed(request("INSERT INTO t FORMAT CSV 3,x,2020-01-02")).await;
    let waiting = session.timed(request("INSERT INTO t VALUES")).await;
    assert_eq!(csv.is_ok(), version == Version::Modern, "{csv:?}");
    for why in [csv.err(), Some(waiting.unwrap_err())].into_iter().flatten() {
        assert!(why.to_string().contains("use the server's http:// port"), "{why}");
    }
    let from_csv = if version == Version::Modern { "3\tx\t2020-01-02\n" } else { "" };
    let rows = server.query("SELECT * FROM t ORDER BY a");
    assert_eq!(rows, format!("1\ta),(\t2020-01-02\n2\t\t1970-01-04\n{from_csv}"));
}

on_each_version!(a_query_past_its_limit_is_killed);

#[tokio::main(flavor = "current_thread")]
async fn a_query_past_its_limit_is_killed(version: Version) {
    let server = version.start();
    let mut session = session(&server.tcp()).await;
    let silent = "SELECT max(sleep(0.1)) FROM system.numbers SETTINGS max_block_size = 1, \
                  max_execution_time = 0";
    // Without progress packets, the server does not notice that we have hung up.
    session.execute("SET interactive_delay = 600000000").await.unwrap();
    let ended = session.timed(Request { limit: Duration::from_secs(1), ..request(silent) }).await;
    assert!(matches!(ended, Err(QueryError::Timeout(_))), "{ended:?}");
    assert_eq!(session.rows("SELECT 1").await.unwrap(), [["1"]]);
    assert!(!running(&server));
}

on_each_version!(a_server_killed_in_mid_result_is_never_a_sample);

#[tokio::main(flavor = "current_thread")]
async fn a_server_killed_in_mid_result_is_never_a_sample(version: Version) {
    let server = version.start();
    let mut session = session(&server.tcp()).await;
    let killer = std::thread::spawn(move || {
        assert!((0..3000).any(|_| running(&server)), "the query never started");
        drop(server);
    });
    let ended = session.timed(request(ENDLESS)).await;
    killer.join().unwrap();
    assert!(matches!(ended, Err(QueryError::Connection(_))), "{ended:?}");
}

on_each_version!(a_wrong_password_or_port_is_explained);

#[tokio::main(flavor = "current_thread")]
async fn a_wrong_password_or_port_is_explained(version: Version) {
    let server = version.start();
    let guarded = |password| server.tcp().replace("//", &format!("//guarded:{password}@"));
    side(&guarded(Server::PASSWORD)).await.unwrap();
    for (url, expected) in [
        (guarded("wrong"), "refused the user `guarded` or the password".to_owned()),
        (server.http().replace("http", "tcp"), format!("try {}", server.http())),
    ] {
        let why = side(&url).await.err().unwrap();
        assert!(why.contains(&expected), "{why}");
    }
    // A bound socket that does not listen refuses, and keeps the port from anyone else.
    let dead = tokio::net::TcpSocket::new_v4().unwrap();
    dead.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let why = side(&format!("tcp://{}", dead.local_addr().unwrap())).await.err().unwrap();
    assert!(why.contains("nothing listens there"), "{why}");
}

on_each_version!(a_test_runs_with_one_side_on_each_protocol);

fn a_test_runs_with_one_side_on_each_protocol(version: Version) {
    let (server, sandbox) = (version.start(), Sandbox::new());
    let sql = "CREATE TABLE t (a UInt8, s String) ENGINE = Memory;
               INSERT INTO t VALUES (1, 'a'), (2, 'b;');
               SELECT * FROM t ORDER BY a;
               DROP TABLE t";
    sandbox.write("q.sql", sql);
    let mut run = sandbox.command(&["run", "q.sql", "--max-runs=2", "--compare-results"]);
    Ran::of(run.args(["--reference", &server.http(), "--tested", &server.tcp()])).expect_code(0);
    assert_eq!(statuses(&sandbox.report()), ["q green"]);
    assert_eq!(server.databases(), ["default"]);
}

/// Each of these has a type that only the server can write.
const MODERN_RESULTS: &str = r#"
    SELECT '{"a": 1, "b": {"c": ["x\\ty"]}}'::JSON AS j, j.a, j.b.c
    SELECT arrayJoin([1::Dynamic, 'a'::Dynamic, [0.5]::Dynamic, NULL::Dynamic])
    SELECT hex(1) AS s, sumState(number), uniqState(number), quantileState(number) FROM numbers(9)
    SELECT 'a'::Variant(String, UInt8), map('k', [1.5]), (1, 'b')::Tuple(n Int8, s String), NULL
    SELECT true, 1.50::Decimal(9, 2), 7::Int256, '::1'::IPv6, toLowCardinality('a'), (1, 2)::Point
    SELECT toLowCardinality(toDate(number % 2)) FROM numbers(3)
    SELECT toDateTime(1), toDateTime64(1, 3, 'Europe/Paris'), toDate32('1901-01-01')
    SELECT true, 2, true -- Two columns have one name.
    SELECT true WHERE 0;
    SELECT number % 2 = 1 OR false AS k, count() FROM numbers(5) GROUP BY k WITH TOTALS ORDER BY k
    SELECT toDate(number % 999), number FROM numbers_mt(200000) ORDER BY -number
    WITH 1 AS settings SELECT toDateTime(settings) SETTINGS date_time_output_format = 'iso'
    SELECT toDate(1) SETTINGS max_threads = 1 UNION ALL SELECT toDate(1) SETTINGS enable_analyzer = 0
    (SELECT toDate(1)) FORMAT TSVWithNamesAndTypes SETTINGS max_threads = 1
    SELECT toDate(number), number FROM numbers(3) SETTINGS extremes = 1
    SELECT toDate(number) FROM numbers(9) SETTINGS limit = 4, offset = 2"#;

#[tokio::test]
async fn a_modern_server_gives_any_type_as_it_does_over_http() {
    let server = Server::new(Version::Modern, "<timezone>Asia/Tokyo</timezone>", "");
    let mut sessions = [session(&server.tcp()).await, session(&server.http()).await];
    let mut differences = Vec::new();
    for sql in MODERN_RESULTS.trim().lines() {
        let sql = &sql.replace("TSVWithNamesAndTypes", TSV_WITH_TYPES);
        let mut results = [Vec::new(), Vec::new()];
        for (session, result) in sessions.iter_mut().zip(&mut results) {
            let request = Request { format: TSV_WITH_TYPES, ..request(sql) };
            let ended = session.stream_tsv(request, &mut |chunk| result.extend(chunk)).await;
            ended.unwrap_or_else(|why| panic!("{sql}: {why}"));
        }
        if results[0] != results[1] {
            let [native, http] = results.map(|result| result.escape_ascii().to_string());
            differences.push(format!("{sql}\n{native:.300}\n{http:.300}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

on_each_version!(a_user_who_cannot_choose_the_compression_reads_any);

#[tokio::main(flavor = "current_thread")]
async fn a_user_who_cannot_choose_the_compression_reads_any(version: Version) {
    let methods = if version == Version::Old { &["zstd"][..] } else { &["ZSTD", "NONE"] };
    for &method in methods {
        let setting = format!("<network_compression_method>{method}</network_compression_method>");
        let server = Server::new(version, "", &setting).over(Protocol::Tcp);
        let mut session = session(&server.url_as("reader")).await;
        let in_use = "SELECT value FROM system.settings WHERE name = 'network_compression_method'";
        assert_eq!(session.rows(in_use).await.unwrap(), [[method]]);
        // The block of this result takes several frames.
        let large = "SELECT 'forty bytes of text in each of its rows.' || toString(number) \
                     FROM system.numbers LIMIT 40000";
        assert!(text(&mut session, large).await.unwrap() == server.query(large), "{method}");
        session.timed(request(large)).await.unwrap();
    }
}
