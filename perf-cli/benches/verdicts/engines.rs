//! Runs pairs of statements as one test, through the same runner as a user's tests.

use perf_runtime::internal::measure::Rules;
use perf_runtime::internal::outcome::{FailureKind, TestOutcome};
use perf_runtime::internal::plan::{Body, Plan, Query, Sides, Statement, Step};
use perf_runtime::internal::runner::{RunConfig, Runner};
use perf_runtime::internal::side::SideConfig;
use tempfile::TempDir;

use crate::queries;

/// Keeps the table between tests, each of which gets new engine processes.
pub struct Engines {
    data: Sides<TempDir>,
}

impl Engines {
    pub async fn prepare() -> Engines {
        let engines =
            Engines { data: Sides::from_fn(|_| TempDir::new().expect("a temporary folder")) };
        let init = [queries::create_table(), "OPTIMIZE TABLE visits FINAL".into()]
            .map(|sql| Step { sql: Sides::both(sql), ..Step::default() });
        let rules = Rules { max_runs: Some(0), ..Rules::default() };
        let config = RunConfig { init: init.into(), rules, ..RunConfig::default() };
        engines.run(config, vec![Sides::both("SELECT count() FROM visits".into())]).await;
        engines
    }

    pub async fn run(&self, config: RunConfig, statements: Vec<Statement>) -> TestOutcome {
        let sides = (self.data.each_ref())
            .map(|folder| SideConfig { data: Some(folder.path().into()), ..SideConfig::default() });
        let queries = statements.into_iter().map(|sql| Query::new(Body::Sql(vec![sql]))).collect();
        let plan = Plan { name: "verdicts".into(), queries, ..Plan::default() };
        let mut runner = Runner::new(RunConfig {
            reference: Some(sides.reference),
            tested: sides.tested,
            ..config
        });
        let outcome = runner.run(&plan, &mut |_| {}).await;
        runner.finish().await;
        let broken = outcome.all_failures().find(|failure| failure.kind != FailureKind::Regression);
        assert!(broken.is_none(), "the benchmark broke: {broken:?}");
        outcome
    }
}
