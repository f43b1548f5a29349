//! Runs a plan through the same runner as a user's tests, on new engine processes each time.

use std::path::{Path, PathBuf};

use perf_runtime::internal::measure::Rules;
use perf_runtime::internal::outcome::FailureKind::Regression;
use perf_runtime::internal::outcome::TestOutcome;
use perf_runtime::internal::plan::{Body, Plan, Query, Sides, Step};
use perf_runtime::internal::runner::{RunConfig, Runner};
use perf_runtime::internal::side::SideConfig;

use crate::cases::Test;
use crate::queries;

/// Keeps the table of our own queries between tests.
pub struct Engines {
    data: Sides<PathBuf>,
}

impl Engines {
    pub async fn prepare(folder: &Path) -> Engines {
        let engines = Engines { data: Sides::from_fn(|role| folder.join(role.to_string())) };
        if !engines.data.tested.exists() {
            let init = [queries::create_table(), "OPTIMIZE TABLE visits FINAL".into()]
                .map(|sql| Step { sql: Sides::both(sql), ..Step::default() });
            let rules = Rules { max_runs: Some(0), ..Rules::default() };
            let count = Query::new(Body::Sql(vec![Sides::both("SELECT 1 FROM visits".into())]));
            let plan = Plan { name: "prepare".into(), queries: vec![count], ..Plan::default() };
            let config = RunConfig { init: init.into(), rules, ..RunConfig::default() };
            engines.run(&Test { plan, indexes: None }, config).await;
        }
        engines
    }

    /// A test of the corpus gets empty engines, as it would from a user.
    pub async fn run(&self, test: &Test, config: RunConfig) -> TestOutcome {
        let is_ours = test.indexes.is_none();
        let side = |data| SideConfig { data: is_ours.then_some(data), ..SideConfig::default() };
        let Sides { reference, tested } = self.data.clone().map(side);
        let (reference, queries_to_run) = (Some(reference), test.indexes.clone());
        let config = RunConfig { reference, tested, queries_to_run, ..config };
        let outcome = run_once(&test.plan, config).await;
        let broken = outcome.all_failures().find(|failure| failure.kind != Regression);
        assert!(!is_ours || broken.is_none(), "the benchmark broke: {broken:?}");
        outcome
    }
}

pub async fn run_once(plan: &Plan, config: RunConfig) -> TestOutcome {
    let mut runner = Runner::new(config);
    let outcome = runner.run(plan, &mut |_| {}).await;
    runner.finish().await;
    outcome
}
