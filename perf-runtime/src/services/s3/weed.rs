//! Runs SeaweedFS on loopback, in a temporary folder, for as long as this process lives.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rusty_s3::Credentials;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::{sleep, timeout};
use url::Url;

use super::bucket::Bucket;
use crate::services::{Result, ServiceError};

pub const BUCKET: &str = "test";
const TIMEOUT: Duration = Duration::from_secs(120);
/// Beside each port, SeaweedFS takes the one this far above it for gRPC.
const GRPC_OFFSET: u16 = 10_000;

/// Runs the server until it ends or our end of stdin closes, as it does however we end, and then
/// removes its folder and the sockets that it always makes in /tmp.
const SUPERVISOR: &str = r#"
trap '' HUP INT TERM
exec 3<&0
"$@" </dev/null 3<&- &
server=$!
{ read -r _ <&3; kill -KILL $server; } &
wait $server
kill -KILL $! 2>/dev/null
rm -rf -- "$FOLDER"
rm -f -- $SOCKETS
"#;

pub struct Weed {
    program: PathBuf,
    pub folder: PathBuf,
    ports: Ports,
    supervisor: Child,
    /// The supervisor's stdin. Closing it stops the server.
    stdin: Option<ChildStdin>,
    /// The file has no name, so it outlasts the folder and needs no removing.
    log: File,
}

#[derive(Clone, Copy)]
struct Ports {
    master: u16,
    volume: u16,
    filer: u16,
    s3: u16,
    catalog: u16,
}

/// These keys are no secret: ClickHouse's own tests spell them out.
pub fn keys() -> Credentials {
    Credentials::new("clickhouse", "clickhouse")
}

fn find(given: Option<&Path>) -> Result<PathBuf> {
    let found = which::which(given.unwrap_or(Path::new("weed"))).ok();
    found.and_then(|path| std::path::absolute(path).ok()).ok_or_else(|| match given {
        Some(given) => ServiceError::Refused(format!("--weed: cannot run {}", given.display())),
        None => ServiceError::Unavailable(
            "the test needs SeaweedFS, and `weed` is not on PATH; install it with `micromamba \
             create -p DIR -c conda-forge seaweedfs` and pass --weed DIR/bin/weed"
                .into(),
        ),
    })
}

impl Weed {
    /// Starts the given program, or else `weed` on PATH.
    pub async fn start(given: Option<&Path>) -> Result<Weed> {
        let (program, mut tries) = (find(given)?, 1);
        loop {
            let spawned = Weed::spawn(&program);
            let mut weed =
                spawned.map_err(ServiceError::io(format!("start {}", program.display())))?;
            let Err(why) = weed.make_first_bucket().await else { return Ok(weed) };
            let why = if weed.has_ended() { "it exited".to_owned() } else { why.to_string() };
            let log = weed.log_end();
            _ = weed.stop().await;
            // Another program may take a port between our look and the server's start.
            if tries == 3 || !log.contains("address already in use") {
                return Err(ServiceError::Weed { event: format!("did not start: {why}"), log });
            }
            tries += 1;
        }
    }

    pub fn s3_port(&self) -> u16 {
        self.ports.s3
    }

    pub fn catalog_url(&self) -> Url {
        url(self.ports.catalog)
    }

    pub fn bucket(&self, name: &str) -> Result<Bucket> {
        Bucket::new(url(self.ports.s3), name, "us-east-1", keys())
    }

    pub async fn create_table_bucket(&self, name: &str) -> Result {
        let shell = async {
            let mut shell = isolated(&self.program, &self.folder)
                .args(["shell", &format!("-master=127.0.0.1:{}", self.ports.master)])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .kill_on_drop(true)
                .spawn()?;
            let line = format!("s3tables.bucket -create -name {name} -account 000000000000\n");
            shell.stdin.take().expect("stdin is piped").write_all(line.as_bytes()).await?;
            shell.wait_with_output().await
        };
        let output = timeout(TIMEOUT, shell).await.unwrap_or_else(|late| Err(late.into()));
        let output = output.map_err(ServiceError::io("run `weed shell`"))?;
        // Its exit status is 0 after an error too.
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        match said.contains(&format!("bucket/{name}")) {
            true => Ok(()),
            false => Err(ServiceError::Weed { event: "made no table bucket:".into(), log: said }),
        }
    }

