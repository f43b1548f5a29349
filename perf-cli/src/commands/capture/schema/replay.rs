//! Runs a schema's statements, made local, on the embedded engine, and reads back what they leave.
//! ClickHouse thus applies the migrations, and writes every definition in one form.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use perf_runtime::internal::plan::Step;
use perf_runtime::internal::report::text;
use perf_runtime::internal::side::QueryError;
use perf_runtime::internal::sql::{self, Change, Cursor, Effect, GlobalKind, Object};

use super::alter;
use super::catalog::{Catalog, Definition};
use super::clauses::Create;
use super::local::{History, Rewrite};
use crate::commands::capture::engine::{Engine, Vocabulary};
use crate::commands::capture::error::Reason;
use crate::commands::capture::syntax;

struct Replay<'a> {
    engine: &'a mut Engine,
    known: &'a Vocabulary,
    databases: BTreeSet<String>,
    histories: BTreeMap<Object, History>,
    catalog: Catalog,
}

/// A statement that has been made local.
struct Local {
    text: String,
    /// The object that it creates or alters.
    object: Option<Object>,
    creates: bool,
    history: History,
}

/// `database` is the current one until a USE changes it.
pub async fn run(
    engine: &mut Engine,
    known: &Vocabulary,
    steps: &[Step],
    database: &str,
) -> Result<Catalog, QueryError> {
    let (databases, histories, catalog) = Default::default();
    let mut replay = Replay { engine, known, databases, histories, catalog };
    let mut pending = Vec::new();
    let mut database = database.to_owned();
    for step in steps {
        let text = syntax::without_comments(sql::without_data(&step.sql.tested));
        if let Some(Change::Use(name)) = sql::change(&text) {
            database = name;
        } else if !replay.apply(&text, &database, step).await? {
            pending.push((text, database.clone(), step));
        }
    }
    // A dump in the order of names may have a view before its table.
    loop {
        let before = pending.len();
        for (text, database, step) in std::mem::take(&mut pending) {
            if !replay.apply(&text, &database, step).await? {
                pending.push((text, database, step));
            }
        }
        if pending.len() == before {
            return replay.read_back().await;
        }
    }
}

impl Replay<'_> {
    /// Returns false for a definition that may succeed once others have.
    async fn apply(&mut self, text: &str, database: &str, step: &Step) -> Result<bool, QueryError> {
        let (local, refusal) = localise(text, database, self.known);
        let Some(local) = local else { return Ok(true) };
        let is_hopeless = refusal.is_some();
        let refusal = match refusal {
            None => self.define(&local.text, database).await?.err(),
            refusal => refusal,
        };
        match (refusal, local.object.clone()) {
            (None, _) => self.record(local, database),
            (Some(reason), Some(object)) if local.creates => {
                self.catalog.refused.insert(object, reason);
                return Ok(is_hopeless);
            }
            (Some(reason), _) => {
                let place = step.origin.as_deref().unwrap_or_default();
                let start = text::line(&syntax::without_strings(text), 60);
                self.catalog.skipped.push(format!("{place}: {start} is not applied: {reason}"));
            }
        }
        Ok(true)
    }

    async fn define(
        &mut self,
        text: &str,
        database: &str,
    ) -> Result<Result<(), Reason>, QueryError> {
        // A dump need not create its databases, and any that it does create may be remote.
        let tokens = syntax::tokens(text);
        let named = sql::named_effects(text).into_iter().filter_map(|effect| match effect {
            Effect::Create(object) => object.database().map(str::to_owned),
            _ => None,
        });
        let created =
            Create::read(&tokens, database).and_then(|it| it.object.database().map(str::to_owned));
        for name in named.chain(created).chain([database.to_owned()]).filter(|it| !it.is_empty()) {
            let create = format!("CREATE DATABASE IF NOT EXISTS {}", sql::identifier(&name));
            if self.databases.insert(name) {
                self.engine.session.execute(&create).await?;
            }
        }
        if self.engine.session.database() != database {
            self.engine.session.execute(&format!("USE {}", sql::identifier(database))).await?;
        }
        self.engine.define(text, self.known).await
    }

    /// Keeps each table's history under its present name.
    fn record(&mut self, local: Local, database: &str) {
        let effects = sql::effects(&local.text, database);
        let mut moves = Vec::new();
        for effect in &effects {
            match effect {
                // An EXCHANGE is two moves, and one swap.
                Effect::Move(from, to) if !moves.contains(&(to, from)) => moves.push((from, to)),
                _ => {}
            }
        }
        for &(from, to) in &moves {
            let [one, other] = [from, to].map(|table| self.histories.remove(table));
            self.histories.extend(one.map(|it| (to.clone(), it)));
            self.histories.extend(other.map(|it| (from.clone(), it)));
        }
        for effect in effects.iter().filter(|_| moves.is_empty()) {
            if let Effect::Drop(object) = effect {
                self.histories.remove(object);
            }
        }
        let Some(object) = local.object else { return };
        if local.creates {
            self.catalog.refused.remove(&object);
            self.histories.entry(object).or_insert(local.history);
        } else {
            self.histories.entry(object).or_default().rewrites.extend(local.history.rewrites);
        }
    }

    async fn read_back(mut self) -> Result<Catalog, QueryError> {
        let tables = "SELECT database, name, formatQuery(create_table_query) FROM system.tables \
             WHERE lower(database) NOT IN ('system', 'information_schema') \
             AND create_table_query != '' AND NOT startsWith(name, '.')";
        let tables = self.engine.session.rows(tables).await?;
        for (database, name, sql) in tables.into_iter().flatten().tuples() {
            let object = Object::table(&database, &name);
            let history = self.histories.remove(&object).unwrap_or_default();
            self.catalog.refused.remove(&object);
            self.catalog.defined.insert(object.clone(), Definition::new(object, sql, history));
        }
        let functions = self.engine.session.rows(super::FUNCTIONS).await?;
        for (name, sql) in functions.into_iter().flatten().tuples() {
            let object = Object::Global(GlobalKind::Function, name);
            self.catalog
                .defined
                .insert(object.clone(), Definition::new(object, sql, History::default()));
        }
        Ok(self.catalog)
    }
}

