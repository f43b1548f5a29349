//! A user's server, which is only read, one query at a time.

use std::time::Duration;

use perf_runtime::internal::harness::with_password;
use perf_runtime::internal::plan::Role;
use perf_runtime::internal::side::{
    QueryError, Session, SessionConfig, Side, SideConfig, SideSpec,
};
use perf_runtime::internal::sql::{self, Object};

use super::error::CaptureError;

/// A query is killed after this long.
pub const TIME_LIMIT: Duration = Duration::from_secs(120);

/// A user with `readonly = 1` may set none of these, and has the limits of its profile.
const LIMITS: [(&str, &str); 3] =
    [("max_threads", "2"), ("max_memory_usage", "4000000000"), ("priority", "10")];

pub struct Server {
    pub session: Session,
}

/// Reads a server's URL from the command line.
pub fn url(text: &str) -> Result<SideSpec, String> {
    let spec = text.parse::<SideSpec>().map_err(|error| error.to_string())?;
    if spec.is_ours() {
        return Err("name a running server, such as http://user@host:8123".into());
    }
    Ok(with_password(spec, Role::Tested))
}

impl Server {
    pub async fn connect(spec: &SideSpec) -> Result<Server, CaptureError> {
        let config = SideConfig {
            spec: spec.clone(),
            read_only: true,
            keeps_server_settings: true,
            ..SideConfig::default()
        };
        let side = Side::start(Role::Tested, config).await?;
        let unreadable = |cause| unreadable("system.settings", spec, cause);
        let mut session = side.session(SessionConfig::default()).await.map_err(unreadable)?;
        for (name, limit) in LIMITS {
            // A profile's own limit is never raised. A greater priority is a lower one.
            let looser = if name == "priority" { '<' } else { '>' };
            let is_looser = format!(
                "SELECT 1 FROM system.settings WHERE name = '{name}' \
                 AND (toUInt64OrZero(value) = 0 OR toUInt64OrZero(value) {looser} {limit})"
            );
            if !session.rows(&is_looser).await.map_err(unreadable)?.is_empty() {
                _ = session.execute(&format!("SET {name} = {limit}")).await;
            }
        }
        Ok(Server { session })
    }

    pub fn name(&self) -> String {
        self.session.side().spec().to_string()
    }

    pub async fn rows(&mut self, query: &str) -> Result<Vec<Vec<String>>, QueryError> {
        Ok(sql::tsv_rows(&self.session.tsv(query, Some(TIME_LIMIT)).await?))
    }

    /// As [`Server::rows`], for a system table without which there is no capture.
    pub async fn read(
        &mut self,
        what: &'static str,
        query: &str,
    ) -> Result<Vec<Vec<String>>, CaptureError> {
        self.rows(query).await.map_err(|cause| self.unreadable(what, cause))
    }

    pub fn unreadable(&self, what: &'static str, cause: QueryError) -> CaptureError {
        unreadable(what, self.session.side().spec(), cause)
    }

    /// A dictionary that is not loaded, or holds only a cache, would ask its source for the rows.
    pub async fn has_locally(&mut self, object: &Object) -> bool {
        let [database, name] =
            [object.database().unwrap_or_default(), object.name()].map(sql::literal);
        let this = format!("WHERE database = {database} AND name = {name}");
        for query in [
            format!("SELECT 1 FROM system.tables {this} AND engine != 'Dictionary'"),
            format!(
                "SELECT 1 FROM system.dictionaries {this} AND status = 'LOADED' AND NOT match(type, 'Cache|Direct')"
            ),
        ] {
            if self.rows(&query).await.is_ok_and(|rows| !rows.is_empty()) {
                return true;
            }
        }
        false
    }

    /// Its time zone, if it is recent enough for a test to set one.
    pub async fn time_zone(&mut self) -> Option<String> {
        let query = "SELECT timezone() FROM system.settings WHERE name = 'session_timezone'";
        self.rows(query).await.ok()?.concat().pop()
    }
}

fn unreadable(what: &'static str, server: &SideSpec, cause: QueryError) -> CaptureError {
    CaptureError::Server { what, server: server.to_string(), cause }
}
