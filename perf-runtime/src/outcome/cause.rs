//! What may explain a change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Reproducer, SettingSearch};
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
    /// The output of `EXPLAIN`.
    pub plans: Sides<Option<String>>,
    /// How often each stack was sampled; frames are joined by `;`, the outermost first.
    pub stacks: Sides<BTreeMap<String, u64>>,
    /// Why a plan or a profile is missing.
    pub notes: Vec<String>,
}
