//! Asks one side for a query's `EXPLAIN`.

use super::outline::{Outline, Step};
use super::{TIMEOUT, Unavailable};
use crate::measure::PlannedQuery;
use crate::plan::Statement;
use crate::runner::host::within;
use crate::side::{QueryError, Session};
use crate::sql;

const MOST_STEPS: usize = 500;
const SYNTAX_ERROR: u32 = 62;
const UNKNOWN_SETTING: u32 = 115;
/// Since 26.7 the default layout is another, which would make every plan differ from an older
/// release's. A release that lacks one of these options has the plain layout anyway.
const PLAIN_LAYOUT: &str = ", compact = 0, pretty = 0";

/// Returns the plans of the query's statements, one after the other.
pub(super) async fn explain(
    planned: PlannedQuery<'_>,
    statements: &[Statement],
    session: &mut Session,
) -> Result<Outline, Unavailable> {
    let role = session.side().role();
    let mut lines = Vec::new();
    let texts = statements.iter().map(|statement| &statement[role]);
    for select in texts.filter_map(|text| sql::select_of(sql::explained(text).unwrap_or(text))) {
        let mut ask = async |layout: &str| {
            let statement = format!("EXPLAIN indexes = 1, actions = 1{layout} {select}");
            within(planned.run_limit().min(TIMEOUT), session.rows(&statement)).await
        };
        let rows = match ask(PLAIN_LAYOUT).await {
            Err(QueryError::Server { code: Some(UNKNOWN_SETTING), .. }) => ask("").await,
            rows => rows,
        };
        let rows = rows.map_err(why_not)?.into_iter().flatten();
        lines.extend(rows.map(|line| without_database(&line, session.database())));
    }
    if lines.is_empty() {
        return Err(Unavailable::Because("EXPLAIN takes only a SELECT"));
    }
    let mut plan = Outline::parse(lines.iter().map(String::as_str));
    if plan.0.len() > MOST_STEPS {
        plan.0.truncate(MOST_STEPS);
        plan.0.push(Step::named("…"));
    }
    Ok(plan)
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
