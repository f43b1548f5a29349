//! A ClickHouse process that we start, watch and stop.

pub(super) mod binary;
pub(super) mod folder;
pub(super) mod group;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::sleep;

use self::binary::Ports;
use self::folder::PrivateFolder;
use self::group::Group;
use super::call::Context;
use super::libraries::Cache;
use super::protocol::{self, Launch, Library};
use super::spec::{Endpoint, Kind, Protocol};
use super::transport::Transport;
use super::{SideConfig, SideError, child, engine};

/// Loading many tables takes long; a process that dies is noticed at once.
const START_LIMIT: Duration = Duration::from_secs(300);
/// jemalloc reads one of these, depending on how it was built.
const ALLOCATOR_VARIABLES: [&str; 2] = ["JE_MALLOC_CONF", "MALLOC_CONF"];
/// By default jemalloc returns freed pages within 5 s, so that a chance number of them are faulted
/// in again by each run. A finite delay still returns very large blocks at once, as in production.
const ALLOCATOR_OPTIONS: &str = "dirty_decay_ms:60000";
const STOP_LIMIT: Duration = Duration::from_secs(30);

pub(super) enum Program {
    Library(Library),
    Binary(PathBuf),
}

pub(super) struct Server {
    pub program: Program,
    /// The side as the user named it, but with the exact version or commit of a build.
    pub name: String,
    extra_config: String,
    password: String,
    /// Holds the configuration and the log.
    home: PathBuf,
    pub data: PathBuf,
    // Fields are dropped in order, so the process is gone before its folders are released.
    running: Mutex<Option<Running>>,
    folders: Mutex<Option<(PrivateFolder, Option<File>)>>,
}