    /// Stops the server, and fails if it had already died.
    pub async fn stop(mut self) -> Result {
        let has_died = self.has_ended();
        self.stdin = None;
        _ = self.supervisor.wait().await;
        let log = self.log_end();
        if has_died { Err(ServiceError::Weed { event: "died:".into(), log }) } else { Ok(()) }
    }

    fn spawn(program: &Path) -> io::Result<Weed> {
        let ports @ Ports { master, volume, filer, s3, catalog } = Ports::free()?;
        let temporary = tempfile::Builder::new().prefix("chperf-weed-").tempdir()?;
        let folder = std::path::absolute(temporary.path())?;
        // Without these files it would read an installed SeaweedFS's, and write to its stores.
        fs::write(folder.join("filer.toml"), "[leveldb2]\nenabled = true\ndir = \"filer\"\n")?;
        // A bucket's first write would otherwise wait for seven volumes.
        fs::write(folder.join("master.toml"), "[master.volume_growth]\ncopy_1 = 1\n")?;
        for name in ["credential", "notification", "security"] {
            fs::write(folder.join(format!("{name}.toml")), "")?;
        }
        let sockets = [("master", master), ("volume", volume), ("filer", filer), ("s3", s3)]
            .map(|(name, port)| format!("/tmp/seaweedfs-{name}-grpc-{}.sock", port + GRPC_OFFSET));
        let log = tempfile::tempfile()?;
        let mut supervisor = isolated(Path::new("/bin/sh"), &folder)
            .args(["-c", SUPERVISOR, "chperf-weed"])
            .arg(program)
            .args(["-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"])
            .args(["-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=1024"])
            .args(["-s3", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"])
            .args([format!("-master.port={master}"), format!("-volume.port={volume}")])
            .args([format!("-filer.port={filer}"), format!("-s3.port={s3}")])
            .arg(format!("-s3.port.iceberg={catalog}"))
            .env("AWS_ACCESS_KEY_ID", keys().key())
            .env("AWS_SECRET_ACCESS_KEY", keys().secret())
            .env("FOLDER", &folder)
            .env("SOCKETS", sockets.join(" "))
            // Ctrl-C must not reach it: teardown still needs it.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .spawn()?;
        _ = temporary.keep();
        let stdin = supervisor.stdin.take();
        Ok(Weed { program: program.into(), folder, ports, supervisor, stdin, log })
    }

    async fn make_first_bucket(&mut self) -> Result {
        let (bucket, started) = (self.bucket(BUCKET)?, Instant::now());
        loop {
            let made = bucket.create().await;
            if self.has_ended() {
                return Err(ServiceError::request(bucket.url(""), "the server has exited"));
            }
            if made.is_ok() || started.elapsed() > TIMEOUT {
                return made;
            }
            sleep(Duration::from_millis(100)).await;
        }
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.supervisor.try_wait(), Ok(None))
    }

    fn log_end(&mut self) -> String {
        let mut log = Vec::new();
        _ = self.log.rewind().and_then(|()| self.log.read_to_end(&mut log));
        // A fatal error is followed by a stack dump, which says less.
        let log = String::from_utf8_lossy(&log);
        log.lines().take_while(|line| !line.starts_with("goroutine ")).tail(10).join("\n")
    }
}

impl Ports {
    fn free() -> io::Result<Ports> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok();
        // With the offset these stay below the ports that outgoing connections get.
        let tried = std::iter::repeat_with(|| rand::random_range(12_000..22_000)).take(1000);
        let held = tried.filter_map(|port| Some((port, bind(port)?, bind(port + GRPC_OFFSET)?)));
        let held = held.take(5).collect_vec();
        let ports = held.iter().map(|(port, ..)| *port).collect_tuple();
        let (master, volume, filer, s3, catalog) =
            ports.ok_or_else(|| io::Error::other("no port on 127.0.0.1 is free"))?;
        Ok(Ports { master, volume, filer, s3, catalog })
    }
}

/// Leaves out our environment, which holds the user's keys and may hold `WEED_…` options.
fn isolated(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", folder).env("TMPDIR", folder).current_dir(folder);
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

fn url(port: u16) -> Url {
    Url::parse(&format!("http://127.0.0.1:{port}/")).expect("any port makes a URL")
}
