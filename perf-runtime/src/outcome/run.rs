//! A whole run, and the conditions it ran under.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Failure, TestOutcome};
use crate::plan::Sides;

/// The version of `report.json` that this release writes.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    /// One, or several in a merged report.
    #[serde(default)]
    pub runs: Vec<Run>,
    pub tests: Vec<TestOutcome>,
    /// What went wrong outside any test: a side that did not start, a failed upload.
    #[serde(default)]
    pub failures: Vec<Failure>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: String,
    pub started: Timestamp,
    pub chperf_version: String,
    /// Absent for a side that was never reached.
    pub sides: Sides<Option<SideInfo>>,
    pub machine: Machine,
    /// The method asked for; each query names the one that it got.
    pub method: String,
    /// A fraction.
    pub threshold: f64,
    pub strict: bool,
    pub nightly: bool,
    /// `N/M`, or a job's name.
    pub job: Option<String>,
    pub labels: Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference_revision: Option<Revision>,
}

/// The git revision from which the reference took its tests and init files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Revision {
    /// As the user named it.
    pub name: String,
    pub commit: String,
    /// The names of tests that only the revision has. A renamed test is among them.
    pub removed_tests: Vec<String>,
    /// The tests and init files that git does not track, so that both sides ran today's version.
    pub shared_files: Vec<String>,
    /// The init files that the revision lacks.
    pub missing_init: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SideInfo {
    /// As the user named it, less any password. A build has its exact version or commit.
    pub address: String,
    pub version: String,
    /// The commit that it was built from, where it says.
    pub commit: Option<String>,
    /// From `--reference-set` or `--tested-set`.
    pub settings: BTreeMap<String, String>,
    /// What chperf set, where a test did not, so that a run inherits no work from the last.
    pub timing_settings: BTreeMap<String, String>,
    /// The timing settings that the server does not let this user change.
    pub locked_settings: Vec<String>,
}

/// A change in any of these breaks a series of timings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub kernel: String,
    pub os: String,
    pub arch: String,
    pub cpu: String,
    pub cores: usize,
    pub memory_bytes: u64,
    pub instance_type: String,
    pub instance_id: String,
    pub image: String,
}

/// What the user's CI says about the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Labels {
    pub pr_number: Option<u32>,
    pub workflow_name: String,
    pub report_url: String,
}

impl Report {
    /// Every failure of the run, of its tests and of their queries. Any one makes the run red.
    pub fn all_failures(&self) -> impl Iterator<Item = &Failure> {
        self.failures.iter().chain(self.tests.iter().flat_map(TestOutcome::all_failures))
    }
}
