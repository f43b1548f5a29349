//! Runs a query, alone or in a duet, and writes down each sample.

use std::time::Duration;

use super::cores::{self, Process, SharedCore};
use super::faults::{Consequence, During, Fault};
use super::{PlannedQuery, Sessions, Slices, idle};
use crate::outcome::{QueryOutcome, Sample, SampleKind, Usage};
use crate::plan::{Body, Role, Sides};
use crate::side::{QueryError, Request, Session, Timing};
use crate::stats::{Round, Run};

pub struct Sampler<'a> {
    pub planned: PlannedQuery<'a>,
    pub sessions: &'a mut Sessions,
    pub outcome: &'a mut QueryOutcome,
    /// How often the query was measured before, each time on another pair of processes if possible.
    pub earlier: usize,
    /// The engines' processes, if we started both sides and can read their clocks.
    pub processes: Option<Sides<Process>>,
    /// Whether runs alone also learn how long they were queued, which `classic` has no use for.
    pub watches_queues: bool,
    /// Whether a run lasts until the merges that it caused have ended.
    pub awaits_merges: bool,
    pub shared_core: Option<SharedCore>,
    /// The workload whose slices are run in place of the query's text.
    pub slices: Option<&'a dyn Slices>,
    format: &'a str,
}

/// A failed run, and the time of the statements that it completed.
type Unfinished = (QueryError, Duration);

