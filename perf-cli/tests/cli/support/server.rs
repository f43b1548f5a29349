//! Debian's `clickhouse-server` on loopback, standing in for a server that belongs to a user.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::Ran;

pub struct Server {
    pub http_port: u16,
    pub tcp_port: u16,
    process: Child,
    _folder: TempDir,
}

impl Server {
    pub const PROGRAM: &str = "/usr/sbin/clickhouse-server";
    /// The password of the user `guarded`. The user `default` has none.
    pub const PASSWORD: &str = "s3cret-w0rd";

    pub fn start() -> Server {
        Server::with_config("")
    }

    /// `more` goes into the root of its configuration.
    pub fn with_config(more: &str) -> Server {
        let folder = TempDir::new().unwrap();
        let [http_port, tcp_port] = Server::free_ports();
        let root = folder.path().display();
        let config = format!(
            "<yandex><listen_host>127.0.0.1</listen_host><http_port>{http_port}</http_port>\
             <tcp_port>{tcp_port}</tcp_port><path>{root}/data/</path>\
             <logger><level>warning</level><console>1</console></logger>\
             <query_log><flush_interval_milliseconds>50</flush_interval_milliseconds></query_log>\
             <mark_cache_size>5368709120</mark_cache_size>\
             <users_config>{root}/users.xml</users_config>{more}</yandex>"
        );
        let access = "<networks><ip>127.0.0.1</ip></networks>\
                      <profile>default</profile><quota>default</quota>";
        let users = format!(
            "<yandex><profiles><default/></profiles><quotas><default/></quotas><users>\
             <default><password/>{access}</default>\
             <guarded><password>{}</password>{access}</guarded></users></yandex>",
            Server::PASSWORD
        );
        fs::write(folder.path().join("config.xml"), config).unwrap();
        fs::write(folder.path().join("users.xml"), users).unwrap();
        let process = Command::new(Server::PROGRAM)
            .arg(format!("--config-file={root}/config.xml"))
            .current_dir(folder.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("this test needs Debian's clickhouse-server");
        let server = Server { http_port, tcp_port, process, _folder: folder };
        let started = Instant::now();
        while server.ask("SELECT 1").code != Some(0) {
            assert!(started.elapsed() < Duration::from_secs(60), "the server did not start");
            sleep(Duration::from_millis(100));
        }
        server
    }

    pub fn free_ports<const N: usize>() -> [u16; N] {
        let held = [(); N].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
        held.map(|listener| listener.local_addr().unwrap().port())
    }

    pub fn http(&self) -> String {
        format!("http://127.0.0.1:{}", self.http_port)
    }

    pub fn tcp(&self) -> String {
        format!("tcp://127.0.0.1:{}", self.tcp_port)
    }

    /// The result as tab-separated text. The statement must succeed.
    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        self.ask(sql).expect_code(0).stdout
    }

    fn ask(&self, sql: &str) -> Ran {
        let options = ["--silent", "--fail-with-body", "--noproxy", "*", "--data-raw"];
        Ran::of(Command::new("curl").args(options).arg(sql).arg(self.http()))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
