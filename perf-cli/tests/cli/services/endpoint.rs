//! Tests `--s3-endpoint`, which names a bucket of the user's.

use std::process::{Command, Stdio};

use super::processes::wait_until;
use super::run_suite;
use super::users_s3::{KEY, SECRET, UsersS3};
use crate::support::{Ran, Sandbox, statuses};

const WRITES_AND_READS: &str = "
    INSERT INTO FUNCTION s3(perf_s3, filename = 'a=b/{_partition_id}.csv') PARTITION BY number
        SELECT * FROM numbers(3);
    SELECT throwIf(sum(c1) != 7) FROM s3(perf_s3_data, filename = '**.csv');";

/// The cases share a server, which is slow to start.
#[test]
#[ignore = "needs weed, curl and openssl"]
fn a_users_bucket() {
    let s3 = UsersS3::start();
    s3.put("bucket", "");
    keeps_only_the_shared_data_and_shows_no_secret(&s3);
    is_red_where_it_cannot_be_used(&s3);
    ends_the_batch_when_it_cannot_be_emptied(s3);
}

fn keeps_only_the_shared_data_and_shows_no_secret(s3: &UsersS3) {
    let sandbox = Sandbox::new();
    let theirs = ["ci/perf/run-other/left/n.csv", "ci/theirs.csv"];
    theirs.iter().for_each(|key| s3.put(&format!("bucket/{key}"), "1"));
    let expected = [&["ci/perf/data/a b+c.csv"][..], &theirs].concat();
    sandbox.write("seed/a b+c.csv", "7\n");
    sandbox.write("suite/a.sql", WRITES_AND_READS);
    sandbox.write("suite/b.sql", WRITES_AND_READS.replace("**.csv", "absent.csv"));
    let run = |args: &[&str]| {
        let mut run = run_suite(&sandbox);
        run.env("PERF_S3_ENDPOINT", format!("{}/bucket/ci", s3.https)).env("PERF_WEED", "unused");
        Ran::of(s3.admit(run.args(args)))
    };

    let ran = run(&["--s3-data=seed", "--data=data"]).expect_code(3).expect_text("absent.csv");
    assert_eq!(statuses(&sandbox.report()), ["a green", "b red"], "{ran}");
    assert_eq!(s3.keys("bucket"), expected);
    assert!(!ran.says(SECRET) && !ran.says(KEY), "{ran}");
    let found = Ran::of(sandbox.program("grep").args(["-rlF", "-e", SECRET, "-e", KEY, "."]));
    found.expect_code(1);

    std::fs::remove_file(sandbox.path("suite/b.sql")).unwrap();
    for args in [&["--reference=none"][..], &["--reference=none", "--s3-data=seed"]] {
        run(args).expect_code(0);
        assert_eq!(statuses(&sandbox.report()), ["a green"]);
    }
    sandbox.write("seed/a b+c.csv", "77\n");
    run(&["--s3-data=seed"]).expect_code(3).expect_text("differs in size");
    assert_eq!(s3.keys("bucket"), expected);
}

fn is_red_where_it_cannot_be_used(s3: &UsersS3) {
    let sandbox = Sandbox::new();
    sandbox.write("suite/a.sql", WRITES_AND_READS);
    let run = |bucket: &str, spoil: fn(&mut Command) -> &mut Command| {
        let mut run = run_suite(&sandbox);
        Ran::of(spoil(s3.admit(run.arg(format!("--s3-endpoint={}/{bucket}", s3.https)))))
    };
    let ran = run("bucket", |run| run.env("AWS_SECRET_ACCESS_KEY", "mistyped")).expect_code(3);
    assert!(ran.says("SignatureDoesNotMatch") && !ran.says("mistyped") && !ran.says(KEY), "{ran}");
    run("bucket", |run| run.env_remove("SSL_CERT_FILE")).expect_code(3).expect_text("certificate");
    run("bucket", |run| run.env_remove("AWS_ACCESS_KEY_ID")).expect_code(2).expect_text("AWS_");
    run("bukket", |run| run).expect_code(3).expect_text("NoSuchBucket");
}

fn ends_the_batch_when_it_cannot_be_emptied(mut s3: UsersS3) {
    let sandbox = Sandbox::new();
    let root = sandbox.root().display();
    let wait = format!("touch {root}/held; until test -e {root}/go; do sleep 0.05; done");
    let test = format!(r#"<test requires_s3="1"><query type="shell">{wait}</query></test>"#);
    sandbox.write("suite/a.xml", test);
    sandbox.write("suite/b.sql", "SELECT 1");
    let mut run = run_suite(&sandbox);
    s3.admit(&mut run).args(["--reference=none", &format!("--s3-endpoint={}/bucket", s3.http)]);
    let mut run = run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("it runs", || sandbox.path("held").exists() || run.try_wait().unwrap().is_some());
    s3.stop();
    sandbox.write("go", "");

    let ran = Ran::from(run.wait_with_output().unwrap()).expect_code(3).expect_text("cannot empty");
    ran.expect_text("teardown incomplete, stopping the batch");
    let report = sandbox.report();
    assert_eq!(statuses(&report), ["a red", "b skipped"]);
    assert_eq!(report["tests"][0]["teardown"], "incomplete");
    assert_eq!(report["tests"][0]["queries"].as_array().unwrap().len(), 1);
}
