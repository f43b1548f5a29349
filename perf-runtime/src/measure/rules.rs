//! How the user asked for queries to be measured.

use std::collections::BTreeSet;
use std::time::Duration;

use super::ClassicRule;
use crate::outcome::MeasureKind;
use crate::plan::{Plan, Query};
use crate::stats;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum MethodChoice {
    #[default]
    Auto,
    Duet,
    Paired,
    Classic,
}

/// Which failures and slowdowns make a test red.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FailurePolicy {
    #[default]
    Ordinary,
    /// A slowdown or a failing reference is not red. `--nightly` and `chperf perf-py --long` use this.
    Lenient,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Purge {
    Disabled,
    AfterFill,
    BeforeEachQuery,
    BeforeEachRun,
}

/// How to measure.
#[derive(Clone, Debug)]
pub struct Rules {
    pub method: MethodChoice,
    /// The threshold as a fraction. If it is absent, the method's default applies.
    pub threshold: Option<f64>,
    /// Raises the least number of runs.
    pub runs: Option<usize>,
    /// Raises the least number of runs alone, so that a recording can answer any policy.
    pub runs_alone: usize,
    /// Caps the number of runs; 0 leaves only the prewarm.
    pub max_runs: Option<usize>,
    /// How long one query is measured before it is called `unsure`; six times this while it looks changed.
    pub query_budget: Duration,
    pub classic: ClassicRule,
    pub run_limit: Duration,
    pub prewarm_limit: Duration,
    pub failure_policy: FailurePolicy,
    /// The measures whose growth is red.
    pub fail_on: BTreeSet<MeasureKind>,
    /// Compare every reading query's result, not only where the test asks.
    pub compare_results: bool,
    /// Note a digest of every reading query's result, as `perf.py` does.
    pub digest_results: bool,
    /// The format of queries with no FORMAT clause. If it is absent, the kind of the sides decides.
    pub format: Option<String>,
    /// When to empty the allocator's caches. If it is absent, the method decides.
    pub purge: Option<Purge>,
    /// Whether server-wide steps, such as the purge, may be taken on a server that is not ours.
    pub server_wide: bool,
    /// Whether to run each query once more to learn what it uses.
    pub inspect: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Rules {
            method: MethodChoice::Auto,
            threshold: None,
            runs: None,
            runs_alone: 0,
            max_runs: None,
            query_budget: Duration::from_secs(30),
            classic: ClassicRule::default(),
            run_limit: Duration::from_secs(15),
            prewarm_limit: Duration::from_secs(180),
            failure_policy: FailurePolicy::Ordinary,
            fail_on: BTreeSet::new(),
            compare_results: false,
            digest_results: false,
            format: None,
            purge: None,
            server_wide: false,
            inspect: true,
        }
    }
}

impl Rules {
    /// The run's threshold, which a test may raise.
    pub fn threshold(&self) -> f64 {
        self.threshold.unwrap_or(match self.method {
            MethodChoice::Classic => stats::classic::DEFAULT_THRESHOLD,
            _ => stats::DEFAULT_THRESHOLD,
        })
    }
}

/// One query of a plan, with the rules by which it is measured.
#[derive(Clone, Copy)]
pub struct PlannedQuery<'a> {
    pub plan: &'a Plan,
    pub index: usize,
    pub rules: &'a Rules,
}

impl<'a> PlannedQuery<'a> {
    pub fn query(&self) -> &'a Query {
        &self.plan.queries[self.index]
    }

    pub fn threshold(&self) -> f64 {
        self.rules.threshold().max(self.plan.attributes.max_ignored_relative_change.unwrap_or(0.0))
    }

    /// Whether the result of every query that only reads is compared.
    pub fn compares_results(&self) -> bool {
        self.rules.compare_results || self.plan.attributes.captured.is_some()
    }

    pub fn run_limit(&self) -> Duration {
        self.plan.attributes.max_query_time.unwrap_or(self.rules.run_limit)
    }

    pub fn prewarm_limit(&self) -> Duration {
        self.plan.attributes.max_query_time.unwrap_or(self.rules.prewarm_limit)
    }

    /// A test that allows its queries longer also gets longer to judge them.
    pub fn budget(&self) -> Duration {
        let own = self.plan.attributes.max_query_time.map(|limit| limit.saturating_mul(3));
        own.unwrap_or(self.rules.query_budget)
    }

    /// The id that a run is sent with; `run` is `prewarm0`, `run3` or the like.
    pub fn query_id(&self, run: &str) -> String {
        format!("{}.query{}.{run}", self.plan.name, self.index)
    }
}
