//! Gathers a test's selected SQL queries into one load, where the test or the run asks for that.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::RunConfig;
use super::abort::refused;
use crate::outcome::{Failure, TestOutcome};
use crate::plan::{Body, Load, Plan, Query};

/// Adds the load to the plan as a further query, and returns `selected` with it in its members' place.
pub(super) fn gather(
    plan: &mut Cow<'_, Plan>,
    selected: Vec<usize>,
    config: &RunConfig,
    warnings: &mut Vec<String>,
) -> Result<Vec<usize>, Failure> {
    let background =
        plan.queries.iter().positions(|query| query.share.is_background() && !query.disabled);
    let background = background.collect_vec();
    let rate = config.rate.or(plan.attributes.rate).filter(|&rate| rate > 0.0);
    let implied = usize::from(rate.is_some() || !background.is_empty());
    let clients = config.concurrency.or(plan.attributes.concurrency).unwrap_or(implied);
    if clients == 0 {
        return Ok(selected);
    }
    let (sql, mut others): (Vec<_>, Vec<_>) =
        selected.iter().partition(|&&index| matches!(plan.queries[index].body, Body::Sql(_)));
    if !others.is_empty() {
        warnings.push(format!(
            "only SQL queries run as a load, so these are measured on their own: query {}",
            others.iter().join(", ")
        ));
    }
    if sql.is_empty() {
        return Ok(selected);
    }
    if cfg!(not(feature = "workloads")) {
        return Err(refused(None, crate::feature::missing("concurrency", "workloads")));
    }

    let members = sql.into_iter().merge(background);
    let members = members.map(|index| (index, plan.queries[index].clone())).collect_vec();
    let resets = members.iter().flat_map(|(_, query)| &query.reset);
    let reset = resets.unique_by(|sql| (&sql.reference, &sql.tested)).cloned().collect();
    // History tells loads apart by these, and so keeps them from the queries' own series.
    let mut values = BTreeMap::from([("clients".to_owned(), clients.to_string())]);
    values.extend(rate.map(|rate| ("rate".to_owned(), rate.to_string())));
    let load =
        Query { is_new: plan.is_new, ..Query::new(Body::Load(Load { clients, rate, members })) };

    others.push(plan.queries.len());
    plan.to_mut().queries.push(Query { name: Some("load".to_owned()), values, reset, ..load });
    Ok(others)
}

/// A load's members have no outcome of their own, but were not left out.
pub(super) fn unlist_members(plan: &Plan, outcome: &mut TestOutcome) {
    if let Some(Query { body: Body::Load(load), .. }) = plan.queries.last() {
        let is_member = |index| load.members.binary_search_by_key(&index, |(at, _)| *at).is_ok();
        outcome.not_run.retain(|query| !is_member(query.index));
    }
}
