//! What a test may require besides its sides: S3, an Iceberg catalog, Arrow Flight and Keeper.
//!
//! Each starts with the first test that needs it and then stays, because a change in a side's
//! configuration costs a new engine and `--init` again.

mod bucket;
mod catalog;
mod endpoint;
mod gateway;
mod http;
mod listeners;
mod needs;
mod side_config;
mod store;
mod weed;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use endpoint::S3Endpoint;
use gateway::{CATALOG_PORT, Gateway, Held, S3_PORT};
use listeners::Listener;
use needs::S3Needs;
use side_config::Additions;
pub(super) use store::Store;
use weed::Weed;

use crate::outcome::{Failure, FailureKind};
use crate::plan::{Plan, Role, Sides};
use crate::runner::course::Ending;
use crate::runner::{Care, Event, RunConfig, stage};
use crate::side::SideConfig;

const OWN_PREFIX: &str = "perf_s3";
const SHARED_DATA: &str = "perf_s3_data";

#[derive(Clone, Debug, Default)]
pub struct ServiceConfig {
    /// Used in place of SeaweedFS, except for the catalog.
    pub s3_endpoint: Option<S3Endpoint>,
    /// The folder that `perf_s3_data` is seeded from.
    pub s3_data: Option<PathBuf>,
    /// `weed` on PATH if absent.
    pub weed: Option<PathBuf>,
}

#[derive(Default)]
pub(super) struct Services {
    weed: Option<Weed>,
    store: Option<Store>,
    /// How seeding went; it cannot be tried twice.
    catalog: Option<Result<(), String>>,
    gateway: Gateway,
    additions: Sides<Additions>,
    /// For each listener that was asked for, why the side lacks it.
    lacking: Sides<BTreeMap<Listener, Option<String>>>,
}

impl Services {
    /// Starts what the test needs, or ends it as a skip that names what is missing.
    pub async fn provide(
        &mut self,
        plan: &Plan,
        config: &RunConfig,
        observe: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), Ending> {
        let (listeners, s3) = (needs::listeners(plan, config), S3Needs::of(plan, config));
        if config.care == Care::AsWritten || listeners.is_empty() && s3.is_none() {
            return Ok(());
        }
        observe(Event::Stage(stage::SERVICES));
        for listener in listeners {
            for (role, side) in sides(config) {
                self.provide_listener(listener, role, side).await?;
            }
        }
        match s3 {
            Some(needs) => self.provide_s3(needs, config).await,
            None => Ok(()),
        }
    }

    /// The side as it must be configured for the services so far.
    pub fn configured(&self, role: Role, side: &SideConfig) -> SideConfig {
        let extra_config = self.additions[role].added_to(&side.extra_config);
        SideConfig { extra_config, ..side.clone() }
    }

    /// What must be emptied at each teardown of this test.
    pub fn store_of(&self, plan: &Plan, config: &RunConfig) -> Option<Store> {
        S3Needs::of(plan, config).and(self.store.clone())
    }

    /// Gives up the fixed ports, so that they are held no longer than needed.
    pub async fn after_test(&mut self) {
        self.gateway.close().await;
    }

    /// To be called once the sides have stopped writing.
    pub async fn finish(self, config: &RunConfig) -> Vec<Failure> {
        let mut problems = Vec::new();
        if let Some(store) = self.store.filter(|_| config.services.s3_endpoint.is_some()) {
            problems.extend(store.empty().await.err());
        }
        if let Some(weed) = self.weed {
            problems.extend(weed.stop().await.err());
        }
        problems.into_iter().map(|why| Failure::new(FailureKind::Error, None, why)).collect()
    }

    async fn provide_listener(
        &mut self,
        listener: Listener,
        role: Role,
        side: &SideConfig,
    ) -> Result<(), Ending> {
        if !self.lacking[role].contains_key(&listener) {
            let lack = listener.add_to(&mut self.additions[role], role, side).await;
            let lack = lack.map_err(|why| Ending::error(Some(role), why))?;
            self.lacking[role].insert(listener, lack);
        }
        match &self.lacking[role][&listener] {
            Some(why) => Err(Ending::Skipped(format!("the {role} side has no {listener}: {why}"))),
            None => Ok(()),
        }
    }

