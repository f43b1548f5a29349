//! A ranking as a table, the same in every output.

use std::time::Duration;

use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;

use super::{text, units};
use crate::outcome::{Ranking, RankingRow, Score, Subject};

const LABEL_WIDTH: usize = 36;
const NAME_WIDTH: usize = 40;

pub const LEGEND: &str = "1 is the best rank, and = marks figures too close to put in order. \
     Query times are estimated from each candidate's ratio to the first.";

/// The candidates' names, which head the columns.
pub fn names(ranking: &Ranking) -> Vec<String> {
    ranking.candidates.iter().map(|candidate| text::line(&candidate.name, NAME_WIDTH)).collect()
}

pub fn label(row: &RankingRow) -> String {
    let label = match &row.subject {
        Subject::Query { index, name } => &format!("#{index} {name}"),
        Subject::Total => "all queries",
        Subject::InsertCpuTime => "insert, one run (CPU time)",
        Subject::InsertTime => "insert, one run",
        Subject::Disk => "size on disk",
        Subject::Column { name } => &format!("· {name}"),
    };
    text::line(label, LABEL_WIDTH + 4)
}

/// A value of the row, with its unit.
pub fn figure(row: &RankingRow, value: f64) -> String {
    match row.subject {
        Subject::Disk | Subject::Column { .. } => units::bytes(value as u64),
        _ => units::time(Duration::try_from_secs_f64(value).unwrap_or_default()),
    }
}

/// `12.3 ms (2=)`.
pub fn cell(row: &RankingRow, score: &Option<Score>) -> String {
    let Some(score) = score else { return "no figure".to_owned() };
    let tie = if row.is_tie(score) { "=" } else { "" };
    format!("{} ({}{tie})", figure(row, score.value), score.rank)
}

/// Which ClickHouse the candidates ran on.
pub fn versions(ranking: &Ranking) -> String {
    let built = ranking.candidates.iter().filter_map(|it| Some((&it.name, it.version.as_ref()?)));
    let versions = match built.clone().map(|(_, version)| version).all_equal_value() {
        Ok(version) => version.clone(),
        Err(_) => built.map(|(name, version)| format!("{version} for {name}")).join(", "),
    };
    format!("They ran on ClickHouse {}.", text::visible(&versions))
}

/// The table in aligned columns, and its legend.
pub fn plain(ranking: &Ranking) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header([String::new()].into_iter().chain(names(ranking)));
    for row in &ranking.rows {
        let is_tie = |score: &Option<Score>| score.is_some_and(|score| row.is_tie(&score));
        // The space keeps the figures of a column under each other.
        let cells = row.scores.iter().map(|it| cell(row, it) + if is_tie(it) { "" } else { " " });
        table.add_row([label(row)].into_iter().chain(cells));
    }
    for (at, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        if at > 0 {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    let lines = table.lines().map(|line| line.trim_end().to_owned()).join("\n");
    format!("{lines}\n  {LEGEND}\n  {}\n", versions(ranking))
}
