//! What became of one test.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Failure, Measures, QueryOutcome, Ranking, Storage, Verdict, seconds};
use crate::plan::{CapturedData, Plan, Sides};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestOutcome {
    pub name: String,
    pub status: Status,
    pub teardown: Teardown,
    pub queries: Vec<QueryOutcome>,
    /// The id of the run that measured it.
    #[serde(default)]
    pub run: String,
    /// Its tables hold generated rows in place of the real ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stand_in: bool,
    #[serde(default)]
    pub not_run: Vec<NotRun>,
    #[serde(default)]
    pub skip_reason: Option<String>,
    /// The failures that belong to no single query.
    #[serde(default)]
    pub failures: Vec<Failure>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The first statements of `--init` and of setup that are not the same on both sides.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// Under `--reference-rev`: the name or the text of each query that only the revision has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    /// Under `--reference-rev`: the test's name in the revision, if that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// The time from before setup until after teardown.
    #[serde(default, with = "seconds")]
    pub elapsed: Duration,
    /// The command that runs this test again.
    #[serde(default)]
    pub rerun: Option<String>,
    /// The size on disk of its tables, where both sides report it.
    #[serde(default, skip_serializing_if = "Measures::is_empty")]
    pub measures: Measures,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,
    /// For a captured workload: what its tables hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub captured: Option<CapturedData>,
    /// For a captured workload of which any query was timed on both sides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_time: Option<TotalTime>,
    /// A test that ranks candidates has this in place of `queries`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranking: Option<Ranking>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Green,
    /// The default, so that nothing is green by omission.
    #[default]
    Red,
    Skipped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Teardown {
    #[default]
    Complete,
    Incomplete,
}

/// Where the two sides' texts of one statement differ.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// The start of the statement.
    pub statement: String,
    /// The words that differ, with a few before them. A side that lacks the statement has none.
    pub excerpts: Sides<Option<String>>,
}

/// The time of all a workload's queries, each as often as its weight says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TotalTime {
    /// Seconds on the reference.
    pub reference: f64,
    pub change: f64,
    pub interval: Option<[f64; 2]>,
    /// It is `unsure` if any query is left out.
    pub verdict: Verdict,
    /// The indexes of the queries that were not timed on both sides.
    pub left_out: Vec<usize>,
    /// Their share of the weights.
    pub left_out_share: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotRun {
    pub index: usize,
    pub text: String,
    pub reason: NotRunReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NotRunReason {
    Disabled,
    /// Left out by `--max-queries` or `--queries-to-run`.
    Unsampled,
    SetupFailed,
    Skipped,
    /// The test ended before the query's turn.
    Stopped,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl TestOutcome {
    /// An outcome with nothing run yet.
    pub fn of(plan: &Plan) -> TestOutcome {
        let captured = plan.attributes.captured;
        TestOutcome { name: plan.name.clone(), captured, ..TestOutcome::default() }
    }

    /// Its own failures, then its queries'.
    pub fn all_failures(&self) -> impl Iterator<Item = &Failure> {
        self.failures.iter().chain(self.queries.iter().flat_map(|query| &query.failures))
    }
}
