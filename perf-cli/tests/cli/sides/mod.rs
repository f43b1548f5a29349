//! Every kind of side: starting it, reaching it, and what a connection must survive.

mod balancer;
mod binaries;
mod defaults;
mod embedded;
mod processes;
mod proxy;
mod replicas;
mod script;
mod servers;
mod sessions;
mod shell;
mod tls;
mod wheels;
mod wire;

use std::process::Command;
use std::time::{Duration, Instant};

use perf_runtime::internal::plan::Role;
use perf_runtime::internal::side::{
    QueryError, Request, Session, SessionConfig, Side, SideConfig, SideError, use_engine_program,
};

/// Longer than anything here takes on a busy machine.
const AMPLE: Duration = Duration::from_secs(120);

fn config(spec: &str) -> SideConfig {
    SideConfig { spec: spec.parse().unwrap(), ..SideConfig::default() }
}

async fn try_start(config: SideConfig) -> Result<Side, SideError> {
    use_engine_program(env!("CARGO_BIN_EXE_chperf"));
    Side::start(Role::Tested, config).await
}

pub async fn start(spec: &str) -> Side {
    try_start(config(spec)).await.unwrap()
}

pub async fn session(side: &Side) -> Session {
    side.session(SessionConfig::default()).await.unwrap()
}

/// The result's values, between blanks.
async fn text(session: &mut Session, sql: &str) -> String {
    session.rows(sql).await.unwrap_or_else(|why| panic!("{sql}: {why}")).concat().join(" ")
}

fn request(sql: &str) -> Request<'_> {
    Request { sql, id: "sample", limit: AMPLE, format: "TabSeparated" }
}

#[track_caller]
fn code<T: std::fmt::Debug>(ended: Result<T, QueryError>) -> u32 {
    match ended {
        Err(QueryError::Server { code: Some(code), .. }) => code,
        other => panic!("not a server's exception: {other:?}"),
    }
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < AMPLE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A zombie has ended.
fn is_running(pid: u32) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    state.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}
