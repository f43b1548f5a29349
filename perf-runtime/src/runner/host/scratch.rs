//! Gives a side a database of its own on someone's server, and finds those that killed runs left.
//!
//! A run shows in two ways that it is alive. On its own machine it locks a file named after the
//! database. For other machines it keeps a lease, a view whose name holds the server's expiry time.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;

use super::HostError;
use crate::plan::Role;
use crate::side::{QueryError, Session};
use crate::sql::Object;

const PREFIX: &str = "chperf_scratch_";
const LEASE: &str = "chperf_in_use_until_";
/// How far a lease reaches beyond the budget of the test that renews it.
const LEASE_MARGIN: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Scratch {
    pub name: String,
    lease_end: Option<u64>,
    _lock: File,
}

impl Scratch {
    /// Takes the lock first, so that the database is never there without a sign of its owner.
    pub fn reserve(role: Role, server: &str) -> Result<Scratch, HostError> {
        let name = format!("{PREFIX}{:016x}_{role}", rand::random::<u64>());
        let path = lock_path(&name);
        let lock = || -> io::Result<File> {
            let mut file = File::create_new(&path)?;
            file.lock()?;
            file.write_all(server.as_bytes())?;
            Ok(file)
        };
        let lock = lock().map_err(|error| HostError::Write(path.clone(), error))?;
        Ok(Scratch { name, lease_end: None, _lock: lock })
    }

    pub async fn create(
        &mut self,
        admin: &mut Session,
        budget: Duration,
    ) -> Result<(), QueryError> {
        let created = admin.execute(&format!("CREATE DATABASE {}", self.name)).await;
        if let Err(QueryError::Server { .. }) = created {
            self.unlock();
        }
        created?;
        self.renew(admin, budget).await
    }

    pub async fn renew(&mut self, admin: &mut Session, budget: Duration) -> Result<(), QueryError> {
        let needed = server_time(admin).await?.saturating_add(budget.as_secs());
        if self.lease_end >= Some(needed.saturating_add(LEASE_MARGIN.as_secs() / 2)) {
            return Ok(());
        }
        let end = needed.saturating_add(LEASE_MARGIN.as_secs());
        admin.execute(&format!("CREATE VIEW {}.{LEASE}{end} AS SELECT 1", self.name)).await?;
        let ended = self.end_lease(admin).await;
        self.lease_end = Some(end);
        ended
    }

    /// Hands the database to the user: with neither a lease nor a lock file, no run removes it.
    pub async fn keep(self, admin: &mut Session) -> Result<(), QueryError> {
        self.unlock();
        self.end_lease(admin).await
    }

    /// If this fails the lock file stays, so that the next run tries again.
    pub async fn remove(self, admin: &mut Session) -> Result<(), QueryError> {
        if lock_path(&self.name).exists() || self.lease_end.is_some() {
            drop_database(admin, &self.name).await?;
        }
        Ok(())
    }

    async fn end_lease(&self, admin: &mut Session) -> Result<(), QueryError> {
        let Some(end) = self.lease_end else { return Ok(()) };
        admin.execute(&format!("DROP TABLE IF EXISTS {}.{LEASE}{end}", self.name)).await
    }

    fn unlock(&self) {
        _ = fs::remove_file(lock_path(&self.name));
    }
}

/// Lists the scratch databases whose run is certainly over.
pub async fn abandoned(admin: &mut Session) -> Result<Vec<String>, QueryError> {
    let names = format!("SELECT name FROM system.databases WHERE name LIKE '{PREFIX}%'");
    let names = admin.rows(&names).await?.into_iter().flatten();
    let names: Vec<_> = names.filter(|name| is_scratch(name)).collect();
    let now = server_time(admin).await?;
    let leases = format!(
        "SELECT database, name FROM system.tables \
         WHERE database LIKE '{PREFIX}%' AND name LIKE '{LEASE}%'"
    );
    let leases = admin.rows(&leases).await?.into_iter().flatten().tuples();
    let lease_ends = leases
        .filter_map(|(database, view)| Some((database, view.strip_prefix(LEASE)?.parse().ok()?)))
        .into_grouping_map::<_, u64>()
        .max();
    let is_over = |name: &String| match own_lock_file(name) {
        Some(file) => file.try_lock().is_ok(),
        None => lease_ends.get(name).is_some_and(|&end| end < now),
    };
    Ok(names.into_iter().filter(is_over).collect())
}

/// Lists the names that ended runs of this user reserved on `server`, created or not.
pub fn reserved_by_ended_runs(server: &str) -> Vec<String> {
    let files = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    let names = files.filter_map(|file| {
        Some(file.file_name().to_str()?.strip_suffix(".lock")?.to_owned()).filter(|n| is_scratch(n))
    });
    let is_over = |file: File| {
        io::read_to_string(&file).is_ok_and(|named| named == server) && file.try_lock().is_ok()
    };
    names.filter(|name| own_lock_file(name).is_some_and(is_over)).collect()
}

pub async fn drop_database(admin: &mut Session, name: &str) -> Result<(), QueryError> {
    let sql = Object::Database(name.to_owned()).drop_statement("");
    // The first try may only find out that the connection is gone.
    if admin.execute(&sql).await.is_err() {
        admin.execute(&sql).await?;
    }
    _ = fs::remove_file(lock_path(name));
    Ok(())
}

fn is_scratch(name: &str) -> bool {
    name.strip_prefix(PREFIX).and_then(|rest| rest.split_once('_')).is_some_and(|(id, role)| {
        id.len() == 16
            && id.bytes().all(|byte| byte.is_ascii_hexdigit())
            && Role::BOTH.iter().any(|known| known.to_string() == role)
    })
}

fn lock_path(database: &str) -> PathBuf {
    std::env::temp_dir().join(format!("{database}.lock"))
}

/// Another user's file proves nothing: anyone can make one of that name.
fn own_lock_file(database: &str) -> Option<File> {
    let path = lock_path(database);
    let about = path.symlink_metadata().ok()?;
    let is_own = about.is_file() && about.uid() == rustix::process::geteuid().as_raw();
    is_own.then(|| File::open(path).ok())?
}

async fn server_time(admin: &mut Session) -> Result<u64, QueryError> {
    let rows = admin.rows("SELECT toUInt32(now())").await?;
    let time = rows.concat().concat().parse();
    time.map_err(|_| QueryError::Connection(format!("the server gave {rows:?} as the time")))
}
