//! A side that has been started or reached.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::call::Context;
use super::error::code;
use super::process::{Server, folder};
use super::spec::{Endpoint, Kind, PARSES_ROWS, Protocol};
use super::timing_settings::TimingSettings;
use super::transport::Transport;
use super::{QueryError, SideConfig, SideError, SideSpec};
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
        folder::remove_abandoned();
        let (server, endpoint) = match &config.spec.0 {
            Kind::Server { endpoint, .. } => (None, endpoint.clone()),
            _ => {
                let server = Server::prepare(&config).await?;
                let endpoint = server.launch().await?;
                (Some(server), endpoint)
            }
        };
        let side = Side(Arc::new(Shared {
            role,
            config,
            server,
            endpoint: Mutex::new((0, endpoint)),
            server_info: OnceLock::new(),
            may_have_crashed: AtomicBool::new(false),
            orphaned_queries: AtomicBool::new(false),
        }));
        let server_info = side.query_server_info().await.map_err(|why| side.unreachable(&why))?;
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
            address: self.spec().to_string(),
            version: self.server_info().version.clone(),
            commit: self.server_info().commit.clone(),
            settings: self.0.config.settings.clone(),
            timing_settings: self.server_info().timing_settings.applied.clone(),
            locked_settings: self.server_info().timing_settings.locked.clone(),
        }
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
        Transport::new(self.endpoint(), self.spec().is_embedded())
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

    async fn query_server_info(&self) -> Result<ServerInfo, QueryError> {
        const SERVER_INFO: &str = "SELECT 'version', version() UNION ALL SELECT name, value FROM \
                             system.settings WHERE name IN ('readonly', 'max_execution_time')";
        const COMMIT: &str =
            "SELECT value FROM system.build_options WHERE name IN ('GIT_HASH', 'VERSION_GITHASH')";
        let (mut transport, context) = (self.transport()?, Context::default());
        let rows = transport.ask(&context, SERVER_INFO).await?;
        let value_of =
            |name: &str| rows.iter().find(|row| row[0] == name)?.get(1).map(String::as_str);
        let not_clickhouse = || {
            QueryError::Connection(format!("what answers at {} is no ClickHouse", self.endpoint()))
        };
        // Not every user may read this table.
        let commits = transport.ask(&context, COMMIT).await.unwrap_or_default();
        let SideConfig { settings, extra_config, keeps_server_settings, .. } = self.config();
        let is_named = |name: &str| settings.contains_key(name) || extra_config.contains(name);
        let is_our_binary = self.spec().is_ours() && !self.spec().is_embedded();
        let timing_settings = match keeps_server_settings {
            true => TimingSettings::default(),
            false => TimingSettings::find(&mut transport, is_our_binary, is_named).await,
        };
        Ok(ServerInfo {
            timing_settings,
            version: value_of("version").ok_or_else(not_clickhouse)?.to_owned(),
            commit: commits.into_iter().flatten().find(|commit| !commit.is_empty()),
            is_read_only: value_of("readonly").is_some_and(|level| level != "0"),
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
            // A plain server may take a TLS greeting for half a request, and wait for the rest.
            QueryError::Timeout(_) => {
                let other = Endpoint { secure: !endpoint.secure, ..endpoint.clone() };
                format!("{endpoint} does not answer queries: {why}; check the port, or try {other}")
            }
            _ => format!("{endpoint} does not answer queries: {why}"),
        })
    }
}
