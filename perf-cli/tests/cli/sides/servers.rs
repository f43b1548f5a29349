//! A running server that is not ours: reaching it, its password, and `--read-only`.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use perf_runtime::internal::side::SideConfig;

use super::{code, config, request, session, start, text, try_start};
use crate::on_each_version;
use crate::support::{Ran, Sandbox, Server, Version};

pub fn prewarm_on(sandbox: &Sandbox, tested: &str) -> std::process::Command {
    sandbox.write("q.sql", "SELECT 1");
    let options = ["--reference=none", "--max-runs=0", "--no-inspect", "--tested", tested];
    let mut command = sandbox.command(&["run", "q.sql"]);
    command.args(options);
    command
}

#[test]
fn a_dead_server_is_an_error_that_names_it() {
    // While the connection lasts, its client's port is taken and nothing listens there.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let url = format!("http://{}", client.local_addr().unwrap());
    let sandbox = Sandbox::new();
    let ran = Ran::of(&mut prewarm_on(&sandbox, &url)).expect_code(3);
    ran.expect_text(&format!("cannot connect to {url}")).expect_text("nothing listens there");
    assert_eq!(sandbox.report()["tests"][0]["status"], "red");
}

on_each_version!(each_mistake_in_an_address_is_explained);

fn each_mistake_in_an_address_is_explained(version: Version) {
    let (sandbox, server) = (Sandbox::new(), version.start());
    let (http, tcp) = (server.http_port, server.tcp_port);
    for (url, hint) in [
        (format!("http://127.0.0.1:{tcp}"), format!("use {}", server.tcp())),
        (format!("http://guarded@127.0.0.1:{http}"), "PERF_TESTED_PASSWORD".to_owned()),
        (format!("http://guarded:no@127.0.0.1:{http}"), "refused the user `guarded`".to_owned()),
        (format!("http://127.0.0.1:{http}/nowhere"), "Database nowhere does".to_owned()),
    ] {
        Ran::of(&mut prewarm_on(&sandbox, &url)).expect_code(3).expect_text(&hint);
    }
}

on_each_version!(a_password_is_in_no_output_report_or_child);

fn a_password_is_in_no_output_report_or_child(version: Version) {
    let (server, sandbox) = (version.start(), Sandbox::new());
    // The script logs in by each tool, notes what it was given, and fails loudly.
    sandbox.write(
        "t.xml",
        r#"<test><query>SELECT 1</query><query type="shell">
        who='SELECT user FROM system.processes LIMIT 1'
        $CLICKHOUSE_CLIENT --query "$who" > users
        $CLICKHOUSE_CURL $CLICKHOUSE_URL -d "$who" >> users
        env > given
        cat "$CURL_HOME/netrc" >&amp;2; exit 7</query></test>"#,
    );
    let port = server.http_port;
    let mut run = sandbox.command(&["run", "t.xml", "--max-runs=0", "--allow-shell"]);
    run.arg(format!("--reference=http://guarded:{}@127.0.0.1:{port}", Server::PASSWORD));
    run.arg(format!("--tested=http://guarded@127.0.0.1:{port}"));
    // The real client is as old as 18.16, so a modern server gets the stand-in.
    run.args((version == Version::Old).then(|| format!("--tested-tcp-port={}", server.tcp_port)));
    run.env("PERF_HISTORY_PASSWORD", Server::PASSWORD);
    let ran = Ran::of(run.env("PERF_PASSWORD", Server::PASSWORD)).expect_code(3);
    let ran = ran.expect_text("login guarded password …");
    assert_eq!(sandbox.read("users"), "guarded\nguarded\n");

    let reports = fs::read_dir(sandbox.path("out")).unwrap().map(|entry| entry.unwrap().path());
    let reports =
        reports.filter(|path| path.is_file()).map(|path| fs::read_to_string(path).unwrap());
    let texts: Vec<_> = reports.chain([ran.to_string(), sandbox.read("given")]).collect();
    assert!(texts.len() >= 6, "four reports, the output and the variables");
    assert!(texts.iter().all(|text| !text.contains(Server::PASSWORD)));
}

on_each_version!(the_server_enforces_read_only);

#[tokio::main(flavor = "current_thread")]
async fn the_server_enforces_read_only(version: Version) {
    let server = version.start();
    server.query("CREATE TABLE t ENGINE = Log AS SELECT 1 AS x");
    for url in [server.http(), server.tcp()] {
        let http_port = Some(server.http_port);
        refuses_writes(SideConfig { read_only: true, http_port, ..config(&url) }).await;
    }
    assert_eq!(server.query("SELECT x FROM t"), "1\n");
}

async fn refuses_writes(config: SideConfig) {
    let side = try_start(config).await.unwrap();
    let mut session = session(&side).await;
    for sql in ["DROP TABLE t", "INSERT INTO t SELECT 2 SETTINGS readonly = 0", "SET readonly = 0"]
    {
        assert_eq!(code(session.execute(sql).await), 164, "{sql}");
    }
    for script in ["$CLICKHOUSE_CLIENT -q", "$CLICKHOUSE_CURL $CLICKHOUSE_URL -d"] {
        let script = |sql| format!("{script} '{sql}'");
        side.shell(&script("SELECT x FROM t"), "default", super::AMPLE).await.unwrap();
        side.shell(&script("DROP TABLE t"), "default", super::AMPLE).await.unwrap_err();
    }
    session.timed(request("SELECT x FROM t SETTINGS max_threads = 1")).await.unwrap();
}

on_each_version!(a_connection_that_idles_out_is_replaced_before_the_sample);

#[tokio::main(flavor = "current_thread")]
async fn a_connection_that_idles_out_is_replaced_before_the_sample(version: Version) {
    let server = Server::new(version, "<keep_alive_timeout>2</keep_alive_timeout>", "");
    let mut session = session(&start(&server.http()).await).await;
    session.execute("CREATE TABLE t (x Int8) ENGINE = Log").await.unwrap();
    // Blocking, so that the client has no chance to notice the closed connection.
    std::thread::sleep(Duration::from_secs(3));
    session.timed(request("INSERT INTO t SELECT 1")).await.unwrap();
    assert_eq!(text(&mut session, "SELECT count() FROM t").await, "1");
}
