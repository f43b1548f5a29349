//! A side for the length of a run: started, given a database, prepared, and at last cleared away.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::course::Ending;
use super::inventory::{Inventory, Scope};
use super::ledger::Ledger;
use super::safety::Territory;
use super::scratch::{self, Scratch};
use super::{Event, RunConfig, error, init, stage, sweep};
use crate::outcome::Failure;
use crate::plan::{Role, Sides};
use crate::side::{QueryError, Session, SessionConfig, Side, SideConfig};

pub(super) struct Host {
    pub side: Side,
    pub config: SideConfig,
    /// For our own statements: no test's settings or `USE` reach it.
    pub admin: Session,
    /// Where tests run.
    pub database: String,
    pub scratch: Option<Scratch>,
    pub ledger: Ledger,
    /// How long the server may take over one of our own statements.
    pub patience: Duration,
    /// Whether `--init` left something that a restart would undo, besides tables.
    pub init_is_volatile: bool,
    prepared: bool,
}

/// Makes `hosts` the sides in `wanted`, ready for a test. What is already so is left running.
pub(super) async fn open(
    hosts: &mut Sides<Option<Host>>,
    wanted: Sides<Option<SideConfig>>,
    config: &RunConfig,
    warnings: &mut Vec<String>,
    observe: &mut dyn FnMut(Event<'_>),
) -> Result<(), Ending> {
    observe(Event::Stage(stage::START));
    let started = hosts.iter_mut().map(async |(role, slot)| {
        let Some(wanted) = &wanted[role] else { return Ok(()) };
        let is_stale =
            |host: &mut Host| host.is_ours() && host.config.extra_config != wanted.extra_config;
        if let Some(stale) = slot.take_if(is_stale) {
            stale.side.stop().await;
        }
        if slot.is_none() {
            *slot = Some(Host::start(role, wanted.clone(), config.grace()).await?);
        }
        Ok(())
    });
    Ending::unless_all(join_all(started).await)?;

    let mut new: Vec<_> = present(hosts).filter(|host| !host.prepared).collect();
    for host in &mut new {
        host.move_in(config, warnings)
            .await
            .map_err(|why| Ending::error(Some(host.role()), why))?;
    }
    if !new.is_empty() && !config.init.is_empty() {
        observe(Event::Stage(stage::INIT));
        init::run(&mut new, config, warnings).await?;
    }
    new.into_iter().for_each(|host| host.prepared = true);
    Ok(())
}

pub(super) fn present(hosts: &mut Sides<Option<Host>>) -> impl Iterator<Item = &mut Host> {
    hosts.iter_mut().filter_map(|(_, host)| host.as_mut())
}

/// Gives up on `work` after `limit`; the session then kills the statement when it is next used.
pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, QueryError>>,
) -> Result<T, QueryError> {
    timeout(limit, work).await.unwrap_or(Err(QueryError::Timeout(limit)))
}

impl Host {
    async fn start(role: Role, config: SideConfig, grace: Duration) -> Result<Host, Failure> {
        let patience = grace.max(Duration::from_secs(60));
        let side =
            Side::start(role, config.clone()).await.map_err(|why| error(role, why.to_string()))?;
        let database = config.spec.database().map(str::to_owned);
        let session = side.session(SessionConfig { database, ..SessionConfig::default() });
        let admin = match within(patience, session).await {
            Ok(admin) => admin.for_bookkeeping(),
            Err(why) => {
                side.stop().await;
                return Err(error(role, why.to_string()));
            }
        };
        Ok(Host {
            database: admin.database().to_owned(),
            side,
            config,
            admin,
            scratch: None,
            ledger: Ledger::default(),
            patience,
            init_is_volatile: false,
            prepared: false,
        })
    }

    pub fn role(&self) -> Role {
        self.side.role()
    }

    pub fn is_ours(&self) -> bool {
        self.config.spec.is_ours()
    }

    pub fn territory(&self) -> Territory {
        match self.scratch {
            _ if self.config.read_only => Territory::ReadOnly,
            _ if self.is_ours() => Territory::OurServer,
            Some(_) => Territory::OurDatabase,
            None => Territory::TheirDatabase,
        }
    }

