//! Follows each query of a test through its runs.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use itertools::Itertools;
use jiff::Timestamp;

use super::shifts;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Absolute,
    /// Times are given in multiples of the same run's calibration.
    Relative,
}

/// One test in one run.
#[derive(Clone, Debug, Default)]
pub struct StoredRun {
    pub started: Timestamp,
    pub pr_number: Option<NonZeroU32>,
    pub version: String,
    pub commit: String,
    pub conditions: BTreeMap<&'static str, String>,
    pub points: Vec<Point>,
    /// The times of the calibration test in the same run.
    pub calibration: Vec<Point>,
}

/// One metric of one query in one run.
#[derive(Clone, Debug, Default)]
pub struct Point {
    pub index: usize,
    /// The name is empty if the query has none.
    pub name: String,
    pub values: String,
    pub hash: String,
    pub text: String,
    pub verdict: String,
    pub censored: bool,
    pub reference: Option<f64>,
    pub tested: Option<f64>,
    pub change: Option<f64>,
}

/// One query over time, the oldest run first. A series is never empty.
pub struct Series<'a>(pub Vec<Entry<'a>>);

pub struct Entry<'a> {
    pub run: &'a StoredRun,
    pub point: &'a Point,
    /// This is the tested side's value, on the scale that was asked for.
    pub value: Option<f64>,
    /// Each says how a condition differs from the run before.
    pub breaks: Vec<String>,
    /// The size of a lasting shift that begins here.
    pub shift: Option<f64>,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Named { name: &'a str, values: &'a str },
    Index(usize),
}

impl Point {
    fn identity(&self) -> Identity<'_> {
        match self.name.as_str() {
            "" => Identity::Index(self.index),
            name => Identity::Named { name, values: &self.values },
        }
    }
}

impl<'a> Series<'a> {
    pub fn latest(&self) -> &Entry<'a> {
        &self.0[self.0.len() - 1]
    }

    pub fn last_shift(&self) -> Option<(Timestamp, f64)> {
        self.0.iter().rev().find_map(|entry| Some((entry.run.started, entry.shift?)))
    }

    /// Looks for shifts in each segment of comparable runs. A pull request's run is no part of the
    /// main line, so it neither shifts nor breaks it.
    fn annotate(&mut self, scale: Scale, threshold: f64) {
        let mut segments: Vec<Vec<&mut Entry>> = vec![Vec::new()];
        let mut before: Option<(&StoredRun, &Point)> = None;
        for entry in &mut self.0 {
            let mut comparable = true;
            if let Some((run, point)) = before {
                entry.breaks = changed_conditions(run, entry.run);
                comparable = entry.breaks.is_empty() || scale == Scale::Relative;
                if point.hash != entry.point.hash {
                    entry.breaks.push("the query's text changed".into());
                    comparable = false;
                }
            }
            if entry.run.pr_number.is_some() {
                continue;
            }
            before = Some((entry.run, entry.point));
            match segments.last_mut() {
                Some(segment) if comparable => segment.push(entry),
                _ => segments.push(vec![entry]),
            }
        }
        for mut segment in segments {
            segment.retain(|entry| entry.value.is_some_and(|value| value > 0.0));
            let values = segment.iter().filter_map(|entry| entry.value).collect_vec();
            for shift in shifts::find(&values, threshold) {
                segment[shift.at].shift = Some(shift.change);
            }
        }
    }
}

/// Returns each query's series, ordered by its latest index and then with the most recent first.
pub fn follow(runs: &[StoredRun], scale: Scale, threshold: f64) -> Vec<Series<'_>> {
    let units = match scale {
        Scale::Absolute => vec![Some(1.0); runs.len()],
        Scale::Relative => calibration_times(runs),
    };
    let entries = runs.iter().zip(units).flat_map(|(run, unit)| {
        run.points.iter().map(move |point| {
            let value = point.tested.zip(unit).map(|(value, unit)| value / unit);
            (point.identity(), Entry { run, point, value, breaks: Vec::new(), shift: None })
        })
    });
    let mut all = entries.into_group_map().into_values().map(Series).collect_vec();
    all.iter_mut().for_each(|series| series.annotate(scale, threshold));
    all.sort_by_key(|series| {
        (series.latest().point.index, std::cmp::Reverse(series.latest().run.started))
    });
    all
}

