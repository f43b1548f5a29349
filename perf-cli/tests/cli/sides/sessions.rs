//! What a session promises on any real engine.

use std::time::Duration;

use perf_runtime::internal::side::{QueryError, Request, Session, SessionConfig, Side, SideConfig};

use super::{code, config, request, session, text, try_start};
use crate::on_each_server;
use crate::support::{Server, Version};

#[tokio::test]
async fn on_the_newest_embedded_engine() {
    all_promises("embedded").await;
}

#[tokio::test]
async fn on_the_older_embedded_engine() {
    all_promises("embedded:26.5").await;
}

#[tokio::test]
#[ignore = "needs clickhouse-server"]
async fn on_a_binary() {
    all_promises(Server::PROGRAM).await;
}

on_each_server!(on_a_server);

#[tokio::main(flavor = "current_thread")]
async fn on_a_server(mut server: Server) {
    all_promises(&server.url_as("guarded")).await;

    let mut session = session(&super::start(&server.url()).await).await;
    our_time_limit_is_sent_unless_the_test_has_its_own(&mut session).await;
    if server.version == Version::Modern {
        session.execute("SET param_ids = '[1, 2]'").await.unwrap();
        assert_eq!(text(&mut session, "SELECT {ids:Array(Int8)}").await, "[1,2]");
    }

    // A restart costs at most one statement, and the session's state comes back.
    for sql in ["CREATE DATABASE other", "USE other", "SET max_threads = 3"] {
        session.execute(sql).await.unwrap();
    }
    server.restart();
    session.execute("SELECT 1").await.ok();
    let state = "SELECT currentDatabase(), value FROM system.settings WHERE name = 'max_threads'";
    assert_eq!(text(&mut session, state).await, "other 3");
    assert_eq!(server.query("SELECT count() FROM counted"), "300000\n");
}

async fn our_time_limit_is_sent_unless_the_test_has_its_own(session: &mut Session) {
    let limit = request("SELECT value FROM system.settings WHERE name = 'max_execution_time'");
    for (own, sent) in [("0", "130\n"), ("50", "50\n")] {
        session.execute(&format!("SET max_execution_time = {own}")).await.unwrap();
        let mut value = Vec::<u8>::new();
        session.stream_tsv(limit, &mut |chunk| value.extend(chunk)).await.unwrap();
        assert_eq!(value, sent.as_bytes());
    }
}

pub(super) async fn all_promises(spec: &str) {
    let settings = [("max_block_size".to_owned(), "777".to_owned())].into();
    let config = SideConfig { settings, needs_profile_events: true, ..config(spec) };
    let side = try_start(config).await.unwrap();
    state_outlasts_an_error(&side).await;
    a_mistyped_setting_is_named(&side).await;
    an_error_after_rows_is_an_error(&side).await;
    question_marks_are_not_placeholders(&side).await;
    if !side.spec().has_one_session() {
        a_query_past_its_limit_is_killed(&side).await;
        an_abandoned_query_is_killed(&side).await;
    }
    the_rows_read_are_the_true_ones(&side).await;
    side.stop().await;
}

async fn state_outlasts_an_error(side: &Side) {
    const STATE: &str = "SELECT currentDatabase(), value FROM system.settings \
                         WHERE name IN ('max_block_size', 'max_threads') ORDER BY name";
    let mut session = session(side).await;
    for sql in ["CREATE DATABASE kept", "USE kept", "SET max_threads = 3, max_block_size = 5"] {
        session.execute(sql).await.unwrap();
    }
    let failing = "SELECT number, throwIf(number = 5000) FROM numbers(9000)";
    assert_eq!(code(session.rows(failing).await), 395);
    // The side's own setting beats the session's.
    assert_eq!(text(&mut session, STATE).await, "kept 777 kept 3");
    for _ in 0..2 {
        session.execute("DROP DATABASE IF EXISTS kept").await.unwrap();
    }
}

async fn a_mistyped_setting_is_named(side: &Side) {
    let settings = [("max_thraeds".to_owned(), "1".to_owned())].into();
    let refused = side.session(SessionConfig { settings, ..SessionConfig::default() }).await;
    let why = refused.map(drop).unwrap_err().to_string();
    assert!(why.contains("max_thraeds"), "{why}");
}

async fn an_error_after_rows_is_an_error(side: &Side) {
    // Several megabytes come first, so the status has long been sent.
    let late = request("SELECT number, throwIf(number = 600000) FROM numbers(700000)");
    let mut session = session(side).await;
    for format in ["Native", "TabSeparated", "JSONCompact", "Null"] {
        assert_eq!(code(session.timed(Request { format, ..late }).await), 395, "{format}");
    }
    let mut received = 0;
    assert_eq!(code(session.stream_tsv(late, &mut |chunk| received += chunk.len()).await), 395);
    assert!(received > 0);
    assert_eq!(text(&mut session, "SELECT 'next'").await, "next");
}

async fn question_marks_are_not_placeholders(side: &Side) {
    let sql = "SELECT '?', '??', '?fields', 1 ? 2 : 3, 'é+%20&{x}'";
    assert_eq!(text(&mut session(side).await, sql).await, "? ?? ?fields 2 é+%20&{x}");
}

pub(super) const ENDLESS: &str = "SELECT sum(sleep(0.05)) AS endless FROM system.numbers \
                       SETTINGS max_execution_time = 0, max_block_size = 1";
const ENDLESS_QUERIES: &str =
    "SELECT count() FROM system.processes WHERE position(query, concat('AS end', 'less')) > 0";

async fn a_query_past_its_limit_is_killed(side: &Side) {
    let mut session = session(side).await;
    let limit = Duration::from_millis(500);
    let ended = session.timed(Request { id: "it's", limit, ..request(ENDLESS) }).await;
    assert!(matches!(ended, Err(QueryError::Timeout(after)) if after == limit), "{ended:?}");
    assert_eq!(text(&mut session, ENDLESS_QUERIES).await, "0");
}

async fn an_abandoned_query_is_killed(side: &Side) {
    let (mut session, mut watcher) = (session(side).await, session(side).await);
    tokio::select! {
        ended = session.execute(ENDLESS) => panic!("{ended:?}"),
        () = async { while text(&mut watcher, ENDLESS_QUERIES).await == "0" {} } => {}
    }
    session.ready().await.unwrap();
    assert_eq!(text(&mut watcher, ENDLESS_QUERIES).await, "0");
}

async fn the_rows_read_are_the_true_ones(side: &Side) {
    let mut session = session(side).await;
    let fill = "CREATE TABLE counted ENGINE = Log AS SELECT number FROM numbers(300000)";
    session.execute(fill).await.unwrap();
    let usage = session.inspect(request("SELECT number FROM counted")).await.unwrap();
    assert_eq!(usage.rows_read, Some(300_000));
    assert!(usage.peak_memory > Some(0) && !usage.events.is_empty(), "{usage:?}");
}
