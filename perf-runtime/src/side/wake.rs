//! Waits for an idle ClickHouse Cloud service, which holds a connection in silence while it wakes.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::QueryError;
use super::libraries::print_line;
use super::spec::Endpoint;

/// A failure that took this long was silence, and any quicker one was a refusal.
const SILENCE: Duration = Duration::from_secs(5);
const MINUTES: u64 = 5;

/// Repeats `ask`, a harmless query with a time limit of its own, for as long as it meets silence.
/// `is_silent` leaves out the notice, since the callers of `perf-py` take any on stderr for a failure.
pub(super) async fn wait<T, F: Future<Output = Result<T, QueryError>>>(
    endpoint: &Endpoint,
    is_silent: bool,
    ask: impl Fn() -> F,
) -> Result<T, QueryError> {
    let (started, mut has_told) = (Instant::now(), is_silent);
    while started.elapsed() < Duration::from_secs(60 * MINUTES) {
        let mut answer = pin!(ask());
        if let Ok(answer) = timeout(SILENCE, &mut answer).await {
            return answer;
        }
        if !std::mem::replace(&mut has_told, true) {
            print_line(format_args!(
                "{endpoint} has not answered yet; waiting up to {MINUTES} minutes, since an idle \
                 ClickHouse Cloud service needs a minute or two to wake"
            ));
        }
        match answer.await {
            Err(QueryError::Timeout(_) | QueryError::Connection(_)) => {}
            answer => return answer,
        }
    }
    Err(QueryError::Connection(format!(
        "{endpoint} has not answered in {MINUTES} minutes; check the host's name and the port, that \
         the service is not stopped, and that it allows this machine's address"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::side::spec::Protocol;
    use crate::side::within;

    /// Returns how the wait ended for a service that wakes after `asleep`, and its length.
    async fn wait_for(asleep: u64, answer: Result<(), QueryError>) -> (Result<(), String>, u64) {
        let (host, user, password) = ("idle".to_owned(), None, None);
        let endpoint =
            Endpoint { protocol: Protocol::Http, secure: true, host, port: 8443, user, password };
        let started = Instant::now();
        let ask = || {
            within(Duration::from_secs(20), async {
                tokio::time::sleep_until(started + Duration::from_secs(asleep)).await;
                answer.clone()
            })
        };
        (
            wait(&endpoint, false, ask).await.map_err(|why| why.to_string()),
            started.elapsed().as_secs(),
        )
    }

    #[tokio::test(start_paused = true)]
    async fn only_silence_is_waited_out_and_not_for_ever() {
        assert_eq!(wait_for(130, Ok(())).await, (Ok(()), 130));
        let refused = QueryError::Connection("refused".into());
        assert_eq!(wait_for(0, Err(refused)).await, (Err("refused".into()), 0));
        let wrong_password = QueryError::exception("Code: 516");
        assert_eq!(wait_for(50, Err(wrong_password)).await, (Err("Code: 516".into()), 50));

        let (ended, waited) = wait_for(3600, Ok(())).await;
        let why = ended.unwrap_err();
        assert!(why.contains("not stopped") && !why.contains("http://"), "{why}");
        assert_eq!(waited, 300);
    }
}
