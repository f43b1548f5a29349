//! Starts the sides, and prepares each new one for its first test.

use std::time::Duration;

use futures_util::future::join_all;

use super::journal::CleanupJournal;
use super::scratch::{self, Scratch};
use super::{Host, HostError, cleanup, init, present, within};
use crate::plan::{Role, Sides};
use crate::runner::abort::{Abort, error};
use crate::runner::{Event, Observer, RunConfig, stage};
use crate::side::{Replicas, SessionConfig, Side, SideConfig};

/// Makes `hosts` the sides in `wanted`, ready for a test. A side that is already so keeps running.
pub async fn start(
    hosts: &mut Sides<Option<Host>>,
    wanted: Sides<Option<SideConfig>>,
    config: &RunConfig,
    observer: &Observer<'_>,
    warnings: &mut Vec<String>,
) -> Result<(), Abort> {
    observer.tell(Event::Stage(stage::START));
    let replicas = Replicas::default();
    let started = hosts.iter_mut().map(async |(role, slot)| {
        let Some(wanted) = &wanted[role] else { return Ok(()) };
        let is_stale =
            |host: &mut Host| host.is_ours() && host.config.extra_config != wanted.extra_config;
        if let Some(stale) = slot.take_if(is_stale) {
            stale.side.stop().await;
        }
        if slot.is_none() {
            let host = connect(role, wanted.clone(), config.grace(), &replicas).await;
            *slot = Some(host.map_err(|why| error(role, why))?);
        }
        Ok(())
    });
    Abort::unless_all(join_all(started).await)?;

    let mut new: Vec<_> = present(hosts).filter(|host| !host.prepared).collect();
    for host in &mut new {
        prepare(host, config, warnings).await.map_err(|why| error(host.role(), why))?;
    }
    if !new.is_empty() && !config.init.is_empty() {
        observer.tell(Event::Stage(stage::INIT));
    }
    init::run(&mut new, config, warnings).await?;
    new.into_iter().for_each(|host| host.prepared = true);
    Ok(())
}

async fn connect(
    role: Role,
    config: SideConfig,
    grace: Duration,
    replicas: &Replicas,
) -> Result<Host, HostError> {
    let timeout = grace.max(Duration::from_secs(60));
    let side = Side::start_with(role, config.clone(), Some(replicas)).await?;
    let database = config.spec.database().map(str::to_owned);
    let admin =
        within(timeout, side.session(SessionConfig { database, ..Default::default() })).await;
    if admin.is_err() {
        side.stop().await;
    }
    let admin = admin?.for_bookkeeping();
    let database = admin.database().to_owned();
    let (init_is_volatile, scratch, journal, prepared) = Default::default();
    Ok(Host {
        side,
        config,
        database,
        timeout,
        init_is_volatile,
        init_stops_work: false,
        admin,
        loading: None,
        scratch,
        copy: None,
        journal,
        prepared,
    })
}

/// Removes what killed runs left, and makes the scratch database where one is needed.
async fn prepare(
    host: &mut Host,
    config: &RunConfig,
    warnings: &mut Vec<String>,
) -> Result<(), HostError> {
    let role = host.role();
    // The folder is ours alone only now that the side has started.
    if let Some(data) = host.config.data.as_ref().filter(|_| host.is_ours()) {
        host.journal = CleanupJournal::open(data, role)?;
    }
    if host.config.read_only {
        return host.check_data().await;
    }
    if host.is_ours() {
        cleanup::after_killed_run(host, warnings).await?;
        return host.check_data().await;
    }
    if host.config.spec.database().is_some() {
        return Ok(());
    }
    let scratch = host.scratch.insert(Scratch::reserve(role, &host.config.spec.to_string())?);
    host.database.clone_from(&scratch.name);
    let created = within(host.timeout, scratch.create(&mut host.admin, config.budget())).await;
    created.map_err(HostError::Scratch)?;
    remove_abandoned(host, config, warnings).await;
    Ok(())
}

/// Drops the scratch databases of killed runs, except for one that a side's URL names.
async fn remove_abandoned(host: &mut Host, config: &RunConfig, warnings: &mut Vec<String>) {
    let role = host.role();
    let reserved = scratch::reserved_by_ended_runs(&host.config.spec.to_string());
    let abandoned = within(host.timeout, scratch::abandoned(&mut host.admin)).await;
    let Ok(abandoned) = abandoned else { return };
    let is_named = |name: &str| config.sides().any(|(_, side)| side.spec.database() == Some(name));
    for name in abandoned.iter().filter(|name| !is_named(name)) {
        let dropped = within(host.timeout, scratch::drop_database(&mut host.admin, name));
        warnings.push(match dropped.await {
            Ok(()) => format!("{role}: removed the database {name}, which a killed run left"),
            Err(why) => format!("{role}: cannot remove {name}, which a killed run left: {why}"),
        });
    }
    // A run that was killed before it had its database has left only the lock file.
    for name in reserved.iter().filter(|name| !abandoned.contains(name) && !is_named(name)) {
        _ = within(host.timeout, scratch::drop_database(&mut host.admin, name)).await;
    }
}
