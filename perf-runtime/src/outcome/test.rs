//! What became of one test.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{QueryOutcome, seconds};
use crate::plan::Role;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestOutcome {
    pub name: String,
    pub status: Status,
    pub teardown: Teardown,
    pub queries: Vec<QueryOutcome>,
    /// The id of the run that measured it.
    #[serde(default)]
    pub run: String,
    #[serde(default)]
    pub not_run: Vec<NotRun>,
    #[serde(default)]
    pub skip_reason: Option<String>,
    /// The failures that belong to no single query.
    #[serde(default)]
    pub failures: Vec<Failure>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The time from before setup until after teardown.
    #[serde(default, with = "seconds")]
    pub elapsed: Duration,
    /// The command that runs this test again.
    #[serde(default)]
    pub rerun: Option<String>,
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

/// A reason for red.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    #[serde(default)]
    pub side: Option<Role>,
    pub message: String,
    /// 124 for a test that was asked to stop at the end of its budget, 137 for one that was killed.
    #[serde(default)]
    pub exit_status: Option<i32>,
}

/// The kinds are in rising order of precedence for the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Regression,
    Expectation,
    /// An `unsure`, a `partial`, a skip or an undecided check under `--strict`.
    Strict,
    /// Bad input, or something that needs a flag to be allowed.
    Refused,
    Timeout,
    Error,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Failure {
    pub fn new(kind: FailureKind, side: Option<Role>, message: impl Into<String>) -> Failure {
        Failure { kind, side, message: message.into(), exit_status: None }
    }
}

impl TestOutcome {
    /// Its own failures, then its queries'.
    pub fn all_failures(&self) -> impl Iterator<Item = &Failure> {
        self.failures.iter().chain(self.queries.iter().flat_map(|query| &query.failures))
    }
}
