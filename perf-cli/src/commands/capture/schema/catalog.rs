//! Every object that could be captured, and what each needs.

use std::collections::{BTreeMap, BTreeSet};

use perf_runtime::internal::plan::CapturedData;
use perf_runtime::internal::sql::{self, Object};

use super::clauses::{Create, Kind};
use super::local::{DictionarySource, History, PLAIN_ENGINE, Rewrite};
use super::references::{self, Reference};
use crate::commands::capture::engine::Vocabulary;
use crate::commands::capture::error::Reason;
use crate::commands::capture::syntax;

/// These hold the same rows on every server.
const CONSTANT_TABLES: [&str; 5] = ["one", "numbers", "numbers_mt", "zeros", "zeros_mt"];

#[derive(Debug, Default)]
pub struct Catalog {
    pub defined: BTreeMap<Object, Definition>,
    pub refused: BTreeMap<Object, Reason>,
    /// The statements of a migration that failed, each with its place and the reason.
    pub skipped: Vec<String>,
    /// The names in `defined` and in `refused`.
    objects: BTreeSet<Object>,
}

#[derive(Debug)]
pub struct Definition {
    /// It is local, but still has the names that it had on the server.
    pub sql: String,
    pub history: History,
    /// What to read on the server for its rows.
    pub rows_from: Option<Object>,
    /// This materialized view fills it.
    pub filled_by: Vec<Object>,
}

impl Definition {
    pub fn new(object: Object, sql: String, history: History) -> Definition {
        let rows_from = Some(object).filter(|_| !history.is_remote);
        Definition { sql, history, rows_from, filled_by: Vec::new() }
    }
}

impl Catalog {
    /// Settles what only the whole schema shows: which tables stand for others, what each dictionary
    /// reads, and which materialized views are needed.
    pub fn complete(&mut self, data: CapturedData, known: &Vocabulary) {
        self.objects = self.defined.keys().chain(self.refused.keys()).cloned().collect();
        let objects: Vec<_> = self.defined.keys().cloned().collect();
        for object in &objects {
            let history = &mut self.defined.get_mut(object).expect("it is a key").history;
            // The table behind a `Distributed` may be on other servers only.
            history.stands_for.take_if(|target| target == object || !self.objects.contains(target));
        }
        for kind in [Kind::Dictionary, Kind::MaterializedView] {
            for object in &objects {
                let text = self.defined[object].sql.clone();
                let tokens = syntax::tokens(&text);
                match Create::read(&tokens, "").filter(|create| create.kind == kind) {
                    Some(it) if kind == Kind::Dictionary => self.give_source(&text, &it, known),
                    Some(view) => self.place_view(&text, &view, data),
                    None => {}
                }
            }
        }
    }

    fn definition(&mut self, object: &Object) -> &mut Definition {
        self.defined.get_mut(object).expect("only defined objects are changed")
    }

    /// A dictionary reads one local table or view, which is added if it had any other source.
    fn give_source(&mut self, text: &str, dictionary: &Create<'_, '_>, known: &Vocabulary) {
        let (object, database) =
            (&dictionary.object, dictionary.object.database().unwrap_or_default());
        let names = (1..).map(|n| format!("{}_source{}", object.name(), "_".repeat(n - 1)));
        let mut sources = names.map(|name| Object::table(database, &name));
        let added = sources.find(|it| !self.objects.contains(it)).expect("the names never end");
        let name = syntax::qualified(&added);
        let mut rewrite = Rewrite { database, known, history: History::default() };
        let view = match self.defined[object].history.dictionary_source.clone() {
            Some(DictionarySource::Table(table)) if self.needs_of(&table).is_ok() => {
                let note = "its source names only a table, with no host, user or password";
                return self.definition(object).history.rewrites.push(note.to_owned());
            }
            Some(DictionarySource::Select(select)) if sql::single_statement(&select).is_some() => {
                let view = format!("CREATE VIEW {name} AS {select}");
                let view = rewrite.select(&view, &syntax::tokens(&view));
                rewrite.isolated(&view).ok().filter(|_| self.needs(&select, database).is_ok())
            }
            _ => None,
        };
        let (kind, sql) = view.map(|view| ("view", view)).unwrap_or_else(|| {
            let attributes = syntax::arguments(dictionary.clause("(").unwrap_or_default());
            let columns = attributes.into_iter().map(|it| super::columns::name_and_type(text, it));
            let columns = columns.collect::<Vec<_>>().join(",\n    ");
            ("table", format!("CREATE TABLE {name}\n(\n    {columns}\n)\n{PLAIN_ENGINE}"))
        });
        let history = &mut self.definition(object).history;
        history.rewrites.push(format!("its source became the {kind} {}", added.name()));
        history.dictionary_source = Some(DictionarySource::Table(added.clone()));
        self.objects.insert(added.clone());
        self.defined.insert(added, Definition::new(object.clone(), sql, rewrite.history));
    }

