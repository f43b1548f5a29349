//! Keeps a side that runs one query at a time out of a comparison of several clients.

use super::failure;
use crate::measure::Sessions;
use crate::outcome::{Failure, FailureKind, QueryOutcome};
use crate::plan::Role;
use crate::side::Session;

/// Fails if the tested side cannot serve this many clients at once. If the reference cannot, or
/// there is another `obstacle` to comparing, it notes why and returns sessions without it.
pub async fn without_reference(
    Sessions { reference, tested }: &Sessions,
    clients: usize,
    obstacle: Option<String>,
    outcome: &mut QueryOutcome,
) -> Result<Option<Sessions>, Vec<Failure>> {
    if let Some(why) = cannot_serve(tested, clients) {
        return Err(vec![Failure::new(FailureKind::Refused, Some(Role::Tested), why)]);
    }
    let Some(reference) = reference else { return Ok(None) };
    let Some(reason) = cannot_serve(reference, clients).or(obstacle) else { return Ok(None) };
    outcome.partial_reason = Some(reason);
    let copy = tested.side().session(tested.config()).await;
    let tested = copy.map_err(|why| vec![failure(Role::Tested, "connecting", why)])?;
    Ok(Some(Sessions { reference: None, tested }))
}

fn cannot_serve(session: &Session, clients: usize) -> Option<String> {
    let spec = session.side().spec();
    (clients > 1 && spec.has_one_session()).then(|| {
        format!(
            "{spec} runs one query at a time, so it cannot serve {clients} clients at once; \
             use a later release, a `clickhouse` binary or a server"
        )
    })
}
