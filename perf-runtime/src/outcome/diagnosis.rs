//! The settings behind a regression, and the SQL that reproduces it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Measure, MeasureKind, Verdict, seconds};
use crate::plan::Sides;

/// The way in which the tested side is worse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    #[default]
    Time,
    Result,
    #[serde(untagged)]
    Measure(MeasureKind),
}

/// One search for the settings that cure a symptom.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SettingSearch {
    pub symptom: Symptom,
    pub cure: Cure,
    /// How many of the settings that differ between the sides were tried.
    pub candidates: usize,
    /// For a full or partial cure: the settings, none of which can be left out.
    pub settings: Vec<Setting>,
    pub proof: Option<Proof>,
    /// What was not tried, or why there is no answer.
    pub notes: Vec<String>,
    #[serde(with = "seconds")]
    pub elapsed: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cure {
    Full,
    Partial,
    /// The symptom stays with every candidate put back.
    None,
    /// The search could not be made, or proved nothing.
    #[default]
    Unknown,
}

/// A setting that differs between the sides.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setting {
    pub name: String,
    pub level: SettingLevel,
    /// For a setting that the reference lacks, its value is the one that behaves as it does.
    pub values: Sides<String>,
    /// The entry in `system.settings_changes`.
    pub change: Option<SettingChange>,
}

/// Where a setting has to be given.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum SettingLevel {
    /// It is a MergeTree setting, for CREATE TABLE.
    Table,
    #[default]
    Query,
    /// It is a query setting, but acts while the tables are created and filled.
    Setup,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SettingChange {
    pub version: String,
    pub reason: String,
}

/// The reference, compared with the tested side under the settings that were found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub verdict: Verdict,
    pub change: Option<f64>,
    pub interval: Option<[f64; 2]>,
    /// The median wall times, in seconds.
    pub times: Sides<Option<f64>>,
    /// The measure that the symptom is about.
    pub measure: Option<Measure>,
}

/// A test file with one query, and only the setup that it needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reproducer {
    /// The test's name and the query's index, from which the files are named.
    pub name: String,
    /// This is absent if the query cannot be written as one file. A note then says why.
    pub sql: Option<String>,
    /// The options that `chperf run` needs for it, besides the sides.
    pub options: Vec<String>,
    /// What it needs and does not hold.
    pub notes: Vec<String>,
}
