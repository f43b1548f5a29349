//! What goes over an HTTP connection, and what comes of its faults.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use perf_runtime::internal::side::{QueryError, Request, Session, SessionConfig, Timing};

use super::script::{Answer, Script, chunked, whole};
use super::{code, config, request, session, start, try_start};
use crate::support::{Sandbox, Server};

const SAMPLE: &str = "SELECT 'sample'";
const EXCEPTION: &str = "Code: 241. DB::Exception: Memory limit exceeded. (version 25.1.1.1)\n";

/// `answer` is told how many samples came before. Other statements get the usual.
async fn scripted(answer: impl Fn(usize) -> Answer + Send + Sync + 'static) -> (Script, Session) {
    let count = Arc::new(AtomicUsize::new(0));
    let script = Script::start(None, move |request| match request.sql.contains("'sample'") {
        true if !request.sql.starts_with("KILL") => answer(count.fetch_add(1, Relaxed)),
        _ => Answer::Usual,
    });
    let session = session(&start(&script.url).await).await;
    (script, session)
}

async fn sample_answered_by(parts: Vec<String>) -> Result<Timing, QueryError> {
    let (script, mut session) = scripted(move |_| Answer::Raw(parts.clone())).await;
    let ended = session.timed(request(SAMPLE)).await;
    assert_eq!(script.received(SAMPLE).len(), 1);
    ended
}

#[tokio::test]
async fn the_server_gets_the_same_bytes_uncompressed() {
    let sql = "SELECT '?', '??', '?fields', 1 ? 2 : 3, 'é', {x}\r\n-- ?\n;";
    let (script, mut session) = scripted(|_| Answer::Usual).await;
    session.timed(request(sql)).await.unwrap();
    let [received] = script.received("?fields").try_into().unwrap();
    assert_eq!(received.sql, sql);
    // Unasked, no release compresses its answer.
    assert!(!received.head.contains("compress") && !received.head.contains("-encoding"));
}

