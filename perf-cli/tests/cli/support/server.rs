//! A real server on loopback, standing in for one that belongs to a user.
//!
//! It has three users: `default`, who has no password; `guarded`, who has [`Server::PASSWORD`];
//! and `reader`, who has the same password and `readonly = 1`.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::{Ran, Sandbox};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    /// Debian's `clickhouse-server` 18.16.
    Old,
    /// libchdb 26.7 with ClickHouse's own listeners. It lacks Keeper, `CREATE USER`, TLS and the
    /// profiler's samples, and its query log does not outlast a restart.
    Modern,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http,
    Tcp,
}

/// Makes four tests of each `fn(Server)`, one for each version and protocol. The function reaches
/// the server at [`Server::url`].
#[macro_export]
macro_rules! on_each_server {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use $crate::support::{Protocol, Server};

            #[test]
            fn modern_http() {
                super::$test(Server::modern());
            }

            #[test]
            fn modern_tcp() {
                super::$test(Server::modern().over(Protocol::Tcp));
            }

            #[test]
            #[ignore = "needs clickhouse-server"]
            fn old_http() {
                super::$test(Server::start());
            }

            #[test]
            #[ignore = "needs clickhouse-server"]
            fn old_tcp() {
                super::$test(Server::start().over(Protocol::Tcp));
            }
        }
    )+};
}

/// Makes two tests of each `fn(Version)`, for a function that chooses its own protocol or servers.
#[macro_export]
macro_rules! on_each_version {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn modern() {
                super::$test($crate::support::Version::Modern);
            }

            #[test]
            #[ignore = "needs clickhouse-server"]
            fn old() {
                super::$test($crate::support::Version::Old);
            }
        }
    )+};
}

impl Version {
    pub fn start(self) -> Server {
        Server::new(self, "", "")
    }
}

pub struct Server {
    pub version: Version,
    /// The one that [`Server::url`] names. The server listens for both.
    pub protocol: Protocol,
    pub http_port: u16,
    pub tcp_port: u16,
    process: Child,
    folder: TempDir,
}

impl Server {
    pub const PROGRAM: &str = "/usr/sbin/clickhouse-server";
    pub const PASSWORD: &str = "s3cret-w0rd";

    /// Starts 18.16.
    pub fn start() -> Server {
        Server::with_config("")
    }

    /// Starts 18.16, with `more` in the root of its configuration.
    pub fn with_config(more: &str) -> Server {
        Server::new(Version::Old, more, "")
    }

    /// Starts 26.7.
    pub fn modern() -> Server {
        Server::new(Version::Modern, "", "")
    }

    /// `config` goes into the root of the configuration, and `settings` into every user's profile.
    pub fn new(version: Version, config: &str, settings: &str) -> Server {
        let folder = TempDir::new().unwrap();
        let [http_port, tcp_port] = Server::free_ports();
        let root = folder.path().display();
        let config = format!(
            "<yandex><listen_host>127.0.0.1</listen_host><http_port>{http_port}</http_port>\
             <tcp_port>{tcp_port}</tcp_port><path>{root}/data/</path>\
             <logger><level>warning</level><console>1</console></logger>\
             <query_log><flush_interval_milliseconds>50</flush_interval_milliseconds></query_log>\
             <mark_cache_size>5368709120</mark_cache_size>\
             <users_config>{root}/users.xml</users_config>{config}</yandex>"
        );
        fs::write(folder.path().join("config.xml"), config).unwrap();
        fs::write(folder.path().join("users.xml"), users(settings)).unwrap();
        let process = spawn(version, folder.path());
        let protocol = Protocol::Http;
        let mut server = Server { version, protocol, http_port, tcp_port, process, folder };
        server.wait_until_ready();
        server
    }

    /// Writes a script that stands in for a modern `clickhouse` binary, and returns its path. The
    /// listener logs in as `default`, so that user cannot stay read-only.
    pub fn modern_program(sandbox: &Sandbox) -> String {
        let listener = listener(sandbox.root());
        let (program, library) = (listener.get_program(), listener.get_args().next().unwrap());
        let script = format!(
            r#"#!/bin/sh
home=$(dirname "${{2#--config-file=}}")
sed -i 's/<profile>reader/<profile>default/' "$home/users.xml"
mkfifo "$home/never"
exec {program:?} {library:?} "$2" --queries-file {:?} "$home/never"
"#,
            sandbox.path("listen.sql")
        );
        let path = sandbox.write("clickhouse", script);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path.display().to_string()
    }

    pub fn over(mut self, protocol: Protocol) -> Server {
        self.protocol = protocol;
        self
    }

