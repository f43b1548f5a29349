//! One of the clients that a workload runs on.

use std::time::Duration;

use tokio::sync::watch;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, sleep, sleep_until};

use super::Client;
use super::driver::{OnFailure, Phase, Stretch};
use super::registry::AnyWorker;

/// How long a call that is under way may take to finish after an interrupt.
const GRACE: Duration = Duration::from_secs(5);

pub struct Worker {
    pub client: Client,
    pub steps: Box<dyn AnyWorker>,
    pub index: u64,
    /// How many workers there are.
    pub of: u64,
    /// Of its next operation.
    pub seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Finished {
        /// How far behind its schedule it was at the end.
        lateness: Duration,
    },
    /// Interrupted during a call that did not return.
    Abandoned,
}

impl Worker {
    /// Does its share of the stretch, or stops early once `stop` has changed.
    pub async fn work(
        &mut self,
        stretch: Stretch,
        start: Instant,
        mut stop: watch::Receiver<()>,
    ) -> Ending {
        let operate = self.operate(stretch, start, stop.clone());
        let give_up = async {
            let _ = stop.changed().await;
            sleep(GRACE).await;
        };
        tokio::select! {
            lateness = operate => Ending::Finished { lateness },
            () = give_up => Ending::Abandoned,
        }
    }

    async fn operate(
        &mut self,
        stretch: Stretch,
        start: Instant,
        mut stop: watch::Receiver<()>,
    ) -> Duration {
        let deadline = stretch.time_limit.map(|limit| start + limit);
        let mut lateness = Duration::ZERO;
        // Dealing positions round gives the first workers the remainder, and staggers schedules.
        let positions = self.index..stretch.operations.unwrap_or(u64::MAX);
        for position in positions.step_by(self.of as usize) {
            if let Some(target) = stretch.target {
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
            let result = match stretch.phase {
                Phase::Load { first } => {
                    self.steps.insert(&mut self.client, first + position).await
                }
                Phase::Run => self.steps.transaction(&mut self.client).await,
            };
            let failed = self.client.end_operation(span, result).is_err();
            if failed && stretch.on_failure == OnFailure::Stop {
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
