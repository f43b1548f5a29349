//! Whether a statement is setup, a timed query or teardown.
//!
//! All setup runs before the first query and all teardown after the last. A statement between two
//! queries is therefore moved only where that cannot change what they see; otherwise we ask.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use super::{Located, Mistake};
use crate::sql::{self, Effect, GlobalKind, Object, StatementKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Setup,
    Query,
    Teardown,
    /// It runs, untimed, before each run of the next query.
    Reset,
}

/// What a statement is about. Names are without their databases.
struct Subject {
    kind: StatementKind,
    /// It creates, changes or drops these. An index, a row policy and the like give no name.
    names: Vec<String>,
    /// It also touches these, as a materialized view does the table after TO.
    targets: Vec<String>,
}

/// `given` is what each statement's comments say.
pub fn decide(statements: &[Located], given: &[Option<Purpose>]) -> Result<Vec<Purpose>, Mistake> {
    use StatementKind::*;
    let subjects: Vec<_> = statements.iter().map(|statement| subject(statement.text)).collect();
    let mentions = mentions(statements, &subjects);
    let final_read = subjects.iter().rposition(|subject| reads(subject.kind));
    let mut purposes = Vec::new();
    let (mut created, mut created_kinds) = (HashSet::new(), HashSet::new());
    let mut last_query = None;
    for (at, (statement, Subject { kind, names, targets })) in
        statements.iter().zip(&subjects).enumerate()
    {
        let range = |name: &String| mentions[name.as_str()].as_ref();
        let is_new = |query: usize| {
            names.iter().any(|name| range(name).is_some())
                && names.iter().chain(targets).filter_map(range).all(|it| *it.start() > query)
        };
        let is_own = || match names.is_empty() {
            true => created_kinds.contains(&object_kind(statement.text)),
            false => names.iter().all(|name| created.contains(name)),
        };
        let is_used_later = || {
            // Emptying a table shows through its views, and dropping an index through its table.
            let empties = sql::code(statement.text).next().is_some_and(|verb| verb.is("TRUNCATE"));
            let is_seen_elsewhere = names.is_empty() || empties;
            names.iter().filter_map(range).any(|it| *it.end() > at)
                || is_seen_elsewhere && final_read > Some(at)
        };
        let ask = |message: &str| Mistake { line: statement.line, message: message.to_owned() };
        let purpose = match (given[at], *kind, last_query) {
            (Some(purpose), ..) => purpose,
            (None, Select | Describe | Check, _) => Purpose::Query,
            (None, Unknown | Transaction, _) => return Err(ask(UNKNOWN)),
            (None, _, None) => Purpose::Setup,
            (None, Set | Use, _) => return Err(ask(LATE_CONFIGURATION)),
            (None, Create, Some(query)) if is_new(query) => Purpose::Setup,
            (None, Insert | Alter, Some(query)) if is_new(query) && is_own() => Purpose::Setup,
            (None, Create | Insert | Alter, _) => return Err(ask(BETWEEN_QUERIES)),
            (None, Drop, Some(query)) if is_used_later() && is_new(query) => Purpose::Setup,
            (None, Drop, _) if is_used_later() => return Err(ask(BETWEEN_QUERIES)),
            (None, Drop, _) if !is_own() => return Err(ask(NOT_CREATED_HERE)),
            (None, Drop, _) => Purpose::Teardown,
        };
        if purpose == Purpose::Query {
            last_query = Some(at);
        } else if *kind == Create {
            created.extend(names);
            created_kinds.extend(names.is_empty().then(|| object_kind(statement.text)));
        }
        purposes.push(purpose);
    }
    Ok(purposes)
}

const UNKNOWN: &str = "this does not start like a statement; put `--` before a note, or write `-- chperf: query` or `-- chperf: setup` above it to send it as it is";
const LATE_CONFIGURATION: &str = "SET and USE hold for the whole file, so they must come before its first query; for one query, write a SETTINGS clause or `database.table`";
const BETWEEN_QUERIES: &str = "this statement follows a query and may change what queries see; above it, write `-- chperf: setup` to run it before all queries, `-- chperf: teardown` to run it after them, or `-- chperf: query` to time it";
const NOT_CREATED_HERE: &str = "this removes something that the file does not create, and teardown also runs before setup; add the CREATE or remove this statement, or write `-- chperf: teardown` above it if you mean it";

fn reads(kind: StatementKind) -> bool {
    matches!(kind, StatementKind::Select | StatementKind::Describe | StatementKind::Check)
}

fn subject(statement: &str) -> Subject {
    let kind = sql::kind(statement);
    let (mut names, mut targets) = (Vec::new(), Vec::new());
    for effect in if reads(kind) { Vec::new() } else { sql::named_effects(statement) } {
        let (list, object) = match (kind, effect) {
            (StatementKind::Create | StatementKind::Drop, Effect::Change(it)) => (&mut targets, it),
            (_, Effect::Create(it) | Effect::Change(it) | Effect::Drop(it)) => {
                let is_subject = names.is_empty() || kind == StatementKind::Drop;
                (if is_subject { &mut names } else { &mut targets }, it)
            }
            _ => continue,
        };
        // A user or the like has many ways to be named, and is matched by its kind alone.
        if !matches!(object, Object::Global(kind, _) if kind != GlobalKind::Function) {
            list.push(object.name().to_owned());
        }
    }
    Subject { kind, names, targets }
}

/// For each name of a subject, the first and last statement that has it. A DROP does not count.
fn mentions<'a>(
    statements: &[Located<'_>],
    subjects: &'a [Subject],
) -> BTreeMap<&'a str, Option<RangeInclusive<usize>>> {
    let names = subjects.iter().flat_map(|subject| subject.names.iter().chain(&subject.targets));
    let mut ranges: BTreeMap<_, Option<RangeInclusive<_>>> =
        names.map(|name| (name.as_str(), None)).collect();
    for (at, statement) in statements.iter().enumerate() {
        if ranges.is_empty() || subjects[at].kind == StatementKind::Drop {
            continue;
        }
        for name in sql::code(sql::without_data(statement.text)).filter_map(|token| token.name()) {
            if let Some(range) = ranges.get_mut(name) {
                *range = Some(range.as_ref().map_or(at, |it| *it.start())..=at);
            }
        }
    }
    ranges
}

/// The word after CREATE or DROP, in capitals.
fn object_kind(statement: &str) -> Option<String> {
    sql::code(statement).nth(1).map(|word| word.text.to_ascii_uppercase())
}
