//! What a query used besides time, with a verdict on each.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

pub type Measures = BTreeMap<MeasureKind, Measure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MeasureKind {
    Cpu,
    RowsRead,
    BytesRead,
    PeakMemory,
    /// It is a measure of a test, and not of a query.
    Disk,
}

/// Each side's median for one run: seconds of CPU time, rows, or bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    #[serde(serialize_with = "integer_if_whole")]
    pub reference: f64,
    #[serde(serialize_with = "integer_if_whole")]
    pub tested: f64,
    pub verdict: MeasureVerdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MeasureVerdict {
    More,
    Less,
    Same,
    Unsure,
}

impl MeasureKind {
    pub const ALL: [MeasureKind; 5] = {
        use MeasureKind::*;
        [Cpu, RowsRead, BytesRead, PeakMemory, Disk]
    };

    /// Its name in `--fail-on`.
    pub fn option_name(self) -> &'static str {
        match self {
            MeasureKind::Cpu => "cpu",
            MeasureKind::RowsRead => "rows-read",
            MeasureKind::BytesRead => "bytes-read",
            MeasureKind::PeakMemory => "memory",
            MeasureKind::Disk => "disk",
        }
    }
}

impl fmt::Display for MeasureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            MeasureKind::Cpu => "CPU time",
            MeasureKind::RowsRead => "rows read",
            MeasureKind::BytesRead => "bytes read",
            MeasureKind::PeakMemory => "peak memory",
            MeasureKind::Disk => "size on disk",
        })
    }
}

impl MeasureVerdict {
    pub fn is_change(self) -> bool {
        matches!(self, MeasureVerdict::More | MeasureVerdict::Less)
    }
}

impl fmt::Display for MeasureVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Programs with typed JSON readers expect a count to be an integer.
fn integer_if_whole<S: Serializer>(value: &f64, to: S) -> Result<S::Ok, S::Error> {
    if value.fract() == 0.0 { to.serialize_u64(*value as u64) } else { to.serialize_f64(*value) }
}
