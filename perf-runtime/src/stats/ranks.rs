//! Puts candidates in order, with ties wherever no difference has been shown.

use itertools::Itertools;

use crate::outcome::{Evidence, QueryOutcome};

/// Measuring ends once a change is certain, which for a large one is long before its size is. By
/// wall time that leaves an interval too narrow, so it is widened to about three standard errors.
const WALL_WIDENING: f64 = 1.5;

/// Takes one query's comparison of each candidate with the first, and gives the intervals by which
/// those candidates can be told from each other.
///
/// CPU time and wall time can give different ratios for one candidate. So where some were judged
/// by each, the interval of one that was judged by CPU time takes in that of its wall time.
pub fn comparable_intervals(compared: &[Option<&QueryOutcome>]) -> Vec<Option<[f64; 2]>> {
    let is_by_cpu = |query: &QueryOutcome| query.evidence == Some(Evidence::CpuTime);
    let all_by_cpu = compared.iter().flatten().all(|it| is_by_cpu(it) || it.change.is_none());
    let interval = |query: &QueryOutcome| {
        let (ratio, [low, high]) = (1.0 + query.change?, query.interval?);
        if !is_by_cpu(query) {
            let widened = |end: f64| ratio * ((1.0 + end).max(0.0) / ratio).powf(WALL_WIDENING);
            return Some([low, high].map(|end| widened(end) - 1.0));
        }
        let wall = query.wall_interval.filter(|_| !all_by_cpu).unwrap_or([low, high]);
        Some([low.min(wall[0]), high.max(wall[1])])
    };
    compared.iter().map(|query| query.and_then(interval)).collect()
}

/// Gives each value its rank, the smallest first: 1, 2, 2, 4. An absent value has none.
///
/// `is_below(a, b)` says whether the value at `a` is shown to be below that at `b`. Two values get
/// different ranks only if that holds for them, so those that it links in a chain all tie.
pub fn ranks(
    values: &[Option<f64>],
    is_below: impl Fn(usize, usize) -> bool,
) -> Vec<Option<usize>> {
    let present = values.iter().enumerate().filter_map(|(at, value)| Some((at, (*value)?)));
    let order = present.sorted_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at).collect_vec();
    let (mut ranks, mut rank) = (vec![None; values.len()], 1);
    for (position, &at) in order.iter().enumerate() {
        let (above, rest) = order.split_at(position);
        if above.iter().cartesian_product(rest).all(|(&a, &b)| is_below(a, b)) {
            rank = position + 1;
        }
        ranks[at] = Some(rank);
    }
    ranks
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A negative value is absent, and has the rank 0.
    fn ranked(values: &[f64]) -> Vec<usize> {
        let present = values.iter().map(|value| Some(*value).filter(|it| *it >= 0.0)).collect_vec();
        let ranks = ranks(&present, |a, b| values[b] - values[a] > 1.0);
        ranks.into_iter().map(Option::unwrap_or_default).collect()
    }

    #[test]
    fn close_values_tie_and_the_next_rank_is_skipped() {
        assert_eq!(ranked(&[9.0, 5.2, 1.0, 5.0]), [4, 2, 1, 2]);
        assert_eq!(ranked(&[3.0, -1.0, 1.0]), [2, 0, 1]);
    }

    #[test]
    fn the_choice_of_the_clock_does_not_tell_twins_apart() {
        let judged = |evidence, change: f64, wall_interval| QueryOutcome {
            evidence: Some(evidence),
            change: Some(change),
            interval: Some([change - 0.04, change + 0.04]),
            wall_interval,
            ..QueryOutcome::default()
        };
        let by_cpu = judged(Evidence::CpuTime, -0.28, Some([-0.5, -0.14]));
        let by_wall = judged(Evidence::Parallelism, -0.47, None);
        assert_eq!(comparable_intervals(&[Some(&by_cpu), None]), [by_cpu.interval, None]);
        let mixed = comparable_intervals(&[Some(&by_cpu), Some(&by_wall)]);
        assert_eq!(mixed[0], by_cpu.wall_interval);
        assert!(mixed[1].is_some_and(|[low, high]| low < -0.52 && high > -0.42), "{mixed:?}");
    }

    #[test]
    fn twins_are_not_split_by_a_value_that_only_one_of_them_ties_with() {
        assert_eq!(ranked(&[1.0, 1.99, 2.01, 7.0]), [1, 1, 1, 4]);
    }
}
