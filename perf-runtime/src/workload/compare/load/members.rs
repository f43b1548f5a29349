//! What is asked of each query of a load: its result, its usage and its expectations.

use std::time::Duration;

use itertools::Itertools;

use super::{median_name, tag};
use crate::measure::{self, PlannedQuery, Rules, Sessions, expectations};
use crate::outcome::{Failure, FailureKind, MeasureKind, Metric, QueryOutcome, Sample, Verdict};
use crate::plan::{Load, Role};

/// Runs each query on its own, which also warms it. Those that read come first, so that they find
/// the data as setup left it.
pub async fn check(
    planned: PlannedQuery<'_>,
    load: &Load,
    sessions: &mut Sessions,
) -> Result<Vec<QueryOutcome>, Vec<Failure>> {
    let mut checked = Vec::new();
    for &(index, ref query) in load.members.iter().sorted_by_key(|(_, query)| query.writes()) {
        let member = Box::pin(measure::check(PlannedQuery { index, ..planned }, sessions)).await;
        if member.verdict == Verdict::Error {
            return Err(tagged(&tag(index, query), member.failures).collect());
        }
        checked.push(member);
    }
    checked.sort_by_key(|member| member.index);
    Ok(checked)
}

/// Checks a query's expectations, with its median under load as its time, and adds what it has to
/// say to the load's outcome. In a confirmation, a miss stands only if `first` had one too.
pub fn conclude(
    planned: PlannedQuery<'_>,
    mut member: QueryOutcome,
    load: &mut QueryOutcome,
    first: Option<&QueryOutcome>,
) {
    // Where the engines' clocks can be read, CPU time is a measure of the load as a whole.
    let mut fail_on = planned.rules.fail_on.clone();
    fail_on.retain(|kind| *kind != MeasureKind::Cpu || !load.measures.contains_key(kind));
    let rules = &Rules { fail_on, ..planned.rules.clone() };
    let planned = PlannedQuery { index: member.index, rules, ..planned };
    let tag = tag(member.index, planned.query());
    match load.metrics.iter().find(|metric| metric.name == median_name(&tag)) {
        Some(median) => take_times(&mut member, median),
        None if load.runs == 0 && member.partial_reason.is_none() => {}
        None if member.is_new && member.partial_reason.is_some() => {
            member.warnings.push("it is new, so it is left out of the load".to_owned());
        }
        None => {
            let message = match &member.partial_reason {
                Some(why) => format!("it is left out of the load, because on the reference {why}"),
                None => "its turn never came; raise its weight, or --runs".to_owned(),
            };
            member.undecided.push(Failure::new(FailureKind::Strict, None, message));
        }
    }
    if member.is_new && member.partial_reason.is_none() {
        member.warnings.push("it is new, and since it writes, the reference ran it too".to_owned());
    }
    if load.partial_reason.is_some() {
        member.verdict = Verdict::Partial;
    }
    member.runs = load.runs;
    load.results = load.results.max(member.results);
    expectations::check_figures(planned, &mut member, None);

    let stands = |failure: &Failure| {
        let is_like = |earlier: &Failure| {
            earlier.kind == failure.kind && earlier.message.starts_with(&format!("{tag}: "))
        };
        !expectations::is_about_figures(failure)
            || first.is_none_or(|first| first.failures.iter().any(is_like))
    };
    let (failures, seen_once): (Vec<_>, Vec<_>) = member.failures.into_iter().partition(stands);
    load.failures.extend(tagged(&tag, failures));
    load.undecided.extend(tagged(&tag, member.undecided).chain(tagged(&tag, seen_once)));
    let changed = member.measures.iter().filter(|(_, measure)| measure.verdict.is_change());
    let changed = changed.map(|(kind, measure)| {
        format!("{} {kind} than on the reference, when it runs on its own", measure.verdict)
    });
    let warnings = member.warnings.into_iter().chain(changed);
    load.warnings.extend(warnings.map(|warning| format!("{tag}: {warning}")));
}

fn take_times(member: &mut QueryOutcome, median: &Metric) {
    let time = |micros: f64| Duration::from_secs_f64(micros / 1e6);
    (member.change, member.interval) = (median.change, median.interval);
    for role in Role::BOTH {
        let sample = |&micros| Sample { wall: time(micros), ..Sample::default() };
        member.sides[role].time = median.values[role].map(time);
        member.sides[role].samples.extend(median.slices[role].iter().map(sample));
    }
}

pub fn tagged(tag: &str, failures: Vec<Failure>) -> impl Iterator<Item = Failure> {
    let tagged = move |failure: Failure| Failure {
        message: format!("{tag}: {}", failure.message),
        ..failure
    };
    failures.into_iter().map(tagged)
}
