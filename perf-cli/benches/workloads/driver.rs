//! The driver and the core workload on a `Db` that does nothing.

use std::process::Command;

use perf_runtime::internal::workload::{Driver, Job, Summary, unconnected};

use crate::support::Ran;

const GOAL: f64 = 1e6;
const MIXES: [(&str, &str); 3] = [
    ("reads, uniform", "readproportion=1 updateproportion=0"),
    ("half updates, zipfian", "readproportion=1 updateproportion=1 requestdistribution=zipfian"),
    ("5% inserts, latest", WITH_INSERTS),
];
const WITH_INSERTS: &str = "updateproportion=0 insertproportion=0.05 requestdistribution=latest";

pub fn speed(operations: u64) {
    println!(
        "\n| on one core, no database | operations a second | over a million |\n|---|---|---|"
    );
    for (name, mix) in MIXES {
        let rate = run_on_one_core(operations, mix).throughput();
        println!("| {name} | {rate:.0} | {:.2} |", rate / GOAL);
    }
}

pub fn memory(operations: u64) {
    let peak = |operations: u64| {
        let mut child = Command::new(std::env::current_exe().expect("this program's path"));
        let ran = Ran::of(child.args(["--peak-after", &operations.to_string()])).expect_code(0);
        ran.stdout.trim().parse::<f64>().expect("a number of kB") / 1024.0
    };
    let base = peak(operations);
    println!("\n| operations | peak memory, MiB | over the first |\n|---|---|---|");
    for (operations, peak) in [(operations, base), (operations * 10, peak(operations * 10))] {
        println!("| {operations} | {peak:.1} | {:.2} |", peak / base);
    }
}

pub fn print_peak(operations: u64) {
    run_on_one_core(operations, &format!("{WITH_INSERTS} threadcount=8 measurement.interval=both"));
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("a peak");
    println!("{}", peak.trim_end_matches("kB"));
}

fn run_on_one_core(operations: u64, more: &str) -> Summary {
    let properties = format!("db=bare recordcount=1000000 operationcount={operations} {more}");
    let job = Job::parse(&properties).expect("good properties");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(async {
        let connections = unconnected(job.workers());
        let mut driver = Driver::new(job, connections, 0).expect("workers");
        crate::run(&mut driver, Driver::transactions).await
    })
}
