//! Measures a test's queries in order.

use super::matching;
use super::state::{SideState, TestRun, TestSessions, new_crashes};
use crate::outcome::{QueryOutcome, TestOutcome, Verdict};
use crate::plan::Role;
use crate::runner::abort::{Abort, error};
use crate::runner::{Event, Overrides, cause, measure_query, stage};

pub async fn measure_all(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    sessions: &mut TestSessions,
    outcome: &mut TestOutcome,
) -> Result<(), Abort> {
    test.begin(stage::MEASURE);
    for (position, &index) in test.selected.iter().enumerate() {
        test.observer.tell(Event::QueryStarted { index, position, of: test.selected.len() });
        let (planned, unchanged) = (test.planned_query(index), Overrides::default());
        outcome.queries.push(measure_query(planned, &mut sessions.measured, &unchanged).await);
        let query = &mut outcome.queries[position];
        sessions.explain_partial(query);
        finish_mutations(test, sides, sessions, query).await;
        if outcome.stand_in || test.plan.attributes.captured.is_some() {
            matching::check(planned, &mut sessions.measured.tested, query).await;
        }
        cause::gather(planned, test.config, &mut sessions.measured, query).await;
        test.observer.tell(Event::QueryMeasured(query));
        Abort::if_any(new_crashes(sides).await)?;
    }
    Ok(())
}

/// A mutation that a query leaves running would slow the next query, and one that fails has made
/// the query's times meaningless.
async fn finish_mutations(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    sessions: &mut TestSessions,
    outcome: &mut QueryOutcome,
) {
    let queries = test.plan.queries[outcome.index].parts();
    let sessions = sessions.by_role();
    for side in sides {
        let role = side.host.role();
        let has_run = match outcome.verdict {
            Verdict::Error => false,
            Verdict::Partial => role == Role::Tested,
            _ => true,
        };
        let Some(session) = sessions[role].as_deref().filter(|_| has_run) else { continue };
        for sql in queries.iter().flat_map(|query| query.statements()) {
            if let Err(why) = test.finish_mutations(side, session, &sql[role]).await {
                outcome.failures.push(error(role, why));
                break;
            }
        }
    }
}
