//! What was measured for one query, and the verdict on it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Cause, Failure, Measures, Verdict, seconds};
use crate::plan::{Query, Role, Sides};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryOutcome {
    pub index: usize,
    pub name: Option<String>,
    pub values: BTreeMap<String, String>,
    /// The query as the tested side ran it.
    pub text: String,
    /// The query as the reference ran it, if that differs from `text`.
    pub reference_text: Option<String>,
    /// Under `--reference-rev`: the revision lacks this query.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_new: bool,
    pub verdict: Verdict,
    /// Tested over reference, less one: 0.1 is 10% slower.
    pub change: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub method: Method,
    /// Why the sides did not share a core, although the method allowed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paired_reason: Option<String>,
    /// Timed runs on each side, in all measurements.
    pub runs: usize,
    /// The threshold that applied, as a fraction.
    pub threshold: f64,
    pub evidence: Option<Evidence>,
    /// The interval of the change in wall time of the runs alone, where CPU time decided.
    pub wall_interval: Option<[f64; 2]>,
    /// The estimated standard deviation between pairs of processes, if two or more were measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process_sd: Option<f64>,
    /// The classic rule's noise, `stat_threshold`, over the runs alone.
    pub noise: Option<f64>,
    /// This is absent if there was no change or missed limit to confirm.
    pub confirmation: Option<Confirmation>,
    /// For `unsure`: why there is no verdict, and what would give one.
    pub unsure_reason: Option<String>,
    pub sides: Sides<Measured>,
    /// CPU time, rows read, bytes read and peak memory, where both sides report them.
    pub measures: Measures,
    /// This is absent unless the two sides' results were compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<Results>,
    /// For a workload: throughput and each latency percentile.
    pub metrics: Vec<Metric>,
    /// For a load: the indexes of the queries that its clients ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<usize>,
    /// On stand-in or sampled data: whether the query found any row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched_rows: Option<bool>,
    /// For `partial`: why the reference has no samples.
    pub partial_reason: Option<String>,
    pub cause: Option<Cause>,
    /// Any one of these makes the test red.
    pub failures: Vec<Failure>,
    pub warnings: Vec<String>,
    /// The checks that were asked for and neither passed nor failed. The runner turns them into
    /// warnings, or into failures under `--strict`.
    #[serde(skip)]
    pub undecided: Vec<Failure>,
    /// Whether the verdict still needs a measurement on new processes.
    #[serde(skip)]
    pub wants_restart: bool,
    /// The time from the prewarm to the last run, confirmation included.
    #[serde(with = "seconds")]
    pub elapsed: Duration,
    /// The command that runs just this query again.
    pub rerun: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Duet,
    #[default]
    Paired,
    Classic,
    Workload,
}

/// Which clock decided the verdict, and why that one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// CPU time on a shared core.
    CpuTime,
    /// Wall time, because the method or the query allows nothing else.
    WallTime,
    /// Wall time, because the query spends part of it waiting.
    Waiting,
    /// Wall time, because the sides keep a different number of cores busy.
    Parallelism,
    /// Wall time, because it contradicts CPU time.
    Disagreement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confirmation {
    /// Seen again on restarted engines.
    Confirmed,
    /// It did not hold when measured again; the verdict is that of all measurements together.
    Cleared,
    /// Seen again, but on a server that we cannot restart.
    Unconfirmed,
    /// Not measured again.
    Skipped,
}

/// What the comparison of the two sides' results found, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Results {
    Same,
    /// They could not be compared in full.
    Unsure,
    Different,
}

/// One side's numbers for one query.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measured {
    /// The median wall time of the runs alone.
    #[serde(with = "seconds::optional")]
    pub time: Option<Duration>,
    /// The mean CPU time of the merges that a run causes, where they are a real part of its cost.
    #[serde(with = "seconds::optional", skip_serializing_if = "Option::is_none")]
    pub merges: Option<Duration>,
    /// The samples are in the order in which they were taken.
    pub samples: Vec<Sample>,
    /// What one untimed run used.
    pub usage: Option<Usage>,
    /// The result's digest for `chperf perf-py`, or the error that prevented one.
    #[serde(skip)]
    pub digest: Option<Result<ResultDigest, String>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ResultDigest {
    pub rows: u64,
    pub hash: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    pub kind: SampleKind,
    /// The query id that was sent: `TEST.queryI.runN`.
    pub id: String,
    #[serde(with = "seconds")]
    pub wall: Duration,
    #[serde(with = "seconds::optional", skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Duration>,
    /// The part of `wall` that went to waiting for a core that other work held.
    #[serde(with = "seconds::optional", skip_serializing_if = "Option::is_none")]
    pub queued: Option<Duration>,
    /// For a write: the part of `cpu` that came after the answer, until the engine was idle.
    #[serde(with = "seconds::optional", skip_serializing_if = "Option::is_none")]
    pub merges: Option<Duration>,
    #[serde(with = "seconds::optional", skip_serializing_if = "Option::is_none")]
    pub server_time: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_read: Option<u64>,
    /// It hit the time limit, so its true time is longer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub censored: bool,
    /// Taken after the first measurement.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub confirming: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SampleKind {
    Prewarm,
    /// It ran while the other side was idle.
    #[default]
    Alone,
    /// It ran on one core with the other side, so only its CPU time means anything.
    Duet,
    /// It ran with the profilers on.
    Profile,
}

