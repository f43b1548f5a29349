//! Keeps SQL from reaching outside the folder or holding a secret, and stops its clock.

use perf_runtime::internal::sql::{self, Token};

use super::engine::Vocabulary;
use super::error::Reason;
use super::syntax::{self, Edit, is_at};

/// These table functions read nothing but their arguments and the side's own tables.
const LOCAL_TABLE_FUNCTIONS: [&str; 14] = [
    "numbers",
    "numbers_mt",
    "zeros",
    "zeros_mt",
    "primes",
    "generate_series",
    "generateSeries",
    "generateRandom",
    "values",
    "format",
    "null",
    "view",
    "merge",
    "dictionary",
];

/// These ordinary functions call another host or a program.
const CALLING_OUT: [&str; 9] = [
    "aiClassify",
    "aiEmbed",
    "aiExtract",
    "aiGenerate",
    "aiTranslate",
    "reverseDNSQuery",
    "hasColumnInTable",
    "catboostEvaluate",
    "modelEvaluate",
];

/// Each takes a mode, then the text, and then a key.
const TAKING_A_KEY: [&str; 6] =
    ["encrypt", "decrypt", "tryDecrypt", "aes_encrypt_mysql", "aes_decrypt_mysql", "HMAC"];

pub const CLOCK_STOPPED: &str = "now() and its like became constants";

pub fn is_local_table_function(name: &Token<'_>) -> bool {
    LOCAL_TABLE_FUNCTIONS.iter().any(|local| name.names(local))
}

/// Makes `cluster()` read the local table, and refuses whatever else would leave the folder.
pub fn check(text: &str, database: &str, known: &Vocabulary) -> Result<String, Reason> {
    let tokens = syntax::tokens(text);
    let mut edits = Vec::new();
    for (at, function) in calls(&tokens) {
        let name = syntax::name(&function).unwrap_or_default();
        if function.is_any(&["cluster", "clusterAllReplicas"])
            && let Some(arguments) = syntax::arguments(&tokens[at + 1..]).get(1..)
            && let Some(table) = syntax::table_in_arguments(arguments, database)
        {
            edits.push((syntax::call_span(&tokens[at..]), syntax::qualified(&table)));
            continue;
        }
        let is_table_function = known.table_functions.contains(&name.to_ascii_lowercase());
        let asks_a_model =
            name.strip_prefix("ai").is_some_and(|it| it.starts_with(char::is_uppercase));
        if is_table_function && !is_local_table_function(&function)
            || asks_a_model
            || CALLING_OUT.iter().any(|outside| function.names(outside))
        {
            return Err(Reason::ReachesOut(name));
        }
        if takes_a_key(&function) {
            return Err(Reason::Secret);
        }
    }
    if tokens.iter().any(is_secret) {
        return Err(Reason::Secret);
    }
    Ok(syntax::edited(text, edits))
}

/// Replaces each call that takes a key by the text that it is given, so that a table with one
/// encrypted column can still be captured.
pub fn without_keys(text: &str) -> Option<String> {
    let tokens = syntax::tokens(text);
    let plain = |(at, _): (usize, Token)| -> Option<Edit> {
        let given = *syntax::arguments(&tokens[at + 1..]).get(1)?;
        Some((syntax::call_span(&tokens[at..]), format!("({})", &text[syntax::span(given)])))
    };
    let edits: Vec<_> = calls(&tokens).filter(|it| takes_a_key(&it.1)).filter_map(plain).collect();
    (!edits.is_empty()).then(|| syntax::edited(text, edits))
}

