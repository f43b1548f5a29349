//! What the benchmark compares: queries, and what is done to them on the tested side.

use std::path::Path;

use clap::ValueEnum;
use perf_runtime::internal::plan::Plan;
use perf_runtime::internal::stats::DEFAULT_THRESHOLD;

use crate::calibrate::{self, Calibrated, Change};
use crate::engines::Engines;
use crate::queries::*;
use crate::{corpus, kept};

const CLIENTS: usize = 8;
const QUERIES_OF_A_MIX: usize = 4;

/// Rules are chosen on the tuning set. Only figures from the test set are reported.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Set {
    Tuning,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Case {
    /// ClickHouse's own tests, unchanged
    Corpus,
    /// Reads of 25 ms, with 10% more work
    Reads10,
    /// Reads of 25 ms, with 3% more work, at a threshold of 2%
    Reads3,
    /// Reads of 7 ms, with 10% more work
    ShortReads10,
    /// Reads of 25 ms that also wait for 10% of that
    Waiting10,
    /// Reads with 25% more work, on two threads in place of one
    Threads,
    /// INSERTs, unchanged
    Inserts,
    /// INSERTs of more rows, which cost 10% more with their merges
    Inserts10,
    /// Equal INSERTs whose merges make them cost 10% more in all
    Merges10,
    /// Eight clients, unchanged
    Clients,
    /// Eight clients, with so much more work that throughput falls by 10%
    Clients10,
}

pub struct Test {
    pub plan: Plan,
    /// The chosen queries of a test from the corpus.
    pub indexes: Option<Vec<usize>>,
}

impl Case {
    pub fn threshold(self) -> f64 {
        if self == Case::Reads3 { 0.02 } else { DEFAULT_THRESHOLD }
    }

    /// A recording holds at least this many rounds, since a pair that follows a restart may be
    /// asked for more than a first one.
    pub fn recorded_rounds(self) -> usize {
        match self {
            Case::Clients | Case::Clients10 => 10,
            Case::Corpus | Case::Threads => 14,
            Case::Reads10 | Case::ShortReads10 | Case::Waiting10 => 18,
            Case::Reads3 => 40,
            Case::Inserts | Case::Inserts10 | Case::Merges10 => 54,
        }
    }

    pub async fn tests(self, set: Set, folder: &Path, engines: &Engines) -> Vec<Test> {
        let (reads, fine_reads, threaded, writes) = match set {
            Set::Tuning => (TUNING_READS, TUNING_READS, TUNING_THREADED, TUNING_WRITES),
            Set::Test => (TEST_READS, TEST_FINE_READS, TEST_THREADED, TEST_WRITES),
        };
        let read = |texts: &[&str]| texts.iter().map(|sql| Calibrated::read(sql)).collect();
        let write = |in_merges| writes.iter().map(|&it| Calibrated::write(it, in_merges)).collect();
        let (name, queries, seconds, change) = match self {
            Case::Corpus => return corpus::tests(set, folder).await,
            Case::Reads10 => ("reads", read(reads), 0.025, Change::Work(0.10)),
            Case::Reads3 => ("fine-reads", read(fine_reads), 0.025, Change::Work(0.03)),
            Case::ShortReads10 => ("short-reads", read(reads), 0.007, Change::Work(0.10)),
            Case::Waiting10 => ("reads", read(reads), 0.025, Change::Waiting(0.10)),
            Case::Threads => ("threaded", read(threaded), 0.04, Change::Threads(0.25)),
            Case::Inserts => ("inserts", write(false), 0.015, Change::Work(0.0)),
            Case::Inserts10 => ("inserts", write(false), 0.015, Change::Work(0.10)),
            Case::Merges10 => ("merges", write(true), 0.008, Change::Work(0.10)),
            Case::Clients => ("short-reads", read(reads), 0.007, Change::Work(0.0)),
            Case::Clients10 => ("short-reads", read(reads), 0.007, Change::Work(1.0 / 0.9 - 1.0)),
        };
        let file = folder.join(name).with_extension("json");
        let queries = kept(&file, calibrate::calibrate(engines, queries, seconds)).await;
        if !matches!(self, Case::Clients | Case::Clients10) {
            return vec![calibrate::test(&queries, |_| change)];
        }
        let load = |(number, mix)| {
            let mut test = calibrate::test(mix, |_| change);
            test.plan.name = format!("mix{number}");
            test.plan.attributes.concurrency = Some(CLIENTS);
            test
        };
        queries.chunks_exact(QUERIES_OF_A_MIX).enumerate().map(load).collect()
    }
}
