//! Tests that need Arrow Flight or Keeper are skipped on these sides, which have neither.

use perf_runtime::internal::outcome::Status;
use perf_runtime::internal::plan::{Body, Plan, Query, Requirement, Sides};
use perf_runtime::internal::runner::{RunConfig, Runner};

use super::run_suite;
use crate::on_each_server;
use crate::support::{Ran, Sandbox, Server, statuses};

const REPLICATED: &str =
    "CREATE TABLE t (a Int8) ENGINE = ReplicatedMergeTree('/t', 'r') ORDER BY a; SELECT 1";

/// Only Rust can declare these, so the runner is called without a test crate around it.
fn skip_reason(requirement: Requirement, side: &str) -> String {
    let query = Query::new(Body::Sql(vec![Sides::from_fn(|_| "SELECT 1".to_owned())]));
    let plan = Plan { requires: [requirement].into(), queries: vec![query], ..Plan::default() };
    let mut config = RunConfig::default();
    config.tested.spec = side.parse().unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let mut runner = Runner::new(config);
        let outcome = runner.run(&plan, &mut |_| {}).await;
        assert_eq!(runner.finish().await, []);
        assert_eq!(outcome.status, Status::Skipped, "{outcome:?}");
        outcome.skip_reason.unwrap()
    })
}

#[test]
fn the_embedded_engine_skips_by_name() {
    let reason = skip_reason(Requirement::ArrowFlight, "embedded");
    assert!(reason.contains("the tested side has no Arrow Flight"), "{reason}");

    let sandbox = Sandbox::new();
    sandbox.write("suite/a.sql", REPLICATED);
    Ran::of(&mut run_suite(&sandbox)).expect_code(0).expect_text("has no Keeper");
    assert_eq!(statuses(&sandbox.report()), ["a skipped"]);
}

on_each_server!(a_server_skips_by_name);

fn a_server_skips_by_name(server: Server) {
    for (requirement, expected) in [
        (Requirement::ArrowFlight, "has no Arrow Flight"),
        (Requirement::Keeper, "has no Keeper"),
        (Requirement::S3, "only on a side that it starts"),
    ] {
        let reason = skip_reason(requirement, &server.url());
        assert!(reason.contains(expected), "{reason}");
    }
}

#[test]
#[ignore = "needs Debian's clickhouse-server"]
fn an_old_binary_skips_by_name() {
    let reason = skip_reason(Requirement::ArrowFlight, Server::PROGRAM);
    assert!(reason.contains("has no Arrow Flight"), "{reason}");

    let sandbox = Sandbox::new();
    sandbox.write("suite/a.sql", REPLICATED);
    sandbox.write("suite/b.sql", "SELECT 1");
    let ran = Ran::of(run_suite(&sandbox).args(["--reference=none", "--tested", Server::PROGRAM]));
    ran.expect_code(0).expect_text("has no Keeper");
    assert_eq!(statuses(&sandbox.report()), ["a skipped", "b green"]);
}
