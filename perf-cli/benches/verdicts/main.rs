//! How often each method finds a known slowdown, how often it raises a false alarm, and how long
//! it takes, on two embedded engines.

mod calibrate;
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
    /// For `auto`. The other methods go through once, and only where `every_method` is set.
    passes: usize,
    every_method: bool,
}

const fn case(name: &'static str, slowdown: Slowdown, passes: usize) -> Case {
    Case { name, slowdown, threshold: 0.05, passes, every_method: true }
}

const CASES: [Case; 7] = [
    case("unchanged", Slowdown::None, 50),
    case("+3%", Slowdown::Work(0.03), 1),
    case("+5%", Slowdown::Work(0.05), 1),
    case("+10%", Slowdown::Work(0.10), 4),
    case("+20%", Slowdown::Work(0.20), 1),
    Case {
        threshold: 0.03,
        every_method: false,
        ..case("+5% at threshold 3", Slowdown::Work(0.05), 1)
    },
    Case { every_method: false, ..case("+10% waiting", Slowdown::Waiting(0.10), 1) },
];

fn main() {
    perf_runtime::internal::side::serve_if_engine();
    let args = Args::parse();
    if args.bench {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("a runtime").block_on(run(args));
    }
}

async fn run(args: Args) {
    let mut record = args.record.as_ref().map(|path| File::create(path).expect("a writable file"));
    let engines = Engines::prepare().await;
    let templates = if args.tuning { queries::TUNING } else { queries::REPORT };
    let queries = calibrate::calibrate(&engines, templates).await;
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
            let _load = (machine == Machine::Loaded).then(load::Load::start);
            let mut classic = None;
            for &method in &args.method {
                let passes = match method {
                    MethodChoice::Auto => args.passes.unwrap_or(case.passes),
                    _ if case.every_method => 1,
                    _ => continue,
                };
                let label = format!("{machine:?} | {} | {method:?}", case.name).to_lowercase();
                let mut tally = Tally::default();
                for _ in 0..passes {
                    let rules =
                        Rules { method, threshold: Some(case.threshold), ..Rules::default() };
                    let statements =
                        queries.iter().map(|query| query.statement(case.slowdown)).collect();
                    let test =
                        engines.run(RunConfig { rules, ..RunConfig::default() }, statements).await;
                    tally.add(&test);
                    if let Some(file) = &mut record {
                        writeln!(file, "{}", serde_json::json!({ "case": label, "test": test }))
                            .expect("room on the disk");
                    }
                }
                println!("| {label} | {} |", tally.cells(classic.as_ref()));
                if method == MethodChoice::Classic {
                    classic = Some(tally);
                }
            }
        }
    }
}
