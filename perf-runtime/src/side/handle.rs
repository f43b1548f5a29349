//! A side that has been started or reached.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::call::Context;
use super::error::code;
use super::process::{Server, folder};
use super::replica::{Replica, Replicas};
use super::spec::{Endpoint, Kind, PARSES_ROWS, Protocol};
use super::timing_settings::TimingSettings;
use super::transport::Transport;
use super::{QueryError, SideConfig, SideError, SideSpec, wake};
use crate::outcome::SideInfo;
use crate::plan::Role;

/// A handle to a ClickHouse. It is cheap to clone, and `Send + Sync`.
#[derive(Clone)]
pub struct Side(Arc<Shared>);

struct Shared {
    role: Role,
    config: SideConfig,
    /// The process, if we started it.
    server: Option<Server>,
    /// The number of restarts, which tells a session that its connection is stale, and the
    /// endpoint.
    endpoint: Mutex<(u64, Endpoint)>,
    /// The one replica to use, if the side is a running server that may have several.
    replica: Option<Arc<Replica>>,
    server_info: OnceLock<ServerInfo>,
    /// A connection broke, so the process may be on its way out.
    may_have_crashed: AtomicBool,
    /// A script was not seen to end, so its queries may still be running.
    orphaned_queries: AtomicBool,
}

/// What the server says of itself and of our user.
#[derive(Default)]
pub(super) struct ServerInfo {
    version: String,
    commit: Option<String>,
    /// The user's profile is read-only already, and may then not set `readonly`.
    is_read_only: bool,
    /// The user's profile sets no time limit, and lets us set one.
    pub takes_time_limit: bool,
    /// An earlier wait for `system.query_log` timed out.
    pub lacks_query_log: AtomicBool,
    pub timing_settings: TimingSettings,
}

impl Side {
    pub async fn start(role: Role, config: SideConfig) -> Result<Side, SideError> {
        Side::start_with(role, config, None).await
    }

    /// With `replicas`, a side behind a load balancer keeps to one replica.
    pub async fn start_with(
        role: Role,
        config: SideConfig,
        replicas: Option<&Replicas>,
    ) -> Result<Side, SideError> {
        folder::remove_abandoned();
        let (server, endpoint) = match &config.spec.0 {
            Kind::Server { endpoint, .. } => (None, endpoint.clone()),
            _ => {
                let server = Server::prepare(&config).await?;
                let endpoint = server.launch().await?;
                (Some(server), endpoint)
            }
        };
        let replica = replicas.filter(|_| server.is_none()).map(|all| all.at(&endpoint));
        let side = Side(Arc::new(Shared {
            role,
            config,
            server,
            endpoint: Mutex::new((0, endpoint)),
            replica,
            server_info: OnceLock::new(),
            may_have_crashed: AtomicBool::new(false),
            orphaned_queries: AtomicBool::new(false),
        }));
        side.wake().await.map_err(|why| side.unreachable(&why))?;
        let server_info = Box::pin(side.query_server_info()).await?;
        side.0.server_info.get_or_init(|| server_info);
        Ok(side)
    }

    pub fn role(&self) -> Role {
        self.0.role
    }

    pub fn spec(&self) -> &SideSpec {
        &self.0.config.spec
    }

    pub fn info(&self) -> SideInfo {
        SideInfo {
            address: self.server().map_or_else(|| self.spec().to_string(), |it| it.name.clone()),
            version: self.server_info().version.clone(),
            commit: self.server_info().commit.clone(),
            settings: self.0.config.settings.clone(),
            timing_settings: self.server_info().timing_settings.applied.clone(),
            locked_settings: self.server_info().timing_settings.locked.clone(),
        }
    }

    /// Says once that the side's address leads to several replicas, after that has shown.
    pub fn take_replica_warning(&self) -> Option<String> {
        self.0.replica.as_ref()?.take_warning(&self.endpoint())
    }

    /// Whether an INSERT's rows are sent as a SELECT, which must fit in `max_query_size`.
    pub fn inserts_by_select(&self) -> bool {
        let major =
            self.server_info().version.split('.').next().and_then(|major| major.parse().ok());
        matches!(self.endpoint().protocol, Protocol::Native)
            && major.is_some_and(|major: u64| major < PARSES_ROWS)
    }

    /// The engine's process, if we started it. It changes with a restart.
    pub fn pid(&self) -> Option<u32> {
        self.server()?.pid()
    }

    /// The folder that holds the engine's data, if we started it.
    pub fn data_folder(&self) -> Option<&std::path::Path> {
        Some(&self.server()?.data)
    }

    /// Starts a new process on the same data. Open sessions reconnect by themselves.
    pub async fn restart(&self) -> Result<(), SideError> {
        let not_ours = || SideError(format!("{} is not ours to restart", self.spec()));
        let server = self.server().ok_or_else(not_ours)?;
        server.shut_down(&self.endpoint()).await;
        let endpoint = server.launch().await?;
        let mut current = self.0.endpoint.lock().unwrap();
        *current = (current.0 + 1, endpoint);
        Ok(())
    }

    /// Returns the exit status and the end of the log if our process has died.
    pub async fn crash(&self) -> Option<String> {
        // A dying process closes its sockets before its status can be had.
        let may_have_crashed = self.0.may_have_crashed.swap(false, Ordering::Relaxed);
        self.server()?.exit_report(Duration::from_secs(if may_have_crashed { 2 } else { 0 })).await
    }

    pub async fn stop(&self) {
        let Some(server) = self.server() else { return };
        if self.0.config.data.is_some() {
            server.shut_down(&self.endpoint()).await;
        }
        server.remove();
    }