    /// A sample has the rows of a view's target. Stand-in rows pass through the view where they
    /// must, since only it can make aggregate states that suit its source.
    fn place_view(&mut self, text: &str, view: &Create<'_, '_>, data: CapturedData) {
        let (object, database) = (&view.object, view.object.database().unwrap_or_default());
        let select = syntax::span(view.select().unwrap_or_default());
        let is_stored = |source: &Object| !self.defined[source].history.is_remote;
        let sources = self.needs(&text[select.clone()], database);
        let can_fill =
            data == CapturedData::StandIn && sources.is_ok_and(|all| all.iter().all(is_stored));
        match view.target(database) {
            Some(target) => {
                if let Some(table) = self.defined.get_mut(&self.resolved(&target).clone())
                    && can_fill
                    && syntax::tokens(&table.sql).iter().any(|it| it.is("AggregateFunction"))
                {
                    table.filled_by.push(object.clone());
                }
                self.definition(object).history.stands_for = Some(target);
            }
            None if can_fill => {}
            None => {
                let table = self.definition(object);
                table.sql =
                    text[..select.start].trim_end().replacen("MATERIALIZED VIEW", "TABLE", 1);
                table.history.rewrites.push("the materialized view became a table".to_owned());
            }
        }
    }

    /// The object whose rows a query of this one reads.
    pub fn resolved<'a>(&'a self, object: &'a Object) -> &'a Object {
        let next = |it: &&Object| self.defined.get(it)?.history.stands_for.as_ref();
        let chain = std::iter::successors(Some(object), next).take(self.defined.len() + 1);
        chain.last().unwrap_or(object)
    }

    pub fn references(&self, text: &str, database: &str) -> Vec<Reference> {
        let is_constant =
            |it: &Object| it.database() == Some("system") && CONSTANT_TABLES.contains(&it.name());
        let mut found = references::find(text, database, &self.objects);
        found.retain(|reference| !reference.objects.iter().any(is_constant));
        found
    }

    /// All that the text needs, each object after those that it needs itself.
    pub fn needs(&self, text: &str, database: &str) -> Result<Vec<Object>, Reason> {
        let mut walk = Walk::default();
        let objects = self.references(text, database).into_iter().flat_map(|it| it.objects);
        objects.into_iter().try_for_each(|object| self.visit(&object, &mut walk))?;
        Ok(walk.order)
    }

    pub fn needs_of(&self, object: &Object) -> Result<Vec<Object>, Reason> {
        let mut walk = Walk::default();
        self.visit(object, &mut walk)?;
        Ok(walk.order)
    }

    fn visit(&self, object: &Object, walk: &mut Walk) -> Result<(), Reason> {
        if !walk.seen.insert(object.clone()) {
            return Ok(());
        }
        let name = syntax::qualified(object);
        let because = |reason| Reason::Needs(name.clone(), Box::new(reason));
        if let Some(reason) = self.refused.get(object) {
            return Err(because(reason.clone()));
        }
        let Some(definition) = self.defined.get(object) else {
            let is_system = object.database().is_some_and(sql::is_system);
            return Err(if is_system { Reason::SystemTable(name) } else { Reason::Missing(name) });
        };
        let needed = match &definition.history.stands_for {
            Some(target) => vec![target.clone()],
            None => self.named_by(object),
        };
        needed.iter().try_for_each(|other| self.visit(other, walk)).map_err(because)?;
        walk.order.push(object.clone());
        Ok(())
    }

    /// The objects in its definition, and a dictionary's source.
    pub fn named_by(&self, object: &Object) -> Vec<Object> {
        let Definition { sql, history, .. } = &self.defined[object];
        let references = self.references(sql, object.database().unwrap_or("default"));
        let mut named: Vec<_> = references.into_iter().flat_map(|it| it.objects).collect();
        if let Some(DictionarySource::Table(source)) = &history.dictionary_source {
            named.push(source.clone());
        }
        named.retain(|other| other != object);
        named
    }
}

#[derive(Default)]
struct Walk {
    seen: BTreeSet<Object>,
    order: Vec<Object>,
}
