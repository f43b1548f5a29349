//! Sizes each query, and learns how much more work makes it a given amount slower.
//!
//! Only wall time of runs alone is used, so that the duet is not judged by its own measure.

use std::time::Duration;

use perf_runtime::internal::measure::{MethodChoice, Rules};
use perf_runtime::internal::outcome::QueryOutcome;
use perf_runtime::internal::plan::{Sides, Statement};
use perf_runtime::internal::runner::RunConfig;

use crate::engines::Engines;
use crate::queries::{TABLE_ROWS, Template};

const SIZING_STEPS: usize = 4;
const SIZING_RUNS: usize = 3;
const SLOPE_RUNS: usize = 24;
/// Below this the fixed cost, or the noise, hides how much work a row is.
const LEAST_SLOPE: f64 = 0.2;

#[derive(Clone, Copy)]
pub struct Calibrated {
    pub template: Template,
    pub size: u64,
    pub time: Duration,
    /// How much slower twice the size is: 1 where nothing is a fixed cost.
    pub slope: f64,
}

/// What is done to the tested side, as a fraction of the query's time.
#[derive(Clone, Copy, PartialEq)]
pub enum Slowdown {
    None,
    Work(f64),
    Waiting(f64),
}

impl Calibrated {
    pub fn statement(&self, slowdown: Slowdown) -> Statement {
        match slowdown {
            Slowdown::None => self.scaled(1.0),
            Slowdown::Work(extra) => self.scaled(1.0 + extra / self.slope),
            Slowdown::Waiting(extra) => {
                let pauses = Sides { reference: 0.0, tested: self.time.as_secs_f64() * extra };
                let rest = &self.scaled(1.0).tested["SELECT ".len()..];
                pauses.map(|pause| format!("SELECT (SELECT sleep({pause:.6})) AS pause, {rest}"))
            }
        }
    }

    fn scaled(&self, factor: f64) -> Statement {
        Sides { reference: self.size, tested: (self.size as f64 * factor) as u64 }
            .map(|size| self.template.sql.replace("{n}", &size.to_string()))
    }

    /// Moves the size to where the line through two measurements meets the wanted time.
    fn resize(&mut self, doubled: &QueryOutcome) {
        let [once, twice] = [&doubled.sides.reference, &doubled.sides.tested]
            .map(|side| side.time.expect("a timed run").as_secs_f64());
        let wanted = Duration::from_millis(self.template.millis).as_secs_f64();
        let growth = (twice - once).max(once / 10.0);
        self.grow((1.0 + (wanted - once) / growth).clamp(0.3, 8.0));
    }

    /// Twice the size must still fit in the table.
    fn grow(&mut self, factor: f64) {
        let most = if self.template.sql.contains("visits") { TABLE_ROWS / 2 } else { u64::MAX };
        self.size = ((self.size as f64 * factor) as u64).min(most);
    }
}

pub async fn calibrate(engines: &Engines, templates: &[Template]) -> Vec<Calibrated> {
    let start =
        |&template| Calibrated { template, size: 200_000, time: Duration::ZERO, slope: 1.0 };
    let mut queries: Vec<_> = templates.iter().map(start).collect();
    for _ in 0..SIZING_STEPS {
        let outcomes = against(2.0, engines, &queries, SIZING_RUNS).await;
        queries.iter_mut().zip(&outcomes).for_each(|(query, outcome)| query.resize(outcome));
    }
    measure_slopes(engines, &mut queries).await;
    for query in &mut queries {
        for _ in 0..SIZING_STEPS {
            if query.slope <= LEAST_SLOPE {
                query.grow(2.0);
                measure_slopes(engines, std::slice::from_mut(query)).await;
            }
        }
        let name = query.template.name;
        assert!(query.slope > LEAST_SLOPE, "cannot calibrate {name}: stop other work, and retry");
    }
    queries
}

/// The machine's speed drifts, and a pause that is to be a share of a query's time must follow it.
pub async fn time_again(engines: &Engines, queries: &mut [Calibrated]) {
    let outcomes = against(1.0, engines, queries, SIZING_RUNS).await;
    for (query, outcome) in queries.iter_mut().zip(outcomes) {
        query.time = outcome.sides.reference.time.expect("a timed run");
    }
}

async fn measure_slopes(engines: &Engines, queries: &mut [Calibrated]) {
    let outcomes = against(2.0, engines, queries, SLOPE_RUNS).await;
    for (query, outcome) in queries.iter_mut().zip(outcomes) {
        query.time = outcome.sides.reference.time.expect("a timed run");
        query.slope = outcome.change.expect("a change");
    }
}

async fn against(
    times_the_size: f64,
    engines: &Engines,
    queries: &[Calibrated],
    runs: usize,
) -> Vec<QueryOutcome> {
    let (runs, method) = (Some(runs), MethodChoice::Paired);
    let rules = Rules { method, runs, max_runs: runs, inspect: false, ..Rules::default() };
    let config = RunConfig { rules, skip_confirmation: true, ..RunConfig::default() };
    engines
        .run(config, queries.iter().map(|query| query.scaled(times_the_size)).collect())
        .await
        .queries
}
