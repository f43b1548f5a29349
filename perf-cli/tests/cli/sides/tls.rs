//! Servers behind TLS. Only 18.16 serves it here.

use std::net::{Ipv4Addr, TcpListener};
use std::thread;

use super::balancer::{self, Chooses};
use super::servers::prewarm_on;
use crate::support::{Ran, Sandbox, Server};

const FOR_LOCALHOST: &str = "-addext subjectAltName=DNS:localhost";
const NO_AUTHORITY: &str = "-addext basicConstraints=CA:FALSE";

struct Secure {
    sandbox: Sandbox,
    server: Server,
    https: u16,
    tcps: u16,
}

impl Secure {
    /// Its certificate is `own.pem`, and `other.pem` is made alike. Without `extensions` both are
    /// made as in ClickHouse's documentation.
    fn start(extensions: &[&str]) -> Secure {
        let sandbox = Sandbox::new();
        for name in ["own", "other"] {
            let words = format!(
                "req -subj /CN=localhost -new -newkey rsa:2048 -days 365 -nodes -x509 \
                 -keyout {name}.key -out {name}.pem {}",
                extensions.join(" ")
            );
            Ran::of(sandbox.program("openssl").args(words.split_whitespace())).expect_code(0);
        }
        let ([https, tcps], root) = (Server::free_ports(), sandbox.root().display());
        let server = Server::with_config(&format!(
            "<https_port>{https}</https_port><tcp_port_secure>{tcps}</tcp_port_secure>\
             <openSSL><server><verificationMode>none</verificationMode>\
             <certificateFile>{root}/own.pem</certificateFile>\
             <privateKeyFile>{root}/own.key</privateKeyFile></server></openSSL>"
        ));
        Secure { sandbox, server, https, tcps }
    }

    fn ports(&self) -> [(&str, u16); 2] {
        [("https", self.https), ("tcps", self.tcps)]
    }

    fn run(&self, url: &str, trusted: &str) -> Ran {
        let sandbox = Sandbox::new();
        let mut command = prewarm_on(&sandbox, url);
        Ran::of(command.env("SSL_CERT_FILE", self.sandbox.path(trusted)).env_remove("SSL_CERT_DIR"))
    }
}

#[test]
#[ignore = "needs clickhouse-server and openssl"]
fn a_self_signed_certificate_is_trusted_only_if_it_is_the_one_given() {
    for extensions in [&[][..], &[NO_AUTHORITY], &[FOR_LOCALHOST], &[FOR_LOCALHOST, NO_AUTHORITY]] {
        let secure = Secure::start(extensions);
        for (scheme, port) in secure.ports() {
            let url = format!("{scheme}://localhost:{port}");
            secure.run(&url, "own.pem").expect_code(0);
            secure.run(&url, "other.pem").expect_code(3).expect_text("if it is self-signed");
            if extensions.contains(&FOR_LOCALHOST) {
                let by_address = secure.run(&url.replace("localhost", "127.0.0.1"), "own.pem");
                by_address.expect_code(3).expect_text("as its certificate has it");
            }
        }
    }
}

#[test]
#[ignore = "needs clickhouse-server and openssl"]
fn a_mistake_about_tls_is_explained() {
    let secure = Secure::start(&[]);
    let url = format!("https://localhost:{}", secure.https);
    secure.run(&url, "absent.pem").expect_code(3).expect_text("no trusted certificates");
    let (http, tcp) = (secure.server.http(), secure.server.tcp());
    for (wrong, hint) in [
        (url.replace("https", "http"), format!("try {url}")),
        (http.replace("http", "https"), format!("try {http}")),
        (tcp.replace("tcp", "tcps"), format!("or {tcp}")),
    ] {
        secure.run(&wrong, "own.pem").expect_code(3).expect_text(&hint);
    }
}

#[test]
#[ignore = "needs clickhouse-server and openssl"]
fn a_service_that_is_silent_at_first_is_waited_for() {
    let (secure, silent) = (&Secure::start(&[]), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
    let asleep = silent.as_ref().unwrap().local_addr().unwrap().port();
    thread::scope(|scope| {
        for (scheme, awake) in secure.ports() {
            let choose = move |before| if before == 0 { asleep } else { awake };
            let url =
                format!("{scheme}://localhost:{}", balancer::start(Chooses::PerConnection, choose));
            scope.spawn(move || secure.run(&url, "own.pem").expect_code(0).expect_text("to wake"));
        }
    });
}
