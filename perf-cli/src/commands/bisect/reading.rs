//! Takes from a step's report what the search needs to know about one query.

use std::fmt;

use perf_runtime::internal::outcome::{
    Failure, FailureKind, Measure, MeasureKind, MeasureVerdict, QueryOutcome, Report, Results,
    Verdict,
};
use perf_runtime::internal::plan::Role;
use perf_runtime::internal::report::units;

/// A run that hit its time limit counts as this many times slower.
pub const TIMED_OUT: f64 = 1e4;
/// A measure has no interval, so one that is `unsure` is taken to be off by up to this factor.
const MEASURE_DOUBT: f64 = 1.25;

/// A way in which a query can change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Result,
    Slower,
    More(MeasureKind),
    Faster,
}

/// What a step says about one kind of change. A size is the logarithm of a ratio.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    Seen { size: f64, at_most: f64 },
    Absent,
    Unsure { at_most: f64 },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Measured(Vec<(Change, Evidence)>),
    /// The report may not say which side is at fault.
    Failed {
        sides: Vec<Role>,
        why: String,
    },
}

/// The outcome of the query with this index, or of the load that it was a part of.
pub fn outcome_of(report: &Report, index: usize) -> Option<&QueryOutcome> {
    let mut queries = report.tests.iter().flat_map(|test| &test.queries);
    queries.find(|query| query.index == index || query.members.contains(&index))
}

impl Evidence {
    pub fn exactly(size: f64) -> Evidence {
        Evidence::Seen { size, at_most: size }
    }
}

impl Reading {
    pub fn of(report: &Report, index: usize, fail_on: &[MeasureKind]) -> Reading {
        let Some(query) = outcome_of(report, index) else { return Reading::unreached(report) };
        let is_timeout =
            |it: &Failure| it.kind == FailureKind::Timeout && it.side == Some(Role::Tested);
        match query.verdict {
            Verdict::Partial => {
                let why = query.partial_reason.clone().unwrap_or_default();
                Reading::Failed { sides: vec![Role::Reference], why }
            }
            Verdict::Error if query.failures.iter().all(is_timeout) => {
                Reading::Measured(vec![(Change::Slower, Evidence::exactly(TIMED_OUT.ln()))])
            }
            Verdict::Error => Reading::failed(query.failures.iter()),
            _ => {
                let measures = fail_on.iter().filter_map(|kind| {
                    // The size on disk is the whole test's.
                    let of_test = report.tests.iter().find_map(|test| test.measures.get(kind));
                    let measure = query.measures.get(kind).or(of_test)?;
                    Some((Change::More(*kind), growth(measure, query.threshold)))
                });
                Reading::Measured(
                    result(query).into_iter().chain(time(query)).chain(measures).collect(),
                )
            }
        }
    }

    fn unreached(report: &Report) -> Reading {
        let mut queries = report.tests.iter().flat_map(|test| &test.queries);
        // An earlier query that crashed an engine says nothing about this one.
        if queries.any(|query| query.verdict == Verdict::Error) {
            return Reading::Failed { sides: Vec::new(), why: "an earlier query failed".into() };
        }
        let own = report.tests.iter().flat_map(|test| &test.failures).chain(&report.failures);
        match report.tests.iter().find_map(|test| test.skip_reason.clone()) {
            Some(why) => Reading::Failed { sides: Vec::new(), why },
            None => Reading::failed(own),
        }
    }

