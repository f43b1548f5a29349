//! How the candidates of a ranking compare.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    /// The candidates are in the order in which they were given.
    pub candidates: Vec<RankedCandidate>,
    pub rows: Vec<RankingRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RankedCandidate {
    pub name: String,
    /// The version of its ClickHouse, if it was built.
    pub version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RankingRow {
    #[serde(flatten)]
    pub subject: Subject,
    /// There is one for each candidate, which is absent if the candidate has no figure.
    pub scores: Vec<Option<Score>>,
}

/// What a row compares. The values of the last two are bytes, and the others are seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Subject {
    /// The name is the query's own, or else its text.
    Query {
        index: usize,
        name: String,
    },
    /// All the queries, each as often as its weight says.
    Total,
    /// The engine's CPU time for the setup.
    InsertCpuTime,
    /// The wall time of the setup, where there is no CPU clock to read.
    InsertTime,
    Disk,
    Column {
        name: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub value: f64,
    /// The first candidate has none, since the others are measured against it.
    pub interval: Option<[f64; 2]>,
    /// The best is 1, and candidates that tie share a rank.
    pub rank: usize,
}

impl Ranking {
    pub fn query_indexes(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().filter_map(|row| match row.subject {
            Subject::Query { index, .. } => Some(index),
            _ => None,
        })
    }
}

impl RankingRow {
    pub fn is_tie(&self, score: &Score) -> bool {
        self.scores.iter().flatten().filter(|other| other.rank == score.rank).count() > 1
    }
}
