//! Decides what a failed run means for its query.

use super::FailurePolicy;
use crate::outcome::{Failure, FailureKind};
use crate::plan::{Body, Role};
use crate::side::QueryError;

/// A run that did not finish.
#[derive(Debug)]
pub struct Fault {
    pub role: Role,
    pub during: During,
    pub error: QueryError,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum During {
    Reset,
    Prewarm,
    TimedRun,
    Duet,
    UntimedRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consequence {
    Red,
    /// The tested side goes on alone.
    Partial,
    /// The run counts as having taken its limit.
    Censored,
    /// Sharing a core caused it, so the query goes on `paired`.
    LeaveDuet,
}

/// Sharing a core can cause TOO_SLOW, SOCKET_TIMEOUT and MEMORY_LIMIT_EXCEEDED.
const OVERLOAD_CODES: [u32; 3] = [160, 209, 241];

impl Fault {
    pub fn consequence(&self, body: &Body, failure_policy: FailurePolicy) -> Consequence {
        let lenient = failure_policy == FailurePolicy::Lenient;
        match (self.during, self.role, &self.error) {
            // A side that is gone says nothing about the query.
            (_, _, QueryError::Connection(_)) => Consequence::Red,
            (During::Duet, _, QueryError::Timeout(_)) => Consequence::LeaveDuet,
            (During::Duet, _, QueryError::Server { code: Some(code), .. })
                if OVERLOAD_CODES.contains(code) =>
            {
                Consequence::LeaveDuet
            }
            (During::Prewarm, Role::Reference, _) if lenient || !matches!(body, Body::Shell(_)) => {
                Consequence::Partial
            }
            (During::TimedRun, Role::Reference, QueryError::Timeout(_)) if lenient => {
                Consequence::Censored
            }
            _ => Consequence::Red,
        }
    }

    pub fn failure(&self) -> Failure {
        self.failure_after(None)
    }

    /// `good_runs` is how many timed runs the side had completed, if that is known.
    pub fn failure_after(&self, good_runs: Option<usize>) -> Failure {
        let number = match good_runs {
            None => String::new(),
            Some(0) => " (the first)".to_owned(),
            Some(1) => " (run 2, after a good one)".to_owned(),
            Some(good) => format!(" (run {}, after {good} good ones)", good + 1),
        };
        let during = match self.during {
            During::Reset => "the reset step",
            During::Prewarm => "the prewarm",
            During::TimedRun | During::Duet => &format!("a timed run{number}"),
            During::UntimedRun => "an untimed run",
        };
        let (kind, message) = match &self.error {
            QueryError::Timeout(limit) => {
                let option = match self.during {
                    During::TimedRun => "--max-query-seconds",
                    _ => "--prewarm-max-query-seconds",
                };
                let fix = format!("allow more with {option} or the test's max_query_seconds");
                (FailureKind::Timeout, format!("{during} timed out at a limit of {limit:?}; {fix}"))
            }
            error => (FailureKind::Error, format!("{during} failed: {error}")),
        };
        Failure::new(kind, Some(self.role), message)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn consequence(role: Role, during: During, error: QueryError) -> Consequence {
        Fault { role, during, error }.consequence(&Body::Sql(Vec::new()), FailurePolicy::Lenient)
    }

    #[test]
    fn a_lost_reference_is_red_even_in_the_lenient_reading() {
        let lost = QueryError::Connection("refused".into());
        assert_eq!(consequence(Role::Reference, During::Prewarm, lost), Consequence::Red);
    }

    #[test]
    fn a_duet_is_forgiven_only_what_sharing_a_core_causes() {
        let server = |code| QueryError::Server { code: Some(code), message: String::new() };
        let in_duet = |error| consequence(Role::Tested, During::Duet, error);
        assert_eq!(in_duet(QueryError::Timeout(Duration::ZERO)), Consequence::LeaveDuet);
        assert_eq!(in_duet(server(241)), Consequence::LeaveDuet);
        assert_eq!(in_duet(server(395)), Consequence::Red);
    }
}
