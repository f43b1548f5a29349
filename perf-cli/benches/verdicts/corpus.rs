//! False alarms on ClickHouse's own tests: each query once, on identical sides, under load.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use perf_runtime::internal::measure::Rules;
use perf_runtime::internal::outcome::{TestOutcome, Verdict};
use perf_runtime::internal::plan::{Body, Plan};
use perf_runtime::internal::runner::{RunConfig, Runner};
use perf_runtime::internal::side::SideConfig;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use xml_import::XmlTest;

use crate::load::Load;
use crate::tally::{HEADER, Tally};

const QUERIES: usize = 220;
const QUERIES_OF_A_FILE: usize = 4;
/// These keep the whole pass under half an hour on two cores.
const LONGEST_QUERY: Duration = Duration::from_millis(300);
const LONGEST_TRIAL: Duration = Duration::from_secs(5);
/// The rule for restarts was chosen on these, so they say nothing of its rate.
const TUNED_ON: [&str; 2] = ["quantile_merge", "random_fixed_string"];
/// A test that mentions one of these may reach for another host.
const REMOTE: [&str; 8] =
    ["://", "remote", "cluster", "distributed", "s3", "mysql", "postgres", "127.0."];

/// Files, each with the indexes of its chosen queries.
type Sample = Vec<(PathBuf, Vec<usize>)>;

/// The sample is read from `file`. If there is none, it is chosen and written there.
pub async fn run(file: &Path, measures: bool, mut record: impl FnMut(&TestOutcome)) {
    let corpus = PathBuf::from(env::var_os("CHPERF_CORPUS").expect("CHPERF_CORPUS is set"));
    if !file.exists() {
        fs::write(file, serde_json::json!(choose(&corpus).await).to_string())
            .expect("a writable file");
    }
    let sample: Sample =
        serde_json::from_slice(&fs::read(file).expect("a file")).expect("a sample");
    if !measures {
        return;
    }
    let (_load, mut tally) = (Load::start(), Tally::default());
    for (path, indexes) in sample {
        let plan = XmlTest::read(&corpus.join(&path)).plan.expect("a test that was read before");
        let reference = Some(SideConfig::default());
        let test = run_once(
            &plan,
            RunConfig { reference, queries_to_run: Some(indexes), ..RunConfig::default() },
        )
        .await;
        let verdicts: Vec<_> =
            test.queries.iter().map(|query| (query.index, query.verdict)).collect();
        eprintln!("{}: {verdicts:?}", path.display());
        tally.add(&test);
        record(&test);
    }
    println!("{HEADER}\n| loaded | unchanged, corpus | auto | {} |", tally.cells(None));
}

/// Goes through the files in a seeded order, and keeps the queries that read and are quick enough.
async fn choose(corpus: &Path) -> Sample {
    let folders = ["2022", "2026"].map(|year| fs::read_dir(corpus.join(year)).expect("a folder"));
    let mut files: Vec<_> =
        folders.into_iter().flatten().flatten().map(|file| file.path()).collect();
    files.sort();
    let mut random = StdRng::seed_from_u64(1);
    files.shuffle(&mut random);

    let (mut sample, mut texts) = (Sample::new(), std::collections::HashSet::new());
    for path in files {
        let Some(plan) = XmlTest::read(&path).plan.filter(is_local) else { continue };
        let mut indexes: Vec<_> =
            (0..plan.queries.len()).filter(|&at| !plan.queries[at].writes()).collect();
        indexes.shuffle(&mut random);
        indexes.truncate(QUERIES_OF_A_FILE);
        if indexes.is_empty() {
            continue;
        }
        let rules = Rules { max_runs: Some(0), prewarm_limit: LONGEST_QUERY, ..Rules::default() };
        let (queries_to_run, test_budget) = (Some(indexes), Some(LONGEST_TRIAL));
        let trial = run_once(
            &plan,
            RunConfig { rules, queries_to_run, test_budget, ..RunConfig::default() },
        )
        .await;
        let quick = trial.queries.iter().filter(|query| query.verdict != Verdict::Error);
        let chosen: Vec<_> = quick
            .filter(|query| texts.insert(query.text.clone()))
            .map(|query| query.index)
            .collect();
        if !chosen.is_empty() {
            sample.push((path.strip_prefix(corpus).expect("a file of the corpus").into(), chosen));
        }
        eprintln!("{} queries chosen, after {}", texts.len(), plan.name);
        if texts.len() >= QUERIES {
            break;
        }
    }
    sample
}

fn is_local(plan: &Plan) -> bool {
    let text = plan.to_json().to_lowercase();
    plan.requires.is_empty()
        && plan.attributes.max_query_time.is_none()
        && plan.queries.iter().all(|query| matches!(query.body, Body::Sql(_)))
        && !TUNED_ON.contains(&plan.name.as_str())
        && !REMOTE.iter().any(|word| text.contains(word))
}

async fn run_once(plan: &Plan, config: RunConfig) -> TestOutcome {
    let mut runner = Runner::new(config);
    let outcome = runner.run(plan, &mut |_| {}).await;
    runner.finish().await;
    outcome
}