/// Replaces `now()` and its like by `time`, if the text has any.
pub fn with_clock_stopped(text: &str, time: &str) -> Option<String> {
    let tokens = syntax::tokens(text);
    let now = format!("toDateTime({})", sql::literal(time));
    let constant = |(at, function): (usize, &Token)| -> Option<Edit> {
        let is_call = is_at(&tokens, at + 1, "(");
        let is_keyword = function.is_any(&["CURRENT_TIMESTAMP", "CURRENT_DATE", "LOCALTIMESTAMP"])
            && !tokens.windows(2).any(|it| {
                it[1].names(function.text) && (it[0].is("AS") || it[1].text.starts_with('`'))
            });
        if !is_call && !is_keyword || is_defined_here(&tokens, at) {
            return None;
        }
        let given = || {
            let arguments = syntax::arguments(&tokens[at + 1..]).into_iter();
            arguments.map(|it| format!(", {}", &text[syntax::span(it)])).collect::<String>()
        };
        let replacement = match function.name()?.to_ascii_lowercase().as_str() {
            "now" | "nowinblock" | "current_timestamp" | "localtimestamp" => match given() {
                zone if zone.is_empty() => now.clone(),
                zone => format!("toTimeZone({now}{zone})"),
            },
            "now64" | "nowinblock64" => match given() {
                scale if scale.is_empty() => format!("toDateTime64({now}, 3)"),
                scale => format!("toDateTime64({now}{scale})"),
            },
            "utctimestamp" | "utc_timestamp" => format!("toTimeZone({now}, 'UTC')"),
            "today" | "curdate" | "current_date" => format!("toDate({now})"),
            "yesterday" => format!("(toDate({now}) - 1)"),
            _ => return None,
        };
        Some((syntax::call_span(&tokens[at..]), replacement))
    };
    let edits: Vec<_> = tokens.iter().enumerate().filter_map(constant).collect();
    (!edits.is_empty()).then(|| syntax::edited(text, edits))
}

fn calls<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = (usize, Token<'a>)> {
    let is_call = |(at, token): &(usize, Token)| {
        token.name().is_some() && is_at(tokens, at + 1, "(") && !is_defined_here(tokens, *at)
    };
    tokens.iter().copied().enumerate().filter(is_call)
}

/// A table or an index may have the name of a function, and a bracket after it.
fn is_defined_here(tokens: &[Token<'_>], at: usize) -> bool {
    const BEFORE_A_NAME: [&str; 7] =
        [".", "TABLE", "VIEW", "DICTIONARY", "EXISTS", "INDEX", "PROJECTION"];
    at > 0 && tokens[at - 1].is_any(&BEFORE_A_NAME)
}

fn takes_a_key(function: &Token<'_>) -> bool {
    TAKING_A_KEY.iter().any(|name| function.names(name))
}

/// The server writes `[HIDDEN]` in place of a secret that it knows of.
fn is_secret(token: &Token<'_>) -> bool {
    let has_login = |(at, _): (usize, &str)| {
        let authority = token.text[at + "://".len()..].split(['/', ' ']).next().unwrap_or_default();
        authority.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'))
    };
    token.text.contains("[HIDDEN]") || token.text.match_indices("://").any(has_login)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(text: &str) -> Result<String, Reason> {
        let table_functions = ["url", "numbers", "cluster"].map(str::to_owned).into();
        check(text, "db", &Vocabulary { table_functions, ..Vocabulary::default() })
    }

    #[test]
    fn a_call_is_refused_wherever_it_stands_and_a_name_is_not() {
        for text in ["SELECT 1 FROM t, URL('x')", "SELECT 1 IN `url`/**/('x')", "SELECT aiEmbed(x)"]
        {
            assert!(matches!(checked(text), Err(Reason::ReachesOut(_))), "{text}");
        }
        for text in ["SELECT decrypt('m', x, 'k')", "SELECT 'https://me:pw@host/'"] {
            assert_eq!(checked(text), Err(Reason::Secret));
        }
        for text in
            ["CREATE TABLE url (url String)", "SELECT 'url(', 'a://b/c:d@e' FROM numbers(1)"]
        {
            assert_eq!(checked(text).as_deref(), Ok(text));
        }
        assert_eq!(checked("SELECT 1 FROM cluster('c', t) x").unwrap(), "SELECT 1 FROM db.t x");
    }

    #[test]
    fn only_the_clock_is_replaced() {
        let stopped =
            with_clock_stopped("SELECT now, 'now()', NOW ( ), now64(6), current_date", "T");
        assert_eq!(
            stopped.unwrap(),
            "SELECT now, 'now()', toDateTime('T'), toDateTime64(toDateTime('T'), 6), toDate(toDateTime('T'))"
        );
        assert_eq!(with_clock_stopped("SELECT d AS current_date GROUP BY current_date", "T"), None);
        assert_eq!(with_clock_stopped("SELECT t.current_date, today FROM t", "T"), None);
    }
}
