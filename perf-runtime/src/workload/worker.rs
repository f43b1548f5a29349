//! A worker, which does its share of a phase's operations through one client.

use std::sync::atomic::{AtomicU64, Ordering};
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
    pub dispatch: Dispatch,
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

/// Which worker does the next operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dispatch {
    /// Each has a fixed share, as in YCSB. The first workers get the remainder.
    InTurn,
    /// This keeps all workers busy to the end, however the operations' times differ.
    FirstFree,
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
    /// Does its share of the phase, or stops early once `stop` has changed. `taken` counts the
    /// operations that any worker has taken under [`Dispatch::FirstFree`].
    pub async fn work(
        &mut self,
        phase: Phase,
        start: Instant,
        taken: &AtomicU64,
        mut stop: watch::Receiver<()>,
    ) -> Exit {
        let operate = self.operate(phase, start, taken, stop.clone());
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
        taken: &AtomicU64,
        mut stop: watch::Receiver<()>,
    ) -> Duration {
        let deadline = phase.time_limit.map(|limit| start + limit);
        let mut lateness = Duration::ZERO;
        // An operation's position sets when it is due, which staggers the workers.
        let turns = (self.index..).step_by(self.worker_count as usize);
        let positions = turns.map(|turn| match phase.dispatch {
            Dispatch::InTurn => turn,
            Dispatch::FirstFree => taken.fetch_add(1, Ordering::Relaxed),
        });
        for position in positions.take_while(|&it| it < phase.operations.unwrap_or(u64::MAX)) {
            if let Some(target) = phase.target {
                let due = start + Duration::from_secs_f64(position as f64 / target);
                let wake = deadline.map_or(due, |deadline| deadline.min(due));
                // The timer wakes us up to a millisecond late, which is not the database's doing.
                lateness = Instant::now().saturating_duration_since(due);
                if Instant::now() < wake {
                    tokio::select! {
                        () = sleep_until(wake) => {}
                        _ = stop.changed() => break,
                    }
                }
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
