//! The costliest distinct SELECTs of a server's `system.query_log`.

use std::error::Error;

use perf_runtime::internal::plan::Role;
use perf_runtime::internal::side::{SessionConfig, Side, SideConfig, SideSpec};
use perf_runtime::internal::sql;

/// Queries that differ only in their literals.
pub struct LoggedQuery {
    /// The text of the slowest run.
    pub text: String,
    pub runs: u64,
    pub total_milliseconds: u64,
    /// The current database, if the query reads from it.
    pub database: Option<String>,
    /// Each as `database.table`. Old servers do not log them.
    pub tables: Vec<String>,
}

const COLUMNS: &str =
    "SELECT name FROM system.columns WHERE database = 'system' AND table = 'query_log'";

/// Only recent servers log these columns.
const RECENT_COLUMNS: [&str; 4] =
    ["current_database", "databases", "normalized_query_hash", "tables"];

/// The default of `log_queries_cut_to_length`.
const CUT_LENGTH: u32 = 100_000;

/// Returns the queries with the most total time, in descending order.
#[tokio::main(flavor = "current_thread")]
pub async fn costliest(
    server: &SideSpec,
    top: u16,
    days: u16,
) -> Result<Vec<LoggedQuery>, Box<dyn Error>> {
    let config = SideConfig { spec: server.clone(), read_only: true, ..SideConfig::default() };
    let side = Side::start(Role::Tested, config).await?;
    let unreadable = |why| format!("cannot read system.query_log on {server}: {why}");
    let mut session = side.session(SessionConfig::default()).await.map_err(unreadable)?;
    let columns = session.rows(COLUMNS).await.map_err(unreadable)?.concat();
    if columns.is_empty() {
        let fix = "turn on `log_queries`, or name a user who may read that table";
        return Err(format!("{server} shows no system.query_log; {fix}").into());
    }
    let is_recent = RECENT_COLUMNS.iter().all(|name| columns.iter().any(|column| column == name));
    // More rows are fetched than needed, since some are filtered out below.
    let ranking = ranking(is_recent, days, 2 * top + 20);
    let rows = session.rows(&ranking).await.map_err(unreadable)?;
    let queries = rows.into_iter().filter_map(logged).filter(|query| can_be_rerun(&query.text));
    let queries: Vec<_> = queries.take(top.into()).collect();
    if queries.is_empty() {
        let fix = "raise --days, or turn on `log_queries`";
        return Err(format!("{server} has logged no SELECT in the last {days} days; {fix}").into());
    }
    Ok(queries)
}

fn ranking(is_recent: bool, days: u16, limit: u16) -> String {
    // Old servers misread the flags of a regular expression.
    let reads = sql::literal(r"^(\s|\(|--[^\n]*\n|/\*[\s\S]*?\*/)*(select|with|from)\b");
    let our_ids = sql::literal(r"^chperf-|\.query\d+\.");
    let (database, tables, query_hash, reads_users_data) = if is_recent {
        (
            "current_database",
            r"arrayStringConcat(tables, '\n')",
            "normalized_query_hash".to_owned(),
            "arrayExists(name -> lower(name) NOT IN ('system', 'information_schema'), databases) \
             AND NOT has(databases, '_temporary_and_external_tables')"
                .to_owned(),
        )
    } else {
        let literals = sql::literal(r"'(\\.|[^'\\])*'|\b\d+\b");
        let from_system = sql::literal(r"from\s+system\.");
        (
            "substring(query, 1, 0)",
            "''",
            format!("cityHash64(replaceRegexpAll(query, {literals}, '?'))"),
            format!("match(lower(query), 'from') AND NOT match(lower(query), {from_system})"),
        )
    };
    format!(
        "SELECT argMax(query, query_duration_ms) AS slowest, count() AS runs, \
                sum(query_duration_ms) AS total, {database} AS current, any({tables}) \
         FROM system.query_log \
         WHERE event_date >= today() - {days} AND event_time >= now() - {days} * 86400 \
           AND toUInt8(type) = 2 AND is_initial_query AND length(query) < {CUT_LENGTH} \
           AND match(lower(query), {reads}) AND NOT match(query_id, {our_ids}) AND {reads_users_data} \
         GROUP BY {query_hash}, current ORDER BY total DESC, runs DESC, slowest LIMIT {limit}"
    )
}

fn logged(row: Vec<String>) -> Option<LoggedQuery> {
    let [text, runs, total, database, tables] = row.try_into().ok()?;
    let tables = tables.lines().filter(|name| !name.starts_with("_table_function."));
    let tables: Vec<_> = tables.map(str::to_owned).collect();
    let prefixes = [format!("{database}."), format!("{}.", sql::identifier(&database))];
    let is_read = tables.iter().any(|name| prefixes.iter().any(|it| name.starts_with(it)));
    Some(LoggedQuery {
        text: text.trim().trim_end_matches(';').to_owned(),
        runs: runs.parse().ok()?,
        total_milliseconds: total.parse().ok()?,
        database: is_read.then_some(database),
        tables,
    })
}

/// The server hides secrets in its log, and bytes that are not UTF-8 do not reach us.
fn can_be_rerun(text: &str) -> bool {
    !sql::writes(text)
        && !text.contains("'[HIDDEN]'")
        && !text.contains(char::REPLACEMENT_CHARACTER)
}
