//! Why a test did not get to its end.

use crate::outcome::{Failure, FailureKind};
use crate::plan::Role;
use crate::services::ServiceError;

/// A variant that holds failures always holds at least one.
#[derive(Debug)]
pub enum Abort {
    Skipped(String),
    SetupFailed(Vec<Failure>),
    Failed(Vec<Failure>),
}

impl Abort {
    /// Aborts with all of these failures, if there are any.
    pub fn if_any(failures: impl IntoIterator<Item = Failure>) -> Result<(), Abort> {
        let failures = Vec::from_iter(failures);
        if failures.is_empty() { Ok(()) } else { Err(Abort::Failed(failures)) }
    }

    /// Takes the results of one step on each side, and aborts if any is a failure.
    pub fn unless_all(results: Vec<Result<(), Failure>>) -> Result<(), Abort> {
        Abort::if_any(results.into_iter().filter_map(Result::err))
    }
}

impl From<Failure> for Abort {
    fn from(failure: Failure) -> Abort {
        Abort::Failed(vec![failure])
    }
}

impl From<ServiceError> for Abort {
    fn from(why: ServiceError) -> Abort {
        match why {
            ServiceError::Unavailable(reason) => Abort::Skipped(reason),
            ServiceError::Refused(_) => refused(None, why).into(),
            ServiceError::Probe { role, .. } => error(role, why).into(),
            _ => error(None, why).into(),
        }
    }
}

pub fn error(side: impl Into<Option<Role>>, why: impl ToString) -> Failure {
    Failure::new(FailureKind::Error, side.into(), why.to_string())
}

pub fn refused(side: impl Into<Option<Role>>, why: impl ToString) -> Failure {
    Failure::new(FailureKind::Refused, side.into(), why.to_string())
}
