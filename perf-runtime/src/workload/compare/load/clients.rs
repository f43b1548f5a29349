//! One side's clients in a load: the driver's workers, taking queries from one queue.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;

use super::mix::{Mix, Slice};
use super::tag;
use crate::measure::PlannedQuery;
use crate::outcome::SampleKind;
use crate::plan::{Body, Load};
use crate::side::{QueryError, Request, Session};
use crate::workload::compare::slices::{SEED, SideRun, run_phase, statement_limit};
use crate::workload::connection::connect;
use crate::workload::db::Pending;
use crate::workload::driver::{Driver, Summary};
use crate::workload::job::Job;
use crate::workload::operations::{AnyWorker, AnyWorkload};
use crate::workload::worker::{Dispatch, OnFailure, Phase};
use crate::workload::{Client, Error, Result};

pub struct Clients<'a> {
    planned: PlannedQuery<'a>,
    mix: Mix,
    shared: Arc<Shared>,
    foreground: Driver,
    /// One client runs all background statements, so they write in the same order on both sides.
    background: Option<Driver>,
}

/// What the clients of one side share.
struct Shared {
    members: Vec<Member>,
    format: String,
    state: Mutex<State>,
    /// How many of this slice's queries have begun.
    begun: watch::Sender<u64>,
}

struct Member {
    tag: String,
    /// The start of its query ids.
    id: String,
    statements: Vec<String>,
}

#[derive(Default)]
struct State {
    remaining: Slice,
    /// This numbers the runs, since two queries with one id cannot run at once.
    runs: u64,
    /// The member that failed first in this slice, and how.
    failure: Option<(usize, QueryError)>,
}

/// The workload of the driver, and each of its workers.
#[derive(Clone)]
struct Queue {
    shared: Arc<Shared>,
    is_background: bool,
}

impl<'a> Clients<'a> {
    /// Each client gets a session like `model`, and so the test's settings and database.
    pub async fn connect(
        planned: PlannedQuery<'a>,
        load: &Load,
        model: &Session,
        format: &str,
    ) -> Result<Clients<'a>> {
        let role = model.side().role();
        let members = load.members.iter().map(|(index, query)| {
            let Body::Sql(statements) = &query.body else { unreachable!("a load holds only SQL") };
            Member {
                tag: tag(*index, query),
                id: PlannedQuery { index: *index, ..planned }.query_id("load"),
                statements: statements.iter().map(|sql| sql[role].clone()).collect(),
            }
        });
        let shared = Arc::new(Shared {
            members: members.collect(),
            format: format.to_owned(),
            state: Mutex::default(),
            begun: watch::Sender::new(0),
        });
        let driver = async |is_background, clients, rate| {
            let queue = Arc::new(Queue { shared: shared.clone(), is_background });
            let job = Job::of_sql(queue, clients, rate)?;
            Driver::new(job, connect(model, "", clients).await?, SEED)
        };
        let foreground = driver(false, load.clients, load.rate).await?;
        let background = match load.members.iter().any(|(_, query)| query.share.is_background()) {
            true => Some(driver(true, 1, None).await?),
            false => None,
        };
        Ok(Clients { planned, mix: Mix::new(load), shared, foreground, background })
    }

    /// The tag of the query that failed in the last slice.
    pub fn culprit(&self) -> Option<&str> {
        let member = self.shared.state().failure.as_ref()?.0;
        Some(&self.shared.members[member].tag)
    }
}

impl SideRun for Clients<'_> {
    async fn slice(&mut self, kind: SampleKind) -> std::result::Result<Summary, QueryError> {
        let slice = self.mix.next_slice();
        let (queries, statements) = (slice.queries.len(), slice.background.len());
        {
            let mut state = self.shared.state();
            (state.remaining, state.failure) = (slice, None);
        }
        self.shared.begun.send_replace(0);
        let limit = statement_limit(self.planned, kind);
        let foreground = async {
            let ran = run(&mut self.foreground, queries, limit).await;
            // After a failure, the background client may be waiting for a query that never begins.
            self.shared.begun.send_replace(u64::MAX);
            ran
        };
        let background = async {
            let Some(driver) = &mut self.background else { return Ok(Summary::default()) };
            run(driver, statements, limit).await
        };
        let (foreground, background) = tokio::join!(foreground, background);
        if let Some((_, error)) = &self.shared.state().failure {
            return Err(error.clone());
        }
        let (mut summary, background) = (foreground?, background?);
        summary.elapsed = summary.elapsed.max(background.elapsed);
        summary.measurements.tags.extend(background.measurements.tags);
        Ok(summary)
    }
}

async fn run(
    driver: &mut Driver,
    operations: usize,
    statement_limit: Duration,
) -> std::result::Result<Summary, QueryError> {
    let phase = Phase {
        operations: Some(operations as u64),
        dispatch: Dispatch::FirstFree,
        on_failure: OnFailure::Stop,
        statement_limit,
        ..driver.transactions()
    };
    run_phase(driver, phase).await
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn run(&self, member: usize, client: &mut Client) -> Result {
        let Member { tag, id, statements } = &self.members[member];
        let id = {
            let mut state = self.state();
            state.runs += 1;
            format!("{id}{}", state.runs)
        };
        let span = client.begin(tag).await?;
        let limit = client.connection.limit;
        let mut result = Ok(());
        for sql in statements {
            let request = Request { sql, id: &id, limit, format: &self.format };
            if let Err(error) = client.connection.session()?.timed(request).await {
                result = Err(Error::new(&error));
                let mut state = self.state();
                state.failure.get_or_insert((member, error));
                state.remaining = Slice::default();
                break;
            }
        }
        client.finish(span, result)
    }
}

impl Queue {
    /// Returns `None` once a failure has ended the slice.
    async fn next(&self) -> Option<usize> {
        let Queue { shared, is_background } = self;
        if !is_background {
            shared.begun.send_modify(|begun| *begun += 1);
            return shared.state().remaining.queries.pop_front();
        }
        let (after, _) = *shared.state().remaining.background.front()?;
        shared.begun.subscribe().wait_for(|&begun| begun > after).await.ok()?;
        Some(shared.state().remaining.background.pop_front()?.1)
    }
}

impl AnyWorkload for Queue {
    fn worker(self: Arc<Self>, _: usize) -> Result<Box<dyn AnyWorker>> {
        Ok(Box::new(Queue::clone(&self)))
    }

    fn cleanup<'a>(&'a self, _: &'a mut Client) -> Pending<'a> {
        Box::pin(async { Ok(()) })
    }

    fn written_tables(&self) -> Vec<String> {
        Vec::new()
    }
}

impl AnyWorker for Queue {
    fn insert<'a>(&'a mut self, _: &'a mut Client, _: u64) -> Pending<'a> {
        unreachable!("the test's setup fills its tables")
    }

    fn transaction<'a>(&'a mut self, client: &'a mut Client) -> Pending<'a> {
        Box::pin(async move {
            let member = self.next().await.ok_or_else(|| Error::new("another query failed"))?;
            self.shared.run(member, client).await
        })
    }
}
