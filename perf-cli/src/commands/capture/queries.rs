//! Chooses the logged queries that go into the folder, and makes each stand alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;
use perf_runtime::internal::report::text;
use perf_runtime::internal::source::sql_file;
use perf_runtime::internal::sql::{self, StatementKind, Token, TokenKind};

use super::engine::Vocabulary;
use super::error::Reason;
use super::log::LoggedQuery;
use super::schema::Catalog;
use super::{isolate, settings, syntax};

/// The cut does not fall between two queries whose times are within this ratio of each other.
const TIE: f64 = 0.9;
/// These need a file on the server.
const FORMATS_WITH_A_SCHEMA: [&str; 5] =
    ["Protobuf", "ProtobufSingle", "ProtobufList", "CapnProto", "Template"];

#[derive(Clone, Debug)]
pub struct Query {
    pub name: String,
    pub text: String,
    pub database: String,
    pub settings: BTreeMap<String, String>,
    pub parameters: BTreeMap<String, String>,
    pub runs: u64,
    pub total_milliseconds: u64,
    pub removed_settings: BTreeSet<String>,
    pub rewrites: Vec<&'static str>,
}

/// What every query is prepared with.
pub struct Context<'a> {
    pub known: &'a Vocabulary,
    /// The database of a query for which the log names none.
    pub database: &'a str,
    pub parameters: &'a [(String, String)],
    pub now: &'a str,
}

#[derive(Debug, Default)]
pub struct Selection<'a> {
    pub queries: Vec<Query>,
    pub left_out: Vec<(&'a LoggedQuery, Reason)>,
}

pub struct Limits {
    pub top: usize,
    /// The fraction of the log's time to cover.
    pub coverage: f64,
}

pub fn prepare(logged: &LoggedQuery, context: &Context<'_>) -> Result<Query, Reason> {
    if logged.is_cut() {
        return Err(Reason::Cut);
    }
    if logged.reads_temporary_table() {
        return Err(Reason::Unsupported("a temporary or external table"));
    }
    let text = syntax::without_comments(&logged.text);
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Reason::NotText);
    }
    // This is how `chperf run` will read it.
    let is_one = sql_file::parse(Path::new(""), &text).is_ok_and(|plan| plan.queries.len() == 1);
    if !is_one || sql::single_statement(&text).is_none() {
        return Err(Reason::NotASelect);
    }
    if sql::kind(&text) != StatementKind::Select || sql::writes(&text) {
        return Err(Reason::NotASelect);
    }
    let database = logged.database.as_deref().unwrap_or(context.database).to_owned();
    let (text, parameters) = with_parameters(&text, logged, context.parameters)?;

    let mut removed_settings = BTreeSet::new();
    let is_kept = |name: &str| settings::is_kept(name, context.known);
    let own = settings::named_in(&text);
    let given = logged.settings.clone().into_iter().filter(|it| !it.0.starts_with("param_"));
    let (mut settings, others): (BTreeMap<_, _>, BTreeMap<_, _>) =
        given.partition(|it| is_kept(&it.0));
    settings.retain(|name, _| !own.contains(name));
    removed_settings.extend(others.into_keys());
    let text = settings::filtered(&text, is_kept, &mut removed_settings);

    let mut rewrites = Vec::new();
    let mut local = isolate::check(&text, &database, context.known)?;
    rewrites.extend((local != text).then_some("cluster() reads the local table"));
    if let Some(stopped) = isolate::with_clock_stopped(&local, context.now) {
        rewrites.push(isolate::CLOCK_STOPPED);
        local = stopped;
    }
    if sql::format_clause(&local).is_some_and(|format| format.is_any(&FORMATS_WITH_A_SCHEMA)) {
        rewrites.push("its FORMAT is removed, since it needs a file");
        local.replace_range(sql::format_range(&local).unwrap_or_default(), "");
    }
    Ok(Query {
        name: name(logged.key, &text),
        text: local,
        database,
        settings,
        parameters,
        runs: logged.runs,
        total_milliseconds: logged.total_milliseconds,
        removed_settings,
        rewrites,
    })
}

/// The name keeps a query's history over later captures, so no literal is part of it.
fn name(key: u64, text: &str) -> String {
    let is_literal =
        |it: &Token| it.kind == TokenKind::String || it.text.starts_with(char::is_numeric);
    let literals =
        sql::code(text).filter(is_literal).map(|it| (syntax::span(&[it]), "?".to_owned()));
    let shape = syntax::edited(text, literals.collect());
    format!("{:04x} {}", key >> 48, text::line(shape.trim_start_matches("SELECT"), 40))
}

