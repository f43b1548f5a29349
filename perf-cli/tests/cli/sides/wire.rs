//! What goes over an HTTP connection, and what comes of its faults.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use perf_runtime::internal::side::{QueryError, Session, SideConfig, Timing};

use super::script::{Answer, Script, chunked, whole};
use super::{code, config, request, session, start, text, try_start};
use crate::support::Server;

const SAMPLE: &str = "SELECT 'sample'";
const EXCEPTION: &str = "Code: 241. DB::Exception: Memory limit exceeded. (version 25.1.1.1)\n";

/// `answer` is told how many samples came before. Other statements get the usual.
async fn scripted(answer: impl Fn(usize) -> Answer + Send + Sync + 'static) -> (Script, Session) {
    let count = Arc::new(AtomicUsize::new(0));
    let script = Script::start(move |request| match request.sql.contains("'sample'") {
        true => answer(count.fetch_add(1, Relaxed)),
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
async fn the_server_gets_the_same_bytes_and_compresses_nothing() {
    let server = Server::modern();
    let mut session = session(&start(&server.http()).await).await;
    session.execute("SET param_x = 'a\\\\tb&c', enable_http_compression = 1").await.unwrap();
    let sql = "SELECT query, '?fields', 1 ? 2 : 3, 'é' FROM system.processes\r\n-- ?\nLIMIT 1";
    assert_eq!(session.rows(sql).await.unwrap(), [[sql, "?fields", "2", "é"]]);
    assert_eq!(text(&mut session, "SELECT {x:String}").await, "a\tb&c");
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
    let server = Server::modern();
    let mut session = session(&start(&server.http()).await).await;
    let large = request("SELECT number FROM numbers(2000000)");
    let (timing, usage) = session.timed_with_usage(large).await.unwrap();
    assert_eq!((timing.server_time, usage.rows_read), (None, None));
    // A whole summary makes it needless to wait for the log, which alone has the events.
    let usage = session.inspect(large).await.unwrap();
    assert!(usage.rows_read == Some(2_000_000) && usage.events.is_empty(), "{usage:?}");
}

#[tokio::test]
async fn events_are_read_from_a_log_whose_array_columns_throw() {
    let server = Server::modern();
    // A flush checks the table's columns, perhaps after it has answered, and would undo the ALTER.
    server.query("SYSTEM FLUSH LOGS");
    server.query("SELECT 4242");
    let logged = "SELECT 1 FROM system.query_log WHERE query = 'SELECT 4242' LIMIT 1";
    assert!((0..3000).any(|_| !server.query(logged).is_empty()));
    // This is how they behave on 24.8.
    server.query(
        "ALTER TABLE system.query_log MODIFY COLUMN `ProfileEvents.Names` Array(String) \
         ALIAS [toString(throwIf(query != ''))]",
    );
    let config = SideConfig { needs_profile_events: true, ..config(&server.http()) };
    let mut session = session(&try_start(config).await.unwrap()).await;
    let usage = session.inspect(request("SELECT sum(number) FROM numbers(500)")).await.unwrap();
    assert_eq!(usage.events.get("SelectedRows"), Some(&500));
}

#[tokio::test]
async fn another_kind_of_server_is_no_side_and_cannot_show_the_password() {
    for status in ["200 OK", "404 Not Found"] {
        let echo = Script::start(move |request| {
            Answer::Raw(vec![whole(status, "Connection: close\r\n", &request.head)])
        });
        let url = echo.url.replace("://", "://ann:hush-hush@");
        let why = try_start(config(&url)).await.map(drop).unwrap_err().to_string();
        assert!(why.contains("ClickHouse") && !why.contains("hush"), "{why}");
    }
}
