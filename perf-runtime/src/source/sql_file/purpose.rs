//! Whether a statement is setup, a timed query or teardown.
//!
//! All setup runs before the first query and all teardown after the last. A statement between two
//! queries is therefore moved only where that cannot change what they see; otherwise we ask.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::Mistake;
use super::split::Located;
use crate::sql::{self, Kind, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Setup,
    Query,
    Teardown,
    /// Run, untimed, before each run of the next query.
    Reset,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    Creates,
    Changes,
    Removes,
    /// SET and USE.
    Configures,
    Unknown,
}

/// `given` is what each statement's comments say.
pub fn decide(statements: &[Located], given: &[Option<Purpose>]) -> Result<Vec<Purpose>, Mistake> {
    let effects: Vec<_> = statements.iter().map(|statement| effect(statement.text)).collect();
    let mentions = mentions(statements, &effects);
    let final_read = effects.iter().rposition(|&effect| effect == Effect::Reads);
    let mut purposes = Vec::new();
    let mut created = HashSet::new();
    let mut created_kinds = HashSet::new();
    let mut last_query = None;
    for (at, statement) in statements.iter().enumerate() {
        let objects = objects(statement.text, effects[at]);
        let mentioned: Vec<_> =
            objects.iter().filter_map(|&name| Some((name, mentions.get(name)?))).collect();
        let is_new = |since: usize| {
            let target = target(statement.text).and_then(|name| mentions.get(name));
            let mut ranges = mentioned.iter().map(|&(_, range)| range).chain(target);
            !mentioned.is_empty() && ranges.all(|range| *range.start() > since)
        };
        let is_own = if objects.is_empty() {
            created_kinds.contains(&kind(statement.text))
        } else {
            objects.iter().all(|name| created.contains(name))
        };
        // Emptying a table shows through its views, and dropping an index through its table.
        let reaches_far = objects.is_empty() || sql::keyword(statement.text) == "TRUNCATE";
        let is_used_later = mentioned.iter().any(|(_, range)| *range.end() > at)
            || reaches_far && final_read > Some(at);
        let ask = |message: &str| Mistake { line: statement.line, message: message.to_owned() };
        let purpose = match (given[at], effects[at], last_query) {
            (Some(purpose), ..) => purpose,
            (None, Effect::Reads, _) => Purpose::Query,
            (None, Effect::Unknown, _) => return Err(ask(UNKNOWN)),
            (None, _, None) => Purpose::Setup,
            (None, Effect::Configures, _) => return Err(ask(LATE_CONFIGURATION)),
            (None, Effect::Creates, Some(query)) if is_new(query) => Purpose::Setup,
            (None, Effect::Changes, Some(query)) if is_new(query) && is_own => Purpose::Setup,
            (None, Effect::Creates | Effect::Changes, _) => return Err(ask(BETWEEN_QUERIES)),
            (None, Effect::Removes, Some(query)) if is_used_later && is_new(query) => {
                Purpose::Setup
            }
            (None, Effect::Removes, _) if is_used_later => return Err(ask(BETWEEN_QUERIES)),
            (None, Effect::Removes, _) if !is_own => return Err(ask(NOT_CREATED_HERE)),
            (None, Effect::Removes, _) => Purpose::Teardown,
        };
        if purpose == Purpose::Query {
            last_query = Some(at);
        } else if effects[at] == Effect::Creates {
            created.extend(objects);
            created_kinds.insert(kind(statement.text));
        }
        purposes.push(purpose);
    }
    Ok(purposes)
}

const UNKNOWN: &str = "this does not start like a statement; put `--` before a note, or write `-- chperf: query` or `-- chperf: setup` above it to send it as it is";
const LATE_CONFIGURATION: &str = "SET and USE hold for the whole file, so they must come before its first query; for one query, write a SETTINGS clause or `database.table`";
const BETWEEN_QUERIES: &str = "this statement follows a query and may change what queries see; above it, write `-- chperf: setup` to run it before all queries, `-- chperf: teardown` to run it after them, or `-- chperf: query` to time it";
const NOT_CREATED_HERE: &str = "this removes something that the file does not create, and teardown also runs before setup; add the CREATE or remove this statement, or write `-- chperf: teardown` above it if you mean it";

