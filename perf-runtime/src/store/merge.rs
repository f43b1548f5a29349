//! Makes one report of several. Nothing that was red or missing comes out green.

use std::collections::HashMap;

use crate::outcome::{FORMAT, Failure, FailureKind, Report, Run};

/// Joins the runs and tests of all the reports. A run that is given twice counts once.
///
/// Only exact repeats are left out: two different results of one test both stay.
pub fn merge(reports: Vec<Report>) -> Report {
    let mut merged = Report { format: FORMAT, ..Report::default() };
    let mut by_name: HashMap<(String, String), Vec<usize>> = HashMap::new();
    for report in reports {
        report.runs.into_iter().for_each(|run| add_run(&mut merged.runs, run));
        report.failures.into_iter().for_each(|failure| add_failure(&mut merged, failure));
        for test in report.tests {
            let earlier = by_name.entry((test.run.clone(), test.name.clone())).or_default();
            if !earlier.iter().any(|&at| merged.tests[at] == test) {
                earlier.push(merged.tests.len());
                merged.tests.push(test);
            }
        }
    }
    // A job that an earlier merge lacked may have come since.
    let arrived: Vec<_> = jobs(&merged).map(missing).collect();
    merged.failures.retain(|failure| !arrived.contains(failure));
    merged
}

/// Makes the report red for each of these jobs that it has no run of.
pub fn require_jobs(report: &mut Report, expected: &[String]) {
    for job in expected {
        if !jobs(report).any(|present| present == job) {
            add_failure(report, missing(job));
        }
    }
}

/// The jobs that the report has a run of.
pub fn jobs(report: &Report) -> impl Iterator<Item = &str> {
    report.runs.iter().filter_map(|run| run.job.as_deref())
}

fn missing(job: &str) -> Failure {
    Failure::new(FailureKind::Error, None, format!("the report of job {job} is missing"))
}

fn add_failure(report: &mut Report, failure: Failure) {
    if !report.failures.contains(&failure) {
        report.failures.push(failure);
    }
}

/// The processes of one run, as under nextest, start at different times and may not all reach
/// the sides.
fn add_run(runs: &mut Vec<Run>, mut run: Run) {
    match runs.iter_mut().find(|known| known.id == run.id && known.job == run.job) {
        None => runs.push(run),
        Some(known) => {
            known.started = known.started.min(run.started);
            for (role, side) in known.sides.iter_mut() {
                *side = side.take().or(run.sides[role].take());
            }
        }
    }
}
