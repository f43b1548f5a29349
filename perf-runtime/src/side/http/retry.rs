//! Repeats a request to S3 or to a download site, which fail now and then by design.

use std::time::Duration;

use hyper::StatusCode;

const ATTEMPTS: u32 = 5;
/// Each further pause is twice as long.
const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// Whether the same request may succeed a little later.
pub fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502 | 503 | 504)
}

/// Returns the first success, the first error that `may_pass` rejects, or the last error.
pub async fn with_retries<T, E, F: Future<Output = Result<T, E>>>(
    mut attempt: impl FnMut() -> F,
    may_pass: impl Fn(&E) -> bool,
) -> Result<T, E> {
    for retries in 0..ATTEMPTS - 1 {
        match attempt().await {
            Err(error) if may_pass(&error) => {}
            ended => return ended,
        }
        tokio::time::sleep(FIRST_PAUSE * (1 << retries)).await;
    }
    attempt().await
}
