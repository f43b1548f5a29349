//! A test's own SQL queries, run together from several clients.

mod clients;
mod members;
mod mix;

use itertools::Itertools;

use self::clients::Clients;
use self::mix::Mix;
use super::slices::{self, Design};
use super::{concurrency, failure};
use crate::measure::{PlannedQuery, Sessions};
use crate::outcome::{Failure, QueryOutcome};
use crate::plan::{Load, Query, Role, Sides};
use crate::stats::metrics::{MEDIAN, Required, THROUGHPUT, percentile_name};

const PERCENTILES: [f64; 3] = [MEDIAN, 95.0, 99.0];

/// Checks each query, then measures them together. `first` is the measurement to confirm.
pub async fn run(
    planned: PlannedQuery<'_>,
    load: &Load,
    sessions: &mut Sessions,
    first: Option<&QueryOutcome>,
    outcome: &mut QueryOutcome,
) -> Result<(), Vec<Failure>> {
    let format = sessions.default_format(planned.rules);
    let checked = members::check(planned, load, sessions).await?;
    let (comparable, obstacle) = comparable_part(load, &checked);
    let clients = load.clients + usize::from(load.members.len() > foreground(load).count());
    let mut alone = concurrency::without_reference(sessions, clients, obstacle, outcome).await?;
    let sessions = alone.as_mut().unwrap_or(sessions);
    let load = if sessions.reference.is_some() { &comparable } else { load };

    let mut sides = Sides::<Option<Clients>>::default();
    for session in sessions.reference.iter().chain([&sessions.tested]) {
        let role = session.side().role();
        let connected = Clients::connect(planned, load, session, format).await;
        sides[role] = Some(connected.map_err(|why| vec![failure(role, "connecting", why)])?);
    }
    let design = design(planned, load);
    if let Err(failures) =
        slices::compare(planned, sessions, &mut sides, design, first, outcome).await
    {
        let blame = |failure: Failure| {
            let side = sides[failure.side.unwrap_or(Role::Tested)].as_ref();
            members::tagged(side.and_then(Clients::culprit).unwrap_or("the load"), vec![failure])
        };
        return Err(failures.into_iter().flat_map(blame).collect());
    }
    checked.into_iter().for_each(|member| members::conclude(planned, member, outcome, first));
    Ok(())
}

/// With a target rate, throughput shows only whether a side keeps up, so the medians must be
/// decided too. A tail needs thousands of runs to be proved the same, so it can only raise an alarm.
pub fn required(load: &Load) -> Required {
    let paced = foreground(load).filter(|_| load.rate.is_some());
    let medians = paced.map(|(index, query)| median_name(&tag(*index, query)));
    Required::Only(medians.chain([THROUGHPUT.to_owned()]).collect())
}

/// The queries that the clients run, with their indexes.
pub fn foreground(load: &Load) -> impl Iterator<Item = &(usize, Query)> {
    load.members.iter().filter(|(_, query)| !query.share.is_background())
}

/// Leaves out the queries that the reference cannot run. If the rest is not worth comparing, or the
/// sides' data now differs, it also returns the reason.
fn comparable_part(load: &Load, checked: &[QueryOutcome]) -> (Load, Option<String>) {
    let (mut members, mut reasons) = (Vec::new(), Vec::new());
    for ((index, query), member) in load.members.iter().zip(checked) {
        match &member.partial_reason {
            None => members.push((*index, query.clone())),
            Some(why) => reasons.push((query.writes(), format!("{}: {why}", tag(*index, query)))),
        }
    }
    let part = Load { members, ..*load };
    let is_empty = foreground(&part).next().is_none();
    let obstacle = reasons.into_iter().find(|(writes, _)| *writes || is_empty);
    (part, obstacle.map(|(_, reason)| reason))
}

fn design(planned: PlannedQuery<'_>, load: &Load) -> Design {
    Design {
        slice_size: Mix::new(load).slice_size,
        max_slices: usize::MAX,
        budget: planned.budget(),
        is_paced: load.rate.is_some(),
        percentiles: PERCENTILES.to_vec(),
        tags: load.members.iter().map(|(index, query)| tag(*index, query)).collect(),
        required: required(load),
    }
}

/// The name under which a query's latencies are reported.
fn tag(index: usize, query: &Query) -> String {
    let values = query.values.iter().map(|(name, value)| format!("{name}={value}")).join(", ");
    match &query.name {
        None => format!("query {index}"),
        Some(name) if values.is_empty() => name.clone(),
        Some(name) => format!("{name} ({values})"),
    }
}

fn median_name(tag: &str) -> String {
    percentile_name(tag, MEDIAN)
}
