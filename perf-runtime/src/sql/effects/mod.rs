//! Finds what a statement creates, changes and drops. Whatever its text does not prove is unknown.

mod references;
mod settings;
mod storage;
mod system;

pub use self::references::{HAS_PATTERN, TablePattern, may_name, references};
pub use self::settings::{REDIRECTING_SETTINGS, setting_effect};
pub use self::storage::{LOCAL_DATABASE_ENGINES, is_self_contained};
pub use self::system::Resumption;
use crate::sql::cursor::Cursor;
use crate::sql::object::{GlobalKind, Object};
use crate::sql::{self, Token, TokenKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It creates the object, and leaves an existing one of that name untouched.
    Create(Object),
    Change(Object),
    /// Some servers take a name in the statement to mean this object, which they then change.
    MayChange(Object),
    /// It drops, truncates, detaches, replaces or renames the object.
    Drop(Object),
    /// It creates a table with this table's engine, which may point to the same data.
    CopyEngine(Object),
    /// It moves the rows of the first object into the second.
    Move(Object, Object),
    Use(String),
    Touch(Resource),
}

/// What a statement may touch besides objects that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// Files or object storage.
    Files,
    /// Tables that we cannot look up: on other servers, or behind an engine.
    OtherTables,
    /// The unread messages of a table such as Kafka or FileLog, which a SELECT uses up.
    Streams,
    /// The state of the server.
    Server,
    /// Things outside any database that we cannot look up, such as grants.
    ServerObjects,
    Shell,
    Unknown,
}

const TABLE_KINDS: [&str; 8] = [
    "TABLE",
    "TEMPORARY TABLE",
    "DICTIONARY",
    "VIEW",
    "TEMPORARY VIEW",
    "MATERIALIZED VIEW",
    "LIVE VIEW",
    "WINDOW VIEW",
];
const ACCESS_KINDS: [&str; 7] =
    ["ROW POLICY", "POLICY", "QUOTA", "SETTINGS PROFILE", "PROFILE", "USER", "ROLE"];

/// The statement's effects when `database` is the current one.
pub fn effects(sql: &str, database: &str) -> Vec<Effect> {
    let understood = unambiguous_code(sql).and_then(|tokens| {
        let cursor = Cursor { rest: &tokens, database };
        let mut effects = settings::effects(cursor);
        if !sql::writes(sql) {
            // A query only reads, in whichever database or role it runs.
            effects.retain(|effect| *effect != Effect::Touch(Resource::Unknown));
            return Some(effects);
        }
        effects.extend(statement(cursor)?);
        if ["disk = disk (", "LAYOUT ( SSD_CACHE", "LAYOUT ( COMPLEX_KEY_SSD_CACHE"]
            .iter()
            .any(|path_follows| cursor.holds(path_follows))
        {
            effects.push(Effect::Touch(Resource::Files));
        }
        if cursor.holds("ON CLUSTER") {
            effects.extend([Resource::OtherTables, Resource::Server].map(Effect::Touch));
        }
        Some(effects)
    });
    understood.unwrap_or(vec![Effect::Touch(Resource::Unknown)])
}

/// The effects that the statement has on the objects that it names, with none of the caution of
/// [`effects`]. They tell what a statement is about, and prove nothing.
pub fn named_effects(sql: &str) -> Vec<Effect> {
    let tokens: Vec<_> = sql::code(sql::without_data(sql)).collect();
    let mut at = Cursor { rest: &tokens, database: "" };
    if !at.eat_any(&["CREATE OR REPLACE", "CREATE", "ATTACH"]) {
        return statement(at).unwrap_or_default();
    }
    // The tables after AS are only read. An engine that is not understood must not hide the name.
    let before = |word| {
        let mut end = at;
        end.skip_to(&[word]);
        create(Cursor { rest: &at.rest[..at.rest.len() - end.rest.len()], ..at }, false)
    };
    before("AS").or_else(|| before("ENGINE")).unwrap_or_default()
}

