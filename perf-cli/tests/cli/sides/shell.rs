//! Shell queries, and the tools that their variables name.

use std::time::Duration;

use perf_runtime::internal::side::{QueryError, Side, SideConfig};

use super::{AMPLE, config, eventually, is_running, session, start, text, try_start};
use crate::on_each_version;
use crate::support::{Sandbox, Server, Version};

/// What the script prints, or why it failed.
async fn run(side: &Side, script: &str) -> Result<String, String> {
    let sandbox = Sandbox::new();
    let script = format!("cd {}; exec > printed\n{script}", sandbox.root().display());
    side.shell(&script, "work", AMPLE).await.map_err(|why| why.to_string())?;
    Ok(sandbox.read("printed").split_whitespace().collect::<Vec<_>>().join(" "))
}

async fn prepared(config: SideConfig) -> Side {
    let settings = [("max_block_size".to_owned(), "777".to_owned())].into();
    let side = try_start(SideConfig { settings, ..config }).await.unwrap();
    session(&side).await.execute("CREATE DATABASE IF NOT EXISTS work").await.unwrap();
    side
}

async fn client_and_curl_work(side: &Side) {
    let script = r#"
        settings="SELECT value FROM system.settings WHERE name LIKE 'max_%block_size' AND changed ORDER BY name"
        $CLICKHOUSE_CLIENT --query "CREATE TABLE t (x UInt32) ENGINE = Log"
        seq 1000 | $CLICKHOUSE_CLIENT --query "INSERT INTO t FORMAT TSV"
        seq 10 | gzip | $CLICKHOUSE_CURL -H 'Content-Encoding: gzip' --data-binary @- \
            "$CLICKHOUSE_URL?query=INSERT+INTO+t+FORMAT+TSV"
        $CLICKHOUSE_CLIENT -q "SELECT count() FROM $CLICKHOUSE_DATABASE.t"
        $CLICKHOUSE_CLIENT --max_insert_block_size 5 --query "$settings"
        $CLICKHOUSE_CURL "$CLICKHOUSE_URL?max_insert_block_size=6" -d "$settings"
        $CLICKHOUSE_CURL -H 'Accept-Encoding: gzip' "$CLICKHOUSE_URL?enable_http_compression=1" \
            -d 'SELECT sum(x) FROM t' | gunzip
        curl -sS "http://$CLICKHOUSE_HOST:$CLICKHOUSE_PORT_HTTP/" -d 'SELECT currentDatabase()'
        $CLICKHOUSE_CLIENT -n -q "SET max_threads = 1; DROP TABLE t; SELECT 'done'"
        test -x "$CLICKHOUSE_BINARY""#;
    assert_eq!(run(side, script).await.unwrap(), "1010 777 5 777 6 500555 work done");

    let late = "SELECT number, throwIf(number = 600000) FROM numbers(700000)";
    let failed = run(side, &format!("$CLICKHOUSE_CLIENT -q '{late}' | tail -1; true")).await;
    assert!(failed.as_ref().is_err_and(|why| why.contains("Code: 395")), "{failed:?}");
    let failed = run(side, "$CLICKHOUSE_CURL $CLICKHOUSE_URL -d 'SELECT absent'").await;
    assert!(failed.as_ref().is_err_and(|why| why.contains("exit status: 22")), "{failed:?}");
}

#[tokio::test]
async fn the_tools_work_on_the_embedded_engine() {
    the_stand_ins_work("embedded").await;
}

