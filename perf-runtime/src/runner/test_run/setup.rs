//! Sets a test up on both sides at once.
//!
//! [`begin`] creates nothing, and returns the test's sessions. The caller owns them while
//! [`complete`] runs, so that teardown has them however far that gets.

use std::num::NonZeroU32;

use futures_util::future::join_all;
use itertools::Itertools;

use super::settle;
use super::state::{Progress, SideState, TestRun, TestSessions, new_crashes};
use crate::measure::Sessions;
use crate::plan::{Role, Sides};
use crate::runner::abort::{Abort, error};
use crate::runner::host::{Host, cleanup, within};
use crate::runner::{RunConfig, Safety, quote, stage};
use crate::side::{QueryError, Session, SessionConfig};
use crate::sql;

#[derive(PartialEq)]
pub enum Tables {
    ToCreate,
    Kept,
}

/// Why a step of setup did not succeed on one side.
#[derive(Debug, thiserror::Error)]
enum SetupError {
    #[error("the {0} side has no failpoints")]
    NoFailpoints(Role),
    #[error("{step} failed on the {role} side: {cause}")]
    Failed { role: Role, step: String, cause: QueryError, excused_in_pr: Option<NonZeroU32> },
}

/// Drops what an earlier run may have left, and opens sessions with the test's settings.
/// `dropout` is the reason why the reference dropped out of an earlier setup, if it did.
pub async fn begin(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    dropout: Option<String>,
    warnings: &mut Vec<String>,
) -> Result<TestSessions, Abort> {
    settle::start_merges(test, sides, warnings).await;
    if !test.config.use_existing_tables {
        test.begin(stage::OPENING_DROPS);
        let drops = sides.iter_mut().map(async |SideState { host, preflight, .. }| {
            opening_drops(test, host).await;
            if test.config.safety == Safety::Checked {
                let cleaned = cleanup::before_setup(host, preflight).await;
                cleaned.map_err(|why| error(host.role(), why))?;
            }
            Ok(())
        });
        Abort::unless_all(join_all(drops).await)?;
    }

    test.begin(stage::SETTINGS);
    let too_new = settings_that_the_reference_lacks(test, sides, warnings).await;
    let measured =
        sides.iter().filter(|side| side.host.role() == Role::Tested || dropout.is_none());
    let opened = join_all(measured.map(|side| open_session(test, side.host, &too_new))).await;
    let (mut opened, errors): (Vec<_>, Vec<_>) = opened.into_iter().partition_result();
    let dropout = triage(errors, test.config, sides, warnings).await?.or(dropout);
    let tested = opened.pop().expect("the tested side comes last, and never drops out");
    let measured = Sessions { reference: opened.pop(), tested };
    Ok(TestSessions { measured, dropout, unmeasured: None })
}

/// Switches the failpoints, creates and fills the tables, and lets the sides settle. After a restart
/// that the tables have outlasted, it repeats only the other steps.
pub async fn complete(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    sessions: &mut TestSessions,
    tables: Tables,
    warnings: &mut Vec<String>,
) -> Result<(), Abort> {
    on_measured_sides(switch_failpoints, test, sides, sessions, warnings).await?;
    if tables == Tables::ToCreate {
        test.begin(stage::SETUP);
        on_measured_sides(create_and_fill, test, sides, sessions, warnings).await?;
        test.begin(stage::SETTLE);
    }
    settle::run(test, sides, &mut sessions.measured, warnings).await
}

async fn on_measured_sides(
    step: impl AsyncFn(&TestRun<'_>, &mut SideState<'_>, &mut Session) -> Result<(), SetupError>,
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    sessions: &mut TestSessions,
    warnings: &mut Vec<String>,
) -> Result<(), Abort> {
    let Sessions { reference, tested } = &mut sessions.measured;
    let mut measured = Sides { reference: reference.as_mut(), tested: Some(tested) };
    let steps = sides.iter_mut().filter_map(|side| {
        let session = measured[side.host.role()].take()?;
        Some(step(test, side, session))
    });
    let errors = join_all(steps).await.into_iter().filter_map(Result::err).collect();
    if let Some(reason) = triage(errors, test.config, sides, warnings).await? {
        (sessions.dropout, sessions.unmeasured) =
            (Some(reason), sessions.measured.reference.take());
    }
    Ok(())
}