    /// Ends it as a crash would. Its data stays.
    pub fn stop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }

    /// Stops it if it runs, and starts it on the same ports and data.
    pub fn restart(&mut self) {
        self.stop();
        self.process = spawn(self.version, self.folder.path());
        self.wait_until_ready();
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

    pub fn port(&self) -> u16 {
        match self.protocol {
            Protocol::Http => self.http_port,
            Protocol::Tcp => self.tcp_port,
        }
    }

    /// The address for the user `default`.
    pub fn url(&self) -> String {
        self.url_at(self.port())
    }

    /// The address through a proxy that listens on `port`.
    pub fn url_at(&self, port: u16) -> String {
        let scheme = if self.protocol == Protocol::Http { "http" } else { "tcp" };
        format!("{scheme}://127.0.0.1:{port}")
    }

    /// The address for `guarded` or `reader`, with the password in it.
    pub fn url_as(&self, user: &str) -> String {
        self.url().replace("://", &format!("://{user}:{}@", Server::PASSWORD))
    }

    /// The result as tab-separated text. The statement must succeed.
    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        self.ask(sql).expect_code(0).stdout
    }

    /// Its databases, less those that describe the server itself.
    pub fn databases(&self) -> Vec<String> {
        let names = "SELECT name FROM system.databases \
                     WHERE lower(name) NOT IN ('system', 'information_schema') ORDER BY name";
        self.query(names).lines().map(str::to_owned).collect()
    }

    pub fn ask(&self, sql: &str) -> Ran {
        let options = ["--silent", "--fail-with-body", "--noproxy", "*", "--data-raw"];
        Ran::of(Command::new("curl").args(options).arg(sql).arg(self.http()))
    }

    fn wait_until_ready(&mut self) {
        let started = Instant::now();
        let listens = |port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
        while !(listens(self.http_port) && listens(self.tcp_port)) {
            let runs = self.process.try_wait().unwrap().is_none();
            assert!(
                runs && started.elapsed() < Duration::from_secs(60),
                "the server did not start: {}",
                fs::read_to_string(self.folder.path().join("log")).unwrap()
            );
            sleep(Duration::from_millis(20));
        }
        self.query("SELECT 1");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

fn users(settings: &str) -> String {
    let user = |name, password, profile| {
        format!(
            "<{name}><password>{password}</password><networks><ip>127.0.0.1</ip></networks>\
             <profile>{profile}</profile><quota>default</quota></{name}>"
        )
    };
    format!(
        "<yandex><profiles><default>{settings}</default>\
         <reading>{settings}<readonly>1</readonly></reading></profiles>\
         <quotas><default/></quotas><users>{}{}{}</users></yandex>",
        user("default", "", "default"),
        user("guarded", Server::PASSWORD, "default"),
        user("reader", Server::PASSWORD, "reading"),
    )
}

fn spawn(version: Version, folder: &Path) -> Child {
    let mut command = match version {
        Version::Old => Command::new(Server::PROGRAM),
        Version::Modern => listener(folder),
    };
    let log = File::create(folder.join("log")).unwrap();
    command.arg(format!("--config-file={}/config.xml", folder.display())).current_dir(folder);
    command.stdout(Stdio::null()).stderr(log);
    command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"))
}

/// Its second file of queries is a pipe that we hold open. So it waits without running a query that
/// a test could see or kill, and it ends if the tests are killed.
fn listener(folder: &Path) -> Command {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(compile_listener);
    static LIBRARY: LazyLock<String> = LazyLock::new(|| {
        Sandbox::new().chperf(&["engine", "fetch", "26.7"]).expect_code(0).stdout.trim().into()
    });
    let listen = "SYSTEM START LISTEN HTTP; SYSTEM START LISTEN TCP";
    fs::write(folder.join("listen.sql"), listen).unwrap();
    let mut command = Command::new(&*PROGRAM);
    command.arg(&*LIBRARY).arg(format!("--path={}/data", folder.display()));
    command.args(["--queries-file", "listen.sql", "/dev/stdin"]).stdin(Stdio::piped());
    command.env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

fn compile_listener() -> PathBuf {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/support/listener.rs");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    // Another test process may be running the program, so it is replaced by a rename.
    let work = TempDir::new_in(folder).unwrap();
    let mut rustc = Command::new("rustc");
    Ran::of(rustc.args(["--edition=2024", source, "--out-dir"]).arg(work.path())).expect_code(0);
    fs::rename(work.path().join("listener"), folder.join("listener")).unwrap();
    folder.join("listener")
}
