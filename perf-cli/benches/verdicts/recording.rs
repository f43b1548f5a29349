//! Raw rounds, kept so that a rule can be tried on them without an engine.

use std::fs;
use std::path::Path;
use std::time::Duration;

use perf_runtime::internal::outcome::{QueryOutcome, Sample, SampleKind, TestOutcome};
use perf_runtime::internal::plan::Sides;
use serde::{Deserialize, Serialize};

/// One run of a test on one pair of engine processes. It is a line of JSON in the recording.
#[derive(Deserialize, Serialize)]
pub struct RecordedTest {
    pub case: String,
    pub machine: String,
    pub name: String,
    /// The seconds outside its queries, which each restart costs again.
    pub setup: f64,
    pub queries: Vec<RecordedQuery>,
}

#[derive(Deserialize, Serialize)]
pub struct RecordedQuery {
    pub index: usize,
    pub prewarm: Vec<RecordedRound>,
    pub alone: Vec<RecordedRound>,
    pub duet: Vec<RecordedRound>,
}

/// The reference's run and the tested side's.
pub type RecordedRound = [RecordedRun; 2];
/// Microseconds of wall time, CPU time, run queue delay and merges.
pub type RecordedRun = [u64; 4];

impl RecordedTest {
    pub fn of(case: &str, machine: &str, test: &TestOutcome) -> RecordedTest {
        let in_queries: Duration = test.queries.iter().map(|query| query.elapsed).sum();
        let measured = test.queries.iter().filter(|query| query.change.is_some());
        RecordedTest {
            case: case.into(),
            machine: machine.into(),
            name: test.name.clone(),
            setup: test.elapsed.saturating_sub(in_queries).as_secs_f64(),
            queries: measured.map(RecordedQuery::of).collect(),
        }
    }
}

impl RecordedQuery {
    fn of(query: &QueryOutcome) -> RecordedQuery {
        let rounds = |kind: SampleKind| {
            let Sides { reference, tested } = query.sides.each_ref().map(|side| {
                side.samples.iter().filter(move |sample| sample.kind == kind).map(recorded_run)
            });
            reference.zip(tested).map(RecordedRound::from).collect()
        };
        RecordedQuery {
            index: query.index,
            prewarm: rounds(SampleKind::Prewarm),
            alone: rounds(SampleKind::Alone),
            duet: rounds(SampleKind::Duet),
        }
    }
}

fn recorded_run(sample: &Sample) -> RecordedRun {
    [Some(sample.wall), sample.cpu, sample.queued, sample.merges]
        .map(|time| time.unwrap_or_default().as_micros() as u64)
}

pub fn read(path: &Path) -> Vec<RecordedTest> {
    let text = fs::read_to_string(path).expect("a recording");
    text.lines().map(|line| serde_json::from_str(line).expect("a recorded test")).collect()
}
