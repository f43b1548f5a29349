//! Distributes tests over the jobs of a CI matrix.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use super::messages::{BadInput, did_you_mean};

/// Batch N of M, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch {
    number: usize,
    of: usize,
}

/// Where the placement table puts a test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    Batch(Batch),
    Job(String),
    Skip,
}

/// The part of the suite that one CI job runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CiJob {
    Whole,
    Batch(Batch),
    Job(String),
}

pub type Placements = BTreeMap<String, Placement>;

impl CiJob {
    /// Whether the test at `position` among all sorted names belongs to this job. A skipped test
    /// stays in its batch, so that exactly one report lists it.
    pub fn includes(&self, position: usize, placement: Option<&Placement>) -> bool {
        match (self, placement) {
            (CiJob::Whole, _) => true,
            (CiJob::Job(job), Some(Placement::Job(placed))) => job == placed,
            (CiJob::Job(_), _) | (CiJob::Batch(_), Some(Placement::Job(_))) => false,
            (CiJob::Batch(batch), Some(Placement::Batch(pinned))) => batch == pinned,
            (CiJob::Batch(batch), _) => position % batch.of + 1 == batch.number,
        }
    }

    /// Refuses a table under which a test would run in no job, or this job could hold no test.
    pub fn check(&self, table: &Placements) -> Result<(), BadInput> {
        let jobs = || {
            table.values().filter_map(|placement| match placement {
                Placement::Job(job) => Some(job.as_str()),
                _ => None,
            })
        };
        let problem = match self {
            CiJob::Whole => None,
            CiJob::Job(job) => jobs().all(|placed| placed != job).then(|| {
                format!("--job {job}: no test is placed in that job{}", did_you_mean(job, jobs()))
            }),
            CiJob::Batch(batch) => table.iter().find_map(|(test, placement)| match placement {
                Placement::Batch(pinned) if pinned.of != batch.of => Some(format!(
                    "placement: `{test}` is pinned to {pinned}, but this run has {0} batches; \
                     pin it to one of 1/{0} to {0}/{0}",
                    batch.of
                )),
                _ => None,
            }),
        };
        problem.map_or(Ok(()), |why| Err(BadInput::new(why)))
    }

    /// Returns the job's name in the report.
    pub fn label(&self) -> Option<String> {
        match self {
            CiJob::Whole => None,
            CiJob::Batch(batch) => Some(batch.to_string()),
            CiJob::Job(job) => Some(job.clone()),
        }
    }
}

impl FromStr for Batch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Batch, Self::Err> {
        let count = |text: &str| text.trim().parse().ok();
        let both = text.split_once('/').and_then(|(number, of)| count(number).zip(count(of)));
        both.filter(|(number, of)| (1..=*of).contains(number))
            .map(|(number, of)| Batch { number, of })
            .ok_or("expected N/M with N from 1 to M, such as 1/4")
    }
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.of)
    }
}

impl FromStr for Placement {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Placement, Self::Err> {
        let in_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        match text {
            "skip" => Ok(Placement::Skip),
            _ if text.contains('/') => text.parse().map(Placement::Batch),
            // `test = 2` is a batch without its total far more often than a job called 2.
            _ if text.chars().all(in_name) && text.chars().any(|c| !c.is_ascii_digit()) => {
                Ok(Placement::Job(text.into()))
            }
            _ => Err("expected a batch N/M, `skip`, or a job's name of a-z, 0-9 and _"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_test_is_in_exactly_one_job(of in 1..9_usize, position in 0..99_usize, pin in 0..9_usize) {
            let batches = (1..=of).map(|number| CiJob::Batch(Batch { number, of }));
            let jobs: Vec<_> = batches.chain(["a", "b"].map(|job| CiJob::Job(job.into()))).collect();
            let pinned = Placement::Batch(Batch { number: pin % of + 1, of });
            for placement in [None, Some(pinned), Some(Placement::Job("a".into())), Some(Placement::Skip)] {
                let ancestor_with = jobs.iter().filter(|job| job.includes(position, placement.as_ref()));
                prop_assert_eq!(ancestor_with.count(), 1);
            }
        }
    }

    #[test]
    fn batches_count_from_one() {
        let first = CiJob::Batch("1/3".parse().unwrap());
        assert_eq!((0..7).filter(|at| first.includes(*at, None)).collect::<Vec<_>>(), [0, 3, 6]);
        for text in ["0/3", "4/3", "1/0", "1", "a/b", "-1/3", "1/3/5"] {
            assert!(text.parse::<Batch>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_placement_is_a_batch_a_job_or_skip() {
        assert_eq!("tpc_h2".parse(), Ok(Placement::Job("tpc_h2".into())));
        for text in ["", "Skip", "my job", "5/4", "2"] {
            assert!(text.parse::<Placement>().is_err(), "{text}");
        }
    }
}
