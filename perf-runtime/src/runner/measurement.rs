//! Measures one query of any kind on live sessions, with changed settings if asked.

use std::collections::BTreeMap;

use super::abort::{error, refused};
use super::host::within;
use crate::measure::{self, PlannedQuery, Sessions};
use crate::outcome::{Failure, QueryOutcome, Verdict};
use crate::plan::{Body, Sides};
use crate::side::{Session, SessionConfig};
use crate::sql::REDIRECTING_SETTINGS;
#[cfg(feature = "workloads")]
use crate::workload::internal as workload;

/// Settings to change on each side. They beat the test's and the side's own, but not a `SETTINGS`
/// clause in the query.
pub type Overrides = Sides<BTreeMap<String, String>>;

/// Measures and judges the query. Whatever goes wrong is in the outcome's `failures`.
///
/// With overrides it runs on copies of the sessions, so the test's own stay as they were, even if
/// the future is dropped halfway.
pub async fn measure_query(
    planned: PlannedQuery<'_>,
    sessions: &mut Sessions,
    overrides: &Overrides,
) -> QueryOutcome {
    let mut copies = match copy_sessions(planned, sessions, overrides).await {
        Ok(copies) => copies,
        Err(failure) => {
            let blank = QueryOutcome::of(planned.index, planned.query());
            return QueryOutcome { verdict: Verdict::Error, failures: vec![failure], ..blank };
        }
    };
    let sessions = copies.as_mut().unwrap_or(sessions);
    #[cfg(feature = "workloads")]
    if let Body::Workload(_) | Body::Load(_) = planned.query().body {
        return workload::measure(planned, sessions).await;
    }
    measure::measure(planned, sessions).await
}

/// Measures the query again, and returns what the two measurements show together.
pub async fn confirm_query(
    planned: PlannedQuery<'_>,
    sessions: &mut Sessions,
    mut first: QueryOutcome,
    restarted: bool,
) -> QueryOutcome {
    #[cfg(feature = "workloads")]
    if let Body::Workload(_) | Body::Load(_) = planned.query().body {
        return workload::confirm(planned, sessions, &first, restarted).await;
    }
    measure::confirm(planned, sessions, &mut first, restarted).await;
    first
}

/// Returns `None` if there is nothing to override.
async fn copy_sessions(
    planned: PlannedQuery<'_>,
    sessions: &Sessions,
    overrides: &Overrides,
) -> Result<Option<Sessions>, Failure> {
    if *overrides == Overrides::default() {
        return Ok(None);
    }
    if let Body::Shell(_) = planned.query().body {
        return Err(refused(None, "the settings of a shell query cannot be changed"));
    }
    let copy = async |session: &Session| {
        let role = session.side().role();
        let overrides = overrides[role].clone();
        let mut guarded = REDIRECTING_SETTINGS.iter().chain(&["readonly"]);
        if let Some(name) = guarded.find(|name| overrides.contains_key(**name)) {
            return Err(refused(role, format!("changing {name} would evade the safety checks")));
        }
        let opened = session.side().session(SessionConfig { overrides, ..session.config() });
        let opened = within(planned.prewarm_limit(), opened).await;
        opened
            .map_err(|why| error(role, format!("cannot change the {role} side's settings: {why}")))
    };
    let reference = match &sessions.reference {
        Some(session) => Some(copy(session).await?),
        None => None,
    };
    Ok(Some(Sessions { reference, tested: copy(&sessions.tested).await? }))
}
