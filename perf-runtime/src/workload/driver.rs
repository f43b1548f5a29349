//! Runs a workload's steps on its workers, and gathers what they measure.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use rand::{RngExt, SeedableRng};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use super::client::Random;
use super::connection::STATEMENT_LIMIT;
use super::job::Job;
use super::measurements::{Measurements, Recorder};
use super::worker::{Dispatch, Exit, OnFailure, Phase, PhaseKind, Worker};
use super::{Client, Connection, Error, Result};

/// A target is missed if a worker ends more than this share of the run behind its schedule.
const MISSED_SHARE: f64 = 0.05;
/// A shorter delay is within the error of a timer, and never misses the target.
const MISSED_AT_LEAST: Duration = Duration::from_millis(20);

#[derive(Debug, Default)]
pub struct Summary {
    pub measurements: Measurements,
    pub started: Timestamp,
    pub elapsed: Duration,
    /// The target, if the workers could not keep to it.
    pub missed_target: Option<f64>,
    /// With a target: the time that it allots to the operations, plus how far behind they ended.
    pub paced_time: Option<Duration>,
    pub interrupted: bool,
    /// Operations that were under way at an interrupt and did not return.
    pub abandoned: usize,
}

/// The figures for one status line.
pub struct Status<'a> {
    pub elapsed: Duration,
    /// This counts from the start of the phase.
    pub operations: u64,
    pub window: Duration,
    pub recent: &'a Measurements,
}

pub struct Driver {
    pub job: Job,
    workers: Vec<Worker>,
}

impl Summary {
    /// Returns a warning if the target was missed.
    pub fn shortfall(&self) -> Option<String> {
        let (target, reached) = (self.missed_target?, self.throughput());
        Some(format!("the target of {target} operations a second was missed, at {reached:.1}"))
    }

    /// Returns the operations per second.
    pub fn throughput(&self) -> f64 {
        rate(self.measurements.operations, self.elapsed)
    }
}

pub fn rate(operations: u64, time: Duration) -> f64 {
    operations as f64 / time.as_secs_f64().max(1e-9)
}

impl Driver {
    /// Makes a worker for each connection. The `seed` property overrides `seed`.
    pub fn new(job: Job, connections: Vec<Connection>, seed: u64) -> Result<Driver> {
        let mut seeds = Random::seed_from_u64(job.settings.seed.unwrap_or(seed));
        let worker_count = connections.len() as u64;
        let workers = connections.into_iter().enumerate().map(|(index, connection)| {
            let steps = job.workload.clone().worker(index)?;
            let written = job.workload.written_tables();
            let client = Client::new(job.db.clone(), job.settings.clone(), written, connection);
            Ok(Worker { client, steps, index: index as u64, worker_count, seed: seeds.random() })
        });
        Ok(Driver { workers: workers.collect::<Result<_>>()?, job })
    }

    /// Returns the load that the properties describe.
    pub fn load(&self) -> Phase {
        let own = &self.job.settings.records.own;
        Phase {
            kind: PhaseKind::Load { first: own.start },
            operations: Some(own.end - own.start),
            on_failure: OnFailure::Stop,
            ..self.transactions()
        }
    }

    /// Returns the run that the properties describe.
    pub fn transactions(&self) -> Phase {
        let settings = &self.job.settings;
        Phase {
            kind: PhaseKind::Run,
            operations: settings.operations,
            time_limit: settings.time_limit,
            target: settings.target,
            dispatch: Dispatch::InTurn,
            on_failure: OnFailure::Continue,
            statement_limit: STATEMENT_LIMIT,
        }
    }

    /// Failed calls are in the summary; only a panic is an error. Dropping the future ends the
    /// workers for good.
    pub async fn run(&mut self, phase: Phase) -> Result<Summary> {
        self.run_watched(phase, pending(), |_| {}).await
    }

    /// Stops early once `interrupt` is ready, and calls `report` every `status.interval`.
    pub async fn run_watched(
        &mut self,
        phase: Phase,
        interrupt: impl Future<Output = ()>,
        mut report: impl FnMut(Status<'_>),
    ) -> Result<Summary> {
        let clients = self.workers.iter_mut().map(|worker| &mut worker.client);
        join_all(clients.map(|client| client.prepare(phase.statement_limit))).await;
        let (stop, stopped) = watch::channel(());
        let (started, start) = (Timestamp::now(), Instant::now());
        let mut recorders = Vec::new();
        let mut tasks = JoinSet::new();
        let taken = Arc::new(AtomicU64::new(0));
        for mut worker in self.workers.drain(..) {
            let (recorder, stopped) = (Recorder::new(&self.job.settings, start), stopped.clone());
            worker.client.begin_phase(recorder.clone(), phase.kind != PhaseKind::Run);
            recorders.push(recorder);
            let taken = taken.clone();
            tasks.spawn(async move { (worker.work(phase, start, &taken, stopped).await, worker) });
        }

        let period = self.job.settings.status_interval;
        let mut ticks = interval_at(start + period, period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut interrupt = pin!(interrupt);
        let (mut interrupted, mut abandoned) = (false, 0);
        let (mut reported, mut behind) = (Duration::ZERO, Duration::ZERO);
        let mut measurements = Measurements::default();
        let mut gather = |elapsed: Duration| {
            let mut recent = Measurements::default();
            recorders.iter().for_each(|recorder| recent.merge(recorder.take()));
            let operations = measurements.operations + recent.operations;
            report(Status { elapsed, operations, window: elapsed - reported, recent: &recent });
            reported = elapsed;
            measurements.merge(recent);
        };
        loop {
            tokio::select! {
                biased;
                joined = tasks.join_next() => {
                    let Some(joined) = joined else { break };
                    let (exit, worker) = joined.map_err(|error| Error::new(format!("a worker's {error}")))?;
                    self.workers.push(worker);
                    match exit {
                        Exit::Finished { lateness } => behind = behind.max(lateness),
                        Exit::Abandoned => abandoned += 1,
                    }
                }
                () = &mut interrupt, if !interrupted => {
                    interrupted = true;
                    stop.send_replace(());
                }
                _ = ticks.tick() => gather(start.elapsed()),
            }
        }
        let elapsed = start.elapsed();
        gather(elapsed);
        let missed = behind > elapsed.mul_f64(MISSED_SHARE).max(MISSED_AT_LEAST);
        let missed_target = phase.target.filter(|_| missed);
        let allotted = |target| Duration::from_secs_f64(measurements.operations as f64 / target);
        let paced_time = phase.target.map(|target| allotted(target) + behind);
        Ok(Summary {
            measurements,
            started,
            elapsed,
            missed_target,
            paced_time,
            interrupted,
            abandoned,
        })
    }

    /// Runs the workload's `cleanup`.
    pub async fn cleanup(mut self) -> Result {
        let Some(Worker { mut client, .. }) = self.workers.pop() else { return Ok(()) };
        let recorder = Recorder::new(&self.job.settings, Instant::now());
        client.begin_phase(recorder.clone(), false);
        // It runs in a task, so that a failed assertion in it is an error like any other.
        let mut task = JoinSet::new();
        task.spawn(async move { self.job.workload.cleanup(&mut client).await });
        let ended = task.join_next().await.expect("a task was just spawned");
        let failure = match ended.map_err(Error::new).flatten() {
            Ok(()) => recorder.take().failures().into_iter().next(),
            Err(error) => Some(error.to_string()),
        };
        failure.map_or(Ok(()), |failure| Err(Error::new(format!("cleanup: {failure}"))))
    }
}
