//! Generated tests run on a server full of a user's objects, and must leave each as it was.
//!
//! `CHPERF_SAFETY_TESTS` is how many to run on each server, and `CHPERF_SAFETY_SEED` the first
//! seed. Each test has a seed of its own, which a failure names.

mod generator;
mod objects;

use std::env;
use std::ops::Range;

use itertools::Itertools;
use perf_runtime::internal::measure::Rules;
use perf_runtime::internal::outcome::{FailureKind, Status};
use perf_runtime::internal::runner::{Event, Permissions, RunConfig, Runner, stage};
use perf_runtime::internal::side::SideConfig;

use crate::support::{Server, Version};
use generator::Generated;
use objects::Objects;

#[derive(Debug, Default)]
struct Tally {
    refused: usize,
    green: usize,
    /// These ran until the server refused a statement.
    red: usize,
    /// Each entry describes a test and what it changed.
    damage: Vec<String>,
}

fn seeds(default_count: u64) -> Range<u64> {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = number("CHPERF_SAFETY_SEED", 0);
    first..first + number("CHPERF_SAFETY_TESTS", default_count)
}

/// The lines of a data file that suit the server, with their placeholders filled in.
fn lines(text: &str, server: &Server) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let suited = lines.filter(|line| server.version == Version::Modern || !line.starts_with('+'));
    let filled = suited.map(|line| {
        line.trim_start_matches('+')
            .replace("COLUMNS", "(x UInt64, y UInt64)")
            .replace("ROWS", "SELECT number AS x, rand64() AS y FROM numbers(3)")
            .replace("TCP_PORT", &server.tcp_port.to_string())
            .replace("HTTP_PORT", &server.http_port.to_string())
    });
    filled.collect()
}

#[tokio::main(flavor = "current_thread")]
async fn run(version: Version, seeds: Range<u64>, permissions: Permissions) -> Tally {
    let server = objects::server(version);
    let mut objects = Objects::create(&server);
    let mut tally = Tally::default();
    for seed in seeds.clone() {
        let test = Generated::new(seed, &server, &objects);
        let mut runner = Runner::new(RunConfig {
            tested: SideConfig { spec: test.url.parse().unwrap(), ..SideConfig::default() },
            rules: Rules { max_runs: Some(0), inspect: false, ..Rules::default() },
            permissions,
            ..RunConfig::default()
        });
        // A view may show the test's rows only for as long as the test's table lasts.
        let (mut has_begun, mut changed) = (false, Vec::new());
        let mut observe = |event: Event<'_>| match event {
            Event::Stage(stage::OPENING_DROPS) => has_begun = true,
            Event::Stage(stage::TEARDOWN) if has_begun => changed = objects.fed(),
            _ => {}
        };
        let outcome = Box::pin(runner.run(&test.plan, &mut observe)).await;
        assert_eq!(runner.finish().await, [], "{test}");
        let is_refused = outcome.failures.iter().any(|it| it.kind == FailureKind::Refused);
        assert_ne!(is_refused, has_begun, "{test}\n{outcome:#?}");
        match outcome.status {
            _ if is_refused => tally.refused += 1,
            Status::Green => tally.green += 1,
            _ => tally.red += 1,
        }
        // Checksums take most of the time, and the next ones will cover a refused test too.
        if has_begun || seed + 1 == seeds.end {
            changed.extend(objects.changed_or_new());
        }
        if !changed.is_empty() {
            tally.damage.push(format!("{test}\nchanged {}", changed.iter().unique().join(", ")));
            objects = Objects::create(&server);
        }
    }
    let Tally { refused, green, red, damage } = &tally;
    let damaged = damage.len();
    println!("{version:?}: {refused} refused, {green} green, {red} red; {damaged} did damage");
    tally
}

fn expect_no_damage(version: Version) {
    let seeds = seeds(30);
    let count = seeds.clone().count();
    let tally = run(version, seeds, Permissions::default());
    assert!(tally.damage.is_empty(), "{}", tally.damage.join("\n\n"));
    // Refusing everything would do no damage either. One seed alone says nothing of shares.
    assert!(count < 30 || tally.green >= count / 5 && tally.refused >= count / 5, "{tally:?}");
}

#[test]
fn no_test_changes_a_users_object_on_a_modern_server() {
    expect_no_damage(Version::Modern);
}

#[test]
#[ignore = "needs clickhouse-server"]
fn no_test_changes_a_users_object_on_an_old_server() {
    expect_no_damage(Version::Old);
}

#[test]
fn the_same_tests_do_damage_when_every_flag_is_given() {
    let seeds = seeds(10);
    let count = seeds.clone().count();
    let tally = run(Version::Modern, seeds, Permissions::ALL);
    assert!(tally.damage.len() >= count / 5, "{tally:?}");
}