/// The code before any inline data, if every server would read the text as one statement and the
/// way that we do, and if it runs no second statement or script.
fn unambiguous_code(sql: &str) -> Option<Vec<Token<'_>>> {
    let code_end = sql::single_statement(sql)?.data_at.unwrap_or(sql.len());
    let head_end = sql::without_data(sql).len();
    let (mut code, mut previous) = (Vec::new(), None::<Token>);
    for token in sql::tokens(&sql[..code_end]) {
        let follows = |word| previous.is_some_and(|previous| previous.is(word));
        match token.kind {
            // Older servers do not nest comments.
            TokenKind::Comment
                if token.text.starts_with("/*") && token.text[2..].contains("/*") =>
            {
                return None;
            }
            TokenKind::Comment => continue,
            TokenKind::Unclosed => return None,
            // Newer servers take typographic quotes for quotes.
            TokenKind::Symbol if !token.text.is_ascii() && !token.is("−") => return None,
            _ if token.is("WITH") && follows("PARALLEL") => return None,
            _ if token.is("(") && follows("executable") => return None,
            _ if token.offset < head_end && !token.is(";") => code.push(token),
            _ => {}
        }
        previous = Some(token);
    }
    Some(code)
}

fn statement(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    let touches = |resource| Some(vec![Effect::Touch(resource)]);
    let verb = at.name().unwrap_or_default().to_ascii_uppercase();
    match verb.as_str() {
        "CREATE" if at.eat("OR REPLACE") => create(at, true),
        "CREATE" => create(at, false),
        "REPLACE" => create(at, true),
        "DROP" | "DETACH" => drop(at),
        "TRUNCATE" if at.eat_any(&["DATABASE", "ALL TABLES FROM", "TABLES FROM"]) => {
            at.eat("IF EXISTS");
            Some(vec![Effect::Drop(Object::Database(at.name()?))])
        }
        "TRUNCATE" => {
            at.eat_any(&TABLE_KINDS);
            dropped_tables(at)
        }
        "INSERT" if at.eat("INTO") => insert(at),
        "ALTER" => alter(at),
        "OPTIMIZE" if at.eat("TABLE") => changed_table(at),
        "DELETE" if at.eat("FROM") => changed_table(at),
        "UPDATE" => changed_table(at),
        "RENAME" => rename(at),
        "EXCHANGE" if at.eat_any(&["TABLES", "DICTIONARIES"]) => {
            let (one, other) = (at.table()?, at.eat("AND").then(|| at.table())??);
            ends(at).then(|| [renamed(&one, &other), renamed(&other, &one)].concat())
        }
        "SYSTEM" => system::effects(at),
        "USE" => {
            at.eat("DATABASE");
            Some(vec![Effect::Use(at.name()?)]).filter(|_| at.rest.is_empty())
        }
        "SET" if at.sees("DEFAULT ROLE") => touches(Resource::ServerObjects),
        "SET" if at.sees("ROLE") => None,
        "SET" | "CHECK" | "BEGIN" | "COMMIT" | "ROLLBACK" => Some(Vec::new()),
        "KILL" => touches(Resource::Server),
        "GRANT" | "REVOKE" => touches(Resource::ServerObjects),
        "BACKUP" => touches(Resource::Files),
        "SELECT" if at.holds("INTO OUTFILE") => touches(Resource::Files),
        "WITH" | "EXPLAIN" => insert(at.after_each("INSERT INTO").next()?),
        _ => None,
    }
}

fn create(mut at: Cursor<'_>, replaces: bool) -> Option<Vec<Effect>> {
    let made =
        |object| if replaces { replaced(object).to_vec() } else { vec![Effect::Create(object)] };
    if at.eat_any(&["INDEX", "UNIQUE INDEX"]) {
        return indexed_table(at);
    }
    if at.eat("DATABASE") {
        at.eat("IF NOT EXISTS");
        return Some([made(Object::Database(at.name()?)), storage::of_database(at)].concat());
    }
    let kind = at;
    if at.eat_any(&TABLE_KINDS) {
        at.eat("IF NOT EXISTS");
        let mut effects = made(at.table()?);
        if kind.sees("TABLE") || kind.sees("TEMPORARY TABLE") {
            effects.extend(storage::of_table(at)?);
        } else if ["MATERIALIZED", "LIVE", "WINDOW"].iter().any(|word| kind.sees(word)) {
            effects.extend(storage::of_view(at)?);
        }
        return Some(effects);
    }
    global(at).map_or_else(|| access(at), |object| Some(made(object)))
}

