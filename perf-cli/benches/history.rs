//! How long the first `chperf history show` takes, when it must take in a queue of runs.

#[path = "../tests/cli/support/mod.rs"]
pub mod support;

use std::time::{Duration, Instant};

use clap::Parser;
use jiff::SignedDuration;
use perf_runtime::internal::history::{self, Location};
use perf_runtime::internal::outcome::Report;
use perf_runtime::internal::store;
use support::Sandbox;

/// One real run of these queries is copied, with all its samples and events.
const QUERIES: &str = "SELECT sum(number) FROM numbers(1000000);
    SELECT uniq(number % 1000) FROM numbers(1000000);
    SELECT number FROM numbers(1000000) ORDER BY number DESC LIMIT 10";
const BETWEEN_RUNS: SignedDuration = SignedDuration::from_hours(1);

#[derive(Parser)]
struct Args {
    /// The lengths of the queues; each is the baseline of the next
    #[arg(long, value_delimiter = ',', default_value = "100,1000,10000")]
    runs: Vec<u32>,
    /// The report.json to copy [default: that of a new run of three queries]
    #[arg(long)]
    report: Option<std::path::PathBuf>,
    /// Passed by `cargo bench`. Without it nothing is measured, so `cargo test --benches` is quick.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Args { runs, report, bench } = Args::parse();
    if !bench {
        return;
    }
    let sandbox = Sandbox::new();
    let report = report.unwrap_or_else(|| {
        sandbox.write("sample.sql", QUERIES);
        sandbox.chperf(&["run", "sample.sql", "--max-runs=10", "--no-confirm", "--history=off"]);
        sandbox.path("out")
    });
    let report = store::read(&report).expect("a report");
    let mut baseline = None;
    for count in runs {
        let folder = count.to_string();
        enqueue(&Location::Folder(sandbox.path(&folder)), report.clone(), count);
        let history = |args: &[&str]| {
            sandbox.chperf(&[&["history"], args, &["--history", &folder]].concat()).expect_code(0)
        };
        let [first, second] = [(); 2].map(|()| {
            let started = Instant::now();
            history(&["show"]);
            started.elapsed()
        });
        let stored = history(&["sql", "SELECT uniqExact(run_id), count() FROM raw_runs"]).stdout;
        let rows = stored.trim().strip_prefix(&format!("{count}\t")).expect("every run is stored");
        let ratio = baseline.replace((count, first)).map(|(fewer, time): (u32, Duration)| {
            format!(", {:.1} times that of {fewer} runs", first.div_duration_f64(time))
        });
        let ratio = ratio.unwrap_or_default();
        println!("{count} runs, {rows} raw rows: first show {first:.2?}{ratio}; next {second:.2?}");
    }
}

fn enqueue(location: &Location, mut report: Report, count: u32) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().expect("a runtime");
    for _ in 0..count {
        let id = format!("{:016x}", rand::random::<u64>());
        report.tests.iter_mut().for_each(|test| test.run.clone_from(&id));
        report.runs[0].id = id;
        report.runs[0].started += BETWEEN_RUNS;
        runtime.block_on(history::record(location, &report)).expect("a writable folder");
    }
}
