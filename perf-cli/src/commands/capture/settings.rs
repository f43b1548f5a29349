//! Which of a query's settings go into the folder.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use perf_runtime::internal::sql::{self, Token};

use super::engine::Vocabulary;
use super::syntax::{self, is_at};

/// A setting is left out if its name holds one of these. It is then about the cluster, the
/// client, access, limits or logging, or would let a cache answer a repeated query.
const OF_THE_SERVER: [&str; 42] = [
    "readonly",
    "allow_ddl",
    "allow_introspection",
    "log_",
    "send_",
    "profiler",
    "opentelemetry",
    "timeout",
    "execution_time",
    "execution_speed",
    "max_result_",
    "result_overflow_mode",
    "_to_read",
    "max_memory_usage",
    "concurrent_queries",
    "priority",
    "os_thread",
    "replica",
    "distributed",
    "shard",
    "load_balancing",
    "consistency",
    "network",
    "connection",
    "http",
    "s3_",
    "azure_",
    "hdfs_",
    "remote_",
    "filesystem_",
    "query_cache",
    "query_condition_cache",
    "min_count_to_compile",
    "insert",
    "stream_like",
    "transaction",
    "dialect",
    "input_format",
    "output_format_arrow",
    "output_format_pretty",
    "storage_file",
    "implicit_select",
];

/// Any other setting that holds text may hold an address, a path or a secret.
const HARMLESS_TEXT: [&str; 4] = [
    "compatibility",
    "session_timezone",
    "count_distinct_implementation",
    "local_filesystem_read_method",
];

/// As the test's settings, those that start so would change what setup creates or inserts.
const FOR_QUERIES_ONLY: [&str; 11] = [
    "session_timezone",
    "limit",
    "offset",
    "force_",
    "max_rows_",
    "max_bytes_",
    "max_columns_",
    "data_type_",
    "flatten_nested",
    "aggregate_functions_null",
    "compatibility",
];

pub fn is_kept(name: &str, known: &Vocabulary) -> bool {
    let holds_text = |kind: &String| ["String", "URI", "Map"].contains(&kind.as_str());
    HARMLESS_TEXT.contains(&name)
        || known.settings.get(name).is_some_and(|kind| !holds_text(kind))
            && !OF_THE_SERVER.iter().any(|part| name.contains(part))
}

pub fn suits_setup(name: &str) -> bool {
    !FOR_QUERIES_ONLY.iter().any(|start| name.starts_with(start))
}

/// The assignments of the SETTINGS clause that starts the tokens.
pub fn assignments<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let (mut found, mut at) = (Vec::new(), 0);
    while is_at(tokens, at, if at == 0 { "SETTINGS" } else { "," }) && is_at(tokens, at + 2, "=") {
        let length = 2 + value_length(&tokens[at + 3..]);
        found.push(&tokens[at + 1..][..length]);
        at += 1 + length;
    }
    found
}

/// A value is a string, a map in braces, a call such as `disk(…)`, or a number in several tokens.
fn value_length(tokens: &[Token<'_>]) -> usize {
    if is_at(tokens, 0, "{") {
        return tokens.iter().position(|token| token.is("}")).map_or(tokens.len(), |at| at + 1);
    }
    let is_joined = |(a, b): &(&Token, &Token)| a.end() == b.offset && !b.is_any(&[",", ")", ";"]);
    match tokens.get(1..).and_then(syntax::brackets) {
        Some(arguments) => 1 + arguments.len(),
        None => tokens.len().min(1 + tokens.iter().tuple_windows().take_while(is_joined).count()),
    }
}

/// Takes the settings that `keeps` refuses out of every SETTINGS clause, and adds them to `removed`.
pub fn filtered(
    text: &str,
    keeps: impl Fn(&str) -> bool,
    removed: &mut BTreeSet<String>,
) -> String {
    let tokens = syntax::tokens(text);
    let mut edits = Vec::new();
    for at in 0..tokens.len() {
        let all = assignments(&tokens[at..]);
        let name = |assignment: &[Token]| syntax::name(&assignment[0]).unwrap_or_default();
        let (kept, others): (Vec<&[Token]>, Vec<_>) = all.iter().partition(|it| keeps(&name(it)));
        let Some(last) = all.last().filter(|_| !others.is_empty()) else { continue };
        removed.extend(others.into_iter().map(name));
        let kept = kept.iter().map(|it| &text[syntax::span(it)]).join(", ");
        let clause = if kept.is_empty() { kept } else { format!("SETTINGS {kept}") };
        edits.push((tokens[at].offset..syntax::span(last).end, clause));
    }
    syntax::edited(text, edits).trim_end().to_owned()
}

/// The names in all of the query's SETTINGS clauses.
pub fn named_in(text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    filtered(text, |_| false, &mut names);
    names
}

pub fn assignment(name: &str, value: &str) -> String {
    let is_number = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit());
    format!("{name} = {}", if is_number { value.to_owned() } else { sql::literal(value) })
}

/// Adds the settings to the query's own SETTINGS clause, or in a new one.
pub fn added_to(query: &str, settings: &BTreeMap<String, String>) -> String {
    if settings.is_empty() {
        return query.to_owned();
    }
    let list = settings.iter().map(|(name, value)| assignment(name, value)).join(", ");
    let outer: Vec<_> = sql::top_level(query).collect();
    let own = (0..outer.len()).rfind(|&at| outer[at].is("SETTINGS") && is_at(&outer, at + 2, "="));
    let edit = match (own, sql::format_range(query)) {
        (Some(at), _) => (outer[at].end()..outer[at].end(), format!(" {list},")),
        (None, Some(format)) => (format.start..format.start, format!("SETTINGS {list} ")),
        (None, None) => (query.len()..query.len(), format!("\nSETTINGS {list}")),
    };
    syntax::edited(query, vec![edit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_removed_with_its_whole_value() {
        let mut removed = BTreeSet::new();
        let text = "SELECT settings FROM (SELECT 1 SETTINGS x = -0.5) \
                    SETTINGS y = {'a':'b', 'c':'d'}, a = 1.5, z = disk(k = 'v', l = 2) FORMAT CSV";
        assert_eq!(
            filtered(text, |name| name == "a", &mut removed),
            "SELECT settings FROM (SELECT 1 ) SETTINGS a = 1.5 FORMAT CSV"
        );
        assert_eq!(Vec::from_iter(removed), ["x", "y", "z"]);
    }

    #[test]
    fn settings_join_the_clause_that_is_there() {
        let settings = BTreeMap::from([("a".to_owned(), "it's".to_owned())]);
        for (query, expected) in [
            ("SELECT 1", "SELECT 1\nSETTINGS a = 'it\\'s'"),
            ("SELECT 1 FORMAT CSV", "SELECT 1 SETTINGS a = 'it\\'s' FORMAT CSV"),
            ("SELECT 1 SETTINGS b = 1", "SELECT 1 SETTINGS a = 'it\\'s', b = 1"),
        ] {
            assert_eq!(added_to(query, &settings), expected);
        }
    }
}
