//! Why a call or a step did not succeed.

use crate::side::QueryError;

/// Why a call to the database, or a step of a workload, did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No record has the key. It is counted as `Return=NOT_FOUND`.
    #[error("no such record")]
    NotFound,
    /// Anything else, with its message. It is counted as `Return=ERROR`.
    #[error("{0}")]
    Failed(String),
}

/// The result of a call or a step.
pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    /// An [`Error::Failed`] with this message.
    pub fn new(message: impl ToString) -> Error {
        Error::Failed(message.to_string())
    }
}

#[doc(hidden)]
impl From<QueryError> for Error {
    fn from(error: QueryError) -> Error {
        Error::new(error)
    }
}
