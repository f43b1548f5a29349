//! Tests the SeaweedFS that chperf starts.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use super::processes::{Process, script, wait_until};
use super::run_suite;
use crate::support::{Ran, Sandbox, statuses};

/// A run that the test `gate` holds up, with its SeaweedFS.
struct Held {
    run: Child,
    weed: Process,
    files: Vec<PathBuf>,
}

impl Held {
    fn start(sandbox: &Sandbox, args: &[&str]) -> Held {
        let root = sandbox.root().display();
        let wait = format!("touch {root}/held; until test -e {root}/go; do sleep 0.05; done");
        let gate = format!(r#"<test requires_s3="1"><query type="shell">{wait}</query></test>"#);
        sandbox.write("suite/gate.xml", gate);
        let weed = script(sandbox, "noting", &format!(r#"echo $$ >{root}/id; exec weed "$@""#));
        fs::create_dir(sandbox.path("tmp")).unwrap();
        let mut run = run_suite(sandbox);
        run.args(args).env("PERF_WEED", weed).env("TMPDIR", sandbox.path("tmp"));
        run.env("AWS_SECRET_ACCESS_KEY", "not-for-weed")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut run = run.spawn().unwrap();
        let is_held = || sandbox.path("held").exists();
        wait_until("the gate is reached", || is_held() || run.try_wait().unwrap().is_some());
        assert!(is_held(), "{}", Ran::from(run.wait_with_output().unwrap()));

        let weed = Process::with_id(&sandbox.read("id"));
        let mut files = weed.socket_files();
        assert!(!files.is_empty());
        let temporary = sandbox.path("tmp").read_dir().unwrap().map(|entry| entry.unwrap().path());
        files.extend(temporary.filter(|path| path.to_string_lossy().contains("chperf-weed-")));
        Held { run, weed, files }
    }
}

#[test]
#[ignore = "needs weed"]
fn each_side_and_test_starts_on_an_empty_prefix_and_the_shared_data_stays() {
    let sandbox = Sandbox::new();
    sandbox.write("seed/year=2024/a b+é.csv", "3\n");
    sandbox.write("seed/n.csv", "4\n");
    let rows = "toUInt64(getSetting('max_threads'))";
    // Writing a file that exists is an error, and that holds for the other side's and test's too.
    let test = format!(
        "INSERT INTO FUNCTION s3(perf_s3, filename = 'a=b/n.csv') SELECT * FROM numbers({rows});
         SELECT throwIf(count() != {rows}) FROM s3(perf_s3, filename = '**.csv');
         SELECT throwIf(sum(c1) != 7) FROM s3(perf_s3_data, filename = '**.csv');"
    );
    sandbox.write("suite/first.sql", &test);
    sandbox.write("suite/second.sql", &test);
    let args = ["--s3-data=seed", "--reference-set=max_threads=1", "--tested-set=max_threads=2"];
    let Held { run, weed, files } = Held::start(&sandbox, &args);

    let (addresses, line, variables) =
        (weed.addresses(), weed.file("cmdline"), weed.file("environ"));
    sandbox.write("go", "");
    Ran::from(run.wait_with_output().unwrap()).expect_code(0);
    assert_eq!(statuses(&sandbox.report()), ["first green", "gate green", "second green"]);

    assert!(addresses.len() >= 9, "{addresses:?}");
    assert!(addresses.iter().all(|address| address.contains("0100007F:")), "{addresses:?}");
    assert!(line.contains("-master.telemetry=false") && !variables.contains("not-for-weed"));
    assert!(weed.is_gone());
    assert!(!files.iter().any(|file| file.exists()), "{files:?}");
    assert_eq!(sandbox.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs weed"]
fn it_goes_with_a_run_that_is_killed() {
    let sandbox = Sandbox::new();
    let Held { mut run, weed, files } = Held::start(&sandbox, &["--reference=none"]);
    run.kill().unwrap();
    run.wait().unwrap();
    sandbox.write("go", "");
    wait_until("SeaweedFS has gone", || weed.is_gone() && !files.iter().any(|file| file.exists()));
}

/// This is the only test that uses the fixed ports.
#[test]
#[ignore = "needs weed, and the ports 8181 and 11111"]
fn the_catalog_lists_its_200_tables_and_never_shares_a_port() {
    let sandbox = Sandbox::new();
    let test = r#"<test requires_s3_catalog="1">
        <settings><allow_database_iceberg>1</allow_database_iceberg></settings>
        <create_query>CREATE DATABASE lake ENGINE = DataLakeCatalog('http://localhost:8181/v1')
            SETTINGS catalog_type = 'rest', warehouse = 'perf-catalog',
                     storage_endpoint = 'http://localhost:11111/perf-catalog'</create_query>
        <fill_query>SELECT throwIf(groupArray(id) != [1]) FROM lake.`many.t1`</fill_query>
        <fill_query>SELECT throwIf(groupArray(id) != [200]) FROM lake.`many.t200`</fill_query>
        <query type="shell">test "$($CLICKHOUSE_CLIENT --query 'SHOW TABLES FROM lake' | sort)" \
            = "$(seq -f many.t%g 200 | sort)"</query>
        <drop_query>DROP DATABASE lake</drop_query>
    </test>"#;
    sandbox.write("suite/a.xml", test);
    sandbox.write("suite/z.xml", test);
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 8181)).unwrap();
    let held = Held::start(&sandbox, &["--reference=none", "--max-runs=0"]);
    drop(taken);
    sandbox.write("go", "");
    let ran = Ran::from(held.run.wait_with_output().unwrap()).expect_code(3);
    let ran = ran.expect_text("localhost:8181, but another program holds that port");
    assert_eq!(statuses(&sandbox.report()), ["a red", "gate green", "z green"], "{ran}");
}
