//! Times a query's analysis and planning, by `EXPLAIN` statements that stop after each.
//!
//! ProfileEvents would cost no runs, but they time analysis only since 26.7 and planning since 26.1.

use std::time::{Duration, Instant};

use super::TIMEOUT;
use crate::measure::{MethodChoice, PlannedQuery, Sessions, time_unqueued};
use crate::outcome::Preparation;
use crate::plan::{Role, Sides, Statement};
use crate::side::{QueryError, Request, Session};
use crate::sql;

/// The first needs the analyzer, which a release may lack and a test may switch off.
const ANALYSES: [&str; 2] = ["EXPLAIN QUERY TREE dump_tree = 0", "EXPLAIN SYNTAX"];
const LEAST_ROUNDS: usize = 3;
const MOST_ROUNDS: usize = 12;
/// Rounds beyond the least are taken only within this time.
const SPARE_TIME: Duration = Duration::from_millis(250);

/// The statements that stop after one stage, and each run's time.
struct Stage {
    statements: Vec<String>,
    times: Vec<Duration>,
}

/// Returns `None` for a query with no SELECT, or if a side cannot explain it.
pub(super) async fn time(
    planned: PlannedQuery<'_>,
    statements: &[Statement],
    sessions: &mut Sessions,
) -> Option<Sides<Preparation>> {
    for analysis in ANALYSES {
        let mut stages = Sides::from_fn(|role| stages(statements, role, analysis));
        if stages.iter().any(|(_, [analysis, _])| analysis.statements.is_empty()) {
            return None;
        }
        match take_rounds(planned, &mut stages, sessions).await? {
            Ok(()) => return Some(stages.map(summarize)),
            Err(QueryError::Server { .. }) => {}
            Err(_) => return None,
        }
    }
    None
}

fn stages(statements: &[Statement], role: Role, analysis: &str) -> [Stage; 2] {
    let both = |statement: &Statement| {
        let text = &statement[role];
        let select = sql::select_of(sql::explained(text).unwrap_or(text))?;
        // A timed EXPLAIN does nothing but plan, and may stop short of the pipeline.
        let planning = match sql::explained(text) {
            Some(_) => text.to_string(),
            None => format!("EXPLAIN PIPELINE {select}"),
        };
        Some((format!("{analysis} {select}"), planning))
    };
    let (analyses, plannings) = statements.iter().filter_map(both).unzip();
    [analyses, plannings].map(|statements| Stage { statements, times: Vec::new() })
}

/// The sides take turns, so that other work on the machine slows both alike.
async fn take_rounds(
    planned: PlannedQuery<'_>,
    stages: &mut Sides<[Stage; 2]>,
    sessions: &mut Sessions,
) -> Option<Result<(), QueryError>> {
    let format = sessions.default_format(planned.rules);
    let mut sessions = [sessions.reference.as_mut()?, &mut sessions.tested];
    let start = Instant::now();
    for round in 1..=MOST_ROUNDS {
        for session in &mut sessions {
            for stage in &mut stages[session.side().role()] {
                if let Err(error) = stage.run(planned, session, format).await {
                    return Some(Err(error));
                }
            }
        }
        let limit =
            if round < LEAST_ROUNDS { planned.budget().max(SPARE_TIME) } else { SPARE_TIME };
        if start.elapsed() > limit {
            break;
        }
    }
    Some(Ok(()))
}

impl Stage {
    async fn run(
        &mut self,
        planned: PlannedQuery<'_>,
        session: &mut Session,
        format: &str,
    ) -> Result<(), QueryError> {
        let (id, limit) = (planned.query_id("explain"), planned.run_limit().min(TIMEOUT));
        let mut total = Duration::ZERO;
        for sql in &self.statements {
            let request = Request { sql, id: &id, limit, format };
            // These times are taken from those of the query, so they must be of the same kind.
            total += match planned.rules.method {
                MethodChoice::Classic => session.timed(request).await?.wall,
                _ => time_unqueued(session, request).await?,
            };
        }
        self.times.push(total);
        Ok(())
    }

    /// Returns the median, and its distance from the nearer quartile.
    fn time_and_noise(mut self) -> (Duration, Duration) {
        self.times.sort();
        let last = self.times.len() - 1;
        let [low, median, high] = [last / 4, last / 2, last - last / 4].map(|at| self.times[at]);
        (median, (median - low).min(high - median))
    }
}

fn summarize(stages: [Stage; 2]) -> Preparation {
    let [(analysis, one), (both, other)] = stages.map(Stage::time_and_noise);
    Preparation { analysis, planning: both.saturating_sub(analysis), noise: one.max(other) }
}
