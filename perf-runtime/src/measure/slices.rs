//! What a workload gives the sampler, so that it is scheduled and timed like a query.

use std::time::Duration;

use futures_util::future::LocalBoxFuture;

use crate::outcome::SampleKind;
use crate::plan::Role;
use crate::side::QueryError;
use crate::stats::{Finding, Schedule};

/// Takes the place of the query's text. A *slice* is a fixed batch of operations, and counts as one
/// run. The n-th slice is the same on both sides.
pub trait Slices {
    /// Runs this side's next slice, and returns its wall time. In a duet both sides' futures are
    /// polled together.
    fn run(&self, role: Role, kind: SampleKind)
    -> LocalBoxFuture<'_, Result<Duration, QueryError>>;

    /// The workload's own reason not to share a core. It is asked after the prewarm.
    fn obstacle_to_duet(&self) -> Option<&'static str>;

    /// Applies the workload's own limits on time and on rounds.
    fn limit(&self, schedule: Schedule) -> Schedule;

    /// Whether another round alone is needed, as for the latencies, although the schedule is done.
    fn wants_round_alone(&self, throughput: &Finding, rounds: usize, elapsed: Duration) -> bool;
}
