//! SYSTEM statements: a few act on one table, and the rest on the whole server.

use super::{Effect, Resource};
use crate::sql::cursor::Cursor;
use crate::sql::object::Object;
use crate::sql::{self, identifier};

/// The SYSTEM START that undoes a SYSTEM STOP.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Resumption {
    pub sql: String,
    /// This is `None` where the statement acts on the whole server.
    pub table: Option<Object>,
}

impl Resumption {
    /// Returns `None` unless the statement is a SYSTEM STOP. `effect` is one of its effects.
    pub fn of(statement: &str, effect: &Effect) -> Option<Resumption> {
        let mut code = sql::code(statement).filter(|token| !token.is(";"));
        code.next().filter(|first| first.is("SYSTEM"))?;
        let code: Vec<_> = code.collect();
        let start = code.first().filter(|verb| verb.is("STOP"))?.end();
        let (rest, table) = match effect {
            Effect::Touch(Resource::Server) => (statement[start..].to_owned(), None),
            // The table is named with its database, since a USE may have chosen that.
            Effect::Change(table @ Object::Table { database, name }) => {
                let name_length = if code[code.len() - 2].is(".") { 3 } else { 1 };
                let activity = &statement[start..code[code.len() - name_length].offset];
                let rest = format!("{activity}{}.{}", identifier(database), identifier(name));
                (rest, Some(table.clone()))
            }
            _ => return None,
        };
        Some(Resumption { sql: format!("SYSTEM START{rest}"), table })
    }
}

/// `at` follows SYSTEM.
pub fn effects(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    const ACTIVITIES: [&str; 8] = [
        "MERGES",
        "TTL MERGES",
        "MOVES",
        "FETCHES",
        "REPLICATED SENDS",
        "DISTRIBUTED SENDS",
        "CLEANUP",
        "VIEW",
    ];
    const OF_A_TABLE: [&str; 6] = [
        "RELOAD DICTIONARY",
        "SYNC REPLICA",
        "FLUSH DISTRIBUTED",
        "REFRESH VIEW",
        "WAIT VIEW",
        "WAIT LOADING PARTS",
    ];
    if ["DROP REPLICA", "DROP DATABASE REPLICA", "UNFREEZE"].iter().any(|words| at.sees(words)) {
        return None;
    }
    // A dictionary's name is split at a dot even within quotes.
    let is_split = at.sees("RELOAD DICTIONARY") && at.rest.last()?.text.contains('.');
    let may_name_a_table =
        at.eat_any(&OF_A_TABLE) || at.eat_any(&["STOP", "START"]) && at.eat_any(&ACTIVITIES);
    match at.table() {
        Some(table) if may_name_a_table && !is_split && at.rest.is_empty() => {
            Some(vec![Effect::Change(table)])
        }
        _ => Some(vec![Effect::Touch(Resource::Server)]),
    }
}
