//! The time and memory of `chperf capture`, as its log and its sample grow.

#[path = "../tests/cli/support/mod.rs"]
pub mod support;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use clap::Parser;
use serde_json::json;
use support::{Sandbox, Server};

const SCHEMA: &str = include_str!("../tests/cli/capture/shop/schema.sql");
const LOG: &str = include_str!("../tests/cli/capture/shop/query_log.jsonl");

#[derive(Parser)]
struct Args {
    /// The rows of each log; each is the baseline of the next
    #[arg(long, value_delimiter = ',', default_value = "100000,1000000")]
    log_rows: Vec<u64>,
    /// The rows of each sample, which is a quarter of its table
    #[arg(long, value_delimiter = ',', default_value = "300000,3000000")]
    sample_rows: Vec<u64>,
    /// Passed by `cargo bench`. Without it nothing is measured, so `cargo test --benches` is quick.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy)]
struct Cost {
    time: Duration,
    /// The highest sum of the resident memory of chperf and its engine, in MB.
    memory: f64,
    /// The same without mapped files, which are mostly ClickHouse's own code.
    anonymous_memory: f64,
}

fn main() {
    let Args { log_rows, sample_rows, bench } = Args::parse();
    if !bench {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("schema.sql", SCHEMA);
    for (title, is_distinct) in [("log of 20 queries", false), ("log of distinct queries", true)] {
        series(title, &log_rows, |rows| {
            write_log(&sandbox, rows, is_distinct);
            capture(&sandbox, &["--schema=schema.sql", "--query-log=log.jsonl", "--top=20"])
        });
    }
    let server = Server::modern();
    sandbox.write(
        "log.jsonl",
        json!({"query": "SELECT max(url) FROM t", "query_duration_ms": 1}).to_string(),
    );
    series("sample", &sample_rows, |rows| {
        server.query(&format!(
            "CREATE OR REPLACE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT number AS id, \
             intHash32(id) AS user, concat('https://example.org/', toString(user)) AS url \
             FROM numbers({})",
            4 * rows
        ));
        capture(
            &sandbox,
            &[&server.url_as("reader"), "--query-log=log.jsonl", &format!("--sample={rows}")],
        )
    });
}

fn series(title: &str, sizes: &[u64], measure: impl Fn(u64) -> Cost) {
    let mut baseline = None;
    for &rows in sizes.iter().filter(|rows| **rows > 0) {
        let cost @ Cost { time, memory, anonymous_memory } = measure(rows);
        let ratios = baseline.replace(cost).map(|before: Cost| {
            let (time, memory) = (time.div_duration_f64(before.time), memory / before.memory);
            format!("; {time:.1} times the time and {memory:.2} times the memory of the last")
        });
        let ratios = ratios.unwrap_or_default();
        println!(
            "{title}, {rows} rows: {time:.1?}, {memory:.0} MB ({anonymous_memory:.0} MB anonymous){ratios}"
        );
    }
}

/// The shop's queries in turn. A name of its own makes a query distinct from all others.
fn write_log(sandbox: &Sandbox, rows: u64, is_distinct: bool) {
    let mut log = BufWriter::new(File::create(sandbox.path("log.jsonl")).unwrap());
    for (number, line) in (0..rows).zip(LOG.lines().cycle()) {
        let letters =
            (0..5).map(|place| char::from(b'a' + (number / 26_u64.pow(place) % 26) as u8));
        let name = if is_distinct { letters.collect() } else { String::new() };
        let (before, after) = line.split_at(line.find("SELECT").unwrap());
        writeln!(log, "{before}WITH {number} AS run_{name} {after}").unwrap();
    }
    log.flush().unwrap();
}

fn capture(sandbox: &Sandbox, args: &[&str]) -> Cost {
    let started = Instant::now();
    let mut command = sandbox.command(&["capture", "--out=folder"]);
    let mut child = command.args(args).stdout(Stdio::null()).spawn().unwrap();
    let (mut memory, mut anonymous_memory) = (0_f64, 0_f64);
    while child.try_wait().unwrap().is_none() {
        memory = memory.max(megabytes(child.id(), "VmRSS:"));
        anonymous_memory = anonymous_memory.max(megabytes(child.id(), "RssAnon:"));
        std::thread::sleep(Duration::from_millis(10));
    }
    let time = started.elapsed();
    fs::remove_dir_all(sandbox.path("folder")).expect("the capture wrote its folder");
    Cost { time, memory, anonymous_memory }
}

/// A field of `/proc/PID/status`, summed over the process and its children.
fn megabytes(pid: u32, field: &str) -> f64 {
    let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let kibibytes = |line: &str| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok();
    let own: f64 = read("status").lines().find_map(kibibytes).unwrap_or_default();
    let children = read(&format!("task/{pid}/children"));
    let children = children.split_whitespace().flat_map(str::parse);
    own * 1024e-6 + children.map(|child| megabytes(child, field)).sum::<f64>()
}
