//! Runs a test's queries as someone else orders, in place of measuring them. The rest of the
//! course, with its safety rules, is the same.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::Runner;
use super::course::{Course, Ending};
use crate::measure::{self, Subject};
use crate::outcome::{QueryOutcome, Verdict};

pub(super) type Orders = mpsc::UnboundedReceiver<Order>;

/// Some runs of one SQL or shell query on the tested side. Queries come in the order of the plan.
pub struct Order {
    pub index: usize,
    pub runs: u64,
    /// Their total time. It is dropped if one fails; the test's outcome then says why.
    pub answer: oneshot::Sender<Duration>,
}

impl Runner {
    /// Makes the next test take orders after its setup, until the sender is dropped.
    pub fn take_orders(&mut self) -> mpsc::UnboundedSender<Order> {
        let (sender, orders) = mpsc::unbounded_channel();
        self.orders = Some(orders);
        sender
    }
}

impl Course<'_> {
    pub async fn serve(&mut self, mut orders: Orders) -> Result<(), Ending> {
        let (plan, rules) = (self.test.plan, &self.test.config.rules);
        while let Some(Order { index, runs, answer }) = orders.recv().await {
            // No other has been judged safe.
            assert!(self.selected.contains(&index), "query {index} is not selected");
            let queries = &mut self.outcome.queries;
            if queries.last().is_none_or(|last| last.index != index) {
                let blank = QueryOutcome::of(index, &plan.queries[index]);
                queries.push(QueryOutcome { verdict: Verdict::Partial, ..blank });
            }
            let outcome = queries.last_mut().expect("one has just been added");
            let sessions = self.sessions.as_mut().expect("setup leaves the sessions");
            match measure::repeat(Subject { plan, index, rules }, sessions, outcome, runs).await {
                Ok(total) => _ = answer.send(total),
                Err(failure) => {
                    outcome.verdict = Verdict::Error;
                    outcome.failures.push(failure);
                }
            }
            self.stop_after_crash().await?;
        }
        Ok(())
    }
}
