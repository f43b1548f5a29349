//! Measures a test's queries in order.

use super::course::{Course, Ending};
use super::{Event, cause, stage};
use crate::measure::{self, Subject};
use crate::outcome::{QueryOutcome, Verdict};
use crate::plan::Body;
use crate::workload::internal as workload;

impl<'a> Course<'a> {
    pub async fn measure_all(&mut self) -> Result<(), Ending> {
        self.test.tell(Event::Stage(stage::MEASURE));
        for (position, &index) in self.selected.iter().enumerate() {
            self.test.tell(Event::QueryStarted { index, position, of: self.selected.len() });
            let mut measured = self.measure(index).await;
            if measured.verdict == Verdict::Partial && self.dropped_out.is_some() {
                measured.partial_reason.clone_from(&self.dropped_out);
            }
            self.outcome.queries.push(measured);
            let (subject, measured) = (self.subject(index), &mut self.outcome.queries[position]);
            let sessions = self.sessions.as_mut().expect("setup leaves the sessions");
            cause::gather(subject, self.test.config, sessions, measured).await;
            self.test.tell(Event::QueryMeasured(&self.outcome.queries[position]));
            self.stop_after_crash().await?;
        }
        Ok(())
    }

    pub async fn measure(&mut self, index: usize) -> QueryOutcome {
        let subject = self.subject(index);
        let sessions = self.sessions.as_mut().expect("setup leaves the sessions");
        match subject.query().body {
            Body::Workload(_) => workload::measure(subject, sessions).await,
            _ => measure::measure(subject, sessions).await,
        }
    }

    pub async fn measure_again(&mut self, first: &mut QueryOutcome, restarted: bool) {
        let subject = self.subject(first.index);
        let sessions = self.sessions.as_mut().expect("setup leaves the sessions");
        match subject.query().body {
            Body::Workload(_) => workload::confirm(subject, sessions, first, restarted).await,
            _ => measure::confirm(subject, sessions, first, restarted).await,
        }
    }

    pub async fn stop_after_crash(&mut self) -> Result<(), Ending> {
        if self.note_crashes().await { Err(Ending::Failed(Vec::new())) } else { Ok(()) }
    }

    fn subject(&self, index: usize) -> Subject<'a> {
        Subject { plan: self.test.plan, index, rules: &self.test.config.rules }
    }
}
