//! From the opening drops to both sides standing ready.

use std::num::NonZeroU32;

use futures_util::future::join_all;

use super::course::{Course, Ending, Lane, Setup, Test};
use super::host::{Host, within};
use super::{Event, RunConfig, error, quote, stage, sweep};
use crate::measure::Sessions;
use crate::outcome::Failure;
use crate::plan::Role;
use crate::side::{QueryError, SessionConfig};
use crate::sql;

/// Why a side could not be set up.
enum Setback {
    NoFailpoints(String),
    Failed {
        failure: Failure,
        excused_in_pr: Option<NonZeroU32>,
    },
    /// A side that is gone says nothing about the test, so this is never excused.
    Lost(Failure),
}

impl Course<'_> {
    /// Runs the drop queries, errors ignored, and removes kept objects that setup makes anew.
    pub async fn clear_the_way(&mut self) -> Result<(), Ending> {
        self.start_merges_first().await;
        if self.test.config.use_existing_tables {
            return Ok(());
        }
        self.test.tell(Event::Stage(stage::OPENING_DROPS));
        let test = &self.test;
        let cleared = Course::sides(self.hosts, &mut self.lanes).map(async |(host, lane)| {
            opening_drops(test, host).await;
            let Some(survey) = &mut lane.survey else { return Ok(()) };
            sweep::make_room(host, survey, test.config).await.map_err(|why| error(host.role(), why))
        });
        Ending::unless_all(join_all(cleared).await)
    }

    /// Leaves the sessions in `self.sessions`.
    pub async fn set_up(&mut self) -> Result<(), Ending> {
        self.test.tell(Event::Stage(stage::SETTINGS));
        self.on_each_side(apply_settings).await?;
        self.on_each_side(switch_failpoints).await?;
        self.test.tell(Event::Stage(stage::SETUP));
        self.on_each_side(create_and_fill).await?;
        let takes_part = self.dropped_out.is_none();
        self.sessions = self.lanes.tested.session.take().map(|tested| Sessions {
            reference: self.lanes.reference.session.take_if(|_| takes_part),
            tested,
        });
        self.test.tell(Event::Stage(stage::SETTLE));
        self.settle().await
    }

    /// What a restart undoes of a setup whose tables outlast it.
    pub async fn resume(&mut self) -> Result<(), Ending> {
        self.on_each_side(switch_failpoints).await?;
        self.settle().await
    }

    /// Takes one step on both sides at once. The reference drops out where it may fail.
    async fn on_each_side(
        &mut self,
        step: impl AsyncFn(&Test<'_>, &mut Host, &mut Lane) -> Result<(), Setback>,
    ) -> Result<(), Ending> {
        let config = self.test.config;
        let sides = Course::sides(self.hosts, &mut self.lanes)
            .filter(|(host, _)| host.role() == Role::Tested || self.dropped_out.is_none());
        let results = join_all(sides.map(|(host, lane)| step(&self.test, host, lane))).await;
        let setbacks: Vec<_> = results.into_iter().filter_map(Result::err).collect();
        let reference_alone = setbacks.len() == 1;
        let (mut failures, mut skip) = (Vec::new(), None);
        for setback in setbacks {
            match setback {
                Setback::NoFailpoints(reason) => skip = Some(reason),
                Setback::Failed { failure, excused_in_pr }
                    if reference_alone && may_drop_out(&failure, excused_in_pr, config) =>
                {
                    self.warn(format!("only the tested side is measured: {}", failure.message));
                    self.dropped_out = Some(failure.message);
                }
                Setback::Failed { failure, .. } | Setback::Lost(failure) => failures.push(failure),
            }
        }
        if self.note_crashes().await || !failures.is_empty() {
            return Err(Ending::SetupFailed(failures));
        }
        skip.map_or(Ok(()), |reason| Err(Ending::Skipped(reason)))
    }
}

fn may_drop_out(failure: &Failure, excused_in_pr: Option<NonZeroU32>, config: &RunConfig) -> bool {
    let excused = excused_in_pr.is_some() && excused_in_pr == config.pr_number;
    failure.side == Some(Role::Reference) && (excused || config.is_lenient())
}

/// They run without the test's settings, on a session that is not used again.
async fn opening_drops(test: &Test<'_>, host: &Host) {
    if test.plan.teardown.is_empty() {
        return;
    }
    let parameters = test.plan.parameters.clone();
    let opened = host.session(SessionConfig { parameters, ..SessionConfig::default() }).await;
    let Ok(mut session) = opened else { return };
    for step in &test.plan.teardown {
        let dropped = within(test.drop_limit(), test.execute(&mut session, &step.sql[host.role()]));
        if let Err(QueryError::Timeout(_)) = dropped.await {
            _ = within(host.patience, session.ready()).await;
        }
    }
}

async fn apply_settings(test: &Test<'_>, host: &mut Host, lane: &mut Lane) -> Result<(), Setback> {
    let config = SessionConfig {
        settings: test.plan.settings.clone(),
        parameters: test.plan.parameters.clone(),
        ..SessionConfig::default()
    };
    let opened = host.session(config).await;
    lane.session = Some(opened.map_err(|why| failed(host, "the test's settings", &why, None))?);
    Ok(())
}

async fn switch_failpoints(
    test: &Test<'_>,
    host: &mut Host,
    lane: &mut Lane,
) -> Result<(), Setback> {
    /// NOT_IMPLEMENTED, SYNTAX_ERROR and SUPPORT_IS_DISABLED.
    const UNSUPPORTED: [u32; 3] = [48, 62, 344];
    for failpoint in &test.plan.failpoints {
        let switch = |to| format!("SYSTEM {to} FAILPOINT {}", sql::identifier(&failpoint.name));
        let statement = switch(if failpoint.enable { "ENABLE" } else { "DISABLE" });
        // Noted first: the server may act on a statement whose answer we never see.
        lane.failpoints_off.push(switch("DISABLE"));
        let Err(why) = host.execute(&statement).await else { continue };
        if let QueryError::Server { code, .. } = why {
            lane.failpoints_off.pop();
            if code.is_some_and(|code| UNSUPPORTED.contains(&code)) {
                let role = host.role();
                return Err(Setback::NoFailpoints(format!("the {role} side has no failpoints")));
            }
        }
        return Err(failed(host, &quote(&statement, None), &why, None));
    }
    Ok(())
}

async fn create_and_fill(test: &Test<'_>, host: &mut Host, lane: &mut Lane) -> Result<(), Setback> {
    let Some(session) = &mut lane.session else { return Ok(()) };
    let owns_tables = !test.config.use_existing_tables;
    if owns_tables {
        lane.setup = Setup::Begun;
    }
    for step in &test.plan.setup {
        let sql = &step.sql[host.role()];
        if !test.config.runs_in_setup(sql) {
            continue;
        }
        if let Err(why) = test.execute(session, sql).await {
            let what = format!("the setup statement {}", quote(sql, step.origin.as_deref()));
            return Err(failed(host, &what, &why, step.do_not_check_in_pr));
        }
    }
    if owns_tables {
        lane.setup = Setup::Done;
    }
    Ok(())
}

fn failed(host: &Host, what: &str, why: &QueryError, excused_in_pr: Option<NonZeroU32>) -> Setback {
    let role = host.role();
    let failure = error(role, format!("{what} failed on the {role} side: {why}"));
    match why {
        QueryError::Connection(_) => Setback::Lost(failure),
        _ => Setback::Failed { failure, excused_in_pr },
    }
}
