//! Why a query, a test or a run is red.

use serde::{Deserialize, Serialize};

use crate::plan::Role;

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
    /// A skip that the program which runs the tests would otherwise show as a pass.
    Skipped,
    /// Bad input, or something that needs a flag to be allowed.
    Refused,
    Timeout,
    Error,
}

impl Failure {
    pub fn new(kind: FailureKind, side: Option<Role>, message: impl Into<String>) -> Failure {
        Failure { kind, side, message: message.into(), exit_status: None }
    }
}