impl<'a> Sampler<'a> {
    pub fn new(
        planned: PlannedQuery<'a>,
        sessions: &'a mut Sessions,
        outcome: &'a mut QueryOutcome,
    ) -> Sampler<'a> {
        let process = |session: &Session| session.side().pid().and_then(Process::find);
        let processes =
            (sessions.reference.as_ref().and_then(process).zip(process(&sessions.tested)))
                .map(|(reference, tested)| Sides { reference, tested });
        let format = sessions.default_format(planned.rules);
        let samples = outcome.sides.tested.samples.iter();
        let earlier = samples.filter(|sample| sample.kind == SampleKind::Prewarm).count();
        Sampler {
            planned,
            sessions,
            outcome,
            earlier,
            processes,
            watches_queues: false,
            awaits_merges: false,
            shared_core: None,
            slices: None,
            format,
        }
    }

    pub fn consequence(&self, fault: &Fault) -> Consequence {
        let query = self.planned.query();
        match fault.consequence(&query.body, self.planned.rules.failure_policy) {
            // Half a write would leave the sides with different data.
            Consequence::LeaveDuet if query.writes() && query.reset.is_empty() => Consequence::Red,
            Consequence::Partial | Consequence::Censored if self.slices.is_some() => {
                Consequence::Red
            }
            consequence => consequence,
        }
    }

    pub async fn prewarm(&mut self, role: Role) -> Result<Run, Fault> {
        self.run(role, SampleKind::Prewarm).await
    }

    /// Takes one timed run, with the other side idle.
    pub async fn alone(&mut self, role: Role) -> Result<Run, Fault> {
        if let Some((core, processes)) = self.shared_core.take().zip(self.processes) {
            drop(core);
            // The first run after the release of the core is otherwise charged a tick too many.
            idle::are_idle(processes).await;
        }
        self.run(role, SampleKind::Alone).await
    }

    /// Runs both sides at once. They must already share a core.
    pub async fn duet(&mut self, first: Role) -> Result<Round, Fault> {
        for role in Role::BOTH {
            self.prepare(role, During::Duet).await?;
        }
        let (planned, format, slices) = (self.planned, self.format, self.slices);
        let (id, limit) = (self.next_id(first, SampleKind::Duet), self.limit(During::Duet));
        let Sessions { reference: Some(reference), tested } = &mut *self.sessions else {
            unreachable!("a duet needs both sides")
        };
        let (leader, follower) = match first {
            Role::Reference => (reference, tested),
            Role::Tested => (tested, reference),
        };
        let processes = self.processes;
        let clock = |role: Role| processes.map(|each| each[role].cpu_time()).unwrap_or_default();
        let run = async |session: &mut Session| {
            let sent = send(planned, slices, session, SampleKind::Duet, &id, limit, format).await;
            (sent, clock(session.side().role()))
        };
        let before = Sides::from_fn(clock);
        let (led, followed) = tokio::join!(biased; run(leader), run(follower));
        let has_merged = self.await_merges(&Role::BOTH).await;
        let after = Sides::from_fn(clock);

        let (mut samples, mut faults) = (Sides::<Sample>::default(), Vec::new());
        for (role, (result, at_answer)) in [(first, led), (first.other(), followed)] {
            match result {
                Ok((timing, _)) => {
                    samples[role] = Sample {
                        wall: timing.wall,
                        cpu: Some(after[role].saturating_sub(before[role])),
                        merges: has_merged.then(|| after[role].saturating_sub(at_answer)),
                        ..self.sample(SampleKind::Duet, &id)
                    };
                }
                Err((error, _)) => faults.push(Fault { role, during: During::Duet, error }),
            }
        }
        if let Some(worst) =
            faults.into_iter().max_by_key(|fault| self.consequence(fault) == Consequence::Red)
        {
            return Err(worst);
        }
        for (role, sample) in samples.iter() {
            self.outcome.sides[role].samples.push(sample.clone());
        }
        Ok(samples.each_ref().map(Run::from))
    }

    /// Returns whether it has seen the merges end. An engine that is never idle is waited for once.
    async fn await_merges(&mut self, roles: &[Role]) -> bool {
        let Some(processes) = self.processes.filter(|_| self.awaits_merges) else { return false };
        let processes = Vec::from_iter(roles.iter().map(|&role| processes[role]));
        self.awaits_merges = idle::idle_within(&processes, self.planned.prewarm_limit()).await;
        self.awaits_merges
    }

    /// Takes one untimed run, to learn what the query uses. Only SQL has such figures.
    pub async fn inspect(&mut self, role: Role) -> Result<Option<Usage>, Fault> {
        let Body::Sql(statements) = &self.planned.query().body else { return Ok(None) };
        self.prepare(role, During::UntimedRun).await?;
        let (id, limit) = (self.planned.query_id("inspect"), self.planned.prewarm_limit());
        let mut usages = Vec::new();
        for statement in statements {
            let request = Request { sql: &statement[role], id: &id, limit, format: self.format };
            let usage = self.sessions.get_mut(role).inspect(request).await;
            usages.push(usage.map_err(|error| Fault {
                role,
                during: During::UntimedRun,
                error,
            })?);
        }
        Ok(usages.into_iter().reduce(combined))
    }

    /// Runs the reset step and reconnects if need be, so that neither is in a sample.
    pub async fn prepare(&mut self, role: Role, during: During) -> Result<(), Fault> {
        let limit = self.limit(during);
        let session = self.sessions.get_mut(role);
        for statement in &self.planned.query().reset {
            let (id, limit) = (self.planned.query_id("reset"), self.planned.prewarm_limit());
            let request = Request { sql: &statement[role], id: &id, limit, format: self.format };
            // A failed reset before the prewarm counts as a failed prewarm, so the reference may drop out.
            let during = if during == During::Prewarm { during } else { During::Reset };
            session.timed(request).await.map_err(|error| Fault { role, during, error })?;
        }
        session.ready_for(limit).await.map_err(|error| Fault { role, during, error })?;
        if !self.planned.query().reset.is_empty() {
            self.await_merges(&[role]).await;
        }
        Ok(())
    }

    fn limit(&self, during: During) -> Duration {
        match during {
            During::TimedRun => self.planned.run_limit(),
            During::Duet => self.planned.run_limit().saturating_mul(2),
            _ => self.planned.prewarm_limit(),
        }
    }

    async fn run(&mut self, role: Role, kind: SampleKind) -> Result<Run, Fault> {
        let during = if kind == SampleKind::Prewarm { During::Prewarm } else { During::TimedRun };
        let limit = self.limit(during);
        self.prepare(role, during).await?;
        let mut sample = self.sample(kind, &self.next_id(role, kind));
        let process = self.processes.map(|processes| processes[role]);
        let queues = process.filter(|_| self.watches_queues);

        let (threads_before, cpu_before) =
            (queues.map(Process::thread_times), process.map(Process::cpu_time));
        let session = self.sessions.get_mut(role);
        let result =
            send(self.planned, self.slices, session, kind, &sample.id, limit, self.format).await;
        let at_answer = process.filter(|_| self.awaits_merges).map(Process::cpu_time);
        // The threads' scheduler times are read before the CPU clock. That gives the engine's thread
        // time to go to sleep, which brings its clock up to date.
        let threads_after = queues.map(Process::thread_times);
        let has_merged = result.is_ok() && self.await_merges(&[role]).await;
        let cpu_after = process.map(Process::cpu_time);

        match result {
            Ok((timing, rows_read)) => {
                sample.rows_read = rows_read;
                let since = |(after, before): (Duration, Duration)| after.saturating_sub(before);
                sample.wall = timing.wall;
                sample.server_time = timing.server_time;
                sample.cpu = cpu_after.zip(cpu_before).map(since);
                sample.merges = cpu_after.zip(at_answer).filter(|_| has_merged).map(since);
                sample.queued = queues.zip(threads_before.zip(threads_after)).map(
                    |(process, (before, after))| {
                        cores::queued(timing.wall, &before, &after, process.cores())
                    },
                );
            }
            Err((error, completed)) => {
                let fault = Fault { role, during, error };
                if self.consequence(&fault) != Consequence::Censored {
                    return Err(fault);
                }
                sample.wall = completed + limit;
                sample.censored = true;
            }
        }
        let run = Run::from(&sample);
        self.outcome.sides[role].samples.push(sample);
        Ok(run)
    }

    fn sample(&self, kind: SampleKind, id: &str) -> Sample {
        Sample { kind, id: id.to_owned(), confirming: self.earlier > 0, ..Sample::default() }
    }

    fn next_id(&self, role: Role, kind: SampleKind) -> String {
        let samples = &self.outcome.sides[role].samples;
        let prewarms = samples.iter().filter(|sample| sample.kind == SampleKind::Prewarm).count();
        self.planned.query_id(&match kind {
            SampleKind::Prewarm => format!("prewarm{prewarms}"),
            _ => format!("run{}", samples.len() - prewarms),
        })
    }
}