    async fn provide_s3(&mut self, needs: S3Needs, config: &RunConfig) -> Result<(), Ending> {
        check_sides(config)?;
        let ServiceConfig { s3_endpoint, s3_data, .. } = &config.services;
        let no_data = || {
            let why = "the test reads perf_s3_data, which is empty; seed it with --s3-data DIR";
            Ending::Skipped(why.into())
        };
        if needs.data && s3_endpoint.is_none() && s3_data.is_none() {
            return Err(no_data());
        }
        if self.weed.is_none() && (s3_endpoint.is_none() || needs.fixed_port) {
            let program = weed::find(config.services.weed.as_deref())?;
            self.weed = Some(Weed::start(&program).await.map_err(broken)?);
        }
        let store = self.store(config).await?;
        if needs.data && !store.has_data().await.map_err(broken)? {
            return Err(no_data());
        }
        self.open_fixed_ports(needs).await.map_err(broken)
    }

    async fn store(&mut self, config: &RunConfig) -> Result<Store, Ending> {
        if let Some(store) = &self.store {
            return Ok(store.clone());
        }
        let store = match (&config.services.s3_endpoint, &self.weed) {
            (Some(endpoint), _) => Store::at(endpoint).map_err(refused)?,
            (None, Some(weed)) => Store::new(weed.bucket(weed::BUCKET).map_err(broken)?, ""),
            (None, None) => unreachable!("SeaweedFS is started where there is no endpoint"),
        };
        store.check().await.map_err(broken)?;
        if let Some(folder) = &config.services.s3_data {
            store.seed(folder).await.map_err(|why| broken(format!("--s3-data: {why}")))?;
        }
        for (role, additions) in self.additions.iter_mut() {
            additions.collection(OWN_PREFIX, &store.side_url(role), store.keys());
            additions.collection(SHARED_DATA, &store.data_url(), store.keys());
            additions.keys_for(
                "perf_localhost",
                &format!("http://localhost:{S3_PORT}/"),
                &weed::keys(),
            );
        }
        Ok(self.store.insert(store).clone())
    }

    async fn open_fixed_ports(&mut self, needs: S3Needs) -> Result<(), String> {
        let Some(weed) = self.weed.as_ref().filter(|_| needs.fixed_port) else { return Ok(()) };
        self.gateway.lead_to_s3(Held::take(S3_PORT).await?, weed.s3_port());
        if !needs.catalog {
            return Ok(());
        }
        self.gateway.lead_to_catalog(Held::take(CATALOG_PORT).await?, weed.catalog_url())?;
        let seeded = match self.catalog.take() {
            Some(seeded) => seeded,
            None => catalog::seed(weed).await,
        };
        let seeded = self.catalog.insert(seeded).clone();
        seeded.map_err(|why| format!("cannot seed the Iceberg catalog: {why}"))
    }
}

fn sides(config: &RunConfig) -> impl Iterator<Item = (Role, &SideConfig)> {
    Role::BOTH.into_iter().filter_map(|role| Some((role, config.side(role)?)))
}

fn check_sides(config: &RunConfig) -> Result<(), Ending> {
    for (role, side) in sides(config) {
        if !side.spec.is_ours() {
            return Err(Ending::Skipped(format!(
                "the test needs S3, which chperf configures only on a side that it starts; the \
                 {role} side is {}",
                side.spec
            )));
        }
        let is_taken = |name: &&str| side_config::defines(&side.extra_config, &[name]);
        if let Some(name) = [OWN_PREFIX, SHARED_DATA].into_iter().find(is_taken) {
            return Err(refused(format!(
                "--{role}-config defines {name}, which chperf manages; remove it there, and name \
                 your bucket with --s3-endpoint"
            )));
        }
    }
    Ok(())
}

fn broken(why: String) -> Ending {
    Ending::error(None, why)
}

fn refused(why: String) -> Ending {
    Ending::Failed(vec![Failure::new(FailureKind::Refused, None, why)])
}
