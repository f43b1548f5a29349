//! The change in the time that a whole workload takes.
//!
//! It is the mean of the queries' changes, each weighted by its share of the reference's time.

use super::estimate::{Estimate, critical_t};
use crate::outcome::{QueryOutcome, SampleKind, TotalTime, Verdict};

/// The interval leaves this chance on each side, as that of a query does.
const ALPHA: f64 = 0.025;

/// What one query adds to a total.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// The time of all its runs in the workload, on the reference.
    pub seconds: f64,
    /// The logarithms of the reference's timed runs, which say how well `seconds` is known.
    pub log_time: Estimate,
    pub change: f64,
    pub interval: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Total {
    /// The time of the workload on the reference.
    pub seconds: f64,
    pub change: f64,
    /// It is absent unless every query has an interval.
    pub interval: Option<[f64; 2]>,
}

/// Takes the weight of every query of a workload by its index, and the outcomes that there are.
pub fn total_time(weights: &[u32], queries: &[QueryOutcome]) -> Option<TotalTime> {
    let mut terms = vec![None; weights.len()];
    for query in queries.iter().filter(|query| query.index < weights.len()) {
        terms[query.index] = Term::of(query, weights[query.index]);
    }
    let total = Total::of(&Vec::from_iter(terms.iter().flatten().copied()))?;
    let left_out = Vec::from_iter((0..weights.len()).filter(|&index| terms[index].is_none()));
    let missing: f64 = left_out.iter().map(|&index| f64::from(weights[index])).sum();
    let threshold = queries.iter().map(|query| query.threshold).fold(0.0, f64::max);
    Some(TotalTime {
        reference: total.seconds,
        change: total.change,
        interval: total.interval,
        verdict: if left_out.is_empty() { total.verdict(threshold) } else { Verdict::Unsure },
        left_out,
        // An empty sum of floats is minus zero.
        left_out_share: missing.abs() / weights.iter().copied().map(f64::from).sum::<f64>(),
    })
}

impl Term {
    /// Takes a query that the workload runs `weight` times. Returns `None` if its change is unknown.
    pub fn of(query: &QueryOutcome, weight: u32) -> Option<Term> {
        let is_compared = !matches!(query.verdict, Verdict::Error | Verdict::Partial);
        if !is_compared || query.is_censored() || !query.metrics.is_empty() {
            return None;
        }
        let reference = &query.sides.reference;
        let alone = reference.samples.iter().filter(|sample| sample.kind == SampleKind::Alone);
        let logs = Vec::from_iter(alone.map(|sample| sample.wall.as_secs_f64().max(1e-9).ln()));
        Some(Term {
            seconds: reference.time?.as_secs_f64() * f64::from(weight),
            log_time: Estimate::of(&logs)?,
            change: query.change?,
            interval: query.interval,
        })
    }
}

impl Total {
    /// Returns `None` if the terms take no time.
    pub fn of(terms: &[Term]) -> Option<Total> {
        let seconds: f64 = terms.iter().map(|term| term.seconds).sum();
        if seconds <= 0.0 {
            return None;
        }
        let mean = |of: &dyn Fn(&Term) -> Option<f64>| -> Option<f64> {
            terms.iter().map(|term| Some(term.seconds / seconds * of(term)?)).sum()
        };
        let change = mean(&|term| Some(term.change))?;
        // The queries ran in the same two processes, so their errors may all lean one way. The mean
        // of their intervals holds even then.
        let ends = [0, 1].map(|end| mean(&|term| Some(term.interval?[end])));
        let of_shares = half_width_from_shares(terms, seconds, change);
        let interval = ends[0].zip(ends[1]).filter(|_| of_shares.is_finite()).map(|(low, high)| {
            let lowest = change - (change - low).hypot(of_shares);
            [lowest.max(-1.0), change + (high - change).hypot(of_shares)]
        });
        Some(Total { seconds, change, interval })
    }