/// Aborts the test after a crash or an error, unless the reference alone has failed and may drop
/// out. In that case it returns the reason.
async fn triage(
    errors: Vec<SetupError>,
    config: &RunConfig,
    sides: &mut [SideState<'_>],
    warnings: &mut Vec<String>,
) -> Result<Option<String>, Abort> {
    let (mut failures, mut skip, mut dropout) = (Vec::new(), None, None);
    for why in &errors {
        match why {
            SetupError::NoFailpoints(_) => skip = Some(Abort::Skipped(why.to_string())),
            _ if errors.len() == 1 && why.is_excused(config) => {
                warnings.push(format!("only the tested side is measured: {why}"));
                dropout = Some(why.to_string());
            }
            SetupError::Failed { role, .. } => failures.push(error(*role, why)),
        }
    }
    failures.extend(new_crashes(sides).await);
    if !failures.is_empty() {
        return Err(Abort::SetupFailed(failures));
    }
    skip.map_or(Ok(dropout), Err)
}

impl SetupError {
    fn is_excused(&self, config: &RunConfig) -> bool {
        match self {
            // A side that is gone says nothing about the test.
            SetupError::Failed { cause: QueryError::Connection(_), .. } => false,
            SetupError::Failed { role: Role::Reference, excused_in_pr, .. } => {
                config.is_lenient() || excused_in_pr.is_some_and(|pr| Some(pr) == config.pr_number)
            }
            _ => false,
        }
    }
}

/// Runs the drop queries without the test's settings, and ignores their errors.
async fn opening_drops(test: &TestRun<'_>, host: &Host) {
    if test.plan.teardown.is_empty() {
        return;
    }
    let parameters = test.plan.parameters_on(host.role()).clone();
    let opened = host.session(SessionConfig { parameters, ..SessionConfig::default() }).await;
    let Ok(mut session) = opened else { return };
    for step in &test.plan.teardown {
        let dropping = test.execute(&mut session, &step.sql[host.role()]);
        if let Err(QueryError::Timeout(_)) = within(test.drop_timeout(), dropping).await {
            _ = within(host.timeout, session.ready()).await;
        }
    }
}

/// A workload may have been captured from a newer release than the reference. A setting that the
/// tested side lacks is still an error, since the application would meet it too.
async fn settings_that_the_reference_lacks(
    test: &TestRun<'_>,
    sides: &mut [SideState<'_>],
    warnings: &mut Vec<String>,
) -> Vec<String> {
    let reference = sides.iter_mut().find(|side| side.host.role() == Role::Reference);
    let Some(reference) = reference.filter(|_| test.plan.attributes.captured.is_some()) else {
        return Vec::new();
    };
    let Ok(known) = reference.host.rows("SELECT name FROM system.settings").await else {
        return Vec::new();
    };
    let wanted = test.plan.settings_on(Role::Reference).keys();
    let lacking =
        wanted.filter(|name| !known.iter().flatten().contains(name)).cloned().collect_vec();
    for name in &lacking {
        let warning =
            format!("the reference has no setting {name}, so only the tested side gets it");
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    lacking
}

async fn open_session(
    test: &TestRun<'_>,
    host: &Host,
    too_new: &[String],
) -> Result<Session, SetupError> {
    let mut settings = test.plan.settings_on(host.role()).clone();
    settings.retain(|name, _| host.role() == Role::Tested || !too_new.contains(name));
    let parameters = test.plan.parameters_on(host.role()).clone();
    let opened = host.session(SessionConfig { settings, parameters, ..Default::default() }).await;
    let (role, step) = (host.role(), "the test's settings".to_owned());
    opened.map_err(|cause| SetupError::Failed { role, step, cause, excused_in_pr: None })
}

async fn switch_failpoints(
    test: &TestRun<'_>,
    side: &mut SideState<'_>,
    _: &mut Session,
) -> Result<(), SetupError> {
    /// NOT_IMPLEMENTED, SYNTAX_ERROR and SUPPORT_IS_DISABLED.
    const UNSUPPORTED: [u32; 3] = [48, 62, 344];
    let role = side.host.role();
    for failpoint in &test.plan.failpoints {
        let switch = |to| format!("SYSTEM {to} FAILPOINT {}", sql::identifier(&failpoint.name));
        let statement = switch(if failpoint.enable { "ENABLE" } else { "DISABLE" });
        side.failpoints_off.push(switch("DISABLE"));
        let Err(cause) = side.host.execute(&statement).await else { continue };
        if let QueryError::Server { code, .. } = cause {
            side.failpoints_off.pop();
            if code.is_some_and(|code| UNSUPPORTED.contains(&code)) {
                return Err(SetupError::NoFailpoints(role));
            }
        }
        let step = quote(&statement, None);
        return Err(SetupError::Failed { role, step, cause, excused_in_pr: None });
    }
    Ok(())
}

async fn create_and_fill(
    test: &TestRun<'_>,
    side: &mut SideState<'_>,
    session: &mut Session,
) -> Result<(), SetupError> {
    let (role, owns_tables) = (side.host.role(), !test.config.use_existing_tables);
    if owns_tables {
        side.setup = Progress::Begun;
    }
    for step in test.plan.setup.iter().filter(|step| test.config.runs_in_setup(&step.sql[role])) {
        let (sql, excused_in_pr) = (&step.sql[role], step.do_not_check_in_pr);
        let ran = async {
            test.execute(session, sql).await?;
            test.finish_mutations(side, session, sql).await
        };
        if let Err(cause) = ran.await {
            let step = format!("the setup statement {}", quote(sql, step.origin.as_deref()));
            return Err(SetupError::Failed { role, step, cause, excused_in_pr });
        }
    }
    if owns_tables {
        side.setup = Progress::Done;
    }
    Ok(())
}
