//! What the workload driver costs, how fast it loads, and how far its verdicts can be trusted.

mod bare;
mod driver;
mod load;
mod rate;
#[path = "../../tests/cli/support/mod.rs"]
pub mod support;
mod verdicts;

use clap::{Parser, ValueEnum};
use perf_runtime::internal::side::Session;
use perf_runtime::internal::workload::{Driver, Job, Phase, Summary, Table, connect};

#[derive(Parser)]
struct Args {
    #[arg(long, value_delimiter = ',', default_value = "driver,memory,rate,load,verdicts")]
    part: Vec<Part>,
    /// The share of the full number of operations, records and runs
    #[arg(long, default_value_t = 1.0)]
    size: f64,
    /// Do this many operations and print the peak memory: `memory` needs a new process for each.
    #[arg(long, hide = true)]
    peak_after: Option<u64>,
    /// Passed by `cargo bench`. Without it nothing is measured, so `cargo test --benches` is quick.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Operations a second on one core, with a `Db` that does nothing
    Driver,
    /// Peak memory as operations grow tenfold
    Memory,
    /// Queries a second on Debian's server, beside `clickhouse-benchmark`
    Rate,
    /// A million records beside one bulk INSERT
    Load,
    /// Identical sides 20 times, and a worse schema
    Verdicts,
}

fn main() {
    perf_runtime::internal::side::serve_if_engine();
    let args = Args::parse();
    if let Some(operations) = args.peak_after {
        return driver::print_peak(operations);
    }
    let scaled = |full: u64| (full as f64 * args.size).ceil() as u64;
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    for part in args.part.iter().filter(|_| args.bench) {
        match part {
            Part::Driver => driver::speed(scaled(5_000_000)),
            Part::Memory => driver::memory(scaled(1_000_000)),
            Part::Rate => runtime.block_on(rate::compare(scaled(500))),
            Part::Load => runtime.block_on(load::compare(scaled(1_000_000))),
            Part::Verdicts => runtime.block_on(verdicts::count(scaled(20))),
        }
    }
}

/// Creates the table if it is absent, and connects the workers.
async fn driver_on(session: &mut Session, table: &Table, properties: &str) -> Driver {
    let job = Job::parse(properties).expect("good properties");
    session.execute(&table.create_statement(&job)).await.expect("a table");
    connected(session, table, properties).await
}

async fn connected(session: &Session, table: &Table, properties: &str) -> Driver {
    let job = Job::parse(properties).expect("good properties");
    let connections = connect(session, table, job.workers()).await.expect("connections");
    Driver::new(job, connections, 0).expect("workers")
}

/// A failed call must not count as a quick one.
async fn run(driver: &mut Driver, phase: fn(&Driver) -> Phase) -> Summary {
    let summary = driver.run(phase(driver)).await.expect("no panic");
    assert_eq!(summary.measurements.failures(), [""; 0]);
    summary
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
