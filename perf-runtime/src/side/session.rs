//! A connection to a side, with the state that a test gave it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::call::{Call, Context, Purpose, Reply, Sink, TSV_WITH_TYPES, Timing};
use super::error::code;
use super::infile::Inserts;
use super::kill::{kill, kill_orphaned_queries};
use super::transport::Transport;
use super::{QueryError, Side, protocol, usage};
use crate::outcome::Usage;
use crate::sql::{self, Change};

/// How long we wait for a statement to be killed before we report its timeout.
const SHORT_KILL_WAIT: Duration = Duration::from_millis(700);
/// How long a killed statement may take to end.
const LONG_KILL_WAIT: Duration = Duration::from_secs(10);
/// This is well under the 3 s after which older servers, and some proxies, close an idle connection.
const MAX_IDLE: Duration = Duration::from_secs(1);
/// The settings that decide what a user may see and do.
const ACCESS_SETTINGS: [&str; 3] = ["profile", "readonly", "role"];

#[derive(Clone, Debug, Default)]
pub struct SessionConfig {
    /// The default is the server's default database.
    pub database: Option<String>,
    pub settings: BTreeMap<String, String>,
    /// Values for `{name:Type}`.
    pub parameters: BTreeMap<String, String>,
    /// These settings beat even the side's own.
    pub overrides: BTreeMap<String, String>,
}

/// One run of one statement.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub sql: &'a str,
    pub id: &'a str,
    /// This limit applies whatever the session or the statement sets `max_execution_time` to.
    pub limit: Duration,
    /// The format of a statement that has no FORMAT clause.
    pub format: &'a str,
}

/// A connection whose settings, `USE` and `SET` outlast errors, reconnects and restarts.
/// Its futures are `Send`, and may be dropped: `ready` then kills what was running.
pub struct Session {
    side: Side,
    config: SessionConfig,
    /// `config`, with the side's own settings applied over it.
    context: Context,
    transport: Transport,
    /// The side's count of restarts when `transport` was made.
    restarts: u64,
    /// The id of a statement that was sent and not seen to end.
    unfinished: Option<String>,
    /// When the last statement ended, if it succeeded and so left the connection ready.
    last_success: Option<Instant>,
    is_for_bookkeeping: bool,
}

impl Side {
    /// Connects, applies the settings and checks them with a trivial query.
    pub async fn session(&self, config: SessionConfig) -> Result<Session, QueryError> {
        let mut session = Session {
            restarts: self.restarts(),
            transport: self.transport()?,
            side: self.clone(),
            config: SessionConfig::default(),
            context: Context::default(),
            unfinished: None,
            last_success: None,
            is_for_bookkeeping: false,
        };
        session.apply(config).await?;
        Ok(session)
    }
}

impl Session {
    /// Makes it read without the side's settings, which could trim, cache or refuse a list of
    /// tables.
    pub(crate) fn for_bookkeeping(mut self) -> Session {
        self.is_for_bookkeeping = true;
        self
    }

    pub fn side(&self) -> &Side {
        &self.side
    }

    /// Returns its current database, settings and parameters, after any `USE` and `SET`.
    pub fn config(&self) -> SessionConfig {
        self.config.clone()
    }

