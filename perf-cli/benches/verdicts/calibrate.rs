//! Sizes each query, and learns how much more work makes it a given amount slower.
//!
//! Only wall time of runs alone is used, so that the duet is not judged by its own measure.

use perf_runtime::internal::measure::{MethodChoice, Rules};
use perf_runtime::internal::outcome::QueryOutcome;
use perf_runtime::internal::plan::{Body, Plan, Query, Sides, Step};
use perf_runtime::internal::runner::RunConfig;
use serde::{Deserialize, Serialize};

use crate::cases::Test;
use crate::engines::Engines;
use crate::queries::{TABLE_ROWS, Write};

const SIZING_STEPS: usize = 3;
const SIZING_RUNS: usize = 2;
const SLOPE_RUNS: usize = 16;
/// A write is judged by its merges, of which there is one in five or six runs.
const WRITE_SLOPE_RUNS: usize = 48;
/// Below this the fixed cost, or the noise, hides how much work a row is.
const LEAST_SLOPE: f64 = 0.12;
/// A merge in blocks of this many rows spends much of its time on each block's fixed cost.
const MERGE_BLOCK_ROWS: f64 = 32.0;

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Calibrated {
    sql: String,
    /// For a write: the table's definition.
    table: Option<String>,
    /// Whether more work means smaller blocks in merges, and not more rows.
    in_merges: bool,
    size: u64,
    seconds: f64,
    /// How much slower twice the work is: 1 where nothing is a fixed cost.
    slope: f64,
}

/// What is done to the tested side.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// It does more work, which takes this fraction of the query's time.
    Work(f64),
    Waiting(f64),
    /// It does more work as above, and spreads it on two threads.
    Threads(f64),
}

impl Calibrated {
    pub fn read(sql: &str) -> Calibrated {
        Calibrated { sql: sql.into(), size: 200_000, slope: 1.0, ..Calibrated::default() }
    }

    pub fn write((table, values): Write, in_merges: bool) -> Calibrated {
        let sql = format!("INSERT INTO {{table}} SELECT {values} FROM numbers({{n}})");
        Calibrated { table: Some(table.into()), in_merges, size: 50_000, ..Calibrated::read(&sql) }
    }

    fn add_to(&self, plan: &mut Plan, change: Change) {
        let name = format!("written{}", plan.queries.len());
        let (extra, threads) = match change {
            Change::Work(extra) => (extra, 1),
            Change::Threads(extra) => (extra, 2),
            Change::Waiting(_) => (0.0, 1),
        };
        let work = Sides { reference: 1.0, tested: 1.0 + extra / self.slope };
        let sql = Sides::from_fn(|role| {
            let rows = self.size as f64 * if self.in_merges { 1.0 } else { work[role] };
            let threads = Sides { reference: 1, tested: threads }[role].to_string();
            let sql = self.sql.replace("{n}", &rows.round().to_string());
            let sql = sql.replace("{threads}", &threads).replace("{table}", &name);
            let Change::Waiting(share) = change else { return sql };
            let pause = Sides { reference: 0.0, tested: self.seconds * share }[role];
            let start =
                if sql.starts_with("SELECT DISTINCT") { "SELECT DISTINCT" } else { "SELECT" };
            sql.replacen(start, &format!("{start} (SELECT sleep({pause:.6})) AS pause,"), 1)
        });
        plan.queries.push(Query::new(Body::Sql(vec![sql])));

        let Some(table) = &self.table else { return };
        let step = |sql| Step { sql, ..Step::default() };
        plan.setup.push(step(work.map(|work| {
            let block = if self.in_merges { (MERGE_BLOCK_ROWS / work).round() } else { 8192.0 };
            format!("CREATE TABLE {name} {table} SETTINGS merge_max_block_size = {block}")
        })));
        plan.teardown.push(step(Sides::both(format!("DROP TABLE IF EXISTS {name} SYNC"))));
    }

    /// Moves the size to where the line through two measurements meets the wanted time.
    fn resize(&mut self, doubled: &QueryOutcome, wanted: f64) {
        let [once, twice] = [&doubled.sides.reference, &doubled.sides.tested]
            .map(|side| side.time.expect("a timed run").as_secs_f64());
        let growth = if self.in_merges { once } else { (twice - once).max(once / 10.0) };
        let factor = (1.0 + (wanted - once) / growth).clamp(0.1, 12.0);
        // Twice the size must still fit in the table.
        let most = if self.sql.contains("visits") { TABLE_ROWS / 2 } else { u64::MAX };
        self.size = ((self.size as f64 * factor) as u64).min(most);
    }
}

pub fn test(queries: &[Calibrated], change: impl Fn(&Calibrated) -> Change) -> Test {
    let mut plan = Plan { name: "verdicts".into(), ..Plan::default() };
    queries.iter().for_each(|query| query.add_to(&mut plan, change(query)));
    Test { plan, indexes: None }
}

/// Makes each query take about `seconds`. One whose time hardly follows its work is left out.
pub async fn calibrate(
    engines: &Engines,
    mut queries: Vec<Calibrated>,
    seconds: f64,
) -> Vec<Calibrated> {
    for _ in 0..SIZING_STEPS {
        let outcomes = doubled(engines, &queries, SIZING_RUNS).await;
        queries.iter_mut().zip(&outcomes).for_each(|(query, ran)| query.resize(ran, seconds));
    }
    let outcomes = doubled(
        engines,
        &queries,
        if queries[0].table.is_some() { WRITE_SLOPE_RUNS } else { SLOPE_RUNS },
    )
    .await;
    for (query, outcome) in queries.iter_mut().zip(outcomes) {
        query.seconds = outcome.sides.reference.time.expect("a timed run").as_secs_f64();
        query.slope = outcome.change.expect("a change");
    }
    queries.retain(|query| query.slope > LEAST_SLOPE);
    queries
}

async fn doubled(engines: &Engines, queries: &[Calibrated], runs: usize) -> Vec<QueryOutcome> {
    let (runs, method) = (Some(runs), MethodChoice::Paired);
    let rules = Rules { method, runs, max_runs: runs, inspect: false, ..Rules::default() };
    let config = RunConfig { rules, skip_confirmation: true, ..RunConfig::default() };
    engines.run(&test(queries, |query| Change::Work(query.slope)), config).await.queries
}
