//! Runs a test's queries as criterion asks, in place of measuring them. The other stages, and so
//! the safety checks, are the same.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::state::{SideState, TestRun, TestSessions, new_crashes};
use crate::measure;
use crate::outcome::{QueryOutcome, TestOutcome, Verdict};
use crate::runner::abort::Abort;

pub type Requests = mpsc::UnboundedReceiver<RunRequest>;

/// Asks for runs of one SQL or shell query on the tested side. Queries come in the plan's order.
pub struct RunRequest {
    pub index: usize,
    pub runs: u64,
    /// Gets the total time. It is dropped if a run fails, and the test's outcome then says why.
    pub answer: oneshot::Sender<Duration>,
}

pub async fn serve(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    sessions: &mut TestSessions,
    mut requests: Requests,
    TestOutcome { queries, .. }: &mut TestOutcome,
) -> Result<(), Abort> {
    while let Some(RunRequest { index, runs, answer }) = requests.recv().await {
        // Only the selected queries have passed the safety checks.
        assert!(test.selected.contains(&index), "query {index} is not selected");
        if queries.last().is_none_or(|last| last.index != index) {
            let blank = QueryOutcome::of(index, &test.plan.queries[index]);
            queries.push(QueryOutcome { verdict: Verdict::Partial, ..blank });
        }
        let query = queries.last_mut().expect("one has just been added");
        match measure::repeat(test.planned_query(index), &mut sessions.measured, query, runs).await
        {
            Ok(total) => _ = answer.send(total),
            Err(failure) => {
                query.verdict = Verdict::Error;
                query.failures.push(failure);
            }
        }
        Abort::if_any(new_crashes(sides).await)?;
    }
    Ok(())
}
