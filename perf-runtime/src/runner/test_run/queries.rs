//! Measures a test's queries in order.

use super::state::{SideState, TestRun, TestSessions, new_crashes};
use crate::outcome::TestOutcome;
use crate::runner::abort::Abort;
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
        cause::gather(planned, test.config, &mut sessions.measured, query).await;
        test.observer.tell(Event::QueryMeasured(query));
        Abort::if_any(new_crashes(sides).await)?;
    }
    Ok(())
}
