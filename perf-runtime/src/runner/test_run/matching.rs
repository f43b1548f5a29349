//! Warns of a query that finds no row in generated or sampled data.

use crate::measure::PlannedQuery;
use crate::outcome::{QueryOutcome, Verdict};
use crate::plan::Body;
use crate::side::Session;
use crate::sql;

const WARNING: &str = "this query matched no rows, so its time may say little about real data";

/// Runs the query once more, untimed. A query that cannot be asked gets no warning.
pub async fn check(planned: PlannedQuery<'_>, session: &mut Session, outcome: &mut QueryOutcome) {
    let Body::Sql(statements) = &planned.query().body else { return };
    let [statement] = &statements[..] else { return };
    if outcome.verdict == Verdict::Error || outcome.is_censored() {
        return;
    }
    let Some(select) = sql::select_of(&statement.tested) else { return };
    // These return rows whatever the tables hold.
    let has_from = sql::top_level(&select).any(|token| token.is("FROM"));
    if !has_from || sql::code(&select).any(|token| token.is("FILL")) {
        return;
    }
    // Without the setting, an aggregate of no rows is still a row.
    let any_row = format!(
        "SELECT 1 FROM ({}\n) LIMIT 1 SETTINGS empty_result_for_aggregation_by_empty_set = 1",
        select.trim_end().trim_end_matches(';')
    );
    if let Ok(result) = session.tsv(&any_row, Some(planned.run_limit())).await {
        outcome.matched_rows = Some(result.starts_with(b"1"));
        outcome.warnings.extend((outcome.matched_rows == Some(false)).then(|| WARNING.to_owned()));
    }
}