pub(super) async fn the_stand_ins_work(spec: &str) {
    let side = prepared(config(spec)).await;
    client_and_curl_work(&side).await;
    let script = r#"
        $CLICKHOUSE_BINARY client --host $CLICKHOUSE_HOST --port $CLICKHOUSE_PORT_TCP -q 'SELECT 1'
        $CLICKHOUSE_CLIENT --param_p=2 --format CSV <<< "SELECT {p:String};"
        seq 4 | $CLICKHOUSE_LOCAL -S 'x UInt8' -q "SELECT sum(x), getSetting('max_block_size') FROM table"
        $CLICKHOUSE_LOCAL -q "INSERT INTO FUNCTION file('n.csv') SELECT 5; SELECT * FROM file('n.csv')"
        cat n.csv
        $CLICKHOUSE_CURL --compressed $CLICKHOUSE_URL -d 'SELECT * FROM numbers(900000)' | wc -l"#;
    assert_eq!(run(&side, script).await.unwrap(), "1 \"2\" 10 777 5 5 900000");
    let elsewhere = run(&side, "$CLICKHOUSE_CLIENT --host other.invalid -q 'SELECT 1'").await;
    assert!(elsewhere.as_ref().is_err_and(|why| why.contains("reaches only")), "{elsewhere:?}");

    let late = "SELECT number, throwIf(number = 600000) FROM numbers(700000)";
    for tool in ["$CLICKHOUSE_LOCAL -q", "$CLICKHOUSE_CURL $CLICKHOUSE_URL -d"] {
        let failed = run(&side, &format!("{tool} '{late}' > /dev/null")).await;
        assert!(
            failed.as_ref().is_err_and(|why| why.contains("exit status")),
            "{tool}: {failed:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs clickhouse-server and clickhouse-client"]
async fn the_tools_work_on_a_binary() {
    client_and_curl_work(&prepared(config(Server::PROGRAM)).await).await;
}

on_each_version!(the_tools_work_on_a_server);

#[tokio::main(flavor = "current_thread")]
async fn the_tools_work_on_a_server(version: Version) {
    let server = version.start();
    let url = format!("http://guarded:{}@127.0.0.1:{}", Server::PASSWORD, server.http_port);
    // The only real client at hand is that of 18.16.
    if version == Version::Old {
        let both_ports = SideConfig { tcp_port: Some(server.tcp_port), ..config(&url) };
        client_and_curl_work(&prepared(both_ports).await).await;
    }

    let http_only = prepared(config(&url)).await;
    client_and_curl_work(&http_only).await;
    let why = run(&http_only, "echo $CLICKHOUSE_PORT_TCP").await.unwrap_err();
    assert!(why.contains("give --tested-tcp-port"), "{why}");
}

#[tokio::test]
async fn a_script_that_is_cut_off_leaves_no_process_and_no_query() {
    const OTHERS: &str = "SELECT count() - 1 FROM system.processes";
    let (side, sandbox) = (start("embedded").await, Sandbox::new());
    let mut session = session(&side).await;
    let script = format!(
        "cd {}; (trap '' TERM; sleep 600) & echo $! > pid
         $CLICKHOUSE_CLIENT --max_block_size 1 -q 'SELECT sum(sleep(0.05)) FROM system.numbers' &
         until [ $($CLICKHOUSE_CLIENT -q '{OTHERS}') = 1 ]; do :; done; touch running; wait",
        sandbox.root().display()
    );
    let has_ended = || !is_running(sandbox.read("pid").trim().parse().unwrap());

    tokio::select! {
        ended = side.shell(&script, "default", AMPLE) => panic!("{ended:?}"),
        () = async {
            while !sandbox.path("running").exists() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        } => {}
    }
    eventually("the abandoned script has ended", has_ended);
    assert_eq!(text(&mut session, OTHERS).await, "0");

    let ended = side.shell(&script, "default", Duration::from_secs(2)).await;
    assert!(matches!(ended, Err(QueryError::Timeout(_))), "{ended:?}");
    eventually("the script that timed out has ended", has_ended);
    assert_eq!(text(&mut session, OTHERS).await, "0");
}

#[test]
#[ignore = "needs ClickHouse's XML tests in CHPERF_CORPUS"]
fn a_real_shell_test_gets_its_verdicts_on_the_embedded_engine() {
    let file = std::env::var("CHPERF_CORPUS").unwrap() + "/2026/http_read_gzip.xml";
    let sandbox = Sandbox::new();
    sandbox.chperf(&["run", &file, "--max-runs=6", "--threshold=200"]).expect_code(0);
    let report = sandbox.report();
    let queries = report["tests"][0]["queries"].as_array().unwrap();
    assert_eq!(queries.len(), 2);
    for query in queries {
        assert!(query["verdict"] == "same" || query["verdict"] == "unsure", "{query}");
        assert!(query["change"].is_number(), "{query}");
    }
}
