//! How often a known slowdown is found, how often a false alarm is raised, and how long that
//! takes, on two embedded engines.

mod calibrate;
mod cases;
mod corpus;
mod engines;
mod load;
mod queries;
mod recording;
mod replay;
mod tally;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cases::{Case, Set, Test};
use clap::{Parser, ValueEnum};
use engines::Engines;
use perf_runtime::internal::measure::{MethodChoice, Rules};
use perf_runtime::internal::runner::RunConfig;
use perf_runtime::internal::stats::Rounds;
use recording::RecordedTest;
use replay::Replay;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tally::{Comparison, Tally};

/// A recording holds at least this many rounds alone, and more where the rule asks for them.
const RECORDED_ROUNDS_ALONE: usize = 4;
const MOST_RECORDED_ROUNDS: usize = 80;
const RECORDING_BUDGET: Duration = Duration::from_secs(3);

#[derive(Parser)]
struct Args {
    #[arg(default_value = "live")]
    action: Action,
    /// Where the chosen queries, their sizes, their table and the recording are kept
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/verdicts"))]
    folder: PathBuf,
    #[arg(long, default_value = "test")]
    set: Set,
    /// Only these cases
    #[arg(long, value_delimiter = ',')]
    case: Vec<Case>,
    #[arg(long, value_delimiter = ',', default_value = "quiet,loaded")]
    machine: Vec<Machine>,
    /// How often to go through the queries, each time on new engine processes
    #[arg(long, default_value = "1")]
    passes: usize,
    /// Take only one file of the corpus in this many
    #[arg(long, default_value = "1")]
    every: usize,
    /// Passed by `cargo bench`. Without it nothing is measured, so `cargo test --benches` is quick.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
    /// Add raw rounds to the recording
    Record,
    /// Give the verdicts that the recorded rounds lead to
    Replay,
    /// Give the verdicts of ordinary runs
    Live,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Machine {
    Quiet,
    Loaded,
}

fn main() {
    perf_runtime::internal::side::serve_if_engine();
    let args = Args::parse();
    if args.bench {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("a runtime").block_on(run(args));
    }
}

async fn run(args: Args) {
    let folder = args.folder.join(name(args.set));
    fs::create_dir_all(&folder).expect("a writable folder");
    let recording = folder.join("recording.jsonl");
    let cases = if args.case.is_empty() { Case::value_variants() } else { &args.case };
    if args.action != Action::Record {
        println!("{}", tally::HEADER);
    }
    if args.action == Action::Replay {
        let recorded = recording::read(&recording);
        return cases.iter().for_each(|&case| replay(case, &recorded, &args.machine));
    }
    let engines = Engines::prepare(&args.folder).await;
    for &case in cases {
        let tests = case.tests(args.set, &folder, &engines).await;
        let tests = Vec::from_iter(tests.iter().step_by(args.every));
        for &machine in &args.machine {
            let _load = (machine == Machine::Loaded).then(load::Load::start);
            let passes = tests.iter().copied().cycle().take(tests.len() * args.passes);
            match args.action {
                Action::Record => record(&engines, case, machine, passes, &recording).await,
                _ => print(&name(case), machine, &live(&engines, case, passes).await),
            }
        }
    }
}

async fn record(
    engines: &Engines,
    case: Case,
    machine: Machine,
    tests: impl Iterator<Item = &Test>,
    path: &Path,
) {
    let mut file = File::options().create(true).append(true).open(path).expect("a writable file");
    for test in tests {
        let outcome = engines.run(test, recording_config(case)).await;
        let recorded = RecordedTest::of(&name(case), &name(machine), &outcome);
        writeln!(file, "{}", serde_json::json!(recorded)).expect("room on the disk");
    }
}

fn replay(case: Case, recorded: &[RecordedTest], machines: &[Machine]) {
    let tests = Vec::from_iter(recorded.iter().filter(|test| test.case == name(case)));
    let as_recorded = (name(case), Replay { threshold: case.threshold(), factor: 1.0 });
    // Multiplying the recorded times tries a slowdown on many more queries than can be calibrated.
    let scaled = [("corpus, times 1.1", 0.05, 1.1), ("corpus, times 1.03", 0.02, 1.03)]
        .map(|(label, threshold, factor)| (label.to_owned(), Replay { threshold, factor }));
    let scaled = scaled.into_iter().filter(|_| case == Case::Corpus);
    for (label, replay) in [as_recorded].into_iter().chain(scaled) {
        for &machine in machines {
            print(&label, machine, &replay.tally(&tests, &name(machine)));
        }
    }
}

/// Runs the tests as a user would. For the corpus, `classic` takes turns with that, for its time.
async fn live(engines: &Engines, case: Case, tests: impl Iterator<Item = &Test>) -> Tally {
    let config = |method| {
        let rules = Rules { method, threshold: Some(case.threshold()), ..Rules::default() };
        RunConfig { rules, ..RunConfig::default() }
    };
    let mut tally = Tally::default();
    for test in tests {
        let outcome = engines.run(test, config(MethodChoice::Auto)).await;
        tally.time += outcome.elapsed;
        for query in &outcome.queries {
            tally.add(Comparison {
                query: format!("{} {}", outcome.name, query.index),
                verdict: query.verdict,
                change: query.change,
                interval: query.interval,
                pairs: Rounds::of_each_pair(&query.sides).len(),
                ran_out: false,
            });
        }
        if case == Case::Corpus {
            tally.classic_time += engines.run(test, config(MethodChoice::Classic)).await.elapsed;
        }
    }
    tally
}

fn print(case: &str, machine: Machine, tally: &Tally) {
    if let Some(cells) = tally.cells() {
        println!("| {case} | {} | {cells} |", name(machine));
    }
}

fn recording_config(case: Case) -> RunConfig {
    let rules = Rules {
        threshold: Some(case.threshold()),
        runs: Some(case.recorded_rounds()),
        runs_alone: RECORDED_ROUNDS_ALONE,
        max_runs: Some(MOST_RECORDED_ROUNDS),
        query_budget: RECORDING_BUDGET,
        inspect: false,
        ..Rules::default()
    };
    RunConfig { rules, skip_confirmation: true, ..RunConfig::default() }
}

fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("a named value").get_name().to_owned()
}

/// Reads the value from `file`. If there is none yet, it is made and written there.
async fn kept<T: Serialize + DeserializeOwned>(file: &Path, make: impl Future<Output = T>) -> T {
    if !file.exists() {
        fs::write(file, serde_json::json!(make.await).to_string()).expect("a writable file");
    }
    serde_json::from_slice(&fs::read(file).expect("a file")).expect("what was written")
}