/// Returns each run's geometric mean of the calibration's times. It takes the reference's where
/// there is one, so that a tested build that is slower throughout does not cancel its own slowdown.
/// A run has none unless it measured the same calibration queries as most runs.
fn calibration_times(runs: &[StoredRun]) -> Vec<Option<f64>> {
    let measured = runs.iter().map(|run| {
        let times = run.calibration.iter().filter_map(|point| {
            Some((point.hash.as_str(), point.reference.or(point.tested)?.ln()))
        });
        times.unzip::<_, _, Vec<_>, Vec<_>>()
    });
    let measured = measured.collect_vec();
    let sets = measured.iter().map(|(queries, _)| queries).filter(|queries| !queries.is_empty());
    let counts = sets.clone().counts();
    let usual = sets.max_by_key(|queries| counts[queries]);
    let mean = |logs: &[f64]| (logs.iter().sum::<f64>() / logs.len() as f64).exp();
    measured.iter().map(|(queries, logs)| (Some(queries) == usual).then(|| mean(logs))).collect()
}

fn changed_conditions(before: &StoredRun, after: &StoredRun) -> Vec<String> {
    let both = before.conditions.iter().zip(after.conditions.values());
    let changed = both.filter(|((_, old), new)| old != new);
    changed.map(|((name, old), new)| format!("{name}: {old:?} -> {new:?}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Six runs of one query at 1 s, then six at 2 s that `later` has altered.
    fn doubling(later: impl Fn(&mut StoredRun)) -> Vec<StoredRun> {
        let run = |seconds| StoredRun {
            conditions: [("CPU", "old".into())].into(),
            points: vec![Point { tested: Some(seconds), ..Point::default() }],
            calibration: vec![Point { reference: Some(0.5), ..Point::default() }],
            ..StoredRun::default()
        };
        let mut runs = [vec![run(1.0); 6], vec![run(2.0); 6]].concat();
        runs[6..].iter_mut().for_each(later);
        runs
    }

    fn shift(runs: &[StoredRun], scale: Scale) -> Option<f64> {
        follow(runs, scale, 0.05)[0].last_shift().map(|(_, change)| change.round())
    }

    #[test]
    fn a_new_machine_or_text_or_a_pull_request_is_not_a_shift() {
        assert_eq!(shift(&doubling(|_| {}), Scale::Absolute), Some(1.0));
        let alterations: [fn(&mut StoredRun); 3] = [
            |run| run.conditions = [("CPU", "new".into())].into(),
            |run| run.points[0].hash = "edited".into(),
            |run| run.pr_number = NonZeroU32::new(7),
        ];
        for alter in alterations {
            assert_eq!(shift(&doubling(alter), Scale::Absolute), None);
        }
    }

    #[test]
    fn the_calibration_cancels_a_slower_host_and_bridges_a_new_one() {
        let slower_host = doubling(|run| run.calibration[0].reference = Some(1.0));
        assert_eq!(shift(&slower_host, Scale::Relative), None);
        let new_host = doubling(|run| run.conditions = [("CPU", "new".into())].into());
        assert_eq!(shift(&new_host, Scale::Relative), Some(1.0));
    }

    #[test]
    fn a_run_with_another_calibration_has_no_relative_time() {
        let mut runs = doubling(|_| {});
        runs[11].calibration[0].hash = "edited".into();
        runs[10].calibration.clear();
        let series = follow(&runs, Scale::Relative, 0.05);
        let values = series[0].0[9..].iter().map(|entry| entry.value).collect_vec();
        assert_eq!(values, [Some(4.0), None, None]);
    }
}
