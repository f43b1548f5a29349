//! Chooses which of a test's queries run.

use itertools::Itertools;
use rand::Rng;
use rand::seq::SliceRandom;

use super::RunConfig;
use super::abort::refused;
use crate::outcome::Failure;
use crate::plan::{Plan, Query};

/// Returns the indexes of the queries to run, in rising order.
pub(super) fn select(
    plan: &Plan,
    config: &RunConfig,
    random: &mut impl Rng,
) -> Result<Vec<usize>, Failure> {
    let count = plan.queries.len();
    // A background statement is never selected: it runs beside any load of the others.
    let is_eligible = |query: &Query| !query.disabled && !query.share.is_background();
    let mut selected: Vec<_> = plan.queries.iter().positions(is_eligible).collect();
    let exempt = config.soft_max_queries && plan.attributes.run_all_queries;
    if let Some(wanted) = config.queries_to_run.as_ref().filter(|wanted| !wanted.is_empty()) {
        if let Some(index) = wanted.iter().find(|&&index| index >= count) {
            let message = format!(
                "--queries-to-run: there is no query {index}; {} has {count}, counted from 0",
                plan.name
            );
            return Err(refused(None, message));
        }
        selected.retain(|index| wanted.contains(index));
    } else if let Some(most) = config.max_queries.filter(|&most| most > 0 && !exempt) {
        selected.shuffle(random);
        selected.truncate(most);
        selected.sort_unstable();
    }
    Ok(selected)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::*;
    use crate::plan::Body;

    /// The plan has five queries, of which number 1 is disabled.
    fn plan() -> Plan {
        let query = |index| Query { disabled: index == 1, ..Query::new(Body::Sql(Vec::new())) };
        Plan { queries: (0..5).map(query).collect(), ..Plan::default() }
    }

    fn selected(plan: &Plan, config: &RunConfig, seed: u64) -> Vec<usize> {
        select(plan, config, &mut StdRng::seed_from_u64(seed)).unwrap()
    }

    #[test]
    fn a_sample_is_random_and_never_holds_a_disabled_query() {
        let config = RunConfig { max_queries: Some(2), ..RunConfig::default() };
        let samples: Vec<_> = (0..30).map(|seed| selected(&plan(), &config, seed)).collect();
        assert!(samples.iter().all(|sample| sample.len() == 2 && sample.is_sorted()));
        assert_eq!(BTreeSet::from_iter(samples.concat()), BTreeSet::from([0, 2, 3, 4]));
    }

    #[test]
    fn run_all_queries_counts_only_under_a_soft_limit() {
        let mut plan = plan();
        plan.attributes.run_all_queries = true;
        let mut config = RunConfig { max_queries: Some(1), ..RunConfig::default() };
        assert_eq!(selected(&plan, &config, 0).len(), 1);
        config.soft_max_queries = true;
        assert_eq!(selected(&plan, &config, 0), [0, 2, 3, 4]);
    }

    #[test]
    fn named_indexes_beat_the_sample_and_must_exist() {
        let mut config = RunConfig { max_queries: Some(1), ..RunConfig::default() };
        config.queries_to_run = Some(vec![4, 1, 0, 4]);
        assert_eq!(selected(&plan(), &config, 0), [0, 4]);
        config.queries_to_run = Some(vec![5]);
        let refusal = select(&plan(), &config, &mut rand::rng()).unwrap_err();
        assert!(refusal.message.contains("no query 5"), "{}", refusal.message);
    }
}