    /// The least that an inventory of this side covers.
    pub fn scope(&self) -> Scope {
        let databases = [self.database.clone()].into();
        Scope { whole_server: self.is_ours(), databases, ..Scope::default() }
    }

    pub async fn inventory(&mut self, scope: &Scope) -> Result<Inventory, String> {
        // The first try may only find out that the connection is gone.
        let mut taken = within(self.patience, Inventory::take(&mut self.admin, scope)).await;
        if let Err(QueryError::Connection(_)) = taken {
            taken = within(self.patience, Inventory::take(&mut self.admin, scope)).await;
        }
        taken.map_err(|why| format!("cannot list the server's tables: {why}"))
    }

    /// Runs one of our own statements, which must be safe to send twice.
    pub async fn execute(&mut self, sql: &str) -> Result<(), QueryError> {
        match within(self.patience, self.admin.execute(sql)).await {
            Err(QueryError::Connection(_)) => within(self.patience, self.admin.execute(sql)).await,
            ended => ended,
        }
    }

    /// A session in the tests' database.
    pub async fn session(&self, config: SessionConfig) -> Result<Session, QueryError> {
        let database = Some(self.database.clone());
        within(self.patience, self.side.session(SessionConfig { database, ..config })).await
    }

    /// Removes what killed runs left, and makes the scratch database where one is needed.
    async fn move_in(
        &mut self,
        config: &RunConfig,
        warnings: &mut Vec<String>,
    ) -> Result<(), String> {
        let role = self.role();
        // Only now that the side has started is the folder ours alone.
        if let Some(data) = self.config.data.as_ref().filter(|_| self.is_ours()) {
            self.ledger = Ledger::open(data, role)?;
        }
        if self.config.read_only {
            return Ok(());
        }
        if self.is_ours() {
            return sweep::unfinished(self, warnings).await;
        }
        if self.config.spec.database().is_some() {
            return Ok(());
        }
        let scratch = self.scratch.insert(Scratch::reserve(role, &self.config.spec.to_string())?);
        self.database.clone_from(&scratch.name);
        within(self.patience, scratch.create(&mut self.admin, config.budget())).await.map_err(
            |why| {
                format!(
                    "cannot create a scratch database: {why}; name a database in the side's URL, \
                     or pass --read-only"
                )
            },
        )?;
        self.remove_abandoned(config, warnings).await;
        Ok(())
    }

    /// Drops the scratch databases of killed runs, but for one that a side's URL names.
    async fn remove_abandoned(&mut self, config: &RunConfig, warnings: &mut Vec<String>) {
        let role = self.role();
        let reserved = scratch::reserved_by_ended_runs(&self.config.spec.to_string());
        let abandoned = within(self.patience, scratch::abandoned(&mut self.admin)).await;
        let Ok(abandoned) = abandoned else { return };
        let is_named = |name: &str| {
            let mut sides = Role::BOTH.into_iter().filter_map(|role| config.side(role));
            sides.any(|side| side.spec.database() == Some(name))
        };
        for name in abandoned.iter().filter(|name| !is_named(name)) {
            let dropped = within(self.patience, scratch::drop_database(&mut self.admin, name));
            warnings.push(match dropped.await {
                Ok(()) => format!("{role}: removed the database {name}, which a killed run left"),
                Err(why) => format!("{role}: cannot remove {name}, which a killed run left: {why}"),
            });
        }
        // A run that was killed before it had its database has left only the lock file.
        for name in reserved.iter().filter(|name| !abandoned.contains(name) && !is_named(name)) {
            _ = within(self.patience, scratch::drop_database(&mut self.admin, name)).await;
        }
    }

    pub async fn close(mut self, config: &RunConfig) -> Option<Failure> {
        let mut problem = self.side.crash().await;
        if let Some(scratch) = self.scratch.take() {
            let ended = if config.keep_created_tables && !self.ledger.kept.is_empty() {
                within(config.grace(), scratch.keep(&mut self.admin)).await
            } else {
                within(config.grace(), scratch.remove(&mut self.admin)).await
            };
            problem = ended.err().map(|why| {
                format!("the scratch database {} is left on the server: {why}", self.database)
            });
        }
        self.side.stop().await;
        problem.map(|problem| error(self.role(), problem))
    }
}
