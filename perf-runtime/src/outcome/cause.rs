//! What may explain a change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::plan::Sides;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cause {
    /// The output of `EXPLAIN`.
    pub plans: Sides<Option<String>>,
    /// How often each stack was sampled; frames are joined by `;`, the outermost first.
    pub stacks: Sides<BTreeMap<String, u64>>,
    /// Why a plan or a profile is missing.
    pub notes: Vec<String>,
}
