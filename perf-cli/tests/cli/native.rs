//! The native protocol, against Debian's server.

use std::net::TcpListener;
use std::time::Duration;

use perf_runtime::internal::plan::Role;
use perf_runtime::internal::side::{QueryError, Request, Session, SessionConfig, Side, SideConfig};

use crate::support::{Ran, Sandbox, Server, statuses};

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

#[tokio::test]
#[ignore = "needs Debian's clickhouse-server"]
async fn a_result_reads_as_it_does_over_http() {
    let server = Server::with_config("<timezone>UTC</timezone>");
    let mut session = session(&server.tcp()).await;
    for sql in [
        r"SELECT 'a\tb\n''ü\\', -1, 0.1, 1e100, 1e-7, nan, -inf, toFloat32(0.1), 1 ? '?' : '$1'",
        "SELECT toNullable(1), nullIf(1, 1), ['a', NULL], (1, 'b'), toFixedString('a', 3)",
        "SELECT toDate('2020-02-29'), toDateTime(1000000, 'UTC'), toDecimal64(-0.25, 2)",
        "SELECT CAST('x' AS Enum8('x' = 3)), toUUID('61f0c404-5cb3-11e7-907b-a6006ad3dba0')",
        "SELECT number % 2 AS k, count() FROM numbers(5) GROUP BY k WITH TOTALS ORDER BY k",
        "SELECT 1 WHERE 0",
        "SELECT number FROM numbers(200000) SETTINGS max_block_size = 150000",
    ] {
        let (native, http) = (text(&mut session, sql).await.unwrap(), server.query(sql));
        assert!(native == http, "{sql}\n{native:.200}\n{http:.200}");
    }
}

