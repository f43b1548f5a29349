//! `HTTPS_PROXY`. Only the proxy, which is on loopback, knows where the names under `.test` are.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::process::Command;
use std::thread;

use crate::support::{Ran, Sandbox, Server, Site, Visit};

/// `ann:s3cret`
const LOGIN: &str = "Proxy-Authorization: Basic YW5uOnMzY3JldA==";

fn behind(proxy: &Site, sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(&["run", "q.sql", "--reference=none", "--max-runs=0"]);
    command.args(args).env_remove("https_proxy").env_remove("no_proxy").env_remove("NO_PROXY");
    command.env("HTTPS_PROXY", proxy.url.replace("://", "://ann:s3cret@"));
    command
}

fn refusing_proxy() -> Site {
    Site::start(|visit| visit.reply("407 Proxy Authentication Required", ""))
}

fn tunnel(Visit { mut stream, .. }: Visit, port: u16) {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
    let relay = |mut from: &TcpStream, mut to: &TcpStream| {
        _ = io::copy(&mut from, &mut to);
        _ = to.shutdown(Shutdown::Both);
    };
    thread::scope(|scope| {
        scope.spawn(|| relay(&stream, &server));
        relay(&server, &stream);
    });
}

#[test]
#[ignore = "needs clickhouse-server and openssl"]
fn a_server_is_reached_through_the_proxy_unless_it_is_on_loopback() {
    let sandbox = Sandbox::new();
    sandbox.write("q.sql", "SELECT 1");
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout db.key -out db.pem -subj /CN=db \
                   -addext subjectAltName=DNS:db.test,DNS:localhost \
                   -addext basicConstraints=CA:FALSE";
    Ran::of(sandbox.program("openssl").args(request.split_whitespace())).expect_code(0);
    let ([tls], root) = (Server::free_ports(), sandbox.root().display());
    let _server = Server::with_config(&format!(
        "<https_port>{tls}</https_port><openSSL><server><privateKeyFile>{root}/db.key\
         </privateKeyFile><certificateFile>{root}/db.pem</certificateFile>\
         <verificationMode>none</verificationMode></server></openSSL>"
    ));
    let proxy = Site::start(move |visit| tunnel(visit, tls));
    let run = |url: &str| {
        let mut run = behind(&proxy, &sandbox, &["--no-inspect", "--tested", url]);
        Ran::of(run.env("SSL_CERT_FILE", "db.pem")).expect_code(0);
    };

    run(&format!("https://localhost:{tls}"));
    assert_eq!(proxy.count("CONNECT"), 0);
    run("https://db.test");
    assert!(proxy.count("CONNECT db.test:8443 ") > 0);
    assert_eq!(proxy.count(LOGIN), proxy.count("CONNECT"));
}

#[test]
fn a_proxy_that_refuses_s3_is_named_without_its_password() {
    let (sandbox, proxy) = (Sandbox::new(), refusing_proxy());
    sandbox.write("q.sql", "SELECT * FROM s3(perf_s3, filename = 'n.csv')");
    let mut run = behind(&proxy, &sandbox, &["--s3-endpoint=https://s3.test/bucket"]);
    run.env("AWS_ACCESS_KEY_ID", "k").env("AWS_SECRET_ACCESS_KEY", "s");
    let ran = Ran::of(&mut run).expect_code(3).expect_text("proxy authorization required");
    let ran = ran.expect_text(&proxy.url).expect_text("add s3.test to NO_PROXY");
    assert!(!ran.says("s3cret") && proxy.count("CONNECT s3.test:443 ") > 0, "{ran}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_download_goes_through_the_proxy() {
    let (sandbox, proxy) = (Sandbox::new(), refusing_proxy());
    sandbox.write("q.sql", "SELECT 1");
    let mut run = behind(&proxy, &sandbox, &["--tested=release:25.8"]);
    run.env("CHPERF_MIRROR", "https://mirror.test").env("CHPERF_CACHE", "cache");
    Ran::of(&mut run).expect_code(3).expect_text("add mirror.test to NO_PROXY");
    assert!(proxy.count("CONNECT mirror.test:443 ") > 0);
}

#[test]
fn an_engine_uses_the_proxy_too_but_not_for_loopback() {
    let (sandbox, proxy) = (Sandbox::new(), refusing_proxy());
    let near = Site::start(|visit| visit.reply("200 OK\r\nConnection: close", "1\n"));
    let run = |url: &str| {
        let query = format!("SELECT * FROM url('{url}/n', CSV, 'n UInt8')");
        sandbox.write("q.sql", query + " SETTINGS http_max_tries = 1");
        Ran::of(behind(&proxy, &sandbox, &[]).env("http_proxy", &proxy.url))
    };
    run(&near.url).expect_code(0);
    assert_eq!(proxy.count("HTTP/"), 0);
    run("https://far.test").expect_code(3);
    assert!(proxy.count("CONNECT far.test:443 ") > 0);
}
