//! Reruns a query with the server's profilers on, and reads the stacks from `system.trace_log`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::TIMEOUT;
use super::Unavailable::{self, Because};
use crate::measure::PlannedQuery;
use crate::outcome::{Sample, SampleKind};
use crate::plan::Statement;
use crate::runner::host::within;
use crate::side::{QueryError, Request, Session};
use crate::sql;

const PERIOD: Duration = Duration::from_millis(10);
const STATEMENT_LIMIT: Duration = Duration::from_secs(10);
/// This is longer than the 7.5 s after which a server writes its logs unasked.
const FLUSH_INTERVAL: Duration = Duration::from_secs(8);
/// What `perf.py` adds to its profile runs. An older server lacks some of them.
const ALLOCATION_SETTINGS: [&str; 4] = [
    "memory_profiler_sample_probability = 0.1",
    "jemalloc_enable_profiler = 1",
    "jemalloc_collect_profile_samples_in_trace_log = 1",
    "metrics_perf_events_enabled = 1",
];
const MOST_STACKS: usize = 5000;
const LONGEST_FRAME: usize = 200;

pub struct Job<'a> {
    pub planned: PlannedQuery<'a>,
    pub statements: &'a [Statement],
    pub format: &'a str,
    /// How long to profile this side. It is absent if the user did not ask for it.
    pub time: Option<Duration>,
    /// This is present if allocations are sampled too. That can slow a statement many times over,
    /// so each is stopped after this long.
    pub allocation_limit: Option<Duration>,
}

impl Job<'_> {
    /// Returns how often each stack was seen. Each run is added to `samples`.
    pub(super) async fn run(
        &self,
        timed: &Session,
        samples: &mut Vec<Sample>,
    ) -> Result<BTreeMap<String, u64>, Unavailable> {
        let (query, is_embedded) = (self.planned.query(), timed.side().spec().is_embedded());
        let no_log = match is_embedded {
            true => {
                "the embedded engine has no system.trace_log; use a `clickhouse` binary or a server"
            }
            false => "the server has no system.trace_log; add <trace_log> to its configuration",
        };
        let Some(time) = self.time else {
            let why = if is_embedded { no_log } else { "ask for one with --profile-seconds" };
            return Err(Because(why));
        };
        if query.writes() && query.reset.is_empty() {
            return Err(Because("the query writes and has no reset step, so it is not run again"));
        }
        // This is a copy, so that no profiler setting reaches a later timed run.
        let mut session = within(TIMEOUT, timed.side().session(timed.config())).await?;
        if !self.has_trace_log(&mut session).await? {
            return Err(Because(no_log));
        }
        let stacks = self.profile(&mut session, time, samples).await?;
        if stacks.is_empty() {
            return Err(Because("system.trace_log holds no stack of it; raise --profile-seconds"));
        }
        Ok(stacks)
    }

    async fn has_trace_log(&self, session: &mut Session) -> Result<bool, QueryError> {
        // A server creates the table when it first writes its logs.
        self.flush(session).await;
        Ok(value(session, "EXISTS TABLE system.trace_log").await? == "1")
    }

    /// Returns whether the logs are now written.
    async fn flush(&self, session: &mut Session) -> bool {
        (self.planned.rules.server_wide || session.side().spec().is_ours())
            && within(TIMEOUT, session.execute("SYSTEM FLUSH LOGS")).await.is_ok()
    }

    async fn profile(
        &self,
        session: &mut Session,
        time: Duration,
        samples: &mut Vec<Sample>,
    ) -> Result<BTreeMap<String, u64>, QueryError> {
        const NOW: &str = "SELECT toUnixTimestamp64Micro(now64(6))";
        for clock in ["real", "cpu"] {
            let setting =
                format!("SET query_profiler_{clock}_time_period_ns = {}", PERIOD.as_nanos());
            within(TIMEOUT, session.execute(&setting)).await?;
        }
        for setting in ALLOCATION_SETTINGS.iter().filter(|_| self.allocation_limit.is_some()) {
            match within(TIMEOUT, session.execute(&format!("SET {setting}"))).await {
                Ok(()) | Err(QueryError::Server { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        let (from, started) = (value(session, NOW).await?, Instant::now());
        for run in 0.. {
            samples.push(self.run_once(session, run).await?);
            if started.elapsed() >= time {
                break;
            }
        }
        let to = value(session, NOW).await?;
        if !self.flush(session).await {
            tokio::time::sleep(FLUSH_INTERVAL).await;
        }
        let statement = stacks_query(&self.planned.query_id("profile"), [&from, &to]);
        let rows = within(TIMEOUT, session.rows(&statement)).await?;
        let counted = |row: Vec<String>| {
            let [stack, count] = row.try_into().ok()?;
            Some((stack, count.parse().ok()?))
        };
        Ok(rows.into_iter().filter_map(counted).collect())
    }

    async fn run_once(&self, session: &mut Session, run: usize) -> Result<Sample, QueryError> {
        let Job { planned, format, .. } = *self;
        let role = session.side().role();
        for statement in &planned.query().reset {
            let (id, limit) = (planned.query_id("reset"), planned.prewarm_limit());
            session.timed(Request { sql: &statement[role], id: &id, limit, format }).await?;
        }
        let id = planned.query_id(&format!("profile{run}"));
        let mut sample = Sample { kind: SampleKind::Profile, id, ..Sample::default() };
        for statement in self.statements {
            let (sql, limit) = (&statement[role], self.allocation_limit.unwrap_or(STATEMENT_LIMIT));
            match session.timed(Request { sql, id: &sample.id, limit, format }).await {
                Ok(timing) => sample.wall += timing.wall,
                Err(QueryError::Timeout(_)) => {
                    sample.wall += limit;
                    sample.censored = self.allocation_limit.is_some();
                }
                Err(error) => return Err(error),
            }
        }
        Ok(sample)
    }
}

async fn value(session: &mut Session, statement: &str) -> Result<String, QueryError> {
    let rows = within(TIMEOUT, session.rows(statement)).await?;
    Ok(rows.into_iter().flatten().next().unwrap_or_default())
}

/// An earlier run or the other side may have sent the same ids, so only a window counts, given in
/// microseconds on the server's clock. Each stack starts with its profiler, `Real` or `CPU`.
fn stacks_query(id_prefix: &str, window: [&str; 2]) -> String {
    let (id_prefix, [from, to]) = (sql::literal(id_prefix), window.map(sql::literal));
    format!(
        "WITH arrayMap(address -> demangle(addressToSymbol(address)), arrayReverse(trace)) AS names
        SELECT arrayStringConcat(arrayConcat([toString(trace_type)], arrayMap(
            name -> if(name = '', '[unknown]', replaceAll(substringUTF8(name, 1, {LONGEST_FRAME}), ';', ',')),
            names)), ';') AS stack, count() AS seen
        FROM system.trace_log
        WHERE event_date >= yesterday() AND trace_type IN ('Real', 'CPU')
            AND startsWith(query_id, {id_prefix})
            AND toUnixTimestamp64Micro(event_time_microseconds) BETWEEN toInt64({from}) AND toInt64({to})
        GROUP BY stack ORDER BY seen DESC LIMIT {MOST_STACKS}
        SETTINGS allow_introspection_functions = 1"
    )
}