#[tokio::test]
#[ignore = "needs Debian's clickhouse-server"]
async fn a_block_is_whole_even_if_it_ends_exactly_with_a_frame() {
    let server = Server::start();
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
async fn any_type_is_timed_and_one_that_cannot_be_read_is_an_error() {
    let server = Server::start();
    let mut session = session(&server.tcp()).await;
    for sql in ["SELECT NULL", "SELECT uniqState(1)", "SELECT toDateTime(1, 'Asia/Tokyo')"] {
        session.timed(request(sql)).await.unwrap();
        let why = text(&mut session, sql).await.unwrap_err().to_string();
        assert!(why.contains("use the server's http:// port"), "{sql}: {why}");
    }
}

#[tokio::test]
#[ignore = "needs Debian's clickhouse-server"]
async fn an_error_after_rows_is_an_error_and_the_session_keeps_its_state() {
    let server = Server::start();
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

#[tokio::test]
#[ignore = "needs Debian's clickhouse-server"]
async fn a_time_limit_comes_and_goes_on_one_connection() {
    let server = Server::start();
    let mut session = session(&server.tcp()).await;
    session.execute("CREATE TEMPORARY TABLE this_connection (a UInt8)").await.unwrap();
    let limit = "SELECT value FROM system.settings WHERE name = 'max_execution_time'";
    assert_ne!(text(&mut session, limit).await.unwrap(), "0\n");
    assert_eq!(session.rows(limit).await.unwrap(), [["0"]]);
    session.execute("SELECT * FROM this_connection").await.unwrap();
}

#[tokio::test]
#[ignore = "needs Debian's clickhouse-server"]
async fn an_insert_with_its_rows_runs_or_is_refused_but_never_hangs() {
    let server = Server::start();
    let mut session = session(&server.tcp()).await;
    server.query("CREATE TABLE t (a UInt8, s String, d Date) ENGINE = Memory");
    let values = "INSERT INTO t VALUES (1, 'a),(', '2020-01-02'), (1 + 1, '', '1970-01-04');";
    session.timed(request(values)).await.unwrap();
    for sql in ["INSERT INTO t FORMAT CSV 3,x,2020-01-02", "INSERT INTO t VALUES"] {
        let why = session.timed(request(sql)).await.unwrap_err().to_string();
        assert!(why.contains("use the server's http:// port"), "{sql}: {why}");
    }
    let rows = server.query("SELECT * FROM t ORDER BY a");
    assert_eq!(rows, "1\ta),(\t2020-01-02\n2\t\t1970-01-04\n");
}

#[tokio::test]
#[ignore = "needs Debian's clickhouse-server"]
async fn a_query_past_its_limit_is_killed() {
    let server = Server::start();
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

#[tokio::test]
#[ignore = "needs Debian's clickhouse-server"]
async fn a_server_killed_in_mid_result_is_never_a_sample() {
    let server = Server::start();
    let mut session = session(&server.tcp()).await;
    let killer = std::thread::spawn(move || {
        assert!((0..3000).any(|_| running(&server)), "the query never started");
        drop(server);
    });
    let ended = session.timed(request(ENDLESS)).await;
    killer.join().unwrap();
    assert!(matches!(ended, Err(QueryError::Connection(_))), "{ended:?}");
}

#[tokio::test]
#[ignore = "needs Debian's clickhouse-server"]
async fn a_wrong_password_or_port_is_explained() {
    let server = Server::start();
    let guarded = |password| server.tcp().replace("//", &format!("//guarded:{password}@"));
    side(&guarded(Server::PASSWORD)).await.unwrap();
    for (url, expected) in [
        (guarded("wrong"), "refused the user `guarded` or the password".to_owned()),
        (server.http().replace("http", "tcp"), format!("try {}", server.http())),
        (server.tcp().replace("tcp", "tcps"), format!("or {}", server.tcp())),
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

#[test]
#[ignore = "needs Debian's clickhouse-server"]
fn a_test_runs_with_one_side_on_each_protocol() {
    let (server, sandbox) = (Server::start(), Sandbox::new());
    let sql = "CREATE TABLE t (a UInt8, s String) ENGINE = Memory;
               INSERT INTO t VALUES (1, 'a'), (2, 'b;');
               SELECT * FROM t ORDER BY a;
               DROP TABLE t";
    sandbox.write("q.sql", sql);
    let mut run = sandbox.command(&["run", "q.sql", "--max-runs=2", "--compare-results"]);
    Ran::of(run.args(["--reference", &server.http(), "--tested", &server.tcp()])).expect_code(0);
    assert_eq!(statuses(&sandbox.report()), ["q green"]);
    assert_eq!(server.query("SHOW DATABASES"), "default\nsystem\n");
}

#[test]
#[ignore = "needs Debian's clickhouse-server, and openssl"]
fn tls_trusts_only_a_known_certificate_for_the_right_name() {
    let sandbox = Sandbox::new();
    for name in ["server", "stranger"] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout {name}.key \
             -out {name}.pem -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 \
             -addext basicConstraints=CA:FALSE"
        );
        Ran::of(sandbox.program("openssl").args(arguments.split(' '))).expect_code(0);
    }
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let root = sandbox.root().display();
    let _server = Server::with_config(&format!(
        "<tcp_port_secure>{port}</tcp_port_secure><openSSL><server>\
         <certificateFile>{root}/server.pem</certificateFile>\
         <privateKeyFile>{root}/server.key</privateKeyFile>\
         <verificationMode>none</verificationMode></server></openSSL>"
    ));
    sandbox.write("q.sql", "SELECT number FROM numbers(300000)");
    let run = |host: &str, trusted: &str| {
        let mut run = sandbox.command(&["run", "q.sql", "--max-runs=2", "--reference=none"]);
        run.arg(format!("--tested=tcps://{host}:{port}")).env("SSL_CERT_FILE", trusted);
        Ran::of(run.env_remove("SSL_CERT_DIR"))
    };
    run("127.0.0.1", "server.pem").expect_code(0);
    run("127.0.0.1", "stranger.pem").expect_code(3).expect_text("set SSL_CERT_FILE");
    run("localhost", "server.pem").expect_code(3).expect_text("not valid for name");
}