    pub(super) fn config(&self) -> &SideConfig {
        &self.0.config
    }

    pub(super) fn server(&self) -> Option<&Server> {
        self.0.server.as_ref()
    }

    pub(super) fn server_info(&self) -> &ServerInfo {
        self.0.server_info.get_or_init(ServerInfo::default)
    }

    pub(super) fn endpoint(&self) -> Endpoint {
        self.0.endpoint.lock().unwrap().1.clone()
    }

    pub(super) fn restarts(&self) -> u64 {
        self.0.endpoint.lock().unwrap().0
    }

    pub(super) fn note_broken_connection(&self) {
        self.0.may_have_crashed.store(true, Ordering::Relaxed);
    }

    /// Notes whether a script's queries may still be running, and returns the previous note.
    pub(super) fn swap_orphaned_queries(&self, may_be_running: bool) -> bool {
        self.0.orphaned_queries.swap(may_be_running, Ordering::Relaxed)
    }

    /// Returns a new transport, which connects when it is first used.
    pub(super) fn transport(&self) -> Result<Transport, QueryError> {
        let transport = Transport::new(self.endpoint(), self.spec().is_embedded())?;
        Ok(transport.keep_to(self.0.replica.clone()))
    }

    pub(super) fn imposes_read_only(&self) -> bool {
        self.0.config.read_only && !self.server_info().is_read_only
    }

    /// The settings that hold on this side whatever a session asks for.
    pub(super) fn imposed_settings(&self) -> BTreeMap<String, String> {
        let mut settings = self.0.config.settings.clone();
        if self.imposes_read_only() {
            // Unlike `readonly = 1`, this lets a query have SETTINGS.
            settings.insert("readonly".into(), "2".into());
        }
        settings
    }

    /// The settings that a script's tools start with. A client refuses a setting that it is given
    /// twice or does not know, and only on a side of ours is it as new as the server.
    pub(super) fn settings_for_script(&self, script: &str) -> BTreeMap<String, String> {
        let mut settings = self.server_info().timing_settings.applied.clone();
        settings.retain(|name, _| self.spec().is_ours() && !script.contains(name));
        settings.extend(self.imposed_settings());
        settings
    }

    /// ClickHouse Cloud has only TLS ports. On any other, silence means a wrong address.
    async fn wake(&self) -> Result<(), QueryError> {
        let endpoint = self.endpoint();
        if endpoint.secure {
            let ask = || async { self.transport()?.ask(&Context::default(), "SELECT 1").await };
            Box::pin(wake::wait(&endpoint, self.config().keeps_server_settings, ask)).await?;
        }
        Ok(())
    }

    async fn query_server_info(&self) -> Result<ServerInfo, SideError> {
        const SERVER_INFO: &str = "SELECT 'version', version() UNION ALL SELECT name, value FROM \
                             system.settings WHERE name IN ('readonly', 'max_execution_time')";
        const COMMIT: &str =
            "SELECT value FROM system.build_options WHERE name IN ('GIT_HASH', 'VERSION_GITHASH')";
        let unreachable = |why| self.unreachable(&why);
        let (mut transport, context) = (self.transport().map_err(unreachable)?, Context::default());
        let rows = transport.ask(&context, SERVER_INFO).await.map_err(unreachable)?;
        let value_of =
            |name: &str| rows.iter().find(|row| row[0] == name)?.get(1).map(String::as_str);
        let not_clickhouse =
            || SideError(format!("what answers at {} is no ClickHouse", self.endpoint()));
        let version = value_of("version").ok_or_else(not_clickhouse)?.to_owned();
        let is_read_only = value_of("readonly").is_some_and(|level| level != "0");
        // Not every user may read this table.
        let commits = transport.ask(&context, COMMIT).await.unwrap_or_default();
        let timing_settings = TimingSettings::find(&mut transport, self.config(), is_read_only);
        let timing_settings = timing_settings.await.map_err(|why| {
            let endpoint = self.endpoint();
            SideError(format!(
                "cannot read system.settings on {endpoint}, to switch off the caches that would \
                 spoil a timing: {why}"
            ))
        })?;
        Ok(ServerInfo {
            timing_settings,
            version,
            commit: commits.into_iter().flatten().find(|commit| !commit.is_empty()),
            is_read_only,
            takes_time_limit: value_of("readonly") != Some("1")
                && value_of("max_execution_time") == Some("0"),
            lacks_query_log: AtomicBool::new(false),
        })
    }

    fn unreachable(&self, why: &QueryError) -> SideError {
        let endpoint = self.endpoint();
        SideError(match why {
            _ if why.code().is_some_and(|found| code::NOT_AUTHENTICATED.contains(&found)) => {
                format!(
                    "{endpoint} refused the user `{}` or the password; give the user in the URL, \
                     and the password there or in PERF_{}_PASSWORD. The server said: {why}",
                    endpoint.user(),
                    self.role().to_string().to_uppercase(),
                )
            }
            QueryError::Connection(why) if why.contains(" broke: ") && !endpoint.secure => {
                let secure = Endpoint { secure: true, ..endpoint };
                format!("{why}; check the port, or try {secure}")
            }
            QueryError::Connection(why) => why.clone(),
            QueryError::Timeout(_) if !endpoint.secure => {
                let secure = Endpoint { secure: true, ..endpoint.clone() };
                format!(
                    "{endpoint} does not answer queries: {why}; check the port, or try {secure}"
                )
            }
            _ => format!("{endpoint} does not answer queries: {why}"),
        })
    }
}
