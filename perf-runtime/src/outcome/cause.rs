//! What may explain a change.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Reproducer, SettingSearch, seconds};
use crate::plan::Sides;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cause {
    /// The settings that were shown to cure the regression in full, with the values that do.
    pub settings: BTreeMap<String, String>,
    /// One search for each symptom.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub searches: Vec<SettingSearch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reproducer: Option<Reproducer>,
    /// The output of `EXPLAIN`, without what is only layout.
    pub plans: Sides<Option<String>>,
    /// How the tested side's plan differs, such as `join INNER → CROSS`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plan_changes: Vec<String>,
    /// This is absent unless both sides could be timed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preparation: Option<Sides<Preparation>>,
    /// The ProfileEvents that one side counted and the other side's release does not have.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub one_sided_events: BTreeSet<String>,
    /// How often each stack was sampled; frames are joined by `;`, the outermost first.
    pub stacks: Sides<BTreeMap<String, u64>>,
    /// Why a plan or a profile is missing.
    pub notes: Vec<String>,
    /// The first release or build that shows the change. Only `chperf bisect` looks for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_release: Option<String>,
    /// The first later one that no longer shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed_in: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bisection: Option<Bisection>,
}

/// The time that a side spends on a query before it executes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    #[serde(with = "seconds")]
    pub analysis: Duration,
    /// This includes index analysis.
    #[serde(with = "seconds")]
    pub planning: Duration,
    /// How far these may be off.
    #[serde(with = "seconds")]
    pub noise: Duration,
}

/// What `chperf bisect` found for a query, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bisection {
    /// Such as `slower since 26.7 (not in 26.5); fixed in 26.9`.
    pub finding: String,
    /// Other changes that were seen, and the builds that could not be judged.
    pub notes: Vec<String>,
    pub steps: Vec<BisectionStep>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BisectionStep {
    pub reference: String,
    pub tested: String,
    pub result: String,
}
