//! Generates stand-in data: the `hits` tables, and the tables of `chperf capture`.

mod data_type;
pub mod generator;
mod hits;

pub use self::data_type::DataType;
use self::hits::{Hits, TABLES};
use crate::plan::{CapturedData, Dataset, Plan, Requirement, Role, Sides, Step};

/// Blocks of the default size would hold a gigabyte of these wide rows.
const SMALL_BLOCKS: &str = "min_insert_block_size_rows = 130000";

/// The statements that make the tables which `is_needed` accepts by their full names. None of them
/// drops or adds to a table that exists, which may hold the real data.
pub fn steps(dataset: Dataset, is_needed: impl Fn(&str) -> bool) -> Vec<Step> {
    let statements = |hits: &Hits| {
        let database = hits.database.map(|name| format!("CREATE DATABASE IF NOT EXISTS {name}"));
        let insert = hits.table(dataset.rows).insert(&[SMALL_BLOCKS]);
        // Both sides then read the same single part, and no merge runs beside the queries.
        let optimize = format!("OPTIMIZE TABLE {} FINAL", hits.full_name());
        database.into_iter().chain([hits.create(), insert, optimize])
    };
    TABLES
        .iter()
        .filter(|hits| is_needed(&hits.full_name()))
        .flat_map(statements)
        .map(|sql| step(dataset, sql))
        .collect()
}

fn step(dataset: Dataset, sql: String) -> Step {
    Step { sql: Sides::both(sql), origin: Some(format!("dataset {dataset}")), ..Step::default() }
}

/// Whether the test requires the table, or has its name in a statement or a script.
pub fn uses(plan: &Plan, table: &str) -> bool {
    let queries = plan.queries.iter().flat_map(|query| Role::BOTH.map(|role| query.text(role)));
    let resets = plan.queries.iter().flat_map(|query| &query.reset).flat_map(Sides::iter);
    plan.requires.contains(&Requirement::Table(table.to_owned()))
        || steps_use(&plan.setup, table)
        || plan.candidates.iter().any(|candidate| steps_use(&candidate.setup, table))
        || queries.chain(resets.map(|(_, sql)| sql.clone())).any(|text| names(&text, table))
}

pub fn steps_use(steps: &[Step], table: &str) -> bool {
    steps.iter().flat_map(|step| step.sql.iter()).any(|(_, sql)| names(sql, table))
}

/// Whether the test reads generated rows. `of_run` is the dataset of the whole run.
pub fn is_stand_in(plan: &Plan, of_run: Option<Dataset>) -> bool {
    let uses_any = || TABLES.iter().any(|hits| uses(plan, &hits.full_name()));
    plan.attributes.captured == Some(CapturedData::StandIn)
        || of_run.or(plan.dataset).is_some() && uses_any()
}

/// Whether `table` is the name of one of the dataset's tables.
pub fn has(table: &str) -> bool {
    TABLES.iter().any(|hits| hits.full_name() == table)
}

/// Makes the tables that the test uses part of its own setup. Teardown removes what a test made
/// without being told, and a DROP here could remove the real data.
pub fn add_to(plan: &mut Plan, dataset: Dataset) {
    let steps = steps(dataset, |table| uses(plan, table));
    plan.setup.splice(..0, steps);
    plan.requires.retain(|need| !matches!(need, Requirement::Table(table) if has(table)));
}

/// Strings are searched too, since a script or a table function has the name in one.
fn names(text: &str, table: &str) -> bool {
    let text = text.replace(['`', '"'], "");
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(table).any(|(at, _)| {
        let before = text[..at].trim_end_matches("default.");
        !before.ends_with(|c| is_word(c) || c == '.')
            && !text[at + table.len()..].starts_with(is_word)
    })
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn only_the_whole_name_counts() {
        assert!(names("FROM \"test\".`hits`", "test.hits"));
        assert!(names("FROM default.hits_10m_single", "hits_10m_single"));
        assert!(!names("FROM latest.hits, test.hits2", "test.hits"));
        assert!(!names("FROM my_hits_10m_single, real.hits_10m_single", "hits_10m_single"));
    }
}
