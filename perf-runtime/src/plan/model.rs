//! A test after every substitution has been expanded.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::Duration;

use itertools::Itertools;

use super::{Dataset, Role, Sides};

pub const MAX_CLIENTS: usize = 1024;
/// The target rates that are allowed, in queries a second.
pub const RATES: RangeInclusive<f64> = 0.01..=1e9;
/// A slice holds each background statement at least once, so this bounds its size.
pub const MAX_BACKGROUND_INTERVAL: u32 = 10_000;

/// One statement as each side runs it, trimmed at both ends.
pub type Statement = Sides<String>;

/// A side runs this in the place of an untimed statement that only the other side has.
pub const NO_STATEMENT: &str = "SELECT 'this side has no statement here'";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub name: String,
    pub long: bool,
    /// Every tag but `long`.
    pub tags: Vec<String>,
    pub attributes: Attributes,
    pub requires: BTreeSet<Requirement>,
    /// The tables of this that the test uses are generated before its setup.
    pub dataset: Option<Dataset>,
    pub settings: BTreeMap<String, String>,
    /// Values for ClickHouse's own `{name:Type}` parameters.
    pub parameters: BTreeMap<String, String>,
    pub failpoints: Vec<Failpoint>,
    pub setup: Vec<Step>,
    /// A query's position here is its index, which history is keyed by.
    pub queries: Vec<Query>,
    pub teardown: Vec<Step>,
    /// If there are any, they are ranked, and their setups and queries run in place of the plan's.
    pub candidates: Vec<Candidate>,
    /// Under `--reference-rev`: the revision lacks this test, so only the tested side runs it.
    pub is_new: bool,
    /// Under `--reference-rev`: what the revision's test has that no statement above holds.
    pub base: Option<Base>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Base {
    /// The test's name in the revision.
    pub name: String,
    /// The reference has these in place of the plan's own.
    pub settings: BTreeMap<String, String>,
    pub parameters: BTreeMap<String, String>,
    /// The name or the text of each query that the test no longer has.
    pub removed: Vec<String>,
}

/// One of the schemas or versions that a test ranks.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub name: String,
    /// The side that it runs on, in place of the tested one.
    pub version: Option<String>,
    pub setup: Vec<Step>,
    /// The steps of `setup` that come from `--init`, whose `SET` and `USE` do not reach the queries.
    pub init: Vec<Step>,
    /// Every candidate has the same queries, though their texts may differ.
    pub queries: Vec<Query>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes {
    /// This test's threshold as a fraction. It applies where it is above the run's threshold.
    pub max_ignored_relative_change: Option<f64>,
    /// The time limit of each statement, in both the prewarm and the timed runs.
    pub max_query_time: Option<Duration>,
    /// The SQL queries run as one load from this many clients.
    pub concurrency: Option<usize>,
    /// The load's target, in queries a second.
    pub rate: Option<f64>,
    pub run_all_queries: bool,
    pub profile_all_queries: bool,
    pub keep_merges_running: bool,
    /// No search is made for the settings behind a regression.
    pub no_diagnose: bool,
    /// The test is not to run on Iceberg tables. XML writes this as `iceberg="0"`.
    pub without_iceberg: bool,
    /// The queries are an application's workload, and their weights say how often each ran.
    pub captured: Option<CapturedData>,
}

/// What the tables of a captured workload hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CapturedData {
    /// The rows are generated.
    StandIn,
    /// The rows are some of the application's own.
    Sample,
}

/// Something that the test needs. Without it, the test is reported as skipped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Requirement {
    S3,
    S3ReadDataset,
    S3PublicData,
    S3Catalog,
    ArrowFlight,
    Keeper,
    Table(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failpoint {
    pub name: String,
    /// Whether it is enabled before setup. Every failpoint is disabled after teardown.
    pub enable: bool,
}

/// A statement of setup or teardown.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    pub sql: Statement,
    /// In this pull request the reference may fail the statement and drop out.
    pub do_not_check_in_pr: Option<NonZeroU32>,
    /// `file:line`, for messages.
    pub origin: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub body: Body,
    /// All expansions of one template share the name, and `values` tells them apart.
    pub name: Option<String>,
    /// The substitutions that this expansion used.
    pub values: BTreeMap<String, String>,
    /// A disabled query keeps its index and is listed, but never runs.
    pub disabled: bool,
    /// Under `--reference-rev`: the revision lacks this query.
    pub is_new: bool,
    /// These statements run before each run of the query, and are not timed.
    pub reset: Vec<Statement>,
    pub expectations: Vec<Expectation>,
    pub share: Share,
    /// `file:line`, for messages.
    pub origin: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// Statements that run in order and whose times are summed.
    Sql(Vec<Statement>),
    Shell(String),
    /// A workload's properties on each side.
    Workload(Sides<BTreeMap<String, String>>),
    Load(Load),
}

