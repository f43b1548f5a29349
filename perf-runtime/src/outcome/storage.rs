//! What lies behind a test's size on disk.

use serde::{Deserialize, Serialize};

use crate::plan::Sides;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Storage {
    /// Why the sizes are not those of merged tables, or are missing.
    pub caveat: Option<String>,
    /// The columns whose size changed most, the largest change first.
    pub columns: Vec<ColumnSize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnSize {
    /// `table.column`, a table's indexes and projections, or a table whose columns have no sizes.
    pub name: String,
    #[serde(flatten)]
    pub bytes: Sides<u64>,
}
