//! Why a service cannot be provided or stopped.

use std::io;
use std::sync::Arc;

use crate::plan::Role;
use crate::side::{QueryError, SideError};

pub type Result<T = ()> = std::result::Result<T, ServiceError>;

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    /// The machine or a side lacks what the test needs, so the test is skipped.
    #[error("{0}")]
    Unavailable(String),
    /// The user's options cannot work.
    #[error("{0}")]
    Refused(String),
    #[error("cannot try {listener}: {cause}")]
    Probe { role: Role, listener: &'static str, cause: Box<ServiceError> },
    #[error("{request}: {reason}")]
    Request { request: String, reason: String },
    /// The same request may succeed a little later.
    #[error("{request}: {reason}")]
    Transient { request: String, reason: String },
    #[error("--s3-data: {0}")]
    DataFile(String),
    #[error(
        "the test needs localhost:{0}, but another program holds that port; stop that program and \
         run the test again"
    )]
    PortTaken(u16),
    #[error("SeaweedFS {event}\n{log}")]
    Weed { event: String, log: String },
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
    /// A step of several requests failed at `cause`.
    #[error("cannot {action}: {cause}")]
    Step { action: String, cause: Arc<ServiceError> },
    #[error(transparent)]
    Side(#[from] SideError),
    #[error(transparent)]
    Query(#[from] QueryError),
}

impl ServiceError {
    pub(super) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> ServiceError {
        |cause| ServiceError::Io { action: action.into(), cause }
    }

    pub(super) fn is_transient(&self) -> bool {
        matches!(self, ServiceError::Transient { .. })
    }

    pub(super) fn during(self, action: impl Into<String>) -> ServiceError {
        ServiceError::Step { action: action.into(), cause: self.into() }
    }

    pub(super) fn request(request: impl ToString, reason: impl ToString) -> ServiceError {
        ServiceError::Request { request: request.to_string(), reason: reason.to_string() }
    }
}
