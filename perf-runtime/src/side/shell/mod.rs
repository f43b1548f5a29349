//! Runs a shell query against a side.

mod curl;
mod variables;

use std::fs::File;
use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::kill::kill_orphaned_queries;
use super::process::folder::{self, PrivateFolder};
use super::process::group::Group;
use super::{QueryError, Side, child};

impl Side {
    /// Times a script. Dropping the future kills its process group, and the next statement then
    /// kills its queries.
    pub async fn shell(
        &self,
        script: &str,
        database: &str,
        limit: Duration,
    ) -> Result<Duration, QueryError> {
        self.swap_orphaned_queries(true);
        let ended = run(self, script, database, limit).await;
        self.swap_orphaned_queries(false);
        if ended.is_err() {
            self.note_broken_connection();
            kill_orphaned_queries(self).await;
        }
        ended
    }
}

async fn run(
    side: &Side,
    script: &str,
    database: &str,
    limit: Duration,
) -> Result<Duration, QueryError> {
    let not_run = |why: io::Error| QueryError::Shell(format!("cannot run the script: {why}"));
    // It holds the passwords that the script's tools read.
    let home = PrivateFolder::new().map_err(not_run)?;
    let variables = variables::of(side, script, database, home.path()).map_err(not_run)?;
    let errors = home.path().join("stderr");

    let group = Group::new().map_err(not_run)?;
    let mut command = child::command("bash");
    command.args(["-e", "-o", "pipefail", "-c", script]).envs(variables);
    command.stdin(Stdio::null()).stdout(Stdio::null());
    command.stderr(File::create(&errors).map_err(not_run)?);
    group.add(&mut command);

    let started = Instant::now();
    let mut bash = tokio::process::Command::from(command).spawn().map_err(not_run)?;
    let ended = tokio::time::timeout(limit, bash.wait()).await;
    let elapsed = started.elapsed();
    drop(group);
    let Ok(status) = ended else {
        _ = bash.wait().await;
        return Err(QueryError::Timeout(limit));
    };
    match status.map_err(not_run)? {
        status if status.success() => Ok(elapsed),
        status => {
            let said = side.endpoint().without_password(&folder::tail(&errors));
            Err(QueryError::Shell(format!("the script failed ({status})\n{said}").trim().into()))
        }
    }
}
