//! S3 that is too busy now and then, which SeaweedFS cannot be made to be.

use std::sync::atomic::{AtomicUsize, Ordering};

use percent_encoding::percent_decode_str;

use super::run_suite;
use crate::support::{Ran, Sandbox, Site, Visit, statuses};

const BUSY: &str = "503 Slow Down";
/// The namespace of S3's XML.
const S3: &str = "http://s3.amazonaws.com/doc/2006-03-01/";

/// Lists one object under whatever prefix is asked for.
fn list(visit: Visit) {
    let prefix = visit.target.split(['?', '&']).find_map(|part| part.strip_prefix("prefix="));
    let prefix = percent_decode_str(prefix.unwrap()).decode_utf8().unwrap();
    let listing = format!(
        "<ListBucketResult xmlns='{S3}'>\
         <Contents><Key>{prefix}n.csv</Key><ETag>e</ETag><Size>1</Size>\
         <LastModified>2026-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>"
    );
    visit.reply("200 OK", listing);
}

fn refusal(code: &str) -> String {
    format!(
        "<DeleteResult xmlns='{S3}'><Error><Key>n.csv</Key><Code>{code}</Code><Message>No.</Message></Error>\
         </DeleteResult>"
    )
}

/// The first deletion is the trial before the test. `teardown` answers the later ones, counted
/// from 1. Every other listing fails.
fn run_on_bucket(sandbox: &Sandbox, teardown: fn(usize, Visit)) -> (Site, Ran) {
    let (listings, deletions) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let s3 = Site::start(move |visit| match visit.method.as_str() {
        "GET" if listings.fetch_add(1, Ordering::SeqCst) % 2 == 0 => visit.reply(BUSY, ""),
        "GET" => list(visit),
        "POST" => match deletions.fetch_add(1, Ordering::SeqCst) {
            0 => visit.reply("200 OK", format!("<DeleteResult xmlns='{S3}'/>")),
            later => teardown(later, visit),
        },
        _ => visit.reply("200 OK", ""),
    });
    sandbox.write("suite/a.xml", r#"<test requires_s3="1"><query>SELECT 1</query></test>"#);
    sandbox.write("suite/b.sql", "SELECT 1");
    let mut run = run_suite(sandbox);
    run.args(["--reference=none", &format!("--s3-endpoint={}/bucket", s3.url)]);
    run.env("AWS_ACCESS_KEY_ID", "k").env("AWS_SECRET_ACCESS_KEY", "s");
    (s3, Ran::of(run.env("AWS_DEFAULT_REGION", "eu-north-1")))
}

#[test]
fn a_teardown_outlasts_a_503_a_broken_connection_and_a_busy_key() {
    let sandbox = Sandbox::new();
    let (s3, ran) = run_on_bucket(&sandbox, |attempt, visit| match attempt {
        1 => visit.reply(BUSY, ""),
        2 => drop(visit),
        3 => visit.reply("200 OK", refusal("SlowDown")),
        _ => visit.reply("200 OK", format!("<DeleteResult xmlns='{S3}'/>")),
    });
    ran.expect_code(0);
    assert_eq!(statuses(&sandbox.report()), ["a green", "b green"]);
    assert!(s3.count("POST ") >= 5);
    assert_eq!(s3.count("eu-north-1"), s3.count("HTTP/1.1"));
}

#[test]
fn a_refusal_is_not_repeated() {
    let sandbox = Sandbox::new();
    let (s3, ran) =
        run_on_bucket(&sandbox, |_, visit| visit.reply("200 OK", refusal("AccessDenied")));
    ran.expect_code(3).expect_text("n.csv was not deleted");
    assert_eq!(statuses(&sandbox.report()), ["a red", "b skipped"]);
    assert!(s3.count("POST ") < 5);
}