/// How often a query runs in a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    /// The clients run it in proportion to this.
    Weight(u32),
    /// One further client runs it once for this many queries of the others.
    Background { every: u32 },
}

/// SQL queries that run together from several clients. No source declares one: the runner makes it
/// from the queries that it has selected.
#[derive(Clone, Debug, PartialEq)]
pub struct Load {
    pub clients: usize,
    /// The target in queries a second, over all clients.
    pub rate: Option<f64>,
    /// Each query, with its index in the test.
    pub members: Vec<(usize, Query)>,
}

/// What must hold on the tested side for the query to be green.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expectation {
    SameResult,
    /// Reference time over tested time is at least this.
    Speedup(f64),
    MaxTime(Duration),
    MaxRowsRead(Limit),
    /// An absolute limit is in bytes.
    MaxPeakMemory(Limit),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Absolute(u64),
    TimesReference(f64),
}

impl Plan {
    pub fn settings_on(&self, role: Role) -> &BTreeMap<String, String> {
        self.base_on(role).map_or(&self.settings, |base| &base.settings)
    }

    pub fn parameters_on(&self, role: Role) -> &BTreeMap<String, String> {
        self.base_on(role).map_or(&self.parameters, |base| &base.parameters)
    }

    fn base_on(&self, role: Role) -> Option<&Base> {
        self.base.as_ref().filter(|_| role == Role::Reference)
    }
}

impl Candidate {
    /// The test as it stands.
    pub fn of(name: &str, test: &Plan) -> Candidate {
        let (setup, queries) = (test.setup.clone(), test.queries.clone());
        Candidate { name: name.to_owned(), version: None, setup, init: Vec::new(), queries }
    }

    pub fn on_version(version: &str, test: &Plan) -> Candidate {
        Candidate { version: Some(version.to_owned()), ..Candidate::of(version, test) }
    }
}

impl Share {
    pub const DEFAULT: Share = Share::Weight(1);

    /// How often the query counts in a total.
    pub fn weight(self) -> u32 {
        if let Share::Weight(weight) = self { weight } else { 1 }
    }

    pub fn is_background(self) -> bool {
        matches!(self, Share::Background { .. })
    }
}

impl Load {
    /// Its queries as a `.sql` file would give them.
    fn text(&self, role: Role) -> String {
        let member = |(_, query): &(usize, Query)| {
            let comment = match query.share {
                Share::DEFAULT => String::new(),
                Share::Weight(weight) => format!("-- chperf: weight {weight}\n"),
                Share::Background { every } => format!("-- chperf: background every {every}\n"),
            };
            comment + &query.text(role)
        };
        self.members.iter().map(member).join(";\n")
    }
}

impl Query {
    pub fn new(body: Body) -> Query {
        Query {
            body,
            name: None,
            values: BTreeMap::new(),
            disabled: false,
            is_new: false,
            reset: Vec::new(),
            expectations: Vec::new(),
            share: Share::DEFAULT,
            origin: None,
        }
    }

    /// The query as one side runs it.
    pub fn text(&self, role: Role) -> String {
        match &self.body {
            Body::Sql(statements) => statements.iter().map(|sql| &sql[role]).join(";\n"),
            Body::Shell(script) => script.clone(),
            Body::Workload(properties) => {
                properties[role].iter().map(|(name, value)| format!("{name}={value}")).join("\n")
            }
            Body::Load(load) => load.text(role),
        }
    }

    /// The queries of a load, or else this one.
    pub fn parts(&self) -> Vec<&Query> {
        match &self.body {
            Body::Load(load) => load.members.iter().map(|(_, query)| query).collect(),
            _ => vec![self],
        }
    }

    /// The SQL of one run: the reset step, and then whatever SQL is timed.
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        let timed = if let Body::Sql(timed) = &self.body { &timed[..] } else { &[] };
        self.reset.iter().chain(timed)
    }

    /// A new query has nothing to be compared with. One that writes runs on both sides all the
    /// same, or the queries after it would find different data.
    pub fn runs_on_the_reference(&self) -> bool {
        !self.is_new || self.writes()
    }

    /// Whether a run may change what the next one finds.
    pub fn writes(&self) -> bool {
        match &self.body {
            Body::Sql(statements) => {
                statements.iter().flat_map(Sides::iter).any(|(_, sql)| crate::sql::writes(sql))
            }
            Body::Shell(_) | Body::Workload(_) => true,
            Body::Load(load) => load.members.iter().any(|(_, query)| query.writes()),
        }
    }
}
