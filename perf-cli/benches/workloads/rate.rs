//! Queries a second beside `clickhouse-benchmark`: the same query, server and concurrency.

use std::fs::File;

use perf_runtime::internal::plan::Role;
use perf_runtime::internal::side::{Session, SessionConfig, Side, SideConfig};
use perf_runtime::internal::workload::{Driver, Table};
use serde_json::Value;

use crate::bare::QUERIES;
use crate::support::{Ran, Sandbox, Server};
use crate::{connected, driver_on, median, run};

/// The clients take turns, so that a slow moment of the machine meets them all.
const ROUNDS: usize = 9;

/// Each client sends `count` queries in each round.
pub async fn compare(count: u64) {
    let server = Server::start();
    let mut sessions = [session(&server.tcp()).await, session(&server.http()).await];
    let table = Table { database: None, name: "usertable".into() };
    run(&mut driver_on(&mut sessions[1], &table, "recordcount=10000").await, Driver::load).await;

    println!(
        "\n| query | clients | clickhouse-benchmark, a second | tcp:// over it | http:// over it |"
    );
    println!("|---|---|---|---|---|");
    for (name, query) in QUERIES {
        for clients in [1, 4] {
            let properties = format!(
                "db=bare query={name} recordcount=1 updateproportion=0 \
                 threadcount={clients} operationcount={count}"
            );
            let (mut baselines, mut ratios) = (Vec::new(), [Vec::new(), Vec::new()]);
            for _ in 0..ROUNDS {
                let baseline = clickhouse_benchmark(&server, query, clients, count);
                baselines.push(baseline);
                for (session, ratios) in sessions.iter().zip(&mut ratios) {
                    let mut driver = connected(session, &table, &properties).await;
                    let summary = run(&mut driver, Driver::transactions).await;
                    ratios.push(summary.throughput() / baseline);
                }
            }
            let (baseline, [tcp, http]) = (median(baselines), ratios.map(median));
            println!("| {name} | {clients} | {baseline:.0} | {tcp:.2} | {http:.2} |");
        }
    }
}

async fn session(url: &str) -> Session {
    let config = SideConfig { spec: url.parse().expect("a URL"), ..SideConfig::default() };
    let side = Side::start(Role::Tested, config).await.expect("the server");
    side.session(SessionConfig::default()).await.expect("a session")
}

/// The rate that it reports, which leaves out the time it takes to start.
fn clickhouse_benchmark(server: &Server, query: &str, clients: usize, count: u64) -> f64 {
    let sandbox = Sandbox::new();
    let input = File::open(sandbox.write("query", format!("{query}\n"))).expect("the query");
    let words = format!(
        "--host 127.0.0.1 --port {} --concurrency {clients} --iterations {count} --delay 0 \
         --json report.json",
        server.tcp_port
    );
    let mut command = sandbox.program("clickhouse-benchmark");
    let ran = Ran::of(command.args(words.split(' ')).stdin(input)).expect_code(0);
    let report: Value = serde_json::from_str(&sandbox.read("report.json")).expect("JSON");
    assert_eq!(report["statistics"]["num_queries"], count, "{ran}");
    report["statistics"]["QPS"].as_f64().expect("a rate")
}
