//! Finds where the rows end up that are written to a table, a view or a table function.

use super::references::text;
use super::{Effect, Resource};
use crate::sql::TokenKind;
use crate::sql::cursor::Cursor;
use crate::sql::object::Object;

/// A database with one of these engines keeps its tables on this server alone.
pub const LOCAL_DATABASE_ENGINES: [&str; 5] = ["Atomic", "Ordinary", "Memory", "Lazy", "Overlay"];

/// Whether a table of this engine keeps its rows to itself, whatever the engine's arguments.
pub fn is_self_contained(engine: &str) -> bool {
    const ENGINES: [&str; 12] = [
        "Memory",
        "Log",
        "TinyLog",
        "StripeLog",
        "Null",
        "Set",
        "Join",
        "View",
        "Dictionary",
        "GenerateRandom",
        "SystemNumbers",
        "SystemOne",
    ];
    let is_shared = engine.starts_with("Replicated") || engine.starts_with("Shared");
    ENGINES.contains(&engine) || engine.ends_with("MergeTree") && !is_shared
}

/// `at` follows the name in CREATE TABLE.
pub fn of_table(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    let mut effects = Vec::new();
    at.skip_to(&["ENGINE", "AS"]);
    if at.eat("ENGINE") {
        effects.extend(of_engine(at)?);
    } else if at.eat("AS") && !["SELECT", "WITH", "("].iter().any(|start| at.sees(start)) {
        match at.table()? {
            Object::Table { name, .. } if at.sees("(") => effects.extend(of_function(&name)),
            _ if at.eat("ENGINE") => effects.extend(of_engine(at)?),
            model => effects.push(Effect::CopyEngine(model)),
        }
    }
    Some(effects)
}

/// `at` follows the name of a view that is fed by inserts.
pub fn of_view(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    let mut effects = Vec::new();
    loop {
        at.skip_to(&["TO", "ENGINE", "AS"]);
        if at.eat("TO") {
            effects.push(Effect::Change(at.table()?));
        } else if at.eat("ENGINE") {
            effects.extend(of_engine(at)?);
        } else {
            return Some([effects, view_sources(at)?].concat());
        }
    }
}

/// A view hooks into the inserts of the table that it reads, and can make them fail.
pub fn view_sources(query: Cursor<'_>) -> Option<Vec<Effect>> {
    let mut effects = Vec::new();
    for mut source in query.after_each("FROM").filter(|source| !source.sees("(")) {
        if let Some(string) = source.rest.first().filter(|it| it.kind == TokenKind::String) {
            // A string there is a table's name, or the end of something like EXTRACT(… FROM '…').
            effects
                .extend(text(string).map(|it| Effect::Change(Object::table(query.database, &it))));
            continue;
        }
        let table = source.table()?;
        effects.extend((!source.sees("(")).then_some(Effect::Change(table)));
    }
    Some(effects)
}

pub fn of_database(at: Cursor<'_>) -> Vec<Effect> {
    let is_local = |mut engine: Cursor<'_>| {
        engine.eat("=");
        engine
            .name()
            .is_some_and(|name| name != "Overlay" && LOCAL_DATABASE_ENGINES.contains(&&*name))
    };
    let leads_elsewhere = !at.after_each("ENGINE").all(is_local);
    Vec::from_iter(leads_elsewhere.then_some(Effect::Touch(Resource::OtherTables)))
}

/// The effects of writing to a table function, or to an engine that is not self-contained.
pub fn of_function(name: &str) -> Vec<Effect> {
    const STORING_NOTHING: [&str; 6] =
        ["null", "numbers", "numbers_mt", "zeros", "generaterandom", "values"];
    const FILES: [&str; 9] =
        ["file", "s3", "url", "gcs", "hdfs", "azureblobstorage", "iceberg", "deltalake", "hudi"];
    let name = name.to_ascii_lowercase();
    if STORING_NOTHING.contains(&name.as_str()) {
        return Vec::new();
    }
    let is_files = FILES.iter().any(|family| name.starts_with(family));
    vec![Effect::Touch(if is_files { Resource::Files } else { Resource::OtherTables })]
}

/// `at` follows ENGINE.
fn of_engine(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    at.eat("=");
    let engine = at.name()?;
    let arguments = at.arguments().unwrap_or_default();
    let mut tokens = arguments.iter().flat_map(|argument| argument.rest);
    let names_a_path = tokens.any(|token| token.kind == TokenKind::String || token.is("{"));
    let stays_here = match (engine.as_str(), &arguments[..]) {
        ("File", [_format]) => true,
        ("Buffer", [database, table, ..]) => return of_buffer(*database, *table),
        // A table that names no path gets a new one, which no other table shares.
        (name, _) if name == "EmbeddedRocksDB" || name.ends_with("MergeTree") && !names_a_path => {
            !names_a_path
        }
        (name, _) => is_self_contained(name),
    };
    Some(if stays_here { Vec::new() } else { of_function(&engine) })
}

fn of_buffer(mut database: Cursor<'_>, mut table: Cursor<'_>) -> Option<Vec<Effect>> {
    let holder = match database.eat("currentDatabase ( )") {
        true => None,
        false => Some(database.name_or_string()?),
    };
    let name = table.name_or_string()?;
    let within = |holder| Object::table(holder, &name);
    let effects = match holder.as_deref() {
        // An old server takes the empty name for its default database.
        Some("") => {
            vec![Effect::Change(within(database.database)), Effect::MayChange(within("default"))]
        }
        holder => vec![Effect::Change(within(holder.unwrap_or(database.database)))],
    };
    (database.rest.is_empty() && table.rest.is_empty()).then_some(effects)
}