    fn failed<'a>(failures: impl Iterator<Item = &'a Failure> + Clone) -> Reading {
        let why = failures.clone().find_map(|failure| failure.message.lines().next());
        let why = why.unwrap_or("the query was not run").to_owned();
        Reading::Failed { sides: failures.filter_map(|failure| failure.side).collect(), why }
    }

    pub fn evidence(&self) -> &[(Change, Evidence)] {
        match self {
            Reading::Measured(evidence) => evidence,
            Reading::Failed { .. } => &[],
        }
    }

    /// The changes that were seen, each with its size.
    pub fn seen(&self) -> impl Iterator<Item = (Change, f64)> {
        self.evidence().iter().filter_map(|(change, evidence)| match evidence {
            Evidence::Seen { size, .. } => Some((*change, *size)),
            _ => None,
        })
    }

    /// Whether the change is there, with at least this size. It is `None` if the step cannot tell.
    pub fn shows(&self, change: Change, least: f64) -> Option<bool> {
        match self.evidence().iter().find(|(kind, _)| *kind == change)?.1 {
            Evidence::Seen { size, .. } => Some(size >= least),
            Evidence::Absent => Some(false),
            Evidence::Unsure { at_most } => (at_most < least).then_some(false),
        }
    }

    /// Whether more measuring could still show a regression of this size.
    pub fn may_hide(&self, size: f64) -> bool {
        self.evidence().iter().any(|evidence| match evidence {
            (Change::Slower | Change::More(_), Evidence::Unsure { at_most }) => *at_most >= size,
            _ => false,
        })
    }

    /// Whether a slowdown that seemed smaller than this could be larger.
    pub fn may_exceed(&self, other: f64) -> bool {
        self.evidence().iter().any(|evidence| match evidence {
            (Change::Slower, Evidence::Seen { size, at_most }) => *size < other && *at_most > other,
            _ => false,
        })
    }
}

fn result(query: &QueryOutcome) -> Option<(Change, Evidence)> {
    let evidence = match query.results? {
        Results::Same => Evidence::Absent,
        Results::Unsure => Evidence::Unsure { at_most: f64::INFINITY },
        Results::Different => Evidence::exactly(f64::INFINITY),
    };
    Some((Change::Result, evidence))
}

fn time(query: &QueryOutcome) -> [(Change, Evidence); 2] {
    let size = query.change.unwrap_or_default().ln_1p().abs();
    let [low, high] = query.interval.unwrap_or([-1.0, f64::INFINITY]).map(f64::ln_1p);
    let evidence = |verdict, at_most| match query.verdict {
        Verdict::Unsure => Evidence::Unsure { at_most },
        found if found == verdict => Evidence::Seen { size, at_most },
        _ => Evidence::Absent,
    };
    [
        (Change::Slower, evidence(Verdict::Slower, high)),
        (Change::Faster, evidence(Verdict::Faster, -low)),
    ]
}

fn growth(measure: &Measure, threshold: f64) -> Evidence {
    let ratio = (measure.tested / measure.reference).min(TIMED_OUT);
    match measure.verdict {
        MeasureVerdict::More => Evidence::exactly(ratio.ln()),
        MeasureVerdict::Unsure if ratio > 1.0 + threshold => {
            Evidence::Unsure { at_most: (ratio * MEASURE_DOUBT).ln() }
        }
        _ => Evidence::Absent,
    }
}

impl Change {
    /// Such as `slower (×12.0)`.
    pub fn with_size(self, size: f64) -> String {
        match self {
            Change::Result => self.to_string(),
            Change::Slower if size >= TIMED_OUT.ln() => format!("{self} (past its time limit)"),
            Change::Faster => format!("{self} ({})", units::change((-size).exp_m1())),
            _ => format!("{self} ({})", units::change(size.exp_m1())),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Change::Result => f.write_str("another result"),
            Change::Slower => f.write_str("slower"),
            Change::More(MeasureKind::Disk) => f.write_str("larger on disk"),
            Change::More(kind) => write!(f, "more {kind}"),
            Change::Faster => f.write_str("faster"),
        }
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seen: Vec<_> = self.seen().map(|(change, size)| change.with_size(size)).collect();
        match self {
            Reading::Failed { why, .. } => write!(f, "not measured: {why}"),
            _ if !seen.is_empty() => f.write_str(&seen.join(", ")),
            _ if self.may_hide(f64::NEG_INFINITY) => f.write_str("unsure"),
            _ => f.write_str("same"),
        }
    }
}
