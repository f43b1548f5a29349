//! Finds a side that runs one query at a time, as the embedded engine does before 26.1.

use std::time::{Duration, Instant};

use super::failure;
use crate::measure::Sessions;
use crate::outcome::{Failure, FailureKind, QueryOutcome};
use crate::plan::Role;
use crate::side::{QueryError, Session, SessionConfig, within};

/// A busy machine can make short sleeps seem to follow each other, so longer ones are tried too.
const SLEEPS: [f64; 3] = [0.02, 0.2, 1.0];
const PROBE_LIMIT: Duration = Duration::from_secs(30);

/// Fails if the tested side cannot serve this many clients at once. If the reference cannot, or
/// there is another `obstacle` to comparing, it notes why and returns sessions without it.
pub async fn without_reference(
    sessions: &Sessions,
    clients: usize,
    mut obstacle: Option<String>,
    outcome: &mut QueryOutcome,
) -> Result<Option<Sessions>, Vec<Failure>> {
    for session in [&sessions.tested].into_iter().chain(&sessions.reference) {
        let role = session.side().role();
        if clients == 1 || !session.side().spec().is_embedded() {
            continue;
        }
        match within(PROBE_LIMIT, overlaps_queries(session)).await {
            Ok(true) => {}
            Ok(false) => {
                let why = format!(
                    "{} runs one query at a time, so it cannot serve {clients} clients at once; \
                     use a later release, a `clickhouse` binary or a server",
                    session.side().spec()
                );
                if role == Role::Tested {
                    return Err(vec![Failure::new(FailureKind::Refused, Some(role), why)]);
                }
                obstacle = Some(why);
            }
            Err(why) => return Err(vec![failure(role, "connecting", why)]),
        }
    }
    if obstacle.is_none() || sessions.reference.is_none() {
        return Ok(None);
    }
    outcome.partial_reason = obstacle;
    let tested = sessions.tested.side().session(sessions.tested.config()).await;
    let tested = tested.map_err(|why| vec![failure(Role::Tested, "connecting", why)])?;
    Ok(Some(Sessions { reference: None, tested }))
}

/// Whether two sleeps, sent together, end in less time than they would take in turn.
async fn overlaps_queries(model: &Session) -> Result<bool, QueryError> {
    let open = || model.side().session(SessionConfig::default());
    let (mut one, mut other) = (open().await?, open().await?);
    for seconds in SLEEPS {
        let (sql, start) = (format!("SELECT sleep({seconds})"), Instant::now());
        tokio::try_join!(one.execute(&sql), other.execute(&sql))?;
        if start.elapsed().as_secs_f64() < 2.0 * seconds {
            return Ok(true);
        }
    }
    Ok(false)
}