/// Only what defines tables, views, dictionaries and functions is run. The rest is never sent
/// anywhere, since users, named collections and inserts hold secrets and values.
fn localise(text: &str, database: &str, known: &Vocabulary) -> (Option<Local>, Option<Reason>) {
    let mut rewrite = Rewrite { database, known, history: History::default() };
    let text = &rewrite.without_cluster(text);
    let tokens = syntax::tokens(text);
    let mut at = Cursor { rest: &tokens, database };
    let (object, creates, local) = if let Some(create) = Create::read(&tokens, database) {
        (Some(create.object.clone()), true, rewrite.create(text, &create))
    } else if at.eat_any(&["CREATE FUNCTION", "CREATE OR REPLACE FUNCTION"]) {
        at.eat("IF NOT EXISTS");
        let function = at.name().map(|name| Object::Global(GlobalKind::Function, name));
        (function, true, rewrite.isolated(text))
    } else if at.eat_any(&["CREATE LIVE VIEW", "CREATE WINDOW VIEW"]) {
        at.eat("IF NOT EXISTS");
        (at.table(), true, Err(Reason::Unsupported("a live or window view")))
    } else if at.eat("ALTER TABLE")
        && let Some((table, length)) = syntax::table(at.rest, database)
    {
        let (name, commands) = (syntax::qualified(&table), &at.rest[length..]);
        let statement = match alter::commands(&mut rewrite, text, commands).join(", ") {
            // Nothing is left of it but its entry among the table's rewrites.
            commands if commands.is_empty() => "SELECT 1".to_owned(),
            commands => format!("ALTER TABLE {name} {commands}"),
        };
        (Some(table), false, rewrite.isolated(&statement))
    } else if at.eat_any(&[
        "RENAME",
        "EXCHANGE",
        "CREATE INDEX",
        "DROP INDEX",
        "DROP TABLE",
        "DROP VIEW",
        "DROP DICTIONARY",
        "DROP FUNCTION",
    ]) {
        (None, false, rewrite.isolated(text))
    } else {
        return (None, None);
    };
    let (refusal, text) = (local.as_ref().err().cloned(), local.unwrap_or_default());
    (Some(Local { text, object, creates, history: rewrite.history }), refusal)
}
