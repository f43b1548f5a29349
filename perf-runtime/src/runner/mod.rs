//! Takes tests through their course, one at a time, on sides that it starts and stops.

mod cause;
mod config;
mod confirmation;
mod course;
mod host;
mod init;
mod inventory;
mod ledger;
mod listing;
mod orders;
mod queries;
mod restarts;
mod safety;
mod scratch;
mod selection;
mod settle;
mod setup;
mod status;
mod stop;
mod sweep;
mod teardown;

use std::time::Instant;

use futures_util::future::join_all;

pub use config::{Care, Event, Permissions, RunConfig, stage};
use course::{Course, Ending};
use host::Host;
pub use orders::Order;
use stop::Signals;

use crate::outcome::{Failure, FailureKind, SideInfo, Teardown, TestOutcome};
use crate::plan::{Plan, Role, Sides};
use crate::services::{Needs, ServiceError, Services};
pub use crate::services::{S3Endpoint, ServiceConfig};

pub struct Runner {
    config: RunConfig,
    hosts: Sides<Option<Host>>,
    /// Outlasts a host that has crashed.
    reached: Sides<Option<SideInfo>>,
    services: Services,
    signals: Signals,
    halted: Option<String>,
    orders: Option<orders::Orders>,
}

impl Runner {
    /// Starts nothing: the sides start with the first test that needs them.
    pub fn new(mut config: RunConfig) -> Runner {
        config.rules.server_wide |= config.permissions.server_wide;
        Runner {
            config,
            hosts: Sides::default(),
            reached: Sides::default(),
            services: Services::default(),
            signals: Signals::watch(),
            halted: None,
            orders: None,
        }
    }

    /// Never fails and never panics: whatever went wrong is in the outcome, after teardown.
    pub async fn run(&mut self, plan: &Plan, observe: &mut dyn FnMut(Event<'_>)) -> TestOutcome {
        let mut outcome = TestOutcome { name: plan.name.clone(), ..TestOutcome::default() };
        let selected = selection::select(plan, &self.config, &mut rand::rng());
        let ending = match &selected {
            Ok(selected) => self.attempt(plan, selected, &mut outcome, observe).await,
            Err(refusal) => Err(Ending::Failed(vec![refusal.clone()])),
        };
        self.services.after_test().await;
        status::conclude(&mut outcome, plan, &selected.unwrap_or_default(), ending, &self.config);
        outcome
    }

    /// Why no further test may run: a signal, an incomplete teardown, a side that will not start.
    pub fn halted(&self) -> Option<&str> {
        self.halted.as_deref().or(self.signals.received())
    }

    pub fn sides(&self) -> Sides<Option<SideInfo>> {
        self.reached.clone()
    }

    /// Stops what was started; returns what could not be cleaned up.
    pub async fn finish(self) -> Vec<Failure> {
        let hosts = [self.hosts.reference, self.hosts.tested].into_iter().flatten();
        let closed = join_all(hosts.map(|host| host.close(&self.config))).await;
        let errors = self.services.finish(&self.config.services).await.into_iter();
        let errors = errors.map(|why| Failure::new(FailureKind::Error, None, why.to_string()));
        closed.into_iter().flatten().chain(errors).collect()
    }

    async fn attempt(
        &mut self,
        plan: &Plan,
        selected: &[usize],
        outcome: &mut TestOutcome,
        observe: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), Ending> {
        if let Some(reason) = self.halted() {
            return Err(Ending::error(None, format!("not run: {reason}")));
        }
        for &index in selected {
            let checked = crate::workload::internal::check(plan, index, &mut outcome.warnings);
            checked.map_err(|refusal| Ending::Failed(vec![refusal]))?;
        }
        let signals = self.signals.clone();
        let sides = Role::BOTH.into_iter().filter_map(|role| Some((role, self.config.side(role)?)));
        let (sides, mut store) = (Vec::from_iter(sides), None);
        let needs = Needs::of(plan, &self.config.init, &sides);
        if self.config.care == Care::Guarded && needs != Needs::default() {
            observe(Event::Stage(stage::SERVICES));
            let providing = async {
                store = self.services.provide(&needs, &sides, &self.config.services).await?;
                Ok(())
            };
            signals.supervise(providing, None).await?;
        }
        let wanted =
            Sides::from_fn(|role| Some(self.services.configured(role, self.config.side(role)?)));
        let opening =
            host::open(&mut self.hosts, wanted, &self.config, &mut outcome.warnings, observe);
        let opened = signals.supervise(opening, None).await;
        for (role, host) in self.hosts.iter() {
            if let Some(host) = host {
                self.reached[role] = Some(host.side.info());
            }
        }
        if opened.is_err() {
            let reason = self.signals.received().unwrap_or("the sides could not be prepared");
            self.halted = Some(reason.to_owned());
            return opened;
        }

        let started = Instant::now();
        let mut course =
            Course::new(plan, selected, &self.config, &mut self.hosts, outcome, observe);
        course.store = store;
        let ending = course.run(&signals, self.orders.take()).await;
        outcome.elapsed = started.elapsed();
        if outcome.teardown == Teardown::Incomplete {
            self.halted = Some("teardown incomplete, stopping the batch".to_owned());
        }
        ending
    }
}

impl From<ServiceError> for Ending {
    fn from(error: ServiceError) -> Ending {
        let (kind, side) = match error {
            ServiceError::Unavailable(reason) => return Ending::Skipped(reason),
            ServiceError::Refused(_) => (FailureKind::Refused, None),
            ServiceError::Probe { role, .. } => (FailureKind::Error, Some(role)),
            _ => (FailureKind::Error, None),
        };
        Ending::Failed(vec![Failure::new(kind, side, error.to_string())])
    }
}

fn error(side: Role, message: impl Into<String>) -> Failure {
    Failure::new(FailureKind::Error, Some(side), message)
}

/// A statement as a message quotes it: on one line, cut short, with its place.
fn quote(sql: &str, origin: Option<&str>) -> String {
    const LENGTH: usize = 100;
    let mut words =
        sql.split_whitespace().flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let start: String = words.by_ref().take(LENGTH).collect();
    let more = if words.next().is_some() { "…" } else { "" };
    let place = origin.map(|origin| format!(" ({origin})")).unwrap_or_default();
    format!("`{start}{more}`{place}")
}