fn effect(statement: &str) -> Effect {
    match sql::keyword(statement).as_str() {
        "CREATE" | "ATTACH" => Effect::Creates,
        "DROP" | "TRUNCATE" | "DETACH" => Effect::Removes,
        "SET" | "USE" => Effect::Configures,
        "INSERT" | "ALTER" | "OPTIMIZE" | "UPDATE" | "DELETE" | "RENAME" | "EXCHANGE"
        | "REPLACE" | "UNDROP" | "SYSTEM" | "GRANT" | "REVOKE" | "KILL" | "BACKUP" | "RESTORE" => {
            Effect::Changes
        }
        "WITH" if sql::writes(statement) => Effect::Changes,
        "SELECT" | "WITH" | "FROM" | "EXPLAIN" | "SHOW" | "DESCRIBE" | "DESC" | "EXISTS"
        | "CHECK" => Effect::Reads,
        _ => Effect::Unknown,
    }
}

/// For each name, the first and last statement that has it, not counting those that remove things.
fn mentions<'a>(
    statements: &[Located<'a>],
    effects: &[Effect],
) -> HashMap<&'a str, RangeInclusive<usize>> {
    let mut ranges: HashMap<_, RangeInclusive<usize>> = HashMap::new();
    for (at, statement) in
        statements.iter().enumerate().filter(|&(at, _)| effects[at] != Effect::Removes)
    {
        for name in sql::code(statement.text).filter_map(name) {
            ranges.entry(name).and_modify(|range| *range = *range.start()..=at).or_insert(at..=at);
        }
    }
    ranges
}

/// The names, less their databases, of what the statement acts on. A DROP may list several. An
/// index, a user and the like give none.
fn objects(statement: &str, effect: Effect) -> Vec<&str> {
    const BEFORE_NAME: [&str; 14] = [
        "OR",
        "REPLACE",
        "TEMPORARY",
        "MATERIALIZED",
        "TABLE",
        "VIEW",
        "DICTIONARY",
        "DATABASE",
        "FUNCTION",
        "INTO",
        "FROM",
        "IF",
        "NOT",
        "EXISTS",
    ];
    let second = sql::code(statement).nth(1);
    let names_a_kind = matches!(sql::keyword(statement).as_str(), "CREATE" | "DROP");
    if names_a_kind && !second.is_some_and(|word| word.is_any(&BEFORE_NAME)) {
        return Vec::new();
    }
    let mut rest = sql::code(statement).skip(1).skip_while(|token| token.is_any(&BEFORE_NAME));
    let mut names = Vec::new();
    while let Some(token) = rest.next() {
        match rest.next() {
            Some(next) if next.is(".") => {}
            next => {
                names.extend(name(token));
                if effect != Effect::Removes || !next.is_some_and(|next| next.is(",")) {
                    break;
                }
            }
        }
    }
    names
}

/// The word after CREATE or DROP, in capitals.
fn kind(statement: &str) -> Option<String> {
    sql::code(statement).nth(1).map(|word| word.text.to_ascii_uppercase())
}

/// Where a materialized view, a RENAME or a MOVE PARTITION sends rows, less its database.
fn target(statement: &str) -> Option<&str> {
    let words: Vec<_> = sql::top_level(statement).collect();
    let (before, after) = words.split_at(words.iter().position(|word| word.is("TO"))?);
    let after = match &after[1..] {
        [table, rest @ ..] if table.is("TABLE") => rest,
        rest if before.iter().any(|word| word.is_any(&["VIEW", "RENAME"])) => rest,
        _ => return None,
    };
    match after {
        [_, dot, table, ..] if dot.is(".") => name(*table),
        _ => name(*after.first()?),
    }
}

fn name(token: Token<'_>) -> Option<&str> {
    match token.kind {
        Kind::Word => Some(token.text),
        Kind::QuotedName => Some(&token.text[1..token.text.len() - 1]),
        _ => None,
    }
}
