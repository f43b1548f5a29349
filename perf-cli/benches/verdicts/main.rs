//! How often each method finds a known slowdown, how often it raises a false alarm, and how long
//! it takes, on two embedded engines.

mod calibrate;
mod corpus;
mod engines;
mod load;
mod queries;
mod tally;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use calibrate::{Calibrated, Slowdown};
use clap::{Parser, ValueEnum};
use engines::Engines;
use perf_runtime::internal::measure::{MethodChoice, Rules};
use perf_runtime::internal::outcome::TestOutcome;
use perf_runtime::internal::runner::RunConfig;
use tally::Tally;

#[derive(Parser)]
struct Args {
    /// Use the queries that the rules were tuned on
    #[arg(long)]
    tuning: bool,
    /// Only these cases, such as `unchanged` or `+10%`
    #[arg(long, value_delimiter = ',')]
    case: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "classic,paired,auto")]
    method: Vec<MethodChoice>,
    #[arg(long, value_delimiter = ',', default_value = "quiet,loaded")]
    machine: Vec<Machine>,
    /// How often `auto` goes through the queries, in place of each case's own number
    #[arg(long)]
    passes: Option<usize>,
    /// Count false alarms on a sample of ClickHouse's tests in CHPERF_CORPUS instead. The sample
    /// is kept in this file; with `--passes 0` it is only chosen
    #[arg(long, value_name = "FILE")]
    corpus: Option<PathBuf>,
    /// Write every outcome there, a line of JSON for each pass
    #[arg(long)]
    record: Option<PathBuf>,
    /// Passed by `cargo bench`. Without it nothing is measured, so `cargo test --benches` is quick.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Machine {
    Quiet,
    Loaded,
}

struct Case {
    name: &'static str,
    slowdown: Slowdown,
    threshold: f64,
    /// For `auto`.
    passes: usize,
    /// The other methods join one pass in this many, so that they meet the same spells of the machine.
    others_every: Option<usize>,
}

const fn case(
    name: &'static str,
    slowdown: Slowdown,
    passes: usize,
    others_every: Option<usize>,
) -> Case {
    Case { name, slowdown, threshold: 0.05, passes, others_every }
}

const CASES: [Case; 7] = [
    case("+10%", Slowdown::Work(0.10), 4, Some(2)),
    Case { threshold: 0.03, ..case("+5% at threshold 3", Slowdown::Work(0.05), 2, None) },
    case("+10% waiting", Slowdown::Waiting(0.10), 2, None),
    case("unchanged", Slowdown::None, 50, Some(10)),
    case("+3%", Slowdown::Work(0.03), 1, Some(1)),
    case("+5%", Slowdown::Work(0.05), 1, Some(1)),
    case("+20%", Slowdown::Work(0.20), 1, Some(1)),
];

struct Row {
    method: MethodChoice,
    label: String,
    tally: Tally,
}

impl Row {
    fn is_auto(&self) -> bool {
        self.method == MethodChoice::Auto
    }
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
    let mut file = args.record.as_ref().map(|path| File::create(path).expect("a writable file"));
    let mut record = |case: &str, test: &TestOutcome| {
        if let Some(file) = &mut file {
            let line = serde_json::json!({ "case": case, "test": test });
            writeln!(file, "{line}").expect("room on the disk");
        }
    };
    if let Some(sample) = &args.corpus {
        return corpus::run(sample, args.passes != Some(0), |test| record("corpus", test)).await;
    }
    let engines = Engines::prepare().await;
    let templates = if args.tuning { queries::TUNING } else { queries::REPORT };
    let mut queries = calibrate::calibrate(&engines, templates).await;
    for Calibrated { template, size, time, slope } in &queries {
        eprintln!(
            "{:20} n = {size:9}  {time:7.1?}  twice the size: {:+.0}%",
            template.name,
            slope * 100.0
        );
    }

    println!("{}", tally::HEADER);
    let chosen =
        |case: &&Case| args.case.is_empty() || args.case.iter().any(|name| name == case.name);
    for case in CASES.iter().filter(chosen) {
        for &machine in &args.machine {
            let mut rows = rows(&args, case, machine);
            let passes = args.passes.unwrap_or(case.passes);
            for pass in 0..passes {
                if matches!(case.slowdown, Slowdown::Waiting(_)) {
                    calibrate::time_again(&engines, &mut queries).await;
                }
                let _load = (machine == Machine::Loaded).then(load::Load::start);
                let others_too = case.others_every.is_some_and(|every| pass % every == 0);
                for row in rows.iter_mut().filter(|row| others_too || row.is_auto()) {
                    let test = go_through(&engines, &queries, case, row.method).await;
                    row.tally.add(&test);
                    record(&row.label, &test);
                }
            }
            let classic = rows.iter().find(|row| row.method == MethodChoice::Classic);
            for Row { label, tally, .. } in &rows {
                println!("| {label} | {} |", tally.cells(classic.map(|row| &row.tally)));
            }
        }
    }
}

fn rows(args: &Args, case: &Case, machine: Machine) -> Vec<Row> {
    let row = |&method| {
        let label = format!("{machine:?} | {} | {method:?}", case.name).to_lowercase();
        Row { method, label, tally: Tally::default() }
    };
    args.method.iter().map(row).filter(|row| case.others_every.is_some() || row.is_auto()).collect()
}

async fn go_through(
    engines: &Engines,
    queries: &[Calibrated],
    case: &Case,
    method: MethodChoice,
) -> TestOutcome {
    let rules = Rules { method, threshold: Some(case.threshold), ..Rules::default() };
    let statements = queries.iter().map(|query| query.statement(case.slowdown)).collect();
    engines.run(RunConfig { rules, ..RunConfig::default() }, statements).await
}
