//! The verdict on a time.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::MeasureVerdict;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Slower,
    Faster,
    Same,
    Unsure,
    /// Measured on the tested side alone.
    Partial,
    #[default]
    Error,
}

impl Verdict {
    pub fn is_change(self) -> bool {
        matches!(self, Verdict::Slower | Verdict::Faster)
    }
}

impl From<Verdict> for MeasureVerdict {
    fn from(time: Verdict) -> MeasureVerdict {
        match time {
            Verdict::Slower => MeasureVerdict::More,
            Verdict::Faster => MeasureVerdict::Less,
            Verdict::Same => MeasureVerdict::Same,
            Verdict::Unsure | Verdict::Partial | Verdict::Error => MeasureVerdict::Unsure,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
