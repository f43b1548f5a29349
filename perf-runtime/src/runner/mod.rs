//! Runs tests one at a time, on sides that it starts and stops.
//!
//! [`Runner::run`] prepares what a test needs, and `test_run` takes the test through its stages.

mod abort;
mod cause;
mod config;
mod dependents;
mod diagnose;
mod events;
mod host;
mod inventory;
mod load;
mod measurement;
mod ranking;
mod safety;
mod selection;
mod signals;
mod status;
mod test_run;

use std::borrow::Cow;
use std::time::Instant;

use futures_util::future::join_all;
use itertools::Itertools;
use tokio::sync::mpsc;

use abort::{Abort, error};
pub use config::{DiskCheck, Permissions, RunConfig, Safety};
use events::Observer;
pub use events::{Event, stage};
use host::Host;
pub use measurement::{Overrides, measure_query};
pub use signals::Signals;
pub use test_run::RunRequest;
use test_run::{Requests, TestRun};

use crate::dataset;
use crate::outcome::{Failure, SideInfo, Teardown, TestOutcome};
use crate::plan::{Plan, Sides};
use crate::services::{Needs, Services, Store};
pub use crate::services::{S3Endpoint, ServiceConfig};

pub struct Runner {
    config: RunConfig,
    hosts: Sides<Option<Host>>,
    /// What each side said of itself. It is still known after the side has crashed.
    side_info: Sides<Option<SideInfo>>,
    services: Services,
    signals: Signals,
    halted: Option<&'static str>,
    requests: Option<Requests>,
}

impl Runner {
    /// Starts nothing: the sides start with the first test that needs them.
    pub fn new(mut config: RunConfig) -> Runner {
        config.rules.server_wide |= config.permissions.server_wide;
        let (hosts, side_info, services, halted, requests) = Default::default();
        Runner { config, hosts, side_info, services, signals: Signals::watch(), halted, requests }
    }

    /// Runs one test. It never fails or panics: whatever went wrong is in the outcome.
    pub async fn run(&mut self, plan: &Plan, observe: &mut dyn FnMut(Event<'_>)) -> TestOutcome {
        if !plan.candidates.is_empty() {
            return Box::pin(ranking::run(self, plan, observe)).await;
        }
        let mut outcome = TestOutcome::of(plan);
        let mut plan = Cow::Borrowed(plan);
        outcome.stand_in = dataset::is_stand_in(&plan, self.config.dataset);
        if let Some(own) = plan.dataset.filter(|_| self.config.dataset.is_none()) {
            dataset::add_to(plan.to_mut(), own);
        }
        let selected = self.select(&mut plan, &mut outcome.warnings);
        let plan = &*plan;
        let ended = match &selected {
            Ok(selected) => Box::pin(self.try_run(plan, selected, observe, &mut outcome)).await,
            Err(refusal) => Err(refusal.clone().into()),
        };
        self.services.after_test().await;
        // Confirmation repeats stages, and with them their warnings.
        outcome.warnings = outcome.warnings.drain(..).unique().collect();
        status::conclude(&mut outcome, plan, &selected.unwrap_or_default(), ended, &self.config);
        load::unlist_members(plan, &mut outcome);
        outcome
    }

    /// Makes the next test serve requests in place of measuring, until the sender is dropped.
    pub fn criterion_bridge(&mut self) -> mpsc::UnboundedSender<RunRequest> {
        let (sender, requests) = mpsc::unbounded_channel();
        self.requests = Some(requests);
        sender
    }

    /// Says why no further test may run: a signal, an incomplete teardown or a side that failed.
    pub fn halted(&self) -> Option<&'static str> {
        self.halted.or(self.signals.received())
    }

    pub fn sides(&self) -> Sides<Option<SideInfo>> {
        self.side_info.clone()
    }

    /// Stops what was started, and returns what could not be cleaned up.
    pub async fn finish(self) -> Vec<Failure> {
        let hosts = [self.hosts.reference, self.hosts.tested].into_iter().flatten();
        let closed = join_all(hosts.map(|host| host.close(&self.config))).await;
        let services = self.services.finish(&self.config.services).await;
        closed.into_iter().flatten().chain(services.iter().map(|why| error(None, why))).collect()
    }

    /// Returns the indexes to measure. A load is added to the plan as a further query.
    fn select(
        &self,
        plan: &mut Cow<'_, Plan>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<usize>, Failure> {
        let selected = selection::select(plan, &self.config, &mut rand::rng())?;
        // Criterion times each query on its own.
        if self.requests.is_some() {
            return Ok(selected);
        }
        load::gather(plan, selected, &self.config, warnings)
    }

    async fn try_run(
        &mut self,
        plan: &Plan,
        selected: &[usize],
        observe: &mut dyn FnMut(Event<'_>),
        outcome: &mut TestOutcome,
    ) -> Result<(), Abort> {
        if let Some(reason) = self.halted() {
            return Err(error(None, format!("not run: {reason}")).into());
        }
        #[cfg(feature = "workloads")]
        for &index in selected {
            crate::workload::internal::check(plan, index, &mut outcome.warnings)?;
        }
        let (signals, observer) = (self.signals.clone(), Observer::new(observe));
        let store = signals.supervise(self.start_services(plan, &observer), None).await?;
        self.start_sides(&observer, &mut outcome.warnings).await?;

        let started = Instant::now();
        let test = TestRun { plan, selected, config: &self.config, store, observer };
        let requests = self.requests.take();
        let ended = test_run::run(&test, &mut self.hosts, &signals, requests, outcome).await;
        outcome.elapsed = started.elapsed();
        let hosts = host::present(&mut self.hosts);
        outcome.warnings.extend(hosts.filter_map(|host| host.side.take_replica_warning()));
        if outcome.teardown == Teardown::Incomplete {
            self.halted = Some("teardown incomplete, stopping the batch");
        }
        ended
    }

    async fn start_services(
        &mut self,
        plan: &Plan,
        observer: &Observer<'_>,
    ) -> Result<Option<Store>, Abort> {
        let sides = self.config.sides().collect_vec();
        let needs = Needs::of(plan, &self.config.init, &sides);
        if self.config.safety == Safety::Unchecked || needs == Needs::default() {
            return Ok(None);
        }
        observer.tell(Event::Stage(stage::SERVICES));
        Ok(self.services.provide(&needs, &sides, &self.config.services).await?)
    }

    async fn start_sides(
        &mut self,
        observer: &Observer<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<(), Abort> {
        let wanted =
            Sides::from_fn(|role| Some(self.services.configured(role, self.config.side(role)?)));
        let starting = host::start(&mut self.hosts, wanted, &self.config, observer, warnings);
        let started = self.signals.supervise(Box::pin(starting), None).await;
        for host in host::present(&mut self.hosts) {
            self.side_info[host.role()] = Some(host.side.info());
        }
        if started.is_err() {
            self.halted = self.signals.received().or(Some("the sides could not be prepared"));
        }
        started
    }
}

/// Quotes a statement for a message: on one line, cut short, and with its place.
fn quote(sql: &str, origin: Option<&str>) -> String {
    const LENGTH: usize = 100;
    let mut words =
        sql.split_whitespace().flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let start: String = words.by_ref().take(LENGTH).collect();
    let more = if words.next().is_some() { "…" } else { "" };
    let place = origin.map(|origin| format!(" ({origin})")).unwrap_or_default();
    format!("`{start}{more}`{place}")
}
