//! Measures each change again, on restarted engines where that leaves the test's data the same.

use futures_util::future::join_all;
use itertools::Itertools;

use super::course::{Course, Ending, Test};
use super::host::Host;
use super::restarts::{needs_confirming, take_in};
use super::safety::Survey;
use super::teardown::Keep;
use super::{Event, error, host, stage};
use crate::outcome::{QueryOutcome, Teardown, Verdict};
use crate::plan::{Body, Query};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Restart {
    /// With teardown before it and setup after, which also lays the data out anew.
    Afresh,
    /// On the tables as they are: the test writes files or datasets, which a second setup would add to.
    InPlace,
    Impossible,
}

impl Course<'_> {
    /// Whatever goes wrong here, the verdict so far stands.
    pub async fn confirm_changes(&mut self) -> Result<(), Ending> {
        let config = self.test.config;
        if config.skip_confirmation || config.is_lenient() {
            return Ok(());
        }
        for done in 0.. {
            let is_due = |query: &QueryOutcome| needs_confirming(query, done);
            let Some(last_due) = self.outcome.queries.iter().rposition(is_due) else { break };
            self.confirm_once(last_due, done).await?;
        }
        Ok(())
    }

    async fn confirm_once(&mut self, last_due: usize, done: usize) -> Result<(), Ending> {
        let Test { plan, config, .. } = self.test;
        self.test.tell(Event::Stage(stage::CONFIRM));
        let restart = self.choose_restart().await?;
        match restart {
            Restart::Afresh => self.start_afresh().await?,
            Restart::InPlace => {
                self.restart().await?;
                self.resume().await?;
            }
            Restart::Impossible => {}
        }
        self.test.tell(Event::Stage(stage::CONFIRM));
        let restarted = restart != Restart::Impossible;
        let has_lost_writes = restart == Restart::Afresh && !config.use_existing_tables;
        for position in 0..=last_due {
            let first = &self.outcome.queries[position];
            let query = &plan.queries[first.index];
            if needs_confirming(first, done) {
                // On a copy, so that a stop halfway leaves the first measurement whole.
                let mut second = first.clone();
                self.measure_again(&mut second, restarted).await;
                take_in(&mut self.outcome.queries[position], second);
            } else if has_lost_writes && leaves_writes(query) {
                self.repeat_writes(position).await?;
            }
            self.stop_after_crash().await?;
        }
        Ok(())
    }

    /// Only engines of ours, and only if the queries will find the same data afterwards.
    async fn choose_restart(&mut self) -> Result<Restart, Ending> {
        if !host::present(self.hosts).all(|host| host.is_ours()) {
            return Ok(Restart::Impossible);
        }
        let in_place =
            self.lanes.iter().flat_map(|(_, lane)| &lane.survey).any(Survey::outlasts_teardown);
        let mut loss = None;
        for (host, lane) in Course::sides(self.hosts, &mut self.lanes) {
            let Some(survey) = &lane.survey else { continue };
            let found = loss_in_restart(host, survey, in_place).await;
            loss = loss.or(found.map_err(|why| Ending::error(Some(host.role()), why))?);
        }
        let Some(loss) = loss else {
            return Ok(if in_place { Restart::InPlace } else { Restart::Afresh });
        };
        self.warn(format!("the engines were not restarted to confirm changes: that may {loss}"));
        Ok(Restart::Impossible)
    }

    /// A restart empties Memory tables and the like, so the test is torn down and set up again.
    async fn start_afresh(&mut self) -> Result<(), Ending> {
        self.tear_down(Keep::Nothing).await;
        self.stop_after_crash().await?;
        if self.outcome.teardown == Teardown::Incomplete {
            return Err(Ending::Failed(Vec::new()));
        }
        self.restart().await?;
        self.clear_the_way().await?;
        let set_up = self.set_up().await;
        match (set_up, self.dropped_out.clone()) {
            (Err(Ending::Skipped(why)), _) | (Ok(()), Some(why)) => {
                Err(Ending::error(None, format!("cannot set up again to confirm a change: {why}")))
            }
            (set_up, _) => set_up,
        }
    }

    async fn restart(&mut self) -> Result<(), Ending> {
        let restarts = Course::sides(self.hosts, &mut self.lanes).map(async |(host, lane)| {
            let role = host.role();
            let failed = |why| error(role, format!("cannot restart to confirm a change: {why}"));
            // A restart that fails, or is stopped halfway, leaves no engine.
            lane.crashed = true;
            host.side.restart().await.map_err(|why| failed(why.to_string()))?;
            lane.crashed = false;
            let Some(survey) = &lane.survey else { return Ok(()) };
            let now = host.inventory(&survey.scope).await.map_err(failed)?;
            let is_lost = |object: &&_| !survey.work.drops(object) && !now.has(object);
            let tables = survey.before.objects.keys().filter(|object| object.database().is_some());
            let lost = tables.filter(|table| !table.is_internal()).filter(is_lost).join(", ");
            if lost.is_empty() { Ok(()) } else { Err(failed(format!("that lost {lost}"))) }
        });
        Ending::unless_all(join_all(restarts).await)
    }

    /// A later query may depend on what this one wrote over all its runs.
    async fn repeat_writes(&mut self, position: usize) -> Result<(), Ending> {
        let (index, first) = {
            let first = &self.outcome.queries[position];
            (first.index, first.verdict)
        };
        let second = self.measure(index).await.verdict;
        if second != first && matches!(second, Verdict::Error | Verdict::Partial) {
            let message = format!("cannot confirm a change: query {index} failed when run again");
            return Err(Ending::error(None, message));
        }
        Ok(())
    }
}

/// What a restart would take from a side that nothing brings back.
async fn loss_in_restart(
    host: &mut Host,
    survey: &Survey,
    in_place: bool,
) -> Result<Option<String>, String> {
    if host.init_is_volatile {
        return Ok(Some("undo part of --init".to_owned()));
    }
    if in_place && survey.work.leaves_server_state() {
        return Ok(Some("undo part of the setup".to_owned()));
    }
    let lasting = if in_place { &host.inventory(&survey.scope).await? } else { &survey.before };
    Ok(lasting.volatile().map(|table| format!("empty {table}")))
}

/// A workload drops the only table that it writes.
fn leaves_writes(query: &Query) -> bool {
    query.writes() && !matches!(query.body, Body::Workload(_)) || !query.reset.is_empty()
}