fn drop(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    if at.eat("INDEX") {
        return indexed_table(at);
    }
    if at.eat("DATABASE") {
        at.eat("IF EXISTS");
        return Some(vec![Effect::Drop(Object::Database(at.name()?))]).filter(|_| ends(at));
    }
    if at.eat_any(&TABLE_KINDS) {
        return dropped_tables(at);
    }
    global(at).map_or_else(|| access(at), |object| Some(vec![Effect::Drop(object)]))
}

fn dropped_tables(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    at.eat("IF EXISTS");
    at.eat("IF EMPTY");
    let mut effects = vec![Effect::Drop(at.table()?)];
    while at.eat(",") {
        effects.push(Effect::Drop(at.table()?));
    }
    ends(at).then_some(effects)
}

fn insert(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    at.eat("TABLE");
    if at.eat("FUNCTION") { Some(storage::of_function(&at.name()?)) } else { changed_table(at) }
}

fn alter(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    if at.eat("DATABASE") {
        return Some(vec![Effect::Change(Object::Database(at.name()?))]);
    }
    if !at.eat_any(&TABLE_KINDS) {
        return global(at).map_or_else(|| access(at), |object| Some(vec![Effect::Change(object)]));
    }
    let table = at.table()?;
    let mut effects = vec![Effect::Change(table.clone())];
    for mut destination in at.after_each("TO TABLE") {
        let to = destination.table()?;
        effects.extend([Effect::Change(to.clone()), Effect::Move(table.clone(), to)]);
    }
    for query in at.after_each("MODIFY QUERY") {
        effects.extend(storage::view_sources(query)?);
    }
    if at.holds("TO SHARD") {
        effects.push(Effect::Touch(Resource::OtherTables));
    }
    if at.holds("FREEZE") || at.holds("UNFREEZE") {
        effects.push(Effect::Touch(Resource::Files));
    }
    Some(effects)
}

fn rename(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    let of_databases = at.eat("DATABASE");
    at.eat_any(&["TABLE", "DICTIONARY"]);
    let object = |at: &mut Cursor<'_>| {
        if of_databases { at.name().map(Object::Database) } else { at.table() }
    };
    let mut effects = Vec::new();
    loop {
        at.eat("IF EXISTS");
        let from = object(&mut at)?;
        effects.extend(renamed(&from, &at.eat("TO").then(|| object(&mut at))??));
        if !at.eat(",") {
            return ends(at).then_some(effects);
        }
    }
}

/// The one function, user or the like that the statement is about.
fn global(mut at: Cursor<'_>) -> Option<Object> {
    let kind = GlobalKind::ALL.into_iter().find(|kind| at.eat(kind.keywords()))?;
    at.eat_any(&["IF EXISTS", "IF NOT EXISTS"]);
    let name = at.name().filter(|_| !at.sees("OR REPLACE") && !at.holds("RENAME TO"))?;
    let is_alone =
        at.rest.first().is_none_or(|next| next.kind == TokenKind::Word && !next.is("REPLACE"));
    is_alone.then_some(Object::Global(kind, name))
}

fn access(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    at.eat_any(&ACCESS_KINDS).then(|| vec![Effect::Touch(Resource::ServerObjects)])
}

fn changed_table(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    Some(vec![Effect::Change(at.table()?)])
}

/// `at` follows INDEX.
fn indexed_table(mut at: Cursor<'_>) -> Option<Vec<Effect>> {
    at.eat_any(&["IF EXISTS", "IF NOT EXISTS"]);
    at.name()?;
    at.eat("ON").then(|| changed_table(at))?
}

fn replaced(object: Object) -> [Effect; 2] {
    [Effect::Drop(object.clone()), Effect::Create(object)]
}

fn renamed(from: &Object, to: &Object) -> [Effect; 3] {
    [Effect::Drop(from.clone()), Effect::Create(to.clone()), Effect::Move(from.clone(), to.clone())]
}

/// Whether the rest of the statement names no further object.
fn ends(mut at: Cursor<'_>) -> bool {
    at.rest.is_empty()
        || at.eat_any(&["SYNC", "NO DELAY", "PERMANENTLY", "ON CLUSTER", "SETTINGS", "FORMAT"])
}
