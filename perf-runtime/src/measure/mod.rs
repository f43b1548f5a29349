//! Times one query on both sides and judges it.
#![allow(unused)]

use std::time::Duration;

use crate::outcome::QueryOutcome;
use crate::plan::{Plan, Sides};
use crate::side::Session;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum MethodChoice {
    #[default]
    Auto,
    Duet,
    Paired,
    Classic,
}

/// How the table of red and green is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reading {
    #[default]
    Ordinary,
    /// `--nightly`, and `chperf perf-py --long`.
    Lenient,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Purge {
    Disabled,
    AfterFill,
    BeforeEachQuery,
    BeforeEachRun,
}

/// When the classic rule stops.
#[derive(Clone, Debug)]
pub struct ClassicRule {
    pub min_runs: usize,
    pub tau: f64,
    pub cap: usize,
    pub cap_fast: usize,
    pub fast_query: Duration,
}

impl Default for ClassicRule {
    fn default() -> Self {
        ClassicRule {
            min_runs: 5,
            tau: 0.08,
            cap: 7,
            cap_fast: 30,
            fast_query: Duration::from_millis(20),
        }
    }
}

/// How to measure.
#[derive(Clone, Debug)]
pub struct Rules {
    pub method: MethodChoice,
    /// A fraction; the method's default if absent.
    pub threshold: Option<f64>,
    /// Raises the least number of runs.
    pub runs: Option<usize>,
    /// Caps the number of runs; 0 leaves only the prewarm.
    pub max_runs: Option<usize>,
    /// How long one query is measured before it is called `unsure`.
    pub query_budget: Duration,
    pub classic: ClassicRule,
    pub run_limit: Duration,
    pub prewarm_limit: Duration,
    pub reading: Reading,
    /// Compare every reading query's result, not only where the test asks.
    pub compare_results: bool,
    /// For queries with no FORMAT clause; by the kind of the sides if absent.
    pub format: Option<String>,
    /// The method's default if absent.
    pub purge: Option<Purge>,
    /// Whether server-wide steps, such as the purge, may be taken on a server that is not ours.
    pub server_wide: bool,
    /// Whether to run each query once more to learn what it uses.
    pub inspect: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Rules {
            method: MethodChoice::Auto,
            threshold: None,
            runs: None,
            max_runs: None,
            query_budget: Duration::from_secs(30),
            classic: ClassicRule::default(),
            run_limit: Duration::from_secs(15),
            prewarm_limit: Duration::from_secs(180),
            reading: Reading::Ordinary,
            compare_results: false,
            format: None,
            purge: None,
            server_wide: false,
            inspect: true,
        }
    }
}

impl Rules {
    /// The run's threshold, which a test may raise.
    pub fn threshold(&self) -> f64 {
        self.threshold.unwrap_or(if self.method == MethodChoice::Classic { 0.15 } else { 0.05 })
    }
}

/// A test's sessions. The reference is absent if there is none, or if it has dropped out.
pub struct Sessions {
    pub reference: Option<Session>,
    pub tested: Session,
}

/// One query of one test.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub plan: &'a Plan,
    pub index: usize,
    pub rules: &'a Rules,
}

/// Prewarms, times and judges a SQL or shell query. Errors, timeouts and failed expectations are
/// in the outcome's `failures`; a `slower` verdict is not, since that depends on confirmation.
/// The future may be dropped at any point.
pub async fn measure(subject: Subject<'_>, sessions: &mut Sessions) -> QueryOutcome {
    todo!()
}

/// Measures a change again and settles `first`'s verdict and `confirmation`.
pub async fn confirm(
    subject: Subject<'_>,
    sessions: &mut Sessions,
    first: &mut QueryOutcome,
    restarted: bool,
) {
    todo!()
}

/// Empties the allocator's caches on each side where we may, if the rules ask for it at `moment`.
pub async fn purge(rules: &Rules, sessions: &mut Sessions, moment: Purge) {
    todo!()
}
