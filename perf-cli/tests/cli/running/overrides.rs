//! Measures one query again, on live sides with changed settings.

use std::collections::BTreeMap;
use std::time::Duration;

use perf_runtime::internal::measure::{MethodChoice, PlannedQuery, Rules, Sessions};
use perf_runtime::internal::outcome::{FailureKind, QueryOutcome, Verdict};
use perf_runtime::internal::plan::{Body, Plan, Query, Role, Sides};
use perf_runtime::internal::runner::{Overrides, measure_query};
use perf_runtime::internal::side::{SessionConfig, Side, SideConfig, use_engine_program};

use super::checkpoint::Checkpoint;
use crate::on_each_version;
use crate::support::Version;

const SETTING: &str = "max_block_size";
const CURRENT: &str = "(SELECT value FROM system.settings WHERE name = 'max_block_size')";

fn setting(name: &str, value: &str) -> BTreeMap<String, String> {
    [(name.to_owned(), value.to_owned())].into()
}

fn on_tested(name: &str, value: &str) -> Overrides {
    Sides { reference: BTreeMap::new(), tested: setting(name, value) }
}

/// The setting is 1000 by the test's `SET`, but 2000 on the tested side by its own settings.
async fn open(spec: &str) -> Sessions {
    use_engine_program(env!("CARGO_BIN_EXE_chperf"));
    let open = async |role, settings| {
        let config = SideConfig { spec: spec.parse().unwrap(), settings, ..SideConfig::default() };
        let side = Side::start(role, config).await.unwrap();
        let mut session = side.session(SessionConfig::default()).await.unwrap();
        for sql in ["USE system", "SET max_block_size = 1000", "SET max_threads = 3"] {
            session.execute(sql).await.unwrap();
        }
        session
    };
    let reference = Some(open(Role::Reference, BTreeMap::new()).await);
    Sessions { reference, tested: open(Role::Tested, setting(SETTING, "2000")).await }
}

/// Checks that the sessions are as [`open`] left them, and stops their sides.
async fn expect_unchanged(sessions: Sessions) {
    for (mut session, value) in [(sessions.reference.unwrap(), "1000"), (sessions.tested, "2000")] {
        let rows = session.rows(&format!("SELECT {CURRENT}, currentDatabase()")).await.unwrap();
        assert_eq!(rows, [[value, "system"]]);
        session.side().stop().await;
    }
}

async fn measure(sessions: &mut Sessions, body: Body, overrides: &Overrides) -> QueryOutcome {
    let plan = Plan { queries: vec![Query::new(body)], ..Plan::default() };
    let rules = Rules { method: MethodChoice::Paired, max_runs: Some(2), ..Rules::default() };
    measure_query(PlannedQuery { plan: &plan, index: 0, rules: &rules }, sessions, overrides).await
}

/// The query fails on a side unless it sees this value, and the test's `USE` and other `SET`.
fn expecting(reference: &str, tested: &str) -> Body {
    const THREADS: &str = "(SELECT value FROM settings WHERE name = 'max_threads')";
    let sql = |value| format!("SELECT throwIf({CURRENT} != '{value}' OR {THREADS} != '3')");
    Body::Sql(vec![Sides { reference, tested }.map(sql)])
}

async fn each_side_gets_its_own_overrides(spec: &str) {
    let mut sessions = open(spec).await;
    let both = Sides { reference: setting(SETTING, "3000"), tested: setting(SETTING, "4000") };
    for (overrides, reference, tested) in [
        (on_tested(SETTING, "1000"), "1000", "1000"),
        (both, "3000", "4000"),
        (Overrides::default(), "1000", "2000"),
    ] {
        let outcome = measure(&mut sessions, expecting(reference, tested), &overrides).await;
        assert_eq!((outcome.runs, &outcome.partial_reason), (2, &None), "{outcome:?}");
        assert_eq!(outcome.failures, []);
    }
    let stale = expecting("1000", "2000");
    let outcome = measure(&mut sessions, stale, &on_tested(SETTING, "1000")).await;
    assert_eq!(outcome.verdict, Verdict::Error);
    expect_unchanged(sessions).await;
}

#[tokio::test]
async fn overrides_beat_the_tests_and_the_sides_settings_for_one_measurement() {
    each_side_gets_its_own_overrides("embedded").await;
}

on_each_version!(overrides_reach_a_server_over_both_protocols);

#[tokio::main(flavor = "current_thread")]
async fn overrides_reach_a_server_over_both_protocols(version: Version) {
    let server = version.start();
    each_side_gets_its_own_overrides(&server.http()).await;
    each_side_gets_its_own_overrides(&server.tcp()).await;
}

#[tokio::test]
async fn an_override_that_cannot_apply_is_an_error_and_nothing_is_measured() {
    let mut sessions = open("embedded").await;
    let sql = || expecting("1000", "2000");
    for (body, name, kind, text) in [
        (sql(), "max_blokc_size", FailureKind::Error, "max_blokc_size"),
        (sql(), "database", FailureKind::Refused, "safety checks"),
        (sql(), "readonly", FailureKind::Refused, "safety checks"),
        (Body::Shell("true".into()), SETTING, FailureKind::Refused, "shell query"),
    ] {
        let outcome = measure(&mut sessions, body, &on_tested(name, "0")).await;
        assert_eq!((outcome.verdict, outcome.failures[0].kind), (Verdict::Error, kind));
        assert!(outcome.failures[0].message.contains(text), "{outcome:?}");
        assert!(outcome.sides.tested.samples.is_empty());
    }
    expect_unchanged(sessions).await;
}

#[tokio::test]
async fn a_measurement_that_is_dropped_halfway_leaves_the_sessions_as_they_were() {
    let (mut sessions, gate) = (open("embedded").await, Checkpoint::gate());
    let waiting = Body::Sql(vec![Sides::both(gate.visit("halfway"))]);
    let arrived = tokio::task::spawn_blocking(move || {
        (gate.arrivals.recv_timeout(Duration::from_secs(120)).unwrap(), gate)
    });
    let overrides = Sides::both(setting(SETTING, "3000"));
    let arrived = tokio::select! {
        outcome = measure(&mut sessions, waiting, &overrides) => panic!("{outcome:?}"),
        arrived = arrived => arrived.unwrap(),
    };
    drop(arrived);
    expect_unchanged(sessions).await;
}
