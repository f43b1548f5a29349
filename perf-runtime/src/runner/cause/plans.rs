//! Asks one side for a query's `EXPLAIN`.

use itertools::Itertools;

use super::{TIMEOUT, Unavailable};
use crate::measure::PlannedQuery;
use crate::plan::Statement;
use crate::runner::host::within;
use crate::side::{QueryError, Session};
use crate::sql;

const MOST_LINES: usize = 1000;
const SYNTAX_ERROR: u32 = 62;
const UNKNOWN_SETTING: u32 = 115;
/// Since 26.7 the default layout is another, which would make every plan differ from an older
/// release's. A release that lacks one of these options has the plain layout anyway.
const PLAIN_LAYOUT: &str = ", actions = 0, compact = 0, pretty = 0";

/// Returns the plans of the query's statements, one after the other.
pub(super) async fn explain(
    planned: PlannedQuery<'_>,
    statements: &[Statement],
    session: &mut Session,
) -> Result<String, Unavailable> {
    let role = session.side().role();
    let mut lines = Vec::new();
    for select in statements.iter().filter_map(|statement| sql::select_of(&statement[role])) {
        let mut ask = async |layout: &str| {
            let statement = format!("EXPLAIN indexes = 1{layout} {select}");
            within(planned.run_limit().min(TIMEOUT), session.rows(&statement)).await
        };
        let rows = match ask(PLAIN_LAYOUT).await {
            Err(QueryError::Server { code: Some(UNKNOWN_SETTING), .. }) => ask("").await,
            rows => rows,
        };
        lines.extend(rows.map_err(why_not)?.into_iter().flatten());
    }
    if lines.is_empty() {
        return Err(Unavailable::Because("EXPLAIN takes only a SELECT"));
    }
    let more = (lines.len() > MOST_LINES).then(|| "…".to_owned());
    let plan = lines.into_iter().take(MOST_LINES).chain(more).join("\n");
    Ok(without_database(&plan, session.database()))
}

fn why_not(error: QueryError) -> Unavailable {
    match error {
        QueryError::Server { code: Some(SYNTAX_ERROR), .. } => {
            Unavailable::Because("the server does not understand `EXPLAIN indexes = 1`")
        }
        error => Unavailable::Explain(error),
    }
}

/// Each side may have a database of its own, which is no difference between their plans.
fn without_database(plan: &str, database: &str) -> String {
    let prefix = format!("{database}.");
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let pieces = plan.split_inclusive(&prefix).map(|piece| {
        piece.strip_suffix(&prefix).filter(|before| !before.ends_with(is_word)).unwrap_or(piece)
    });
    pieces.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_database_is_left_out_but_not_a_name_that_ends_like_it() {
        assert_eq!(without_database("Read (db.t), mydb.t, db", "db"), "Read (t), mydb.t, db");
    }
}
