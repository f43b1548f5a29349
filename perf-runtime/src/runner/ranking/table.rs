//! Turns each candidate's comparison with the first into one table of ranks.

use std::time::Duration;

use itertools::Itertools;

use super::Entry;
use super::build::Built;
use crate::outcome::{QueryOutcome, RankedCandidate, Ranking, RankingRow, Score, Subject, Verdict};
use crate::plan::{Plan, Role};
use crate::runner::host::sizes;
use crate::sql;
use crate::stats::{Term, Total, comparable_intervals, median, ranks};

/// Each setup is timed once, in another minute than the next. On a shared machine two of one
/// candidate can differ by half even in CPU time, so only this factor counts as a difference.
const INSERT_FACTOR: f64 = 2.0;
/// The setup's time includes our own checks, which take up to this many seconds.
const INSERT_OVERHEAD: f64 = 0.25;
/// Merged tables have no noise in their size, so the threshold for times does not apply.
const SIZE_FACTOR: f64 = 1.01;
const MOST_COLUMNS: usize = 3;

/// A candidate's time over that of the first.
#[derive(Clone, Copy)]
struct Ratio {
    value: f64,
    interval: Option<[f64; 2]>,
    /// The verdict against the first candidate.
    verdict: Verdict,
}

pub fn of(plan: &Plan, entries: &[Entry], threshold: f64) -> Ranking {
    let pairs = entries[1..].iter().map(|entry| &entry.compared.queries).collect_vec();
    let indexes = pairs.iter().copied().flatten().map(|query| query.index);
    let indexes = indexes.sorted().dedup().collect_vec();
    let threshold = threshold.max(plan.attributes.max_ignored_relative_change.unwrap_or(0.0));
    let (mut rows, mut total_seconds) = (Vec::new(), Some(0.0));
    // A candidate has no total unless every query has a time on it.
    let mut terms = vec![Some(Vec::new()); pairs.len()];
    for &index in &indexes {
        let compared = pairs.iter().map(|queries| {
            Some(&queries[queries.binary_search_by_key(&index, |query| query.index).ok()?])
        });
        let compared = compared.collect_vec();
        let times = compared.iter().flatten().filter_map(|query| query.sides.reference.time);
        let seconds = median(&times.collect_vec()).map(|time| time.as_secs_f64());
        let weight = plan.queries[index].share.weight();
        total_seconds = total_seconds.zip(seconds).map(|(sum, it)| sum + it * f64::from(weight));
        // The time of a wrong answer must not win.
        let is_right = |query: &&QueryOutcome| !query.has_changed_its_result();
        let compared = compared.into_iter().map(|query| query.filter(is_right)).collect_vec();
        let intervals = comparable_intervals(&compared);
        let mut ratios = Vec::new();
        for ((query, interval), terms) in compared.into_iter().zip(intervals).zip(&mut terms) {
            ratios.push(query.and_then(|it| Some(Ratio::new(it.change?, interval, it.verdict))));
            match query.and_then(|query| Term::of(query, weight)).zip(terms.as_mut()) {
                Some((term, terms)) => terms.push(Term { interval, ..term }),
                None => *terms = None,
            }
        }
        let subject = Subject::Query { index, name: query_name(plan, index) };
        rows.push(times_row(subject, seconds, ratios, threshold));
    }
    if indexes.len() > 1 {
        let totals = terms.into_iter().map(|terms| Total::of(&terms?));
        let ratio = |it: Total| Ratio::new(it.change, it.interval, it.verdict(threshold));
        let ratios = totals.map(|total| total.map(ratio)).collect();
        rows.push(times_row(Subject::Total, total_seconds, ratios, threshold));
    }
    let built = entries.iter().map(|entry| entry.built.as_ref()).collect_vec();
    let mut setups = plan.candidates.iter().flat_map(|candidate| &candidate.setup);
    if setups.any(|step| !sql::kind(&step.sql.tested).is_set_or_use()) {
        rows.push(insert_row(&built));
    }
    rows.extend(size_rows(&built));
    let candidates = plan.candidates.iter().zip(built).map(|(candidate, built)| RankedCandidate {
        name: candidate.name.clone(),
        version: built.map(|built| built.version.clone()),
    });
    Ranking { candidates: candidates.collect(), rows }
}

fn query_name(plan: &Plan, index: usize) -> String {
    let query = &plan.queries[index];
    let name = query.name.clone().unwrap_or_else(|| query.text(Role::Tested));
    let values = query.values.iter().map(|(name, value)| format!("{name}={value}")).join(", ");
    // A long text is cut at its end, and the values are what tells two expansions apart.
    if values.is_empty() { name } else { format!("({values}) {name}") }
}

impl Ratio {
    const OF_THE_FIRST: Ratio = Ratio { value: 1.0, interval: None, verdict: Verdict::Same };

    fn new(change: f64, interval: Option<[f64; 2]>, verdict: Verdict) -> Ratio {
        let interval = interval.map(|ends| ends.map(|end| 1.0 + end));
        Ratio { value: 1.0 + change, interval, verdict }
    }

