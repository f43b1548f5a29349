//! Builds one candidate on a new side. Its setup runs as `--init` does, so that its tables outlast
//! the restarts that confirm a difference.

use std::time::{Duration, Instant};

use crate::measure::Process;
use crate::outcome::Failure;
use crate::plan::{Candidate, Plan, Role, Sides, Step};
use crate::runner::abort::{Abort, error};
use crate::runner::host::sizes::Sizes;
use crate::runner::host::{self, Host, init};
use crate::runner::{Event, Observer, RunConfig, Runner};
use crate::sql;

pub struct Built {
    pub version: String,
    pub wall: Duration,
    /// The CPU time of the engine's process, where we can read it.
    pub cpu: Option<Duration>,
    pub sizes: Sizes,
}

pub async fn run(
    runner: &mut Runner,
    role: Role,
    plan: &Plan,
    candidate: &Candidate,
    observe: &mut dyn FnMut(Event<'_>),
    warnings: &mut Vec<String>,
) -> Result<Built, Vec<Failure>> {
    let Runner { hosts, config, services, signals, .. } = runner;
    let observer = Observer::new(observe);
    let building = async {
        let mut wanted = Sides::both(None);
        wanted[role] = config.side(role).map(|side| services.configured(role, side));
        host::start(hosts, wanted, config, &observer, warnings).await?;
        observer.tell(Event::Stage(&format!("building {}", candidate.name)));
        let config = RunConfig { init: steps(plan, candidate), ..config.clone() };
        fill(hosts[role].as_mut().expect("it has just started"), &config, warnings).await
    };
    signals.supervise(Box::pin(building), None).await.map_err(|abort| match abort {
        Abort::Failed(failures) | Abort::SetupFailed(failures) => failures,
        Abort::Skipped(why) => vec![error(role, why)],
    })
}

async fn fill(
    host: &mut Host,
    config: &RunConfig,
    warnings: &mut Vec<String>,
) -> Result<Built, Abort> {
    let (process, was_volatile) = (host.side.pid().and_then(Process::find), host.init_is_volatile);
    let (started, cpu_before) = (Instant::now(), process.map(Process::cpu_time));
    if !config.init.is_empty() {
        init::run(&mut [&mut *host], config, warnings).await?;
    }
    let (wall, cpu_after) = (started.elapsed(), process.map(Process::cpu_time));
    host.init_is_volatile |= was_volatile;
    // Otherwise the candidates would differ by how far their merges happened to have come.
    let merged = host.merge_all(config.rules.prewarm_limit).await;
    let sizes = merged.map_err(|why| {
        let fix = "--prewarm-max-query-seconds is the limit for each";
        error(host.role(), format!("cannot merge its tables ({fix}): {why}"))
    })?;
    if !sizes.values().all(|size| size.is_merged()) {
        warnings.push("its tables are not merged, so its size and times may be too high".into());
    }
    let cpu = cpu_after.zip(cpu_before).map(|(after, before)| after.saturating_sub(before));
    Ok(Built { version: host.side.info().version, wall, cpu, sizes })
}

/// The candidate's setup, after the test's settings and parameters.
fn steps(plan: &Plan, candidate: &Candidate) -> Vec<Step> {
    let parameters = plan.parameters.iter().map(|(name, value)| (format!("param_{name}"), value));
    let settings = plan.settings.iter().map(|(name, value)| (name.clone(), value));
    let set = |(name, value): (String, &String)| Step {
        sql: Sides::both(format!("SET {} = {}", sql::identifier(&name), sql::literal(value))),
        ..Step::default()
    };
    settings.chain(parameters).map(set).chain(candidate.setup.iter().cloned()).collect()
}