/// Runs the query, or a slice, once. Returns its timing, and the rows that it read if the answer tells.
async fn send(
    planned: PlannedQuery<'_>,
    slices: Option<&dyn Slices>,
    session: &mut Session,
    kind: SampleKind,
    id: &str,
    limit: Duration,
    format: &str,
) -> Result<(Timing, Option<u64>), Unfinished> {
    let role = session.side().role();
    let wall = match (&planned.query().body, slices) {
        (_, Some(slices)) => slices.run(role, kind).await,
        (Body::Sql(statements), _) => {
            let mut total = Timing { wall: Duration::ZERO, server_time: Some(Duration::ZERO) };
            let mut rows_read = Some(0);
            for statement in statements {
                let request = Request { sql: &statement[role], id, limit, format };
                let (timing, usage) =
                    session.timed_with_usage(request).await.map_err(|error| (error, total.wall))?;
                rows_read = sum(rows_read, usage.rows_read);
                total.wall += timing.wall;
                total.server_time = sum(total.server_time, timing.server_time);
            }
            return Ok((total, rows_read));
        }
        (Body::Shell(script), _) => session.side().shell(script, session.database(), limit).await,
        _ => unreachable!("a workload comes with its slices"),
    };
    match wall {
        Ok(wall) => Ok((Timing { wall, server_time: None }, None)),
        Err(error) => Err((error, Duration::ZERO)),
    }
}

/// The usage of two statements run one after the other.
fn combined(mut first: Usage, second: Usage) -> Usage {
    for (event, count) in second.events {
        *first.events.entry(event).or_default() += count;
    }
    Usage {
        server_time: sum(first.server_time, second.server_time),
        rows_read: sum(first.rows_read, second.rows_read),
        bytes_read: sum(first.bytes_read, second.bytes_read),
        peak_memory: first.peak_memory.zip(second.peak_memory).map(|(a, b)| a.max(b)),
        events: first.events,
    }
}

fn sum<T: std::ops::Add<Output = T>>(a: Option<T>, b: Option<T>) -> Option<T> {
    Some(a? + b?)
}