    /// Two candidates never ran against each other, so their intervals must not even overlap.
    fn is_below(&self, other: &Ratio, threshold: f64) -> bool {
        other.value > self.value * (1.0 + threshold)
            && self.interval.zip(other.interval).is_some_and(|([_, high], [low, _])| high < low)
    }
}

/// `seconds` is the first candidate's time, and `others` has the ratio of each of the rest.
fn times_row(
    subject: Subject,
    seconds: Option<f64>,
    others: Vec<Option<Ratio>>,
    threshold: f64,
) -> RankingRow {
    let ratios = [Some(Ratio::OF_THE_FIRST)].into_iter().chain(others).collect_vec();
    let values = ratios.iter().map(|ratio| Some(ratio.as_ref()?.value * seconds?)).collect_vec();
    let is_below = |a: usize, b: usize| match (ratios[a], ratios[b]) {
        (_, Some(b)) if a == 0 => b.verdict == Verdict::Slower,
        (Some(a), _) if b == 0 => a.verdict == Verdict::Faster,
        (Some(a), Some(b)) => a.is_below(&b, threshold),
        _ => false,
    };
    let mut row = row(subject, &values, is_below);
    for (score, ratio) in row.scores.iter_mut().zip(&ratios) {
        if let (Some(score), Some(ratio), Some(seconds)) = (score, ratio, seconds) {
            score.interval = ratio.interval.map(|ends| ends.map(|end| end * seconds));
        }
    }
    row
}

fn insert_row(built: &[Option<&Built>]) -> RankingRow {
    let has_clocks = built.iter().flatten().all(|built| built.cpu.is_some());
    let subject = if has_clocks { Subject::InsertCpuTime } else { Subject::InsertTime };
    let time = |built: &Built| built.cpu.filter(|_| has_clocks).unwrap_or(built.wall);
    let seconds = built.iter().map(|built| built.map(time).as_ref().map(Duration::as_secs_f64));
    figures_row(subject, seconds.collect(), |low| low * INSERT_FACTOR + INSERT_OVERHEAD)
}

/// The size on disk, and the columns in which the candidates differ most.
fn size_rows(built: &[Option<&Built>]) -> Vec<RankingRow> {
    let sizes = built.iter().flatten().map(|built| &built.sizes).collect_vec();
    if sizes.iter().all(|sizes| sizes.is_empty()) {
        return Vec::new();
    }
    let totals = sizes.iter().map(|sizes| sizes::total(sizes)).collect();
    let columns = sizes::differences(&sizes).into_iter().take(MOST_COLUMNS);
    let columns = columns.map(|(name, bytes)| (Subject::Column { name }, bytes));
    let row = |(subject, bytes): (Subject, Vec<u64>)| {
        let mut bytes = bytes.into_iter().map(|bytes| bytes as f64);
        let values = built.iter().map(|built| built.and_then(|_| bytes.next())).collect();
        figures_row(subject, values, |low| low * SIZE_FACTOR)
    };
    [(Subject::Disk, totals)].into_iter().chain(columns).map(row).collect()
}

/// A value is below another that is above its `limit`.
fn figures_row(
    subject: Subject,
    values: Vec<Option<f64>>,
    limit: impl Fn(f64) -> f64,
) -> RankingRow {
    row(subject, &values, |a, b| values[a].map(&limit) < values[b])
}

fn row(
    subject: Subject,
    values: &[Option<f64>],
    is_below: impl Fn(usize, usize) -> bool,
) -> RankingRow {
    let score = |(value, rank): (&Option<f64>, Option<usize>)| {
        Some(Score { value: (*value)?, interval: None, rank: rank? })
    };
    RankingRow { subject, scores: values.iter().zip(ranks(values, is_below)).map(score).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranked(others: &[Ratio]) -> Vec<usize> {
        let row =
            times_row(Subject::Total, Some(2.0), others.iter().copied().map(Some).collect(), 0.05);
        row.scores.iter().flatten().map(|score| score.rank).collect()
    }

    fn faster(change: f64, half_width: f64) -> Ratio {
        Ratio::new(change, Some([change - half_width, change + half_width]), Verdict::Faster)
    }

    #[test]
    fn two_candidates_differ_only_past_the_threshold_and_their_intervals() {
        assert_eq!(ranked(&[faster(-0.5, 0.01), faster(-0.4, 0.01)]), [3, 1, 2]);
        assert_eq!(ranked(&[faster(-0.5, 0.06), faster(-0.4, 0.06)]), [3, 1, 1]);
        assert_eq!(ranked(&[faster(-0.5, 0.001), faster(-0.49, 0.001)]), [3, 1, 1]);
        let unsure = Ratio { verdict: Verdict::Unsure, ..faster(-0.2, 0.15) };
        assert_eq!(ranked(&[unsure, faster(-0.9, 0.01)]), [2, 2, 1]);
    }
}
