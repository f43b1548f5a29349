//! Measures each change again, on restarted engines where that leaves the test's data the same.

use futures_util::future::join_all;
use itertools::Itertools;

use super::course::{Course, Ending, Test};
use super::teardown::Keep;
use super::{Event, error, host, stage};
use crate::outcome::{Teardown, Verdict};
use crate::plan::{Body, Query};

impl Course<'_> {
    /// Whatever goes wrong here, the first verdict stands.
    pub async fn confirm_changes(&mut self) -> Result<(), Ending> {
        let Test { plan, config, .. } = self.test;
        let last_change = self.outcome.queries.iter().rposition(|query| query.verdict.is_change());
        let wanted = !config.skip_confirmation && !config.is_lenient();
        let Some(last_change) = last_change.filter(|_| wanted) else { return Ok(()) };

        self.test.tell(Event::Stage(stage::CONFIRM));
        let restarted = self.may_restart();
        if restarted {
            self.start_afresh().await?;
            self.test.tell(Event::Stage(stage::CONFIRM));
        }
        let has_lost_writes = restarted && !config.use_existing_tables;
        for position in 0..=last_change {
            let first = &self.outcome.queries[position];
            let query = &plan.queries[first.index];
            if first.verdict.is_change() {
                // On a copy, so that a stop halfway leaves the first measurement whole.
                let mut second = first.clone();
                self.measure_again(&mut second, restarted).await;
                self.outcome.queries[position] = second;
            } else if has_lost_writes && leaves_writes(query) {
                self.repeat_writes(position).await?;
            }
            self.stop_after_crash().await?;
        }
        Ok(())
    }

    /// Only engines of ours, and only if they hold nothing that setup cannot bring back.
    fn may_restart(&mut self) -> bool {
        if !host::present(self.hosts).all(|host| host.is_ours()) {
            return false;
        }
        let loss = Course::sides(self.hosts, &mut self.lanes).find_map(|(host, lane)| {
            let table = lane.survey.as_ref().and_then(|survey| survey.before.volatile());
            let state = host.init_is_volatile.then(|| "undo part of --init".to_owned());
            table.map(|table| format!("empty {table}")).or(state)
        });
        let Some(loss) = loss else { return true };
        self.warn(format!("the engines were not restarted to confirm changes: that may {loss}"));
        false
    }

    /// A restart empties Memory tables and the like, so the test is torn down and set up again.
    async fn start_afresh(&mut self) -> Result<(), Ending> {
        self.tear_down(Keep::Nothing).await;
        self.stop_after_crash().await?;
        if self.outcome.teardown == Teardown::Incomplete {
            return Err(Ending::Failed(Vec::new()));
        }
        let restarts = Course::sides(self.hosts, &mut self.lanes).map(async |(host, lane)| {
            let role = host.role();
            let failed = |why| error(role, format!("cannot restart to confirm a change: {why}"));
            if let Err(why) = host.side.restart().await {
                lane.crashed = true;
                return Err(failed(why.to_string()));
            }
            let Some(survey) = &lane.survey else { return Ok(()) };
            let now = host.inventory(&survey.scope).await.map_err(failed)?;
            let is_lost = |object: &&_| !survey.work.drops(object) && !now.has(object);
            let tables = survey.before.objects.keys().filter(|object| object.database().is_some());
            let lost = tables.filter(|table| !table.is_internal()).filter(is_lost).join(", ");
            if lost.is_empty() { Ok(()) } else { Err(failed(format!("that lost {lost}"))) }
        });
        Ending::unless_all(join_all(restarts).await)?;
        self.clear_the_way().await?;
        let set_up = self.set_up().await;
        match (set_up, self.dropped_out.clone()) {
            (Err(Ending::Skipped(why)), _) | (Ok(()), Some(why)) => {
                Err(Ending::error(None, format!("cannot set up again to confirm a change: {why}")))
            }
            (set_up, _) => set_up,
        }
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

/// A workload drops the only table that it writes.
fn leaves_writes(query: &Query) -> bool {
    query.writes() && !matches!(query.body, Body::Workload(_)) || !query.reset.is_empty()
}
