//! The SQL that groups a log's runs. It suits servers as old as 18.16.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use perf_runtime::internal::side::{QueryError, Session};
use perf_runtime::internal::sql::{self, TokenKind};

use super::{Log, LoggedQuery};
use crate::commands::capture::syntax;

/// A table or a table function with some of the columns of `system.query_log`.
pub struct Table<'a> {
    pub name: &'a str,
    pub columns: &'a [String],
    /// The types of an export's columns depend on its format, so each is read as text.
    pub is_export: bool,
}

impl Table<'_> {
    fn text_of(&self, column: &str) -> Option<String> {
        let found = self.columns.iter().find(|name| name.trim().eq_ignore_ascii_case(column))?;
        Some(format!("ifNull(toString({}), '')", sql::identifier(found)))
    }

    /// A SELECT of the runs that count, which ends in its WHERE clause.
    pub fn runs(&self) -> String {
        // An old server cannot group by a constant.
        let query = self.text_of("query").unwrap_or_default();
        let text_or_empty =
            |column| self.text_of(column).unwrap_or_else(|| format!("substring({query}, 1, 0)"));
        let [database, settings, tables, time] =
            ["current_database", "Settings", "tables", "event_time"].map(text_or_empty);
        let time = if self.is_export { checked_time(&time) } else { time };
        let shape = match self.text_of("normalized_query_hash") {
            _ if self.is_export => format!("normalizedQueryHash({query})"),
            Some(logged) => logged,
            None => {
                let literals = sql::literal(r"'(\\.|[^'\\])*'|\b\d+\b");
                format!("replaceRegexpAll({query}, {literals}, '?')")
            }
        };
        let duration = self.text_of("query_duration_ms").map_or("1".to_owned(), |text| {
            let message = "'a query_duration_ms is not a plain number, such as 1500'";
            let check = format!(
                "throwIf(NOT isFinite(ifNull(toFloat64OrNull(trim({text})), nan)), {message})"
            );
            match self.is_export {
                true => format!("toFloat64OrZero(trim({text})) + {check}"),
                false => "query_duration_ms".to_owned(),
            }
        });
        format!(
            "SELECT cityHash64({shape}, {database}) AS run_key, {query} AS run_text, \
             toUInt64(greatest({duration}, 1)) AS run_cost, {time} AS run_time, \
             {database} AS run_database, {settings} AS run_settings, {tables} AS run_tables \
             FROM {} WHERE {}",
            self.name,
            self.conditions(&query).join(" AND ")
        )
    }

    fn conditions(&self, query: &str) -> Vec<String> {
        // Old servers misread the flags of a regular expression.
        let reads = sql::literal(r"^(\s|\(|--[^\n]*\n|/\*[\s\S]*?\*/)*(select|with|from)\b");
        let our_ids = sql::literal(r"^chperf-|\.query\d+\.");
        let reads_users_data = match self.text_of("databases").filter(|_| !self.is_export) {
            Some(_) => {
                "arrayExists(name -> lower(name) NOT IN ('system', 'information_schema'), databases)"
                    .to_owned()
            }
            None => {
                let system = sql::literal(r"from\s+`?(system|information_schema)`?\.");
                format!("match(lower({query}), 'from|dictget') AND NOT match(lower({query}), {system})")
            }
        };
        let where_logged = [
            self.text_of("type").map(|it| format!("lower({it}) IN ('queryfinish', '2')")),
            self.text_of("is_initial_query").map(|it| format!("lower({it}) NOT IN ('0', 'false')")),
            self.text_of("query_id").map(|it| format!("NOT match({it}, {our_ids})")),
        ];
        let of_text = [format!("match(lower({query}), {reads})"), reads_users_data];
        where_logged.into_iter().flatten().chain(of_text).collect()
    }
}

/// A date such as 01/02/2026 is refused, since it can be read in two ways.
fn checked_time(text: &str) -> String {
    let known = sql::literal(r"^\s*(\d{4}-\d\d-\d\d.*|\d{10}|\d{13}|)\s*$");
    let message = "'an event_time is neither like 2026-12-26 10:00:00 nor a Unix time'";
    let check = format!("throwIf(NOT match({text}, {known}), {message})");
    format!("ifNull(toString(parseDateTimeBestEffortOrNull({text}) + {check}), '')")
}

/// The log is read twice, so that only numbers are held for the queries that are not taken.
pub async fn rank(
    session: &mut Session,
    runs: &str,
    limit: u16,
    time_limit: Option<Duration>,
) -> Result<Log, QueryError> {
    let totals = format!(
        "SELECT count(), sum(total), arrayStringConcat(arrayMap(it -> toString(it.2), \
         arraySlice(arrayReverseSort(groupArray((total, run_key))), 1, {limit})), ',') \
         FROM (SELECT run_key, sum(run_cost) AS total FROM ({runs}) GROUP BY run_key)"
    );
    let totals = sql::tsv_rows(&session.tsv(&totals, time_limit).await?).concat();
    let [distinct, total, keys]: [String; 3] = totals.try_into().unwrap_or_default();
    if keys.is_empty() {
        return Ok(Log::default());
    }
    let costliest = format!(
        "SELECT run_key, slowest.2, slowest.3, slowest.4, runs, total, last_run, current FROM ( \
         SELECT run_key, max((run_cost, run_text, run_settings, run_tables)) AS slowest, count() AS runs, \
         sum(run_cost) AS total, max(run_time) AS last_run, any(run_database) AS current \
         FROM ({runs}) WHERE run_key IN ({keys}) GROUP BY run_key)"
    );
    let rows = sql::tsv_rows(&session.tsv(&costliest, time_limit).await?);
    let mut queries: Vec<_> = rows.into_iter().filter_map(logged).collect();
    queries.sort_by(|a, b| {
        (b.total_milliseconds, b.runs, &a.text).cmp(&(a.total_milliseconds, a.runs, &b.text))
    });
    let [distinct, total_milliseconds] = [distinct, total].map(|it| it.parse().unwrap_or_default());
    Ok(Log { queries, distinct, total_milliseconds })
}

fn logged(row: Vec<String>) -> Option<LoggedQuery> {
    let [key, text, settings, tables, runs, total, last_run, database] = row.try_into().ok()?;
    let tables = sql::code(&tables).filter_map(|token| syntax::string(&token));
    let given = |text: String| Some(text.trim().to_owned()).filter(|it| !it.is_empty());
    Some(LoggedQuery {
        key: key.parse().ok()?,
        text: text.trim().trim_end_matches(';').to_owned(),
        settings: map(&settings),
        runs: runs.parse().ok()?,
        total_milliseconds: total.parse().ok()?,
        last_run: given(last_run),
        database: given(database),
        tables: tables.filter(|name| !name.starts_with("_table_function.")).collect(),
    })
}

/// Reads a Map as JSON formats write it, or else as all other formats do.
fn map(text: &str) -> BTreeMap<String, String> {
    if let Ok(object) = serde_json::from_str::<BTreeMap<String, serde_json::Value>>(text) {
        let plain = |it: serde_json::Value| it.as_str().map_or(it.to_string(), str::to_owned);
        return object.into_iter().map(|(name, value)| (name, plain(value))).collect();
    }
    let strings = sql::code(text).filter(|token| token.kind == TokenKind::String);
    strings.filter_map(|token| syntax::string(&token)).tuples().collect()
}
