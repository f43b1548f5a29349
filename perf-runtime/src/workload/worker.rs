//! A worker, which does its share of a phase's operations through one client.

use std::time::Duration;

use tokio::sync::watch;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, sleep, sleep_until};

use super::Client;
use super::operations::AnyWorker;

/// How long a call that is under way may take to finish after an interrupt.
const GRACE: Duration = Duration::from_secs(5);

/// A load or a run: a number of operations that are done without a pause.
#[derive(Clone, Copy, Debug)]
pub struct Phase {
    pub kind: PhaseKind,
    pub operations: Option<u64>,
    pub time_limit: Option<Duration>,
    pub target: Option<f64>,
    pub on_failure: OnFailure,
    /// The `statementtimeout` property overrides this.
    pub statement_limit: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhaseKind {
    /// Inserts the records numbered from `first`.
    Load {
        first: u64,
    },
    Run,
}

/// What a worker does after an operation fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    Continue,
    Stop,
}

pub struct Worker {
    pub client: Client,
    pub steps: Box<dyn AnyWorker>,
    pub index: u64,
    pub worker_count: u64,
    /// The seed of its next operation.
    pub seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Exit {
    Finished {
        /// How far behind its schedule it was at the end.
        lateness: Duration,
    },
    /// It was interrupted during a call that did not return.
    Abandoned,
}

impl Worker {
    /// Does its share of the phase, or stops early once `stop` has changed.
    pub async fn work(
        &mut self,
        phase: Phase,
        start: Instant,
        mut stop: watch::Receiver<()>,
    ) -> Exit {
        let operate = self.operate(phase, start, stop.clone());
        let give_up = async {
            let _ = stop.changed().await;
            sleep(GRACE).await;
        };
        tokio::select! {
            lateness = operate => Exit::Finished { lateness },
            () = give_up => Exit::Abandoned,
        }
    }

    async fn operate(
        &mut self,
        phase: Phase,
        start: Instant,
        mut stop: watch::Receiver<()>,
    ) -> Duration {
        let deadline = phase.time_limit.map(|limit| start + limit);
        let mut lateness = Duration::ZERO;
        // Round-robin positions give the first workers the remainder, and stagger the schedules.
        let positions = self.index..phase.operations.unwrap_or(u64::MAX);
        for position in positions.step_by(self.worker_count as usize) {
            if let Some(target) = phase.target {
                let due = start + Duration::from_secs_f64(position as f64 / target);
                let wake = deadline.map_or(due, |deadline| deadline.min(due));
                if Instant::now() < wake {
                    tokio::select! {
                        () = sleep_until(wake) => {}
                        _ = stop.changed() => break,
                    }
                }
                lateness = Instant::now().saturating_duration_since(due);
            }
            let stopped = stop.has_changed().unwrap_or(true);
            if stopped || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
            self.client.begin_operation(self.seed, lateness);
            self.seed = self.seed.wrapping_add(1);
            let span = self.client.start("OPERATION");
            let result = match phase.kind {
                PhaseKind::Load { first } => {
                    self.steps.insert(&mut self.client, first + position).await
                }
                PhaseKind::Run => self.steps.transaction(&mut self.client).await,
            };
            let failed = self.client.end_operation(span, result).is_err();
            if failed && phase.on_failure == OnFailure::Stop {
                break;
            }
            // A `Db` that never waits would starve the other workers and the status line.
            consume_budget().await;
        }
        // A failure is in the measurements already.
        let _ = self.client.flush().await;
        lateness
    }
}