/// What one run of a query used. A figure that the side cannot give exactly is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(with = "seconds::optional")]
    pub server_time: Option<Duration>,
    pub rows_read: Option<u64>,
    pub bytes_read: Option<u64>,
    pub peak_memory: Option<u64>,
    /// ProfileEvents.
    pub events: BTreeMap<String, u64>,
}

/// One of a workload's figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    /// `throughput`, `READ p99`.
    pub name: String,
    /// `ops/s`, `us`.
    pub unit: String,
    pub values: Sides<Option<f64>>,
    pub verdict: Verdict,
    /// Above zero is slower, for throughput too: it is the change in time per operation.
    pub change: Option<f64>,
    pub interval: Option<[f64; 2]>,
    /// One value for each slice of the run.
    pub slices: Sides<Vec<f64>>,
    /// How many of those come from each pair of processes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slices_by_pair: Vec<usize>,
    /// Whether its verdict still needs a measurement on new processes.
    #[serde(skip)]
    pub wants_restart: bool,
}

impl Metric {
    /// Gives it the slices of its namesake among the `earlier` metrics, and then the `new` ones.
    pub fn set_slices(&mut self, earlier: &[Metric], new: Sides<Vec<f64>>) {
        if let Some(earlier) = earlier.iter().find(|earlier| earlier.name == self.name) {
            self.slices.clone_from(&earlier.slices);
            self.slices_by_pair.clone_from(&earlier.slices_by_pair);
        }
        self.slices_by_pair.push(new.tested.len());
        new.iter().for_each(|(role, values)| self.slices[role].extend(values));
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Measured {
    pub fn is_censored(&self) -> bool {
        self.samples.iter().any(|sample| sample.censored && sample.kind == SampleKind::Alone)
    }

    pub fn timed_runs(&self) -> usize {
        let is_timed = |it: &&Sample| matches!(it.kind, SampleKind::Alone | SampleKind::Duet);
        self.samples.iter().filter(is_timed).count()
    }

    /// The samples of the last measurement: its prewarm, and the runs that followed it.
    pub fn last_measurement(&self) -> &[Sample] {
        let prewarm = self.samples.iter().rposition(|sample| sample.kind == SampleKind::Prewarm);
        &self.samples[prewarm.unwrap_or(0)..]
    }

    /// The median of the server's own times for the runs alone, or else the untimed run's.
    pub fn server_time(&self) -> Option<Duration> {
        let alone = self.samples.iter().filter(|sample| sample.kind == SampleKind::Alone);
        let mut times: Vec<_> = alone.filter_map(|sample| sample.server_time).collect();
        times.sort();
        times.get(times.len() / 2).copied().or(self.usage.as_ref().and_then(|u| u.server_time))
    }
}

impl QueryOutcome {
    /// The `partial_reason` in a run that has only the tested side.
    pub const NO_REFERENCE: &str = "there is no reference";

    /// Whether a timed run hit its limit, so that the figures are only bounds.
    pub fn is_censored(&self) -> bool {
        self.sides.iter().any(|(_, side)| side.is_censored())
    }

    /// Whether it ran on the tested side alone for no other reason than being new.
    pub fn is_only_new(&self) -> bool {
        self.is_new && self.verdict == Verdict::Partial
    }

    pub fn has_changed_its_result(&self) -> bool {
        self.results == Some(Results::Different)
    }

    pub fn has_a_changed_measure(&self) -> bool {
        self.measures.values().any(|measure| measure.verdict.is_change())
    }

    /// An outcome with nothing measured yet.
    pub fn of(index: usize, query: &Query) -> QueryOutcome {
        let text = query.text(Role::Tested);
        QueryOutcome {
            index,
            name: query.name.clone(),
            values: query.values.clone(),
            reference_text: Some(query.text(Role::Reference)).filter(|other| *other != text),
            text,
            is_new: query.is_new,
            ..QueryOutcome::default()
        }
    }
}

/// A query's text as `perf.py` and ClickHouse's result tables give it.
pub fn display_name(text: &str, index: usize) -> String {
    const LONGEST: usize = 1000;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...({index})", &text[..end]),
        None => text.to_owned(),
    }
}
