//! Why a capture fails, and why it leaves something out.

use std::io;
use std::path::{Path, PathBuf};

use perf_runtime::internal::harness::BadInput;
use perf_runtime::internal::plan::Problem;
use perf_runtime::internal::side::{QueryError, SideError};

#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error(transparent)]
    Input(#[from] BadInput),
    #[error(transparent)]
    Side(#[from] SideError),
    #[error("the embedded ClickHouse failed: {0}")]
    Engine(#[from] QueryError),
    #[error("cannot read {what} on {server}: {cause}")]
    Server { what: &'static str, server: String, cause: QueryError },
    #[error(
        "{0} shows no system.query_log; turn on `log_queries`, or name a user who may read that table"
    )]
    NoLog(String),
    #[error(
        "{server} has logged no SELECT in the last {days} days, other than chperf's own and those of system tables; raise --days, or turn on `log_queries`"
    )]
    EmptyLog { server: String, days: u16 },
    #[error(
        "the sample has no row; mend the cause, or leave out --sample for stand-in data:\n  {0}"
    )]
    EmptySample(String),
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("the capture was {0}, and wrote nothing")]
    Stopped(&'static str),
}

impl CaptureError {
    pub fn writing(path: &Path) -> impl Fn(io::Error) -> CaptureError {
        move |cause| CaptureError::Write { path: path.to_owned(), cause }
    }
}

impl From<Problem> for CaptureError {
    fn from(problem: Problem) -> CaptureError {
        CaptureError::Input(problem.into())
    }
}

/// Why a query or an object is left out. No reason quotes a string, which could be a secret.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Reason {
    #[error("it calls {0}(), which reads from outside the folder")]
    ReachesOut(String),
    #[error("it holds a key, a password or an address with one")]
    Secret,
    #[error("it is not one whole SELECT")]
    NotASelect,
    #[error("the log has cut it short; raise log_queries_cut_to_length")]
    Cut,
    #[error("it has bytes that are not UTF-8")]
    NotText,
    #[error("the parameter `{0}` has no value; pass --param {0}=VALUE")]
    NoParameter(String),
    #[error("it reads {0}, which describes the server")]
    SystemTable(String),
    #[error("{0} is not in the schema")]
    Missing(String),
    #[error("{0} cannot be captured: {1}")]
    Needs(String, Box<Reason>),
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("ClickHouse refuses its definition: {0}")]
    Refused(String),
}