/// A server logs a query with its values filled in, but other logs keep `{name:Type}`. A parameter
/// that names a table is filled in here, since the schema depends on it.
fn with_parameters(
    text: &str,
    logged: &LoggedQuery,
    given: &[(String, String)],
) -> Result<(String, BTreeMap<String, String>), Reason> {
    let value = |name: &str| {
        let given = given.iter().rfind(|(given, _)| given == name).map(|(_, value)| value);
        let value = logged.settings.get(&format!("param_{name}")).or(given);
        value.cloned().ok_or_else(|| Reason::NoParameter(name.to_owned()))
    };
    let mut edits = Vec::new();
    for (open, name, _, kind, close) in sql::code(text).tuple_windows() {
        if open.is("{") && kind.is("Identifier") && close.is("}") {
            edits.push((open.offset..close.end(), syntax::quoted(&value(name.text)?)));
        }
    }
    let text = syntax::edited(text, edits);
    let values =
        sql::parameters(&text).map(|name| Ok((name.to_owned(), value(name)?))).try_collect()?;
    Ok((text, values))
}

/// Takes the costliest queries until they cover enough of the time of all that can be captured.
pub fn select<'a>(
    prepared: &[(&'a LoggedQuery, Result<Query, Reason>)],
    total_milliseconds: u64,
    catalog: &Catalog,
    limits: &Limits,
) -> Selection<'a> {
    let (mut usable, mut left_out) = (Vec::new(), Vec::new());
    for (logged, query) in prepared {
        match query.clone().and_then(|it| catalog.needs(&it.text, &it.database).map(|_| it)) {
            Ok(query) => usable.push(query),
            Err(reason) => left_out.push((*logged, reason)),
        }
    }
    let lost: u64 = left_out.iter().map(|(logged, _)| logged.total_milliseconds).sum();
    let times = usable.iter().map(|query| query.total_milliseconds).collect_vec();
    usable.truncate(count_to_take(&times, total_milliseconds.saturating_sub(lost), limits));
    Selection { queries: usable, left_out }
}

fn count_to_take(descending: &[u64], total: u64, limits: &Limits) -> usize {
    let (mut covered, mut last_needed) = (0, 0);
    let is_taken = |&&time: &&u64| {
        if (covered as f64) < limits.coverage * total as f64 {
            last_needed = time;
        }
        covered += time;
        time as f64 >= TIE * last_needed as f64
    };
    descending.iter().take(limits.top).take_while(is_taken).count()
}

/// Makes one list of queries that share a file, and returns the settings that hold for all of them.
pub fn combine(queries: &mut Vec<Query>) -> BTreeMap<String, String> {
    let mut distinct: Vec<Query> = Vec::new();
    let mut parameters = BTreeMap::new();
    for mut query in queries.drain(..) {
        // The same text may have come from two databases, or through two `Distributed` tables.
        let is_same = |it: &&mut Query| {
            (&it.text, &it.settings, &it.parameters)
                == (&query.text, &query.settings, &query.parameters)
        };
        if let Some(twin) = distinct.iter_mut().find(is_same) {
            twin.runs += query.runs;
            twin.total_milliseconds += query.total_milliseconds;
            continue;
        }
        while distinct.iter().any(|other| other.name == query.name) {
            query.name.push('_');
        }
        rename_parameters(&mut query, &mut parameters, distinct.len());
        distinct.push(query);
    }
    let mut common = distinct.first().map(|first| first.settings.clone()).unwrap_or_default();
    common.retain(|name, value| {
        settings::suits_setup(name)
            && distinct.iter().all(|it| it.settings.get(name) == Some(value))
    });
    *queries = distinct;
    common
}

/// A parameter has one value in a file, so a query that needs another gets a name of its own.
fn rename_parameters(query: &mut Query, taken: &mut BTreeMap<String, String>, index: usize) {
    for (name, value) in std::mem::take(&mut query.parameters) {
        let mut own = name.clone();
        while *taken.entry(own.clone()).or_insert(value.clone()) != value {
            own = format!("{own}_{index}");
        }
        let uses = sql::code(&query.text).tuple_windows();
        let uses =
            uses.filter(|(open, it, colon)| open.is("{") && it.text == name && colon.is(":"));
        let edits = uses.map(|(_, it, _)| (syntax::span(&[it]), own.clone())).collect();
        query.text = syntax::edited(&query.text, edits);
        query.parameters.insert(own, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_are_taken_up_to_the_coverage_with_its_ties() {
        let taken = |times: &[u64], top, coverage| {
            count_to_take(times, times.iter().sum(), &Limits { top, coverage })
        };
        assert_eq!(taken(&[96, 2, 1, 1], 10, 0.95), 1);
        assert_eq!(taken(&[90, 5, 3, 2], 10, 0.95), 2);
        assert_eq!(taken(&[96, 2, 1, 1], 10, 1.0), 4);
        assert_eq!(taken(&[96, 2, 1, 1], 3, 1.0), 3);
        assert_eq!(taken(&[900, 50, 46, 4], 10, 0.95), 3);
    }
}