    /// A change must pass the threshold, with zero outside its interval. `same` needs the whole
    /// interval within the threshold.
    pub fn verdict(&self, threshold: f64) -> Verdict {
        match self.interval {
            Some([low, _]) if self.change > threshold && low > 0.0 => Verdict::Slower,
            Some([_, high]) if self.change < -threshold && high < 0.0 => Verdict::Faster,
            Some([low, high]) if low >= -threshold && high <= threshold => Verdict::Same,
            _ => Verdict::Unsure,
        }
    }
}

/// The shares rest on a few wall times, which matters where one query has changed far more than the
/// others. This is the delta method, with Satterthwaite's degrees of freedom.
fn half_width_from_shares(terms: &[Term], seconds: f64, change: f64) -> f64 {
    let parts = terms.iter().map(|term| {
        let slope = term.seconds / seconds * (term.change - change);
        ((slope * term.log_time.standard_error).powi(2), term.log_time.degrees_of_freedom)
    });
    let variance: f64 = parts.clone().map(|(part, _)| part).sum();
    if variance == 0.0 {
        return 0.0;
    }
    let squares: f64 = parts.map(|(part, degrees)| part * part / degrees).sum();
    critical_t(variance * variance / squares, ALPHA) * variance.sqrt()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    fn term(seconds: f64, change: f64, half_width: f64) -> Term {
        let log_time = Estimate::of(&[0.0; 8]).unwrap();
        let interval = Some([change - half_width, change + half_width]);
        Term { seconds, log_time, change, interval }
    }

    #[test]
    fn a_query_counts_by_its_share_of_the_time() {
        let total = Total::of(&[term(9.0, 0.0, 0.01), term(1.0, 2.0, 0.11)]).unwrap();
        let [low, high] = total.interval.unwrap();
        assert!((total.change - 0.2).abs() < 1e-9 && total.seconds == 10.0, "{total:?}");
        assert!((low - 0.18).abs() < 0.001 && (high - 0.22).abs() < 0.001, "{total:?}");
        assert_eq!(total.verdict(0.05), Verdict::Slower);
        assert_eq!(total.verdict(0.21), Verdict::Unsure);
        assert_eq!(total.verdict(0.25), Verdict::Same);
    }

    #[test]
    fn one_query_without_an_interval_leaves_the_total_without_one() {
        let terms = [term(9.0, 0.0, 0.01), Term { interval: None, ..term(1.0, 0.0, 0.0) }];
        assert_eq!(Total::of(&terms).unwrap().verdict(0.05), Verdict::Unsure);
        assert_eq!(Total::of(&[]), None);
    }

    /// The share of workloads whose interval holds the true change. Each query's time is known to
    /// 20% a run, and its change to 2%, with an error that all queries have in common.
    fn coverage(changes: &[f64]) -> f64 {
        const WORKLOADS: usize = 1000;
        let mut random = StdRng::seed_from_u64(7);
        let mut normal = |sd: f64| sd * Normal::standard().inverse_cdf(random.random());
        let truth = changes.iter().sum::<f64>() / changes.len() as f64;
        let holds = (0..WORKLOADS).filter(|_| {
            let common = normal(0.02);
            let terms = changes.iter().map(|change| {
                let log_time = Estimate::of(&[(); 4].map(|()| normal(0.2))).unwrap();
                let measured = (1.0 + change) * (1.0 + common) - 1.0;
                let half_width = (1.0 + change) * 1.96 * 0.02;
                Term { log_time, ..term(log_time.mean.exp(), measured, half_width) }
            });
            let [low, high] = Total::of(&Vec::from_iter(terms)).unwrap().interval.unwrap();
            (low..=high).contains(&truth)
        });
        holds.count() as f64 / WORKLOADS as f64
    }

    #[test]
    fn the_interval_holds_with_errors_in_common_and_with_uncertain_shares() {
        for changes in [&[0.0; 20][..], &[9.0, 0.0, 0.0, 0.0, 0.0], &[1.0, -0.5]] {
            let found = coverage(changes);
            assert!((0.92..0.995).contains(&found), "{found} for {changes:?}");
        }
    }
}
