//! Chooses queries from ClickHouse's own tests, and splits them into the tuning and the test set.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use itertools::Itertools;
use perf_runtime::internal::measure::Rules;
use perf_runtime::internal::outcome::TestOutcome;
use perf_runtime::internal::plan::{Body, Plan, Sides};
use perf_runtime::internal::runner::RunConfig;
use perf_runtime::internal::sql;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use xml_import::XmlTest;

use crate::cases::{Set, Test};
use crate::engines::run_once;
use crate::kept;

const MOST_QUERIES: usize = 305;
const QUERIES_OF_A_FILE: usize = 6;
/// A recording runs each query some 200 times, so a file's row counts are divided until its
/// median query takes about this long, and its setup at most that long.
const QUERY_SECONDS: f64 = 0.025;
const SETUP_SECONDS: f64 = 0.6;
const FIRST_DIVISOR: f64 = 100.0;
const LONGEST_QUERY: Duration = Duration::from_millis(90);
const LONGEST_TRIAL: Duration = Duration::from_secs(4);
/// One file in this many is for tuning. Whole files are split, since their queries are alike.
const TUNING_EVERY: usize = 5;
/// These files were studied before the split, so they belong to the tuning set.
const STUDIED: [&str; 2] = ["quantile_merge", "random_fixed_string"];
/// A test that mentions one of these may reach for another host.
const REMOTE: [&str; 8] =
    ["://", "remote", "cluster", "distributed", "s3", "mysql", "postgres", "127.0."];

#[derive(Deserialize, Serialize)]
struct Chosen {
    path: PathBuf,
    divisor: f64,
    indexes: Vec<usize>,
}

pub async fn tests(set: Set, folder: &Path) -> Vec<Test> {
    let corpus = PathBuf::from(env::var_os("CHPERF_CORPUS").expect("CHPERF_CORPUS is set"));
    let sample = kept(&folder.join("corpus.json"), choose(&corpus, set)).await;
    let test = |Chosen { path, divisor, indexes }| {
        let plan = XmlTest::read(&corpus.join(&path)).plan.expect("a test that was read before");
        let name = path.with_extension("").display().to_string().replace('/', "_");
        Test { plan: Plan { name, ..scaled(&plan, divisor) }, indexes: Some(indexes) }
    };
    sample.into_iter().map(test).collect()
}

/// Goes through the files in a seeded order, and keeps queries that read and can be made quick.
async fn choose(corpus: &Path, set: Set) -> Vec<Chosen> {
    let folders = ["2022", "2026"].map(|year| fs::read_dir(corpus.join(year)).expect("a folder"));
    let mut files: Vec<_> =
        folders.into_iter().flatten().flatten().map(|file| file.path()).collect();
    files.sort();
    let mut random = StdRng::seed_from_u64(2);
    files.shuffle(&mut random);

    let (mut sample, mut texts) = (Vec::new(), HashSet::new());
    for (position, path) in files.into_iter().enumerate() {
        let Some(plan) = XmlTest::read(&path).plan.filter(is_local) else { continue };
        let is_studied = STUDIED.contains(&plan.name.as_str());
        if (is_studied || position % TUNING_EVERY == 0) != (set == Set::Tuning) {
            continue;
        }
        let mut indexes: Vec<_> =
            (0..plan.queries.len()).filter(|&at| !plan.queries[at].writes()).collect();
        indexes.shuffle(&mut random);
        indexes.truncate(QUERIES_OF_A_FILE);
        let Some((divisor, mut indexes)) = make_quick(&plan, indexes).await else { continue };
        indexes.retain(|&index| texts.insert(format!("{:?}", plan.queries[index].body)));
        let path = path.strip_prefix(corpus).expect("a file of the corpus").into();
        sample.extend((!indexes.is_empty()).then_some(Chosen { path, divisor, indexes }));
        eprintln!("{} queries chosen, after {}", texts.len(), plan.name);
        if texts.len() >= MOST_QUERIES {
            break;
        }
    }
    sample
}

/// Returns the divisor for the test's row counts, and the queries that are quick with it.
async fn make_quick(plan: &Plan, indexes: Vec<usize>) -> Option<(f64, Vec<usize>)> {
    let times = |trial: &TestOutcome| -> Vec<_> {
        let timed = trial.queries.iter().map(|query| Some((query.sides.tested.time?, query.index)));
        timed.flatten().filter(|(time, _)| *time <= LONGEST_QUERY).sorted().collect()
    };
    indexes.first()?;
    let first = try_out(plan, FIRST_DIVISOR, indexes).await;
    let quick = times(&first);
    let median = quick.get(quick.len() / 2)?.0.as_secs_f64();
    let in_queries: Duration = first.queries.iter().map(|query| query.elapsed).sum();
    let setup = first.elapsed.saturating_sub(in_queries).as_secs_f64();
    let share = (median / QUERY_SECONDS).max(setup / SETUP_SECONDS);
    let divisor = (FIRST_DIVISOR * share).round().max(1.0);
    let second = try_out(plan, divisor, quick.iter().map(|(_, index)| *index).collect()).await;
    Some((divisor, times(&second).into_iter().map(|(_, index)| index).collect()))
}

async fn try_out(plan: &Plan, divisor: f64, indexes: Vec<usize>) -> TestOutcome {
    let prewarm_limit = LONGEST_QUERY * 3;
    let rules = Rules { max_runs: Some(1), prewarm_limit, inspect: false, ..Rules::default() };
    let (queries_to_run, test_budget) = (Some(indexes), Some(LONGEST_TRIAL));
    let config = RunConfig { rules, queries_to_run, test_budget, ..RunConfig::default() };
    run_once(&scaled(plan, divisor), config).await
}

/// Divides each large round number, which in these tests is nearly always a count of rows.
fn scaled(plan: &Plan, divisor: f64) -> Plan {
    let mut plan = plan.clone();
    let queries = plan.queries.iter_mut().flat_map(|query| match &mut query.body {
        Body::Sql(statements) => statements.as_mut_slice(),
        _ => &mut [],
    });
    let statements = plan.setup.iter_mut().map(|step| &mut step.sql).chain(queries);
    for (_, text) in statements.flat_map(Sides::iter_mut) {
        let mut result = String::new();
        let mut end = 0;
        for token in sql::tokens(text) {
            if let Ok(number) = token.text.parse::<f64>()
                && number >= 1e5
                && number % 1e4 == 0.0
            {
                result += &text[end..token.offset];
                result += &(number / divisor).ceil().to_string();
                end = token.end();
            }
        }
        *text = result + &text[end..];
    }
    plan
}

fn is_local(plan: &Plan) -> bool {
    let text = plan.to_json().to_lowercase();
    plan.requires.is_empty()
        && plan.attributes.max_query_time.is_none()
        && plan.queries.iter().all(|query| matches!(query.body, Body::Sql(_)))
        && !REMOTE.iter().any(|word| text.contains(word))
}