struct Running {
    child: Child,
    /// The embedded engine has none, since it picks its own port.
    ports: Option<Ports>,
    _group: Group,
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Server {
    /// Fetches what is missing and makes the folders.
    pub async fn prepare(config: &SideConfig) -> Result<Server, SideError> {
        let mut name = config.spec.to_string();
        let program = match &config.spec.0 {
            Kind::Build(build) => {
                let (exact, binary) = Box::pin(build.fetch(&Cache::of_user()?)).await?;
                name = exact.to_string();
                Program::Binary(binary)
            }
            Kind::Binary(path) => Program::Binary(binary::locate(path)?),
            Kind::Library(path) => {
                Program::Library(path.canonicalize().map(Library::libchdb).map_err(|why| {
                    SideError(format!("cannot open the library {}: {why}", path.display()))
                })?)
            }
            _ => {
                let package = config.spec.package().expect("a running server is not started");
                Program::Library(Box::pin(package.fetch(&Cache::of_user()?)).await?)
            }
        };
        let private = PrivateFolder::new().map_err(|why| {
            SideError(format!("cannot make a temporary folder: {why}; check TMPDIR"))
        })?;
        let home = private.path().to_owned();
        let (data, lock) = match &config.data {
            Some(data) => {
                folder::lock_data_folder(data).await.map(|(data, lock)| (data, Some(lock)))?
            }
            None => (home.clone(), None),
        };
        Ok(Server {
            program,
            name,
            extra_config: config.extra_config.clone(),
            password: format!("{:032x}", rand::random::<u128>()),
            home,
            data: data.join("clickhouse"),
            running: Mutex::new(None),
            folders: Mutex::new(Some((private, lock))),
        })
    }

    /// Starts a process and waits until it answers.
    pub async fn launch(&self) -> Result<Endpoint, SideError> {
        let mut attempts = 1;
        loop {
            let running = self.spawn().map_err(|why| self.not_started(&why.to_string()))?;
            *self.running.lock().unwrap() = Some(running);
            match self.wait_until_ready().await {
                // Another program took a port between our choosing it and the server's binding it.
                Err(why) if why.0.contains("Address already in use") && attempts < 3 => {
                    attempts += 1
                }
                started => return started,
            }
        }
    }

    pub fn pid(&self) -> Option<u32> {
        self.running.lock().unwrap().as_ref().map(|running| running.child.id())
    }

    pub fn ports(&self) -> Option<Ports> {
        self.running.lock().unwrap().as_ref()?.ports
    }

    /// Describes how the process ended, if it ends within `wait`.
    pub async fn exit_report(&self, wait: Duration) -> Option<String> {
        let status = self.exit(wait).await?;
        Some(format!("{} ended ({status}). {}", self.name, self.log_tail()))
    }

    /// Ends the process, giving it time to save what it holds.
    pub async fn shut_down(&self, endpoint: &Endpoint) {
        if self.status().is_none()
            && let Some(pid) = self.pid().and_then(|pid| Pid::from_raw(pid as i32))
        {
            match self.program {
                Program::Binary(_) => {
                    // A server that waits in vain for a connection to close exits without
                    // shutting its tables down.
                    super::http::close_connections(endpoint);
                    _ = kill_process(pid, Signal::TERM);
                }
                Program::Library(_) => _ = self.ask(endpoint, protocol::SHUT_DOWN).await,
            }
            self.exit(STOP_LIMIT).await;
        }
        self.running.lock().unwrap().take();
    }

    /// Kills the process, so that it counts as crashed, with `why` as the end of its log.
    pub fn kill(&self, why: &str) {
        if let Some(running) = self.running.lock().unwrap().as_mut() {
            _ = running.child.kill();
            let log = File::options().append(true).open(self.log());
            _ = log.and_then(|mut log| writeln!(log, "chperf killed the process: {why}"));
        }
    }

    /// Kills the process and gives up the folders.
    pub fn remove(&self) {
        self.running.lock().unwrap().take();
        self.folders.lock().unwrap().take();
    }

    fn spawn(&self) -> io::Result<Running> {
        let files = self.data.join("user_files");
        DirBuilder::new().recursive(true).mode(0o700).create(&files)?;
        let config = self.home.join("config.xml");
        let (mut command, ports) = match &self.program {
            Program::Library(library) => {
                fs::write(&config, engine::config(library, &self.extra_config))?;
                let launch = Launch {
                    library: Some(library.clone()),
                    data: self.data.clone(),
                    log: self.log(),
                    password: self.password.clone(),
                    ..Launch::default()
                };
                let mut command = child::command(engine::install(&self.home, &launch)?);
                command.arg("server");
                (command, None)
            }
            Program::Binary(path) => {
                let (users, ports) = (self.home.join("users.xml"), Ports::free()?);
                fs::write(&users, binary::users(&self.password))?;
                fs::write(&config, binary::config(&self.data, &users, ports, &self.extra_config))?;
                let words = binary::program(path, "server").ok_or(io::ErrorKind::NotFound)?;
                let mut command = child::command(&words[0]);
                command.args(&words[1..]).arg(format!("--config-file={}", config.display()));
                // Its watchdog would make the server a grandchild, whose id we do not know.
                command.env("CLICKHOUSE_WATCHDOG_ENABLE", "0");
                (command, Some(ports))
            }
        };
        let (log, group) = (File::create(self.log())?, Group::new()?);
        group.add(&mut command);
        command.current_dir(files).env("AWS_EC2_METADATA_DISABLED", "true");
        if ALLOCATOR_VARIABLES.iter().all(|name| std::env::var_os(name).is_none()) {
            command.envs(ALLOCATOR_VARIABLES.map(|name| (name, ALLOCATOR_OPTIONS)));
        }
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        Ok(Running { child: command.spawn()?, ports, _group: group })
    }

    async fn wait_until_ready(&self) -> Result<Endpoint, SideError> {
        let started = Instant::now();
        while started.elapsed() < START_LIMIT {
            if let Some(status) = self.status() {
                return Err(self.not_started(&format!("it ended ({status}). {}", self.log_tail())));
            }
            // Only our own process knows the password, so no other can be taken for it.
            if let Some(endpoint) = self.endpoint()
                && self.ask(&endpoint, "SELECT 1").await
            {
                return Ok(endpoint);
            }
            sleep(Duration::from_millis(5).max(started.elapsed() / 50)).await;
        }
        let why = format!("it did not answer within {START_LIMIT:?}. {}", self.log_tail());
        Err(self.not_started(&why))
    }

    fn endpoint(&self) -> Option<Endpoint> {
        let (port, user) = match self.ports() {
            Some(ports) => (ports.http, Some(binary::USER.to_owned())),
            None => (engine::port(&self.home)?, None),
        };
        let (host, password) = ("127.0.0.1".to_owned(), Some(self.password.clone()));
        Some(Endpoint { protocol: Protocol::Http, secure: false, host, port, user, password })
    }

    async fn ask(&self, endpoint: &Endpoint, sql: &str) -> bool {
        let embedded = matches!(self.program, Program::Library(_));
        let Ok(mut transport) = Transport::new(endpoint.clone(), embedded) else { return false };
        transport.ask(&Context::default(), sql).await.is_ok()
    }

    fn status(&self) -> Option<ExitStatus> {
        self.running.lock().unwrap().as_mut()?.child.try_wait().ok()?
    }

    async fn exit(&self, wait: Duration) -> Option<ExitStatus> {
        let started = Instant::now();
        while self.status().is_none() && started.elapsed() < wait {
            sleep(Duration::from_millis(5)).await;
        }
        self.status()
    }

    fn log(&self) -> PathBuf {
        self.home.join("log")
    }

    fn log_tail(&self) -> String {
        let end = folder::tail(&self.log());
        let end = end.lines().filter(|line| engine::peak_memory_in(line).is_none()).join("\n");
        match end.replace(&self.password, "…") {
            end if end.is_empty() => "Its log is empty.".to_owned(),
            end => format!("The end of its log:\n{end}"),
        }
    }

    fn not_started(&self, why: &str) -> SideError {
        self.running.lock().unwrap().take();
        SideError(format!("cannot start {}: {why}", self.name))
    }
}
