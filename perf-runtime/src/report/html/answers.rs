//! What the page opens with: each captured workload's overview, and each ranking with its plot.

use askama::Template;
use itertools::Itertools;

use crate::outcome::{Ranking, RankingRow, Report, Subject, TestOutcome};
use crate::report::text::visible;
use crate::report::{overview, ranking};

const WIDTH: f64 = 1200.0;
const LABEL_ROOM: f64 = 320.0;
const MARGIN: f64 = 30.0;
/// Each candidate has a line this high within a row, so that marks which tie stay apart.
const LANE_HEIGHT: f64 = 7.0;
const ROW_GAP: f64 = 10.0;
/// There is a colour and a shape for this many candidates, and more repeat them in other pairs.
const COLOURS: usize = 7;
const SHAPES: [&str; 4] = ["m-3-3h6v6h-6z", "m0-4l4 7h-8z", "m0-4l4 4-4 4-4-4z", "m0 4l4-7h-8z"];

#[derive(Template)]
#[template(path = "answers.html")]
pub struct Answers<'a> {
    overviews: Vec<(&'a TestOutcome, Vec<(&'static str, String)>)>,
    rankings: Vec<(&'a TestOutcome, &'a Ranking, Plot)>,
}

/// Shows how many times the best figure of its row each candidate has, on a logarithmic axis.
struct Plot {
    rows: Vec<PlotRow>,
    ticks: Vec<(f64, String)>,
    height: f64,
}

struct PlotRow {
    label: String,
    top: f64,
    height: f64,
    marks: Vec<Mark>,
}

struct Mark {
    candidate: usize,
    tip: String,
    path: String,
}

impl<'a> Answers<'a> {
    pub fn of(report: &'a Report) -> Answers<'a> {
        let overviews = report.tests.iter().map(|test| (test, overview::lines(test)));
        let rankings = report.tests.iter().filter_map(|test| {
            test.ranking.as_ref().map(|ranking| (test, ranking, Plot::of(ranking)))
        });
        Answers {
            overviews: overviews.filter(|(_, lines)| !lines.is_empty()).collect(),
            rankings: rankings.collect(),
        }
    }
}

impl Plot {
    fn of(ranking: &Ranking) -> Plot {
        let rows = ranking.rows.iter().filter(|row| !matches!(row.subject, Subject::Column { .. }));
        let rows = rows.filter_map(|row| Some((row, best(row)?))).collect_vec();
        let ratios = rows.iter().flat_map(|(row, best)| {
            row.scores.iter().flatten().map(move |score| score.value / best)
        });
        let end = ratios.fold(1.5, f64::max).ln() * 1.05;
        // The axis starts a little below one, to leave room for the best candidate's interval.
        let start = -end / 15.0;
        let x = |ratio: f64| {
            let across =
                ((ratio.max(f64::MIN_POSITIVE).ln() - start) / (end - start)).clamp(0.0, 1.0);
            (LABEL_ROOM + across * (WIDTH - MARGIN - LABEL_ROOM)).round()
        };
        let names = ranking::names(ranking);
        let height = names.len() as f64 * LANE_HEIGHT + ROW_GAP;
        let plot_row = |(line, &(row, best)): (usize, &(&RankingRow, f64))| {
            let top = line as f64 * height;
            let marks =
                row.scores.iter().zip(&names).enumerate().filter_map(|(at, (cell, name))| {
                    let score = cell.as_ref()?;
                    let ends = score.interval.unwrap_or([score.value; 2]);
                    let [low, high] = ends.map(|end| x(end / best));
                    let y = top + (ROW_GAP + LANE_HEIGHT) / 2.0 + at as f64 * LANE_HEIGHT;
                    let range = score.interval.map(|ends| {
                        format!(", from {}", ends.map(|end| ranking::figure(row, end)).join(" to "))
                    });
                    Some(Mark {
                        candidate: at,
                        tip: format!(
                            "{name}: {}{}",
                            ranking::cell(row, cell),
                            range.unwrap_or_default()
                        ),
                        path: format!(
                            "M{low} {y}H{high}M{} {y}{}",
                            x(score.value / best),
                            shape(at)
                        ),
                    })
                });
            PlotRow { label: ranking::label(row), top, height, marks: marks.collect() }
        };
        let mut ticks = vec![(x(1.0), "best".to_owned())];
        for ratio in [2.0, 10.0, 100.0, 1000.0, 5.0, 30.0, 1.5, 3.0, 1.1, 1.25] {
            let has_room = ticks.iter().all(|(other, _)| (x(ratio) - other).abs() >= 50.0);
            if has_room && f64::ln(ratio) < end {
                ticks.push((x(ratio), format!("×{ratio}")));
            }
        }
        let rows = rows.iter().enumerate().map(plot_row).collect_vec();
        Plot { height: rows.len() as f64 * height, rows, ticks }
    }
}

fn best(row: &RankingRow) -> Option<f64> {
    row.scores.iter().flatten().map(|score| score.value).filter(|it| *it > 0.0).reduce(f64::min)
}

fn shape(candidate: usize) -> &'static str {
    SHAPES[candidate % SHAPES.len()]
}
