//! A timed query as it is recorded, and what can be said about it.

use std::time::Duration;

use super::IntoSql;
use crate::plan::{Expectation, Limit, Share};

/// Something that a test times. What is said here holds for each of its expansions.
///
/// An expectation is about the tested side, and turns the test red when it fails.
#[derive(Debug)]
pub struct Query {
    pub(super) source: Source,
    pub(super) origin: String,
    pub(super) name: Option<String>,
    pub(super) disabled: bool,
    pub(super) reset: Vec<String>,
    pub(super) expectations: Vec<Expectation>,
    pub(super) share: Share,
}

#[derive(Debug)]
pub(super) enum Source {
    Sql(String),
    File(String),
    Shell(String),
    #[cfg(feature = "workloads")]
    Workload(super::Properties),
}

impl Query {
    pub(super) fn new(source: Source, origin: String) -> Query {
        let (reset, expectations) = (Vec::new(), Vec::new());
        Query {
            source,
            origin,
            name: None,
            disabled: false,
            reset,
            expectations,
            share: Share::DEFAULT,
        }
    }

    /// Names the query in reports. A named query keeps its history when others are added above it.
    pub fn name(&mut self, name: impl Into<String>) -> &mut Query {
        self.name = Some(name.into());
        self
    }

    /// Never runs the query. It is still listed, so the indexes of later ones do not move.
    pub fn disabled(&mut self) -> &mut Query {
        self.disabled = true;
        self
    }

    /// Runs a statement, untimed, before each run, so that a query that writes always starts from
    /// the same state. It may use the query's substitutions. Call it again for more statements.
    pub fn reset(&mut self, sql: impl IntoSql) -> &mut Query {
        self.reset.push(sql.into_text());
        self
    }

    /// In a load, runs the query this many times for each run of a query of weight 1, the default.
    pub fn weight(&mut self, weight: u32) -> &mut Query {
        self.share = Share::Weight(weight);
        self
    }

    /// Makes the test a load, and runs this statement beside it, typically an INSERT. One further
    /// client runs it once for this many `queries` of the others, so both sides write as much.
    pub fn background_every(&mut self, queries: u32) -> &mut Query {
        self.share = Share::Background { every: queries };
        self
    }

    /// Expects both sides to return the same rows. Their order counts only if the query orders them.
    pub fn expect_same_result(&mut self) -> &mut Query {
        self.expect(Expectation::SameResult)
    }

    /// Expects the tested side to be at least `factor` times as fast as the reference.
    pub fn expect_speedup(&mut self, factor: f64) -> &mut Query {
        self.expect(Expectation::Speedup(factor))
    }

    /// Expects a run to take at most this long.
    pub fn expect_max_time(&mut self, limit: Duration) -> &mut Query {
        self.expect(Expectation::MaxTime(limit))
    }

    /// Expects a run to take at most `ratio` times as long as the reference's. The threshold for a
    /// regression still applies; the test's `max_ignored_relative_change` raises it.
    pub fn expect_max_time_ratio(&mut self, ratio: f64) -> &mut Query {
        self.expect_speedup(ratio.recip())
    }

    /// Expects a run to read at most this many rows.
    pub fn expect_max_rows_read(&mut self, rows: u64) -> &mut Query {
        self.expect(Expectation::MaxRowsRead(Limit::Absolute(rows)))
    }

    /// Expects a run to read at most `ratio` times as many rows as the reference's.
    pub fn expect_max_rows_read_ratio(&mut self, ratio: f64) -> &mut Query {
        self.expect(Expectation::MaxRowsRead(Limit::TimesReference(ratio)))
    }

    /// Expects a run to hold at most this many bytes at once.
    pub fn expect_max_peak_memory(&mut self, bytes: u64) -> &mut Query {
        self.expect(Expectation::MaxPeakMemory(Limit::Absolute(bytes)))
    }

    /// Expects a run's peak memory to be at most `ratio` times the reference's.
    pub fn expect_max_peak_memory_ratio(&mut self, ratio: f64) -> &mut Query {
        self.expect(Expectation::MaxPeakMemory(Limit::TimesReference(ratio)))
    }

    fn expect(&mut self, expectation: Expectation) -> &mut Query {
        self.expectations.push(expectation);
        self
    }
}
