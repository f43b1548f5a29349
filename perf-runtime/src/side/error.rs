//! How a side, or a statement on it, fails.

use std::time::Duration;

/// A side could not be named, fetched, started or reached.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SideError(pub(super) String);

#[derive(Clone, Debug, thiserror::Error)]
pub enum QueryError {
    /// The server reported code 159 or did not answer in time, or a shell query reached its limit.
    #[error("timed out after {0:?}")]
    Timeout(Duration),
    #[error("{message}")]
    Server { code: Option<u32>, message: String },
    /// The connection failed, so the statement may or may not have run.
    #[error("{0}")]
    Connection(String),
    #[error("{0}")]
    Shell(String),
}

/// Gives up on `work` after `limit`. The session kills the statement when it is next used.
pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, QueryError>>,
) -> Result<T, QueryError> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(QueryError::Timeout(limit)))
}

/// ClickHouse's error codes.
pub(super) mod code {
    pub const UNKNOWN_FUNCTION: u32 = 46;
    pub const UNKNOWN_IDENTIFIER: u32 = 47;
    pub const UNKNOWN_DATABASE: u32 = 81;
    pub const TIMEOUT_EXCEEDED: u32 = 159;
    pub const READONLY: u32 = 164;
    pub const SAME_ID_IS_RUNNING: u32 = 216;
    pub const SESSION_IS_LOCKED: u32 = 373;
    /// An unknown user, a wrong or missing password, and the code that has replaced all three.
    pub const NOT_AUTHENTICATED: [u32; 4] = [192, 193, 194, 516];
}

impl QueryError {
    /// Reads an exception's text, which holds `Code: N`.
    pub(super) fn exception(text: &str) -> QueryError {
        let code = text
            .split_once("Code: ")
            .and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
        QueryError::Server { code, message: text.trim().to_owned() }
    }

    pub(super) fn code(&self) -> Option<u32> {
        match self {
            QueryError::Server { code, .. } => *code,
            _ => None,
        }
    }
}