#[tokio::test]
async fn a_new_connection_has_the_settings_and_the_database() {
    let closing = |before| if before == 1 { Answer::UsualThenClose } else { Answer::Usual };
    let (script, session) = scripted(closing).await;
    let settings = [("max_threads".to_owned(), "3".to_owned())].into();
    let config = SessionConfig { settings, ..SessionConfig::default() };
    let mut session = session.side().session(config).await.unwrap();
    session.execute("USE other").await.unwrap();
    for _ in 0..3 {
        session.timed(request(SAMPLE)).await.unwrap();
        // The other side's turn.
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    let [_, second, third] = script.received(SAMPLE).try_into().unwrap();
    assert_ne!(second.connection, third.connection);
    assert!(third.head.contains("max_threads=3") && third.head.contains("database=other"));
}

#[tokio::test]
async fn the_server_gets_our_time_limit_unless_the_test_has_its_own() {
    let (script, mut session) = scripted(|_| Answer::Usual).await;
    for (own, sent) in [("0", "130"), ("0.5", "0.5")] {
        session.execute(&format!("SET max_execution_time = {own}")).await.unwrap();
        session.timed(request(SAMPLE)).await.unwrap();
        let head = script.received(SAMPLE).pop().unwrap().head;
        assert!(head.contains(&format!("max_execution_time={sent}")), "{head}");
    }
}

#[tokio::test]
async fn a_statement_that_may_have_run_is_not_sent_again() {
    let ended = sample_answered_by(Vec::new()).await;
    assert!(matches!(ended, Err(QueryError::Connection(_))), "{ended:?}");
}

#[tokio::test]
async fn a_retry_is_no_part_of_the_sample() {
    const DELAY: Duration = Duration::from_millis(200);
    for refusal in ["Code: 373. DB::Exception: locked", "Code: 216. DB::Exception: same id"] {
        let (script, mut session) = scripted(move |before| {
            if before > 0 {
                return Answer::Usual;
            }
            std::thread::sleep(DELAY);
            Answer::Raw(vec![whole("500 Error", "Connection: close\r\n", refusal)])
        })
        .await;
        let started = Instant::now();
        let timing = session.timed(request(SAMPLE)).await.unwrap();
        assert!(timing.wall + DELAY <= started.elapsed(), "{timing:?}");
        assert_eq!(script.received(SAMPLE).len(), 2);
    }
}

#[tokio::test]
async fn an_exception_is_never_a_sample() {
    let header = "X-ClickHouse-Exception-Code: 241\r\n";
    let tagged = format!(
        "\r\n__exception__\r\ntag\r\n{EXCEPTION}{} tag\r\n__exception__\r\n",
        EXCEPTION.len()
    );
    sample_answered_by(vec![whole("200 OK", header, "1\n")]).await.unwrap_err();
    let mut answers = Vec::from([EXCEPTION, ""].map(|body| vec![whole("200 OK", header, body)]));
    for (headers, ending) in [("", EXCEPTION), ("X-ClickHouse-Exception-Tag: tag\r\n", &tagged)] {
        answers.push(chunked(headers, &["1\n", ending]));
        for at in [3, 30, ending.len() - 2] {
            answers.push(chunked(headers, &["1\n", &ending[..at], &ending[at..]]));
        }
    }
    for answer in answers {
        let ended = sample_answered_by(answer.clone()).await;
        let code_is_split = answer.iter().any(|part| part.ends_with("tag\r\nCode: 24\r\n"));
        assert!(
            matches!(ended, Err(QueryError::Server { code, .. }) if code == Some(241) || code_is_split),
            "{answer:?}: {ended:?}"
        );
    }
}

#[tokio::test]
async fn a_body_cut_short_is_never_a_sample() {
    for mut answer in [whole("200 OK", "", "1\n2\n3\n4\n"), chunked("", &["1\n", "2\n"]).concat()] {
        answer.truncate(answer.len() - 5);
        let ended = sample_answered_by(vec![answer]).await;
        assert!(matches!(ended, Err(QueryError::Connection(_))), "{ended:?}");
    }
}

#[tokio::test]
async fn only_code_159_is_a_timeout() {
    let answer = |code| vec![whole("500 Error", "", &format!("Code: {code}. DB::Exception: slow"))];
    assert!(matches!(sample_answered_by(answer(159)).await, Err(QueryError::Timeout(_))));
    assert_eq!(code(sample_answered_by(answer(160)).await), 160);
    let gateway = sample_answered_by(vec![whole("504 Gateway Timeout", "", "timeout")]).await;
    assert!(matches!(gateway, Err(QueryError::Connection(_))), "{gateway:?}");
}

#[tokio::test]
async fn a_summary_sent_ahead_of_the_rows_is_not_believed() {
    let script = Script::start(None, |request| {
        let rows = if request.head.contains("wait_end_of_query=1") { 900 } else { 2 };
        let summary = format!(
            "Connection: close\r\nX-ClickHouse-Summary: \
             {{\"read_rows\":\"{rows}\",\"elapsed_ns\":\"{rows}\",\"memory_usage\":\"1\"}}\r\n"
        );
        if request.sql == SAMPLE { Answer::Raw(chunked(&summary, &["1\n"])) } else { Answer::Usual }
    });
    let mut session = session(&start(&script.url).await).await;
    assert_eq!(session.timed(request(SAMPLE)).await.unwrap().server_time, None);
    assert_eq!(session.inspect(request(SAMPLE)).await.unwrap().rows_read, Some(900));
    assert!(script.received("FLUSH").is_empty() && script.received("query_log").is_empty());
}

#[tokio::test]
async fn a_query_that_is_never_answered_is_killed_by_its_id() {
    let (script, mut session) = scripted(|_| Answer::Never).await;
    let limit = Duration::from_millis(300);
    let ended = session.timed(Request { id: "it's", limit, ..request(SAMPLE) }).await;
    assert!(matches!(ended, Err(QueryError::Timeout(_))), "{ended:?}");
    session.execute("DROP TABLE t").await.unwrap();
    assert!(script.received("KILL QUERY")[0].sql.contains(r"query_id = 'it\'s'"));
}

#[test]
#[ignore = "needs clickhouse-server"]
fn a_run_whose_query_is_never_answered_is_red_and_torn_down() {
    let server = Server::start();
    let script = Script::start(Some(server.http_port), |request| match request.sql.as_str() {
        "SELECT x FROM t" => Answer::Never,
        _ => Answer::Usual,
    });
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "CREATE TABLE t (x Int8) ENGINE = Log; SELECT x FROM t; DROP TABLE t");
    let side = format!("--tested={}/default", script.url);
    let run = ["run", "q.sql", "--reference=none", &side, "--prewarm-max-query-seconds=1"];
    sandbox.chperf(&run).expect_code(3).expect_text("timed out");
    assert!(!script.received("KILL QUERY WHERE query_id = 'q.query0.prewarm0'").is_empty());
    assert_eq!(sandbox.report()["tests"][0]["teardown"], "complete");
    assert_eq!(server.query("SHOW TABLES"), "");
}

#[tokio::test]
async fn another_kind_of_server_is_no_side_and_cannot_show_the_password() {
    for status in ["200 OK", "404 Not Found"] {
        let echo = Script::start(None, move |request| {
            Answer::Raw(vec![whole(status, "Connection: close\r\n", &request.head)])
        });
        let url = echo.url.replace("://", "://ann:hush-hush@");
        let why = try_start(config(&url)).await.map(drop).unwrap_err().to_string();
        assert!(why.contains("ClickHouse") && !why.contains("hush"), "{why}");
    }
}