    /// The value that it sends for a setting, whoever chose it.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.context.settings.get(name).map(String::as_str)
    }

    pub fn database(&self) -> &str {
        self.config.database.as_deref().unwrap_or("default")
    }

    /// Kills an abandoned statement and reconnects, if either is needed. Every call does this
    /// first; call it yourself to keep that work out of something that you time.
    pub async fn ready(&mut self) -> Result<(), QueryError> {
        let restarts = self.side.restarts();
        if restarts != self.restarts {
            self.transport = self.side.transport()?;
            (self.restarts, self.unfinished, self.last_success) = (restarts, None, None);
        }
        if let Some(id) = &self.unfinished {
            let killed = timeout(LONG_KILL_WAIT, kill(&self.side, id)).await;
            // It is reported once: what follows is teardown, which must still be tried.
            let id = self.unfinished.take().unwrap_or_default();
            match killed {
                // A user who may not kill has only the server's own time limit.
                Ok(Ok(()) | Err(QueryError::Server { .. })) => {}
                Ok(Err(why)) => return Err(self.note_error(why)),
                Err(_) => {
                    let why =
                        format!("the query {id} has not ended {LONG_KILL_WAIT:?} after KILL QUERY");
                    // Its work would count towards every later sample of this process.
                    self.side.server().inspect(|server| server.kill(&why));
                    return Err(self.note_error(QueryError::Connection(why)));
                }
            }
        }
        if self.side.swap_orphaned_queries(false) {
            kill_orphaned_queries(&self.side).await;
        }
        let is_fresh = |at: Instant| self.side.spec().is_embedded() || at.elapsed() <= MAX_IDLE;
        if !self.last_success.is_some_and(is_fresh) {
            let mut answer = self.transport.ask(&self.context, "SELECT 1").await;
            if let Err(QueryError::Connection(_)) = answer {
                // The server may have closed the idle connection just then.
                answer = self.transport.ask(&self.context, "SELECT 1").await;
            }
            match answer {
                // The next statement may well be the one that puts this right.
                Ok(_) | Err(QueryError::Server { .. }) => self.last_success = Some(Instant::now()),
                Err(why) => return Err(self.note_error(QueryError::Connection(why.to_string()))),
            }
        }
        Ok(())
    }

    /// Like [`Session::ready`], before a sample with that limit. An engine with one session takes
    /// on our settings now, so that the sample does not pay for them.
    pub async fn ready_for(&mut self, limit: Duration) -> Result<(), QueryError> {
        if !self.side.spec().has_one_session() {
            return self.ready().await;
        }
        let request =
            Request { sql: protocol::ENTER_SESSION, id: &random_id(), limit, format: "Null" };
        self.timed(request).await.map(drop)
    }

    /// Runs a statement with no time limit of ours, and discards any result.
    pub async fn execute(&mut self, sql: &str) -> Result<(), QueryError> {
        let Some(inserts) = Inserts::of(sql).filter(|_| !self.side.spec().is_embedded()) else {
            return self.execute_as_it_is(sql).await;
        };
        let unreadable = |why| QueryError::exception(&format!("cannot read the file: {why}"));
        let mut inserts = inserts.map_err(unreadable)?;
        while let Some(insert) = inserts.next().map_err(unreadable)? {
            Box::pin(self.execute_as_it_is(&insert)).await?;
        }
        Ok(())
    }

    async fn execute_as_it_is(&mut self, sql: &str) -> Result<(), QueryError> {
        let id = &random_id();
        let call = Call { sql, id, format: "Null", purpose: Purpose::Plain };
        self.run(call, None, &mut |_| {}).await.map(drop)
    }

    /// Returns a small result, with each value as text.
    pub async fn rows(&mut self, sql: &str) -> Result<Vec<Vec<String>>, QueryError> {
        Ok(sql::tsv_rows(&self.tsv(sql, None).await?))
    }

    /// Returns a small result as TabSeparated, byte for byte.
    pub async fn tsv(&mut self, sql: &str, limit: Option<Duration>) -> Result<Vec<u8>, QueryError> {
        let (id, mut result) = (&random_id(), Vec::new());
        let call = Call { sql, id, format: "TabSeparated", purpose: Purpose::Plain };
        self.run(call, limit, &mut |chunk| result.extend_from_slice(chunk)).await?;
        Ok(result)
    }

    /// Times a statement. Its result is streamed and discarded.
    pub async fn timed(&mut self, request: Request<'_>) -> Result<Timing, QueryError> {
        Ok(self.timed_with_usage(request).await?.0)
    }

    /// Like [`Session::timed`], but also returns the usage that the response reports.
    pub async fn timed_with_usage(
        &mut self,
        request: Request<'_>,
    ) -> Result<(Timing, Usage), QueryError> {
        let Request { sql, id, limit, format } = request;
        let call = Call { sql, id, format, purpose: Purpose::Timed };
        let Reply { timing, usage } = self.run(call, Some(limit), &mut |_| {}).await?;
        Ok((timing, usage))
    }

    /// Runs a statement once, untimed, to learn its rows read, memory and ProfileEvents.
    pub async fn inspect(&mut self, request: Request<'_>) -> Result<Usage, QueryError> {
        let Request { sql, id, limit, format } = request;
        // The log may hold the same id from the other side, or from an earlier run.
        let id = &format!("{id}.{}", random_id());
        let call = Call { sql, id, format, purpose: Purpose::Inspected };
        let reply = self.run(call, Some(limit), &mut |_| {}).await?;
        if self.side.spec().is_embedded() || sql::change(sql).is_some() {
            return Ok(reply.usage);
        }
        Ok(usage::complete(&self.side, id, reply.usage).await)
    }

    /// Hands over the result in chunks of TabSeparated. It starts with the columns' names and types
    /// if `request.format` is [`TSV_WITH_TYPES`]; any other format is ignored.
    pub async fn stream_tsv(
        &mut self,
        request: Request<'_>,
        chunk: &mut (dyn FnMut(&[u8]) + Send),
    ) -> Result<(), QueryError> {
        let Request { sql, id, limit, format } = request;
        let format = if format == TSV_WITH_TYPES { format } else { "TabSeparated" };
        let call = Call { sql, id, format, purpose: Purpose::Streamed };
        self.run(call, Some(limit), chunk).await.map(drop)
    }

    async fn run(
        &mut self,
        call: Call<'_>,
        limit: Option<Duration>,
        sink: Sink<'_>,
    ) -> Result<Reply, QueryError> {
        self.ready().await?;
        let started = Instant::now();
        if let Some(change) = sql::change(call.sql) {
            self.apply(changed(self.config(), change)).await?;
            let timing = Timing { wall: started.elapsed(), server_time: None };
            return Ok(Reply { timing, usage: Usage::default() });
        }

        (self.unfinished, self.last_success) = (Some(call.id.to_owned()), None);
        let sent = self.send(call, limit, sink);
        let Ok(ended) = timeout(limit.unwrap_or(Duration::MAX), sent).await else {
            if let Ok(Ok(())) = timeout(SHORT_KILL_WAIT, kill(&self.side, call.id)).await {
                self.unfinished = None;
            }
            return Err(QueryError::Timeout(limit.unwrap_or_default()));
        };
        if !matches!(ended, Err(QueryError::Connection(_))) {
            self.unfinished = None;
        }
        self.last_success = ended.is_ok().then(Instant::now);
        ended.map_err(|why| match why.code() {
            Some(code::TIMEOUT_EXCEEDED) => QueryError::Timeout(started.elapsed()),
            _ => self.note_error(why),
        })
    }

    /// Sends a statement, and retries only after an error that shows that it did not run.
    async fn send(
        &mut self,
        call: Call<'_>,
        limit: Option<Duration>,
        sink: Sink<'_>,
    ) -> Result<Reply, QueryError> {
        let mut special = self.special_context(call, limit);
        let mut refusals = 0;
        loop {
            let context = special.as_ref().unwrap_or(&self.context);
            let ended = self.transport.send(context, call, sink).await;
            match ended.as_ref().err().and_then(QueryError::code) {
                Some(found) if is_still_busy(found, call.sql) && refusals < 20 => {
                    refusals += 1;
                    sleep(Duration::from_millis(5 * refusals)).await;
                }
                // HTTP refuses everything once the current database has been dropped.
                Some(code::UNKNOWN_DATABASE)
                    if context.database.is_some() && sql::ignores_database(call.sql) =>
                {
                    special = Some(Context { database: None, ..context.clone() });
                }
                _ => return ended,
            }
        }
    }

    /// Returns the context for a call that needs other settings than the session's.
    fn special_context(&self, call: Call<'_>, limit: Option<Duration>) -> Option<Context> {
        if self.side.imposes_read_only() && sql::writes(call.sql) {
            // `readonly = 2` would let an INSERT into a table function through: file(), s3(),
            // remote().
            let mut context = self.context.clone();
            context.settings.insert("readonly".into(), "1".into());
            return Some(context);
        }
        if self.is_for_bookkeeping && !sql::writes(call.sql) {
            let mut context = self.context.clone();
            context.settings.retain(|name, _| ACCESS_SETTINGS.contains(&name.as_str()));
            return Some(context);
        }
        if self.side.spec().has_one_session() {
            let mut context = self.context.clone();
            context.settings.insert(protocol::LIMIT.into(), limit?.as_secs_f64().to_string());
            return Some(context);
        }
        if self.side.spec().is_embedded() || !self.side.server_info().takes_time_limit {
            return None;
        }
        let mut context = self.context.clone();
        if call.purpose == Purpose::Inspected {
            context.settings.insert("log_queries".into(), "1".into());
        }
        let own_limit = context.settings.get("max_execution_time").and_then(|it| it.parse().ok());
        if !self.side.spec().is_ours() && own_limit.is_none_or(|seconds: f64| seconds == 0.0) {
            // Should we be killed, the query still ends on a server that outlives us.
            let seconds = limit?.as_secs().min(86_400) + LONG_KILL_WAIT.as_secs();
            context.settings.insert("max_execution_time".into(), seconds.to_string());
            // Older servers would refuse a query that they only expect to take longer.
            let estimates = "timeout_before_checking_execution_speed".into();
            context.settings.entry(estimates).or_insert("0".into());
        }
        Some(context)
    }

    /// Switches to `config` if the server accepts it.
    async fn apply(&mut self, config: SessionConfig) -> Result<(), QueryError> {
        let SessionConfig { database, mut settings, parameters, overrides } = config.clone();
        if self.side.config().read_only && settings.get("readonly").is_some_and(|to| to == "0") {
            let message = "`readonly` cannot be turned off under --read-only".to_owned();
            return Err(QueryError::Server { code: Some(code::READONLY), message });
        }
        for (name, value) in &self.side.server_info().timing_settings.applied {
            settings.entry(name.clone()).or_insert_with(|| value.clone());
        }
        settings.extend(self.side.imposed_settings().into_iter().chain(overrides));
        let mut context = Context { database, settings, parameters };
        self.last_success = None;
        if context.database.is_none() {
            // No settings are sent, because the query cache refuses this function.
            let answer = self.transport.ask(&Context::default(), "SELECT currentDatabase()").await;
            context.database =
                answer.map_err(|why| self.note_error(why))?.into_iter().flatten().next();
        }
        let proof = self.transport.ask(&context, "SELECT 1").await;
        proof.map_err(|why| self.note_error(why))?;
        self.last_success = Some(Instant::now());
        self.config = SessionConfig { database: context.database.clone(), ..config };
        self.context = context;
        Ok(())
    }

    fn note_error(&self, error: QueryError) -> QueryError {
        if let QueryError::Connection(_) = error {
            self.side.note_broken_connection();
        }
        error
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let unfinished = self.unfinished.take().filter(|_| self.restarts == self.side.restarts());
        if let (Some(id), Ok(runtime)) = (unfinished, tokio::runtime::Handle::try_current()) {
            let side = self.side.clone();
            runtime.spawn(async move { timeout(SHORT_KILL_WAIT, kill(&side, &id)).await });
        }
    }
}

/// Whether the server has answered the last statement, but has not yet released its id or session.
fn is_still_busy(code: u32, sql: &str) -> bool {
    match code {
        // We name no session, but a proxy may.
        code::SESSION_IS_LOCKED => true,
        // A shard may say so when others have already written.
        code::SAME_ID_IS_RUNNING => !sql::writes(sql),
        _ => false,
    }
}

fn changed(mut config: SessionConfig, change: Change) -> SessionConfig {
    match change {
        Change::Use(database) => config.database = Some(database),
        Change::Set(assignments) => {
            for (name, value) in assignments {
                let (values, name) = match name.strip_prefix("param_") {
                    Some(name) => (&mut config.parameters, name),
                    None => (&mut config.settings, name.as_str()),
                };
                match value {
                    Some(value) => values.insert(name.to_owned(), value),
                    None => values.remove(name),
                };
            }
        }
    }
    config
}

fn random_id() -> String {
    format!("chperf-{:016x}", rand::random::<u64>())
}
